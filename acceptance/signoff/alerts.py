"""Whether each of the use case's four alerts fires on its cause, and none on clean traffic."""

import re
from collections.abc import Iterator

from acceptance.checker.verdict import Finding
from acceptance.signoff.promtool import AlertRules, Rule
from acceptance.signoff.series import Change, recorded

# A rule is known by a word in its name or its expression.
_WORDS = {
    "alert-dead-letter": "dl[qt]|dead.?letter",
    "alert-conflict": "conflict",
    "alert-lag": "lag|delay|behind",
    "alert-contract": "contract",
}
ALERTS = tuple(_WORDS)


class Alerts:
    def __init__(self, rules: AlertRules, clean: Change, *, ours_alone: bool) -> None:
        self._rules, self._clean, self._ours_alone = rules, clean, ours_alone
        self._noisy = rules.firing(recorded(clean, None, rules.series))

    def judge(self, alert: str, cause: Change, what: str) -> Iterator[Finding]:
        """`what` names the cause, as in "a dead letter"."""
        candidates, rules = self._candidates(alert), self._rules
        lacking = rules.unknown_series({series.name for series in cause.after.values})
        known = {rule.name for rule in candidates if not lacking[rule.name]}
        if noisy := sorted(known & self._noisy):
            if self._ours_alone:
                yield Finding("fail", "alert-noisy", alert, f"{', '.join(noisy)} fires on clean traffic")
            else:
                yield not_judged(
                    alert, f"{', '.join(noisy)} fires already, which other traffic may have caused"
                )
            return
        fired = rules.firing(recorded(self._clean, cause, rules.series, lasting=alert == "alert-lag"))
        if (fired - self._noisy) & {rule.name for rule in candidates}:
            return
        if foreign := next((rule for rule in candidates if lacking[rule.name]), None):
            series = ", ".join(sorted(lacking[foreign.name]))
            yield not_judged(alert, f"{foreign.name} needs {series}, which the sync's page does not have")
        else:
            evidence = [line for rule in candidates for line in self._evidence(rule, cause)]
            title = f"no alert fires on {what}" if candidates else f"there is no alert for {what}"
            yield Finding("fail", "alert-silent", alert, title, tuple(evidence))

    def _candidates(self, alert: str) -> list[Rule]:
        """The rules that speak of it, or else those on the sync's own series that speak of none of the four."""
        alerts = [rule for rule in self._rules.rules if rule.is_alert and rule.series]
        lacking = self._rules.unknown_series({series.name for series in self._clean.after.values})
        unnamed = (rule for rule in alerts if not any(_speaks_of(rule, each) for each in ALERTS))
        others = [rule for rule in unnamed if not lacking[rule.name] and rule.name not in self._noisy]
        return [rule for rule in alerts if _speaks_of(rule, alert)] or others

    def _evidence(self, rule: Rule, cause: Change) -> Iterator[str]:
        yield f"{rule.name}: {' '.join(rule.expression.split())}"
        moved = [
            series for series in cause.after.values if series.name in rule.series and cause.moved(series)
        ]
        if not moved:
            yield "  None of its series changed."
        for series in moved[:3]:
            new = (
                ""
                if series in self._clean.after.values
                else "; it is new, and `increase` misses a first value"
            )
            yield f"  {series} changed by {cause.growth(series):g}{new}"


def _speaks_of(rule: Rule, alert: str) -> bool:
    return bool(re.search(_WORDS[alert], f"{rule.name} {rule.expression}", re.IGNORECASE))


def not_judged(requirement: str, why: str) -> Finding:
    return Finding("inconclusive", "not-checked", requirement, why)
