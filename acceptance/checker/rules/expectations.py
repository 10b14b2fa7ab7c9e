"""What a scenario says it should see."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from difflib import get_close_matches
from typing import Any

from acceptance.checker.findings import Draft
from acceptance.checker.inference import standing
from acceptance.checker.inference.facts import Facts
from acceptance.checker.inference.waiting import country_of
from acceptance.checker.timeline import Delivery, OperatorAction, RecordFacts, Witness, barrier, round_of
from acceptance.checker.verdict import Difference
from acceptance.checker.wording import differences, quoted
from simulator.core.expectations import (
    ExpectAction,
    Expectation,
    ExpectCandidates,
    ExpectMetric,
    ExpectNoTalentReaders,
    ExpectRecord,
    ExpectSubscriber,
)
from simulator.core.handbooks import Kind, Metric
from simulator.core.history import Acted, Injected, View
from simulator.core.ticks import format_ticks, parse_ticks

_METRIC_RULE: dict[Metric, str] = {
    "stale_events": "R4",
    "dlq": "R6",
    "auto_restores": "R8",
    "contract_mismatch": "R1",
    "retries": "R5",
}


def check_expectations(facts: Facts, excused: set[tuple[Kind, str]]) -> Iterator[Draft]:
    """Once the sync has taken its own † choice on a record, which `excused` says, no author can have foreseen it."""
    lacking = False
    for index, round in enumerate(facts.rounds):
        for item in round.done:
            if type(item) is Injected and item.unavailable:
                title = f"the fault {item.fault.name} could not be caused: {item.unavailable}"
                yield Draft("unavailable", title, barrier(index), rule="R11")
            elif type(item) is Acted and (why := _why_not_run(facts, item, index)):
                lacking, title = True, f"the action {item.action.name} could not be run: {why}"
                yield Draft("unavailable", title, barrier(index), rule="R12" if item.action.kind else "R13")
        # After an action that could not be run, the scenario is no longer the one its author expected.
        for expectation in round.expectations if not lacking and not round.seen.stuck else ():
            for draft in _Judge(facts, index, expectation).run():
                draft.excused |= draft.record is not None and (draft.record.kind, draft.record.id) in excused
                yield draft


def _why_not_run(facts: Facts, acted: Acted, index: int) -> str:
    if acted.result == "unavailable":
        return f"the target file has no {acted.detail}"
    broke = acted.result == "error" and not facts.barriers.had_fault(0, barrier(index))
    return (acted.detail or "it broke") if broke else ""


class _Judge:
    def __init__(self, facts: Facts, index: int, expectation: Expectation) -> None:
        self.facts, self.index, self.expectation = facts, index, expectation
        self.round = facts.rounds[index]
        self.drafts: list[Draft] = []

    def run(self) -> list[Draft]:
        match self.expectation:
            case ExpectRecord() as expected:
                self._record(expected)
            case ExpectMetric() as expected:
                self._metric(expected)
            case ExpectCandidates() as expected:
                self._candidates(expected)
            case ExpectAction() as expected:
                self._action(expected)
            case ExpectSubscriber() as expected:
                self._subscriber(expected)
            case ExpectNoTalentReaders():
                self._readers()
        return self.drafts

    def _report(
        self,
        rule: str,
        title: str,
        wrong: tuple[Difference, ...] = (),
        witnesses: Sequence[Witness] | None = None,
        record: RecordFacts | None = None,
        check: str = "expectation",
    ) -> None:
        expected, moment = self.expectation, barrier(self.index)
        title += f" (line {expected.line})" if expected.line else ""
        rule = expected.rule or rule
        self.drafts.append(
            Draft(check, title, moment, record, witnesses or (), "", wrong, expected.ruling, rule)
        )

    def _sees(self, view: View, rule: str, what: str) -> bool:
        setting = self.facts.setup.blind.get(view)
        if setting is not None:
            self._report(
                rule, f"{what} cannot be seen: the target file has no {setting}", check="not-checked"
            )
        return setting is None

    def _record(self, expected: ExpectRecord) -> None:
        facts, index = self.facts, self.index
        record = facts.records[expected.kind].get(expected.id) or RecordFacts(expected.kind, expected.id)
        last = standing.last_delivery(record, index)
        rule = last.rule if last and last.rule else "R8"
        payload = standing.payload_at(facts, record, index)
        pairs: dict[str, tuple[Any, Any]] = {}
        if expected.outcome:
            pairs["outcome"] = expected.outcome, self._outcome(record, last, expected.outcome)
        if expected.exists is not None or expected.fields:
            pairs["exists"] = expected.exists is not False, payload is not None
        for field, value in (expected.fields or {}).items() if payload else ():
            pairs[field] = self._field(record, field, value, (payload or {}).get(field))
        if (expected.checkpoint or expected.last_event_id) and self._sees(
            "checkpoints", rule, f"the checkpoint of {record}"
        ):
            checkpoint = standing.checkpoint_at(record, index)
            if expected.checkpoint:
                pairs["checkpoint"] = expected.checkpoint, checkpoint and checkpoint.status
            if expected.last_event_id:
                pairs["LastEventId"] = expected.last_event_id, checkpoint and checkpoint.last_event_id
        if expected.dead_letter:
            pairs["dead letter"] = expected.dead_letter, standing.dead_letter_at(facts, record, index)
        if expected.published is not None:
            pairs["published"] = (
                expected.published,
                sum(1 for v in record.caused_by(barrier(index)) if v.output),
            )
        wrong = tuple(Difference(field, quoted(a), quoted(b)) for field, (a, b) in pairs.items() if a != b)
        if not wrong:
            return
        if not (record.deliveries or record.mentions or record.outputs or record.rows):
            known = [id for id, other in facts.records[record.kind].items() if other.deliveries]
            near = "".join(f"; did you mean {id}?" for id in get_close_matches(record.id, known, n=1))
            self._report(
                rule, f"the scenario expects {record}, but sends nothing about it{near}", wrong, (), record
            )
            return
        story = [d for d in record.messages if d.lo < barrier(index)][-4:]
        if last and facts.setup.stack != "virtual" and self._outran(last, expected):
            title = f"the retries of {record} ran out before the scenario got this far"
            self._report("R5", title, wrong, story, record, "not-checked")
        else:
            self._report(rule, f"{record} is not as the scenario expects", wrong, story, record)

    def _outran(self, last: Delivery, expected: ExpectRecord) -> bool:
        """Whether its retries ended by themselves, and not in a drain that came before its country."""
        now, country = barrier(self.index), country_of(self.facts, last) if last.rule == "R5" else None
        gave_up = last.rule == "R5" and bool(last.letters) and last.effect <= now
        came = min(country.versions[0].lo, now) if country and country.versions else now
        return gave_up and not expected.dead_letter and self.facts.barriers.drained[round_of(last.lo)] > came

    def _outcome(self, record: RecordFacts, last: Delivery | None, expected: str) -> str | None:
        if last is None:
            return None
        found = standing.outcome_at(self.facts, record, last, self.index)
        if found == expected == "waiting" and last.event.id not in self.round.seen.waiting:
            seen = self.round.seen.consumed and self._sees("waiting", "R5", f"whether {record} is waiting")
            return "not seen waiting" if seen else expected
        raced = found == "superseded" or (found.startswith("skipped") and not last.sure)
        return expected if raced and expected.startswith("skipped") else found

    def _field(self, record: RecordFacts, field: str, expected: Any, found: Any) -> tuple[Any, Any]:
        if field == "LastEventAt" and isinstance(expected, str):
            with suppress(ValueError):
                expected = format_ticks(parse_ticks(expected))
        if field == "LastEventAt" and record.kind == "region" and expected != found:
            return expected, found if self._sees(
                "replica", "R9", f"the LastEventAt of {record}"
            ) else expected
        return expected, found

    def _metric(self, expected: ExpectMetric) -> None:
        rule, name = _METRIC_RULE[expected.metric], f"the metric {expected.metric}"
        if not self._sees("metrics", rule, name):
            return
        if not any(expected.metric in round.seen.metrics for round in self.facts.rounds):
            title = f"{name} cannot be seen: the target file has no metrics.names.{expected.metric}"
            self._report(rule, title, check="not-checked")
            return
        # A count may trail its event, and is lost with its process.
        found = max(round.seen.metrics.get(expected.metric, 0) for round in self.facts.rounds)
        if found < expected.at_least:
            wrong = (Difference(expected.metric, f"at least {expected.at_least}", f"{found:g}"),)
            if self.facts.barriers.had_fault(0, barrier(self.index)):
                self._report(rule, f"{name} may have been reset by a fault", wrong, check="not-checked")
            else:
                self._report(rule, f"{name} did not grow as expected", wrong)

    def _last_action(self, name: str | None = None) -> OperatorAction | None:
        done = (action for action in reversed(self.facts.actions) if action.lo < barrier(self.index))
        return next((action for action in done if name in (None, action.name)), None)

    def _candidates(self, expected: ExpectCandidates) -> None:
        report = self._last_action("reconcile")
        if report is None or report.acted.result != "done":
            self._report(
                "R13",
                "there is no reconciliation report",
                (),
                [report, report.acted.detail] if report else None,
            )
        elif set(report.acted.candidates) != set(expected.records):
            wanted, found = (
                ", ".join(f"{kind} {id}" for kind, id in sorted(records)) or "none"
                for records in (expected.records, report.acted.candidates)
            )
            wrong = (Difference("candidates", wanted, found),)
            self._report("R13", "the reconciliation report names other records", wrong, [report])

    def _action(self, expected: ExpectAction) -> None:
        action = self._last_action()
        if action is None or action.result != expected.result:
            wrong = (Difference("result", expected.result, action.result if action else "no action"),)
            self._report(
                "R12",
                "the last action did not end as expected",
                wrong,
                [action, action.acted.detail] if action else None,
            )

    def _subscriber(self, expected: ExpectSubscriber) -> None:
        title = f"subscriber {expected.name} is not as the scenario expects"
        subscriber = next((each for each in self.round.subscribers if each.name == expected.name), None)
        if subscriber is None:
            self._report("R10", f"there is no subscriber {expected.name}")
            return
        if expected.equals_replica is not None:
            self._sees("replica", "R10", f"whether subscriber {expected.name} equals the replica")
        gap = standing.subscriber_gap(self.facts, subscriber, self.index)
        found = {
            "state": subscriber.state,
            "acknowledged": subscriber.acknowledged,
            "records": sum(map(len, subscriber.store.values())),
            "equals_replica": gap is None,
        }
        wanted = {field: getattr(expected, field) for field in found if getattr(expected, field) is not None}
        if not (wrong := differences(wanted, found)):
            return
        if not self.round.seen.flushed and all(difference.field != "state" for difference in wrong):
            setting = self.facts.setup.blind.get("outbox", "events were still on their way")
            self._report(
                "R10",
                f"subscriber {expected.name} may have read too early: {setting}",
                wrong,
                check="not-checked",
            )
        else:
            self._report("R10", title, wrong, [f"It differs on {gap[0]}."] if gap else None)

    def _readers(self) -> None:
        if not self.round.talent_readers:
            why = self.facts.setup.blind.get("groups", "no downstream group is named")
            self._report(
                "R10", f"that no downstream reads Talent was not checked: {why}", check="not-checked"
            )
            self.drafts[-1].optional = True
            return
        for group, partitions in self.round.talent_readers.items():
            if partitions:
                self._report(
                    "R10", f"downstream group {group} reads Talent's topics", (), [", ".join(partitions)]
                )
