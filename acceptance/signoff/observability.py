"""The use case's last section: counters and logs, then the lag metric and the alerts."""

import json
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from acceptance.checker.inference import infer
from acceptance.checker.records import Delivery
from acceptance.checker.timeline import before
from acceptance.engine.case import Case
from acceptance.engine.fitting import fit_script
from acceptance.engine.running import Run, not_run, play_and_judge, with_findings
from acceptance.signoff.alerts import ALERTS, LAG_ALERT, Alerts, not_judged
from acceptance.signoff.lag import lag_findings
from acceptance.signoff.logs import Handled, log_findings
from acceptance.signoff.promtool import AlertRules
from acceptance.signoff.requirements import LAG
from acceptance.signoff.series import Change
from scenarios.loading import parse_scenario
from scenarios.script import Script
from simulator.core.actions import Fault
from simulator.core.findings import Finding
from simulator.core.handbooks import PLURAL
from simulator.core.history import History, Round
from simulator.core.rig import Worlds
from simulator.core.ticks import TICKS_PER_SECOND, format_ticks
from simulator.core.waiting import MissedDeadline, wait_for
from simulator.live import LiveRig
from simulator.target import ProbeError

LATE_SECONDS = 20 * 60
_LOG_SECONDS = 5  # before a started sync is stopped, to make it empty its buffers


def _patiently(judge: Callable[[], list[Finding]], seconds: float) -> list[Finding]:
    """A log or a page may trail what it tells of, so a failure stands only once that long has passed."""
    found: list[Finding] = []

    def settled() -> bool:
        found[:] = judge()
        return all(finding.severity != "fail" for finding in found)

    with suppress(MissedDeadline):
        wait_for(settled, "the sync to show it", seconds)
    return found


def play_with_logs(case: Case, worlds: Worlds) -> Iterator[Run]:
    with case.rig(worlds) as rig:
        assert isinstance(rig, LiveRig)
        run = play_and_judge(case.script, rig)
        handled = list(_handled(run.history, rig))

        def judge(*, last: bool = False) -> list[Finding]:
            try:
                return log_findings(rig.sync.log(), handled, rig.sync.log_lack() if last else "")
            except ProbeError as error:
                return [not_judged("logs", f"the log cannot be seen: {error}")]

        own_output = rig.target.starts and not rig.target.settings.logs
        findings = _patiently(judge, _LOG_SECONDS if own_output else rig.target.deadline)
        if findings and own_output and not rig.stuck:
            rig.inject(Fault("restart"))
            findings = judge()
        elif findings and not rig.target.starts:  # only after the wait, as an absent entry may just be late
            findings = judge(last=True)
    yield replace(with_findings(run, findings), tested={"logs": len(handled)})


def _handled(history: History, rig: LiveRig) -> Iterator[Handled]:
    facts, ids = infer(history), rig.wire.namespace
    for delivery in (each for each in facts.inputs if isinstance(each, Delivery)):
        event, record = delivery.event, facts.record_of(delivery)
        if (
            record
            and not event.problem
            and event.message_id
            and delivery.outcome not in ("lost", "unknown", "waiting", "superseded")
        ):
            last = next(
                (
                    version.ticks
                    for version in reversed(record.versions)
                    if before(version, delivery) and version.cause is not delivery
                ),
                None,
            )
            words = event.kind, PLURAL[event.kind], rig.target.type_name(event.kind)
            real = ids.message_id(event.message_id), ids.id(record.id)
            yield Handled(str(record), *real, words, delivery.outcome, delivery.ticks, last)


class _Trigger(NamedTuple):
    what: str
    step: Any
    alert: str = ""
    late: bool = False


