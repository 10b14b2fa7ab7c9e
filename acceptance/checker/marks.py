"""R2: which messages were marked as done, and for how long."""

from acceptance.checker.case import FIRST_NAMESAKES, Case
from acceptance.checker.timeline import APPLIED, STALE, Delivery, before
from acceptance.checker.wording import quoted

MARK_SECONDS = 7 * 86_400
# Another sync may keep its marks for less than ours, but hardly for less than this.
SHORTEST_MARK_SECONDS = 3_600
_MARKED = APPLIED | STALE


def longest_gap(case: Case, first: Delivery, second: Delivery) -> float:
    return case.barriers.latest(second.hi) - case.barriers.earliest(first.lo)


def sure_marker(case: Case, delivery: Delivery) -> Delivery | None:
    """An earlier message whose mark surely stood when this one came."""
    for other in case.namesakes(delivery)[:FIRST_NAMESAKES]:
        if other.lo > delivery.lo:
            break
        marked = other.outcome in _MARKED and other.sure and not other.letters
        if marked and before(other, delivery) and longest_gap(case, other, delivery) < MARK_SECONDS:
            return other
    return None


def possible_marker(case: Case, delivery: Delivery) -> Delivery | None:
    """A message whose mark may have stood when this one came."""
    for other in case.namesakes(delivery):
        if other is delivery or before(delivery, other):
            continue
        expired = case.barriers.earliest(delivery.lo) - case.barriers.latest(other.hi) > 2 * MARK_SECONDS
        if other.outcome in _MARKED and not (expired and case.setup.strict):
            return other
    return None


def check_applied_once(case: Case) -> None:
    for namesakes in case.by_message_id.values():
        if len(namesakes) == 1:
            continue
        applied: Delivery | None = None
        for delivery in namesakes:
            if delivery.outcome not in APPLIED:
                continue
            marker = applied or sure_marker(case, delivery)
            applied = delivery
            if marker is None or (gap := longest_gap(case, marker, delivery)) >= MARK_SECONDS:
                continue
            record = case.record_of(delivery)
            if (
                record
                and record.overwritten
                and any(delivery.lo < d.lo < delivery.flush for d in record.deeds)
            ):
                continue  # an overwrite may have forced it
            title = f"a repeat of MessageId {quoted(delivery.event.message_id)} changed {record}"
            ruling = marker.outcome not in APPLIED or gap >= SHORTEST_MARK_SECONDS
            remark = "should be skipped-duplicate"
            case.findings.add(
                "duplicate-applied",
                "R2",
                title,
                delivery.lo,
                record,
                [marker, delivery],
                remark,
                ruling=ruling,
            )
