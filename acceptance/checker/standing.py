"""How a record stands at a barrier.

A sync may still owe work then, such as a city's next retry or an unsent event. What follows from the
messages sent so far counts, whenever it was seen.
"""

from acceptance.checker.case import Case
from acceptance.checker.timeline import APPLIED, Delivery, Record, barrier, round_of
from simulator.core.handbooks import COUNTRY_NOT_FOUND
from simulator.core.history import Checkpoint, Payload


def payload_at(case: Case, record: Record, index: int) -> Payload | None:
    versions = record.caused_by(barrier(index))
    row = next((row for seen, row in reversed(record.rows) if seen <= index), None)
    if "replica" not in case.setup.blind and (not versions or versions[-1].hi <= barrier(index)) and row:
        return row
    return versions[-1].state.payload(record.kind, record.id) if versions else None


def checkpoint_at(record: Record, index: int) -> Checkpoint | None:
    owed = [round_of(v.hi) for v in record.caused_by(barrier(index))[-1:] if v.hi > barrier(index)]
    return next((found for seen, found in reversed(record.checkpoints) if seen <= max([index, *owed])), None)


def last_delivery(record: Record, index: int) -> Delivery | None:
    moment = barrier(index)
    return next((d for d in reversed(record.mentions or record.deliveries) if d.lo < moment), None)


def _ran_out(case: Case, delivery: Delivery, index: int) -> bool:
    barriers = case.barriers
    spent = case.rounds[index].ended - barriers.latest(delivery.lo) > case.setup.retry_seconds[1]
    return spent or barriers.drained[round_of(delivery.lo)] <= barrier(index)


def outcome_at(case: Case, record: Record, delivery: Delivery, index: int) -> str:
    if record.kind == "region" and delivery.outcome in APPLIED:
        delivery = next((part for part in record.deliveries if part.message is delivery.message), delivery)
    if delivery.effect <= barrier(index) or delivery.prompt:
        return delivery.outcome
    return delivery.outcome if delivery.rule == "R5" and _ran_out(case, delivery, index) else "waiting"


def dead_letter_at(case: Case, record: Record, index: int) -> str | None:
    moment = barrier(index)
    codes = [
        letter.code
        for delivery in record.deliveries
        for letter in delivery.letters
        if delivery.lo < moment
        and (letter.seen <= moment or letter.code != COUNTRY_NOT_FOUND or _ran_out(case, delivery, index))
    ]
    return codes[-1] if codes else None