def _causes(now: int) -> list[_Trigger]:
    """Each is one round. All but the last four are fresh, or they would be a cause for the lag alert too."""

    def event(kind: str, id: str, age: int = 0, **fields: Any) -> dict[str, Any]:
        return {kind: {"id": id, "at": format_ticks((now - age) * TICKS_PER_SECOND), **fields}}

    def four(id: str, age: int, letter: str) -> list[dict[str, Any]]:
        return [
            event("country", id, age, alpha2=f"X{letter}"),
            event("city", id, age, country="first", region=id),
            event("currency", id, age, code=f"QQ{letter}"),
            event("language", id, age, alpha3=f"qq{letter.lower()}"),
        ]

    late = zip(
        ("a country", "a city", "a currency", "a language"), four("late", LATE_SECONDS, "C"), strict=True
    )
    return [
        _Trigger("", event("country", "first", 2, alpha2="XA")),
        _Trigger("", {"burst": four("first", 1, "A")}),
        _Trigger("clean traffic", {"burst": four("second", 0, "B")}),
        _Trigger(
            "another ContractVersion",
            event("currency", "newer", code="QQN", contract_version=3),
            "alert-contract",
        ),
        _Trigger(
            "an ISO conflict", event("currency", "rival", code="QQA"), "alert-conflict alert-dead-letter"
        ),
        _Trigger(
            "a geography conflict", event("city", "stray", country="second", region="first"), "alert-conflict"
        ),
        _Trigger("", event("city", "orphan", country="nowhere")),
        _Trigger("a city whose country never came", "drain", "alert-dead-letter"),
        *(_Trigger(what, step, LAG_ALERT * (what == "a country"), late=True) for what, step in late),
    ]


class _Watcher:
    """Scrapes after each round, and judges the change since the last cause."""

    def __init__(self, rig: LiveRig, rules: AlertRules | None) -> None:
        self._rig, self._rules, self._now = rig, rules, int(time.time())
        self.causes = [
            it for it in _causes(self._now) if not fit_script(_scenario("", [it.step]), rig.wire.codec)[1]
        ]
        self._left = iter(self.causes)
        self._before = rig.sync.scrape()
        self._alerts: Alerts | None = None
        self.findings: dict[str, list[Finding]] = {}  # of each requirement
        self.tested: list[str] = []

    def after_round(self, round: Round) -> None:
        if (cause := next(self._left, None)) is None or round.seen.stuck:
            return
        target = self._rig.target
        if cause.what == "clean traffic" and self._rules:
            self._alerts = Alerts(self._rules, self._change(), target)
            self.findings[LAG_ALERT] = list(self._alerts.judge_stop())
        if cause.late and (name := target.lag_metric):
            made_at = self._now - LATE_SECONDS
            self._judge(
                LAG, lambda change: lag_findings(name, change, cause.what, made_at, ours_alone=target.starts)
            )
        if alerts := self._alerts:
            what = f"{cause.what} that is 20 minutes late" if cause.late else cause.what
            for alert in cause.alert.split():
                self._judge(alert, partial(alerts.judge, alert, what=what))
        if cause.what or not self._alerts:
            self._before = self._change().after

    def _change(self) -> Change:
        return Change(self._before, self._rig.sync.scrape())

    def _judge(self, requirement: str, judge: Callable[[Change], Iterator[Finding]]) -> None:
        known = self.findings.setdefault(requirement, [])
        if all(finding.severity != "fail" for finding in known):  # each failure takes a deadline to stand
            found = _patiently(lambda: list(judge(self._change())), self._rig.target.deadline)
            if lack := self._rig.setup.pages_lack:  # another instance may have taken the event
                unseen = (not_judged(requirement, f"{each.title}; but {lack}") for each in found)
                found = [
                    new if old.severity == "fail" else old for old, new in zip(found, unseen, strict=True)
                ]
            known += [finding for finding in found if finding not in known]
            self.tested.append(requirement)


def _scenario(name: str, steps: list[Any]) -> Script:
    return parse_scenario(json.dumps({"name": name, "steps": steps}), name)


def play_lag_and_alerts(rules: AlertRules | None, case: Case, worlds: Worlds) -> Iterator[Run]:
    if setting := worlds.setup.blind.get("metrics"):
        script = Script("lag and alerts", (), covers=(LAG, *ALERTS))
        yield not_run(script, worlds.setup, f"add {setting} to the target file")
        return
    with case.rig(worlds) as rig:
        assert isinstance(rig, LiveRig)
        watcher = _Watcher(rig, rules)
        script = _scenario(
            "lag is measured from CreatedAt, and each alert fires on its cause alone",
            [cause.step for cause in watcher.causes],
        )
        run = play_and_judge(script, rig, watcher.after_round)
    findings = [finding for found in watcher.findings.values() for finding in found]
    if not rig.target.lag_metric:
        findings.append(not_judged(LAG, "the target file has no metrics.names.lag_seconds"))
    if not rules:
        findings += [not_judged(alert, "add metrics.rules to the target file") for alert in ALERTS]
    tested = [requirement for requirement in watcher.tested if not watcher.findings[requirement]]
    yield replace(with_findings(run, findings), tested=Counter(tested))
