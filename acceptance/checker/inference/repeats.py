"""An old state under a new MessageId: a skipped message's doing, or a relay that renames its repeats."""

from bisect import bisect_left

from acceptance.checker.inference.facts import Facts
from acceptance.checker.inference.leftovers import Repeat
from acceptance.checker.records import STALE, Delivery, Version
from acceptance.checker.timeline import before, by_lo, round_of


def blame_repeats(facts: Facts) -> None:
    barriers, culprits = facts.barriers, [_skipped_before(repeat) for repeat in facts.repeats]
    if None in culprits:
        return  # the relay renames, so any of them may be its doing
    for position, (repeat, culprit) in enumerate(zip(facts.repeats, culprits, strict=True)):
        original = _original(repeat)
        left_outbox = min(barriers.flushed[barriers.index(original.hi)], repeat.output.seen)
        if culprit and not barriers.had_fault(original.lo, left_outbox):
            same_burst = round_of(culprit.lo) == round_of(original.lo)
            facts.repeats[position] = repeat._replace(culprit=culprit, same_burst=same_burst)
            repeat.record.republished |= facts.setup.strict or not same_burst


def _original(repeat: Repeat) -> Version:
    return next(version for version in repeat.record.versions if version.state == repeat.output.state)


def _skipped_before(repeat: Repeat) -> Delivery | None:
    deliveries, seen, original = repeat.record.messages, repeat.output.seen, _original(repeat)
    for position in range(bisect_left(deliveries, seen, key=by_lo) - 1, -1, -1):
        delivery = deliveries[position]
        if delivery.flush < seen and delivery.hi < seen and delivery.in_turn:
            break
        skipped = delivery.outcome in STALE or delivery.outcome == "skipped-duplicate"
        unchanged = repeat.record.kind == "region" and delivery.lo > original.lo
        if (skipped or unchanged) and not before(delivery, original):
            return delivery
    return None
