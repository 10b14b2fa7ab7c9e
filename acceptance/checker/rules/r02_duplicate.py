"""R2: a marked MessageId changes nothing, and no other is skipped for its MessageId."""

from collections.abc import Iterator

from acceptance.checker.findings import Draft, WrongLetter, at_losses, at_repeats
from acceptance.checker.inference.facts import Facts
from acceptance.checker.inference.marks import MARK_SECONDS, longest_gap, sure_marker
from acceptance.checker.records import APPLIED, Delivery, Letter
from acceptance.checker.timeline import Span
from acceptance.checker.wording import quoted

# Another sync may keep its marks for less than ours, but hardly for less than this.
SHORTEST_MARK_SECONDS = 3_600


def check(facts: Facts) -> Iterator[Draft]:
    for deliveries in facts.by_message_id.values():
        if len(deliveries) > 1:
            yield from _applied_once(facts, deliveries)
    yield from at_repeats(facts, "duplicate-published", duplicate=True)
    what = "was skipped, but its MessageId was not marked"
    yield from at_losses(facts, "message-id", "taken-for-duplicate", what)


def _applied_once(facts: Facts, deliveries: list[Delivery]) -> Iterator[Draft]:
    applied: Delivery | None = None
    for delivery in deliveries:
        if delivery.outcome not in APPLIED:
            continue
        marker, applied = applied or sure_marker(facts, delivery), delivery
        if marker is None or (gap := longest_gap(facts, marker, delivery)) >= MARK_SECONDS:
            continue
        record = facts.record_of(delivery)
        if record and record.overwritten and any(delivery.lo < a.lo < delivery.flush for a in record.actions):
            continue  # an overwrite may have forced it
        title = f"a repeat of MessageId {quoted(delivery.event.message_id)} changed {record}"
        excused = marker.outcome not in APPLIED or gap >= SHORTEST_MARK_SECONDS
        shown, remark = [marker, delivery], "should be skipped-duplicate"
        yield Draft("duplicate-applied", title, delivery.lo, record, shown, remark, excused=excused)


def duplicate_rejected(facts: Facts, delivery: Delivery, letter: Letter, span: Span) -> WrongLetter | None:
    if not (marker := sure_marker(facts, delivery)):
        return None
    excused = bool(delivery.event.problem) or marker.outcome not in APPLIED
    return WrongLetter("duplicate-rejected", "it repeats a MessageId", marker, excused)
