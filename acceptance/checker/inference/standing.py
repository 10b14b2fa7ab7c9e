"""How a record stands at a barrier.

A sync may still owe work then, such as a city's next retry or an unsent event. What follows from the
messages sent so far counts, whenever it was seen.
"""

from acceptance.checker.inference.facts import Facts
from acceptance.checker.inference.outputs import read_state
from acceptance.checker.records import APPLIED, Delivery, RecordFacts
from acceptance.checker.timeline import barrier, round_of
from acceptance.checker.wording import differences
from simulator.core.expectations import NO_DEAD_LETTER
from simulator.core.findings import Difference
from simulator.core.handbooks import COUNTRY_NOT_FOUND
from simulator.core.history import Checkpoint, Payload, Subscriber


def payload_at(facts: Facts, record: RecordFacts, index: int) -> Payload | None:
    versions = record.caused_by(barrier(index))
    row = next((row for seen, row in reversed(record.rows) if seen <= index), None)
    if "replica" not in facts.setup.blind and (not versions or versions[-1].hi <= barrier(index)) and row:
        return row
    return record.payload(versions[-1].state) if versions else None


def checkpoint_at(record: RecordFacts, index: int) -> Checkpoint | None:
    def seen_by(last: int) -> Checkpoint | None:
        return next((found for seen, found in reversed(record.checkpoints) if seen <= last), None)

    found, versions = seen_by(index), record.caused_by(barrier(index))
    if not versions or (owed := versions[-1]).hi <= barrier(index):
        return found
    # Only its event may be late, and a later look would show what later messages did.
    cause = owed.cause and owed.cause.event.message_id
    done = found and (found.status, found.last_event_id) == ("Synced", cause)
    return found if done else seen_by(round_of(owed.hi))


def _ran_out(facts: Facts, delivery: Delivery, index: int) -> bool:
    barriers = facts.barriers
    spent = facts.rounds[index].ended - barriers.latest(delivery.lo) > facts.setup.retry_seconds[1]
    return spent or barriers.drained[round_of(delivery.lo)] <= barrier(index)


def outcome_at(facts: Facts, record: RecordFacts, delivery: Delivery, index: int) -> str:
    if record.kind == "region" and delivery.outcome in APPLIED:
        delivery = next((part for part in record.deliveries if part.message is delivery.message), delivery)
    if delivery.effect <= barrier(index) or delivery.in_turn:
        return delivery.outcome
    return delivery.outcome if delivery.rule == "R5" and _ran_out(facts, delivery, index) else "waiting"


def dead_letter_at(facts: Facts, record: RecordFacts, index: int) -> str | None:
    for delivery in (each for each in reversed(record.deliveries) if each.lo < barrier(index)):
        for letter in reversed(delivery.letters):
            due = letter.seen <= barrier(index) or letter.code != COUNTRY_NOT_FOUND
            if due or _ran_out(facts, delivery, index):
                return letter.code
    return NO_DEAD_LETTER


def subscriber_gap(
    facts: Facts, subscriber: Subscriber, index: int
) -> tuple[RecordFacts, tuple[Difference, ...]] | None:
    """A record on which its store and the replica differ at that round."""
    for kind in subscriber.kinds:
        store = subscriber.store.get(kind, {})
        for record in facts.records[kind].values():
            if wrong := _gap(record, store.get(record.id), barrier(index)):
                return record, wrong
    return None


def _gap(record: RecordFacts, held: Payload | None, moment: int) -> tuple[Difference, ...]:
    """Rows are checked against events elsewhere, so the events can stand for the replica here."""
    published = [(v.state, v.output.seen) for v in record.caused_by(moment) if v.output]
    arrived = sum(seen <= moment for _, seen in published)
    if held is None:
        return (Difference("record", "present", "absent"),) if arrived else ()
    if not published:
        return (Difference("record", "absent", "present"),)
    try:
        state = read_state(record.kind, held, record.handbooks)
    except ValueError:
        state = None
    # An old event may be on its way again, with the newer ones behind it.
    settled = record.last_output is not None and record.last_output.seen <= moment
    if any(state == possible for possible, _ in published[arrived - 1 if arrived and settled else 0 :]):
        return ()
    return differences(record.payload(published[-1][0]), held)
