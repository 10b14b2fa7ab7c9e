"""R13: a report names the active records that the window did not see, and no others."""

from bisect import bisect_left
from collections.abc import Iterator

from acceptance.checker.findings import Draft
from acceptance.checker.inference.facts import Facts
from acceptance.checker.inference.keys import miskeyed
from acceptance.checker.records import APPLIED, Delivery, OperatorAction, RecordFacts
from acceptance.checker.timeline import by_lo


def check(facts: Facts) -> Iterator[Draft]:
    opened: OperatorAction | None = None
    closed: OperatorAction | None = None
    for action in facts.actions:
        if action.name == "resync-open" and action.result != "refused":
            opened, closed = action if action.result == "done" else None, None
        elif action.name == "resync-close" and action.result == "done":
            closed = closed or action
        elif action.name == "reconcile" and action.result == "done" and opened:
            listed, by_key = set(action.acted.candidates), miskeyed(facts)
            for record in facts.every_record():
                if not record.trusted or record.archive_unknown:
                    continue
                if (record.kind, record.id) in listed:
                    yield from _listed(facts, record, opened, closed, action)
                else:
                    keyed = by_key.get((record.kind, record.id), [])
                    yield from _unlisted(facts, record, keyed, opened, action)


def _sent_before(record: RecordFacts, report: OperatorAction) -> list[Delivery]:
    return record.messages[: bisect_left(record.messages, report.lo, key=by_lo)]


def _listed(
    facts: Facts,
    record: RecordFacts,
    opened: OperatorAction,
    closed: OperatorAction | None,
    report: OperatorAction,
) -> Iterator[Draft]:
    if all(version.state.archived for version in record.during(report)):
        title = f"the report names {record}, which is not an active record"
        yield Draft("candidate-not-active", title, report.lo, record, [report])
        return
    end = closed.lo if closed else 0
    valid = (each for each in _sent_before(record, report) if each.lo > opened.lo and not each.event.problem)
    if seen := [each for each in valid if each.hi < report.lo or (each.lo < end and not each.reread)]:
        # Whether a repeat counts as a sign of life is a ruling.
        new = (each for each in seen if each.outcome in APPLIED or facts.same_message_id(each)[0] is each)
        sure = next((each for each in new if each.lo < end), None)
        title = f"the report names {record}, which was seen in the window"
        shown = opened, sure or seen[0], report
        yield Draft("candidate-was-seen", title, report.lo, record, shown, excused=not sure)


def _unlisted(
    facts: Facts, record: RecordFacts, keyed: list[Delivery], opened: OperatorAction, report: OperatorAction
) -> Iterator[Draft]:
    if not record.existed_before(report) or any(version.state.archived for version in record.during(report)):
        return
    sent = _sent_before(record, report)
    touching = [*sent, *(each for each in keyed if each.lo < report.lo)]
    late = [each for each in touching if each.hi > opened.lo or facts.barriers.had_fault(each.lo, each.hi)]
    if not record.overwritten and all(delivery.event.problem for delivery in late):
        title = f"the report leaves out {record}, which was not seen in the window"
        excused = bool(late) or any(action.lo > opened.lo for action in record.actions)
        shown = sent[-1] if sent else None, opened, report
        yield Draft("candidate-missing", title, report.lo, record, shown, excused=excused)
