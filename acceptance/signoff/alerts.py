"""Whether each of the use case's four alerts fires on its cause, and none on clean traffic.

A failure needs all to be known. Where a rule asks for a series or a label that only the team's Prometheus has,
or does one thing on Prometheus 2 and another on 3, the alert is not judged, and the finding says what to add.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from acceptance.signoff.promtool import AlertRules
from acceptance.signoff.rules import Rule
from acceptance.signoff.series import UP, Change, Course, Prometheus, recorded
from simulator.core.errors import InputError
from simulator.core.findings import Finding
from simulator.target import Probes, Target
from simulator.target.scrapes import Series


class _Alert(NamedTuple):
    key: str  # in `metrics.alerts`
    words: str  # by one of which its rule is known
    metric: str = ""  # or by reading this one of `metrics.names`


LAG_ALERT = "alert-lag"
_ALERTS = {
    "alert-dead-letter": _Alert("dead_letter", "dl[qt]|dead.?letter", "dlq"),
    "alert-conflict": _Alert("conflict", "conflict"),
    LAG_ALERT: _Alert("lag", "(?<!f)lag|delay|behind", "lag_seconds"),
    "alert-contract": _Alert("contract", "contract", "contract_mismatch"),
}
ALERTS = tuple(_ALERTS)
_OF_A_STOP = "stop|stall|stuck|idle|down|alive|health|consum|backlog|pending"


def read_rules(target: Target) -> AlertRules | None:
    if (metrics := target.settings.metrics) is None or not metrics.rules:
        return None
    names = [metrics.rules] if isinstance(metrics.rules, str) else metrics.rules
    rules = AlertRules([target.file.parent / target.fill(name) for name in names])
    for key, name in metrics.alerts.items():
        if not any(rule.is_alert and rule.name == name for rule in rules.rules):
            raise InputError(f"metrics.rules has no alert {name}", target.file, field=f"metrics.alerts.{key}")
    return rules


class Alerts:
    def __init__(self, rules: AlertRules, clean: Change, target: Target) -> None:
        settings = target.settings.metrics
        assert settings
        self._rules, self._clean, self._ours_alone = rules, clean, target.starts
        self._alerts = [rule for rule in rules.rules if rule.is_alert and (rule.selectors or rule.unparsed)]
        self._labels = {name: target.shown(value) for name, value in settings.labels.items()}
        self._versions = [settings.prometheus] if settings.prometheus else [2, 3]
        self._metrics = {str(key): name for key, name in Probes(target).metric_names().items()}
        self._metrics["lag_seconds"] = target.lag_metric
        self._named = {str(key): name for key, name in settings.alerts.items()}

    def judge(self, alert: str, cause: Change, what: str) -> Iterator[Finding]:
        """`what` names the cause, as in "a dead letter"."""
        return self._on_each_version(alert, what, lambda version: self._cause(version, alert, cause, what))

    def judge_stop(self) -> Iterator[Finding]:
        """A consumer that has stopped applies nothing, so the lag metric cannot show how late it is."""
        return self._on_each_version(LAG_ALERT, "a stopped consumer", self._stop)

    def _on_each_version(
        self, alert: str, what: str, judge: Callable[[Prometheus], Finding | None]
    ) -> Iterator[Finding]:
        found = {version: judge(Prometheus(version, self._labels)) for version in self._versions}
        if len({finding and finding.severity for finding in found.values()}) == 1:
            yield from filter(None, [found[self._versions[-1]]])
        else:
            outcomes = "; ".join(f"on {it}, {one.title if one else 'it holds'}" for it, one in found.items())
            why = f"Prometheus 3 stores `900` in `le` or `quantile` as `900.0` ({outcomes})"
            yield not_judged(alert, f"set metrics.prometheus to 2 or 3 for the alert on {what}: {why}")

    def _cause(self, prometheus: Prometheus, alert: str, cause: Change, what: str) -> Finding | None:
        candidates = [rule for rule in self._alerts if self._is_for(rule, alert)]
        noisy = self._firing(prometheus, None, "once")
        if names := [rule.name for rule in candidates if rule in noisy and not self._unknown(rule, cause)]:
            if self._ours_alone:
                return Finding("fail", "alert-noisy", alert, f"{', '.join(names)} fires on clean traffic")
            return not_judged(alert, f"{', '.join(names)} fires already, which other traffic may have caused")
        fired = self._firing(prometheus, cause, "lasting" if alert == LAG_ALERT else "once") - noisy
        if any(rule in fired and not self._unknown_labels(rule, cause) for rule in candidates):
            return None
        for why in filter(None, (self._unknown(rule, cause) for rule in candidates)):
            return not_judged(alert, why)
        for rule in () if _ALERTS[alert].key in self._named else self._alerts:
            may_fire = rule in fired or self._foreign_series(rule, cause)
            if may_fire and not any(self._is_for(rule, each) for each in ALERTS):
                setting = f'metrics.alerts.{_ALERTS[alert].key} = "{rule.name}"'
                return not_judged(alert, f"if {rule.name} is the alert for {what}, say so with {setting}")
        evidence = [line for rule in candidates for line in self._evidence(prometheus, rule, cause)]
        title = f"no alert fires on {what}" if candidates else f"there is no alert for {what}"
        return Finding("fail", "alert-silent", alert, title, tuple(evidence))

    def _stop(self, prometheus: Prometheus) -> Finding | None:
        """Any rule will do here, since nothing but the stop can have raised it."""
        clean, noisy = self._clean, self._firing(prometheus, None, "once")
        fired = (self._firing(prometheus, None, "stalled") | self._firing(prometheus, None, "gone")) - noisy
        if any(not self._unknown_labels(rule, clean) for rule in fired):
            return None
        for rule in self._alerts:
            is_for = [alert for alert in ALERTS if self._is_for(rule, alert)]
            if (LAG_ALERT in is_for or not is_for) and (why := self._doubt_on_a_stop(rule, rule in noisy)):
                return not_judged(LAG_ALERT, f"a stopped consumer was not judged: {why}")
        evidence = (
            "For an hour its page stood still. For another it gave no page, and `up` was 0.",
            'A rule such as `up{job="sync"} == 0`, with that job in metrics.labels, would fire.',
        )
        return Finding("fail", "alert-silent", LAG_ALERT, "no alert fires on a stopped consumer", evidence)

    def _doubt_on_a_stop(self, rule: Rule, is_noisy: bool) -> str:
        if why := self._unknown(rule, self._clean):
            return why
        if is_noisy:
            return f"{rule.name} fires on clean traffic already"
        if not (self._is_for(rule, LAG_ALERT) or re.search(_OF_A_STOP, self._words(rule), re.IGNORECASE)):
            return ""
        for series in self._series_of(rule, self._clean):
            is_lag = (lag := self._metrics["lag_seconds"]) and series.name.startswith(lag)
            if not (series.cumulative or series == UP or is_lag or self._clean.is_clock(series)):
                return f"{rule.name} reads {series.name}, and what a stop does to that is not known"
        return ""

    def _firing(self, prometheus: Prometheus, cause: Change | None, course: Course) -> set[Rule]:
        return self._rules.firing(recorded(prometheus, self._clean, cause, course))

    def _is_for(self, rule: Rule, alert: str) -> bool:
        key, words, metric = _ALERTS[alert]
        if key in self._named:
            return rule.name == self._named[key]
        name = self._metrics.get(metric, "").removesuffix("_total")
        return bool(re.search(words + f"|{re.escape(name)}" * bool(name), self._words(rule), re.IGNORECASE))

    def _words(self, rule: Rule) -> str:
        """Its name and what it reads. A comment or the name of a job says nothing of what it is for."""
        words = [rule.name, rule.expression if rule.unparsed else ""]
        for selector in self._rules.selectors_under(rule):
            words += [
                selector.name,
                *(value for label, value in selector.matchers if label not in self._labels),
            ]
        return " ".join(words)

    def _series_of(self, rule: Rule, cause: Change) -> list[Series]:
        selectors = self._rules.selectors_under(rule)
        scraped = dict.fromkeys([*self._clean.after.values, *cause.after.values, UP])
        return [series for series in scraped if any(selector.reads(series.name) for selector in selectors)]

    def _unknown(self, rule: Rule, cause: Change) -> str:
        return self._foreign_series(rule, cause) or self._unknown_labels(rule, cause)

    def _foreign_series(self, rule: Rule, cause: Change) -> str:
        known = {"ALERTS", *(each.name for each in self._rules.under(rule) if not each.is_alert)}
        known |= {series.name for series in self._series_of(rule, cause)}
        foreign = {one.name for one in self._rules.selectors_under(rule) if not any(map(one.reads, known))}
        names, way = ", ".join(sorted(foreign)), "check it by hand, and say so in [signoff.waive]"
        return names and f"{rule.name} needs {names}, which the sync's page does not have: {way}"

    def _unknown_labels(self, rule: Rule, cause: Change) -> str:
        under = self._rules.under(rule)
        for each in (each for each in under if each.unparsed):
            return f"the expression of {each.name} cannot be parsed: {each.unparsed}"
        own = {label for series in self._series_of(rule, cause) for label, _ in series.labels}
        known = {*own, *self._labels, *(f"exported_{label}" for label in own & self._labels.keys())}
        known |= {label for each in under if not each.is_alert for label in each.own_labels}
        asked = (one.matchers for one in self._rules.selectors_under(rule) if one.name != "ALERTS")
        unknown = sorted({label for matchers in asked for label, _ in matchers} - known)
        keys = ", ".join(f"metrics.labels.{label}" for label in unknown)
        return keys and f"{rule.name} asks for a label that the sync's page does not have: add {keys}"

    def _evidence(self, prometheus: Prometheus, rule: Rule, cause: Change) -> Iterator[str]:
        yield f"{rule.name}: {' '.join(rule.expression.split())}"
        moved = [series for series in self._series_of(rule, cause) if cause.moved(series)]
        if not moved:
            yield "  None of its series changed."
        for series in moved[:3]:
            stored = series._replace(labels=tuple(prometheus.stores(series, cause.after).items()))
            new = "; it is new, and `increase` misses a first value" * (
                series not in self._clean.after.values
            )
            yield f"  {stored} changed by {cause.growth(series):g}{new}"


def not_judged(requirement: str, why: str) -> Finding:
    return Finding("inconclusive", "not-checked", requirement, why)
