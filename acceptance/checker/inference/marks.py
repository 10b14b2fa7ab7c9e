"""Which messages were marked as done, and for how long."""

from acceptance.checker.inference.facts import FIRST_REPEATS, Facts
from acceptance.checker.records import APPLIED, STALE, Delivery
from acceptance.checker.timeline import before

MARK_SECONDS = 7 * 86_400
_MARKED = APPLIED | STALE


def longest_gap(facts: Facts, first: Delivery, second: Delivery) -> float:
    return facts.barriers.latest(second.hi) - facts.barriers.earliest(first.lo)


def sure_marker(facts: Facts, delivery: Delivery) -> Delivery | None:
    """An earlier message whose mark surely stood when this one came."""
    for other in facts.same_message_id(delivery)[:FIRST_REPEATS]:
        if other.lo > delivery.lo:
            break
        marked = other.outcome in _MARKED and other.sure and not other.letters
        if marked and before(other, delivery) and longest_gap(facts, other, delivery) < MARK_SECONDS:
            return other
    return None


def possible_marker(facts: Facts, delivery: Delivery) -> Delivery | None:
    """A message whose mark may have stood when this one came."""
    for other in facts.same_message_id(delivery):
        if other is delivery or before(delivery, other):
            continue
        expired = facts.barriers.earliest(delivery.lo) - facts.barriers.latest(other.hi) > 2 * MARK_SECONDS
        if other.outcome in _MARKED and not (expired and facts.setup.strict):
            return other
    return None
