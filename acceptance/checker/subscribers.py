"""A downstream that has read everything holds the replica (R10)."""

from acceptance.checker.case import Case
from acceptance.checker.outputs import read_state
from acceptance.checker.timeline import Record, barrier
from acceptance.checker.verdict import Difference
from acceptance.checker.wording import differences
from simulator.core.history import Payload, Subscriber


def first_gap(case: Case, subscriber: Subscriber, index: int) -> tuple[Record, tuple[Difference, ...]] | None:
    """A record on which its store and the replica differ at that round."""
    for kind in subscriber.kinds:
        store = subscriber.store.get(kind, {})
        for id in store:
            case.record(kind, id)
        for record in case.records[kind].values():
            if wrong := _gap(record, store.get(record.id), barrier(index)):
                return record, wrong
    return None


def _gap(record: Record, held: Payload | None, moment: int) -> tuple[Difference, ...]:
    """Rows are checked against events elsewhere, so the events can stand for the replica here."""
    published = [(v.state, v.output.seen) for v in record.caused_by(moment) if v.output]
    arrived = sum(seen <= moment for _, seen in published)
    if held is None:
        return (Difference("record", "present", "absent"),) if arrived else ()
    if not published:
        return (Difference("record", "absent", "present"),)
    try:
        state = read_state(record.kind, held)
    except ValueError:
        state = None
    # An old event may be on its way again, with the newer ones behind it.
    settled = record.last_output is not None and record.last_output.seen <= moment
    if any(state == possible for possible, _ in published[arrived - 1 if arrived and settled else 0 :]):
        return ()
    return differences(published[-1][0].payload(record.kind, record.id), held)


def check_subscribers(case: Case) -> None:
    for index, round in enumerate(case.rounds):
        for subscriber in round.subscribers:
            if subscriber.caught_up and not round.seen.stuck and (gap := first_gap(case, subscriber, index)):
                record, wrong = gap
                title = f"caught-up subscriber {subscriber.name} differs from the replica on {record}"
                case.findings.add(
                    "subscriber-differs", "R10", title, barrier(index), record, record.outputs[-2:], "", wrong
                )
