"""A message that left no event and no dead letter: was it stale, or a duplicate?"""

from acceptance.checker.inference.facts import Facts
from acceptance.checker.inference.leftovers import Skip
from acceptance.checker.inference.marks import possible_marker, sure_marker
from acceptance.checker.records import APPLIED, Delivery, RecordFacts, Version
from acceptance.checker.timeline import NEVER, Span, before


def settle_skipped(facts: Facts) -> list[Delivery]:
    """Settles the stale messages and the duplicates, and returns the silent ones that are neither."""
    silent = [delivery for delivery in facts.deliveries if delivery.outcome == "unknown"]
    for delivery in silent:
        event = delivery.event
        if event.problem or event.ticks is None or event.id is None:
            continue
        record = facts.records[event.kind][event.id]
        newer = record.as_new_as(event.ticks, delivery)
        if newer is not None and not before(delivery, newer):
            delivery.outcome = "skipped-stale" if before(newer, delivery) else "superseded"
            # One whose delivery is not certain may never have been marked.
            delivery.sure = delivery.hi != NEVER
            facts.skips.append(Skip(record, delivery, newer))
        elif newer := _newer_by_ruling(facts, record, delivery):
            delivery.outcome, delivery.sure = "superseded", False
            facts.skips.append(Skip(record, delivery, newer, by_ruling=True))
        else:
            continue
        delivery.rule, delivery.effect = "R4", max(delivery.lo, newer.lo)
    for delivery in silent:
        if len(facts.same_message_id(delivery)) > 1:
            _excuse_duplicate(facts, delivery)
    return [delivery for delivery in silent if delivery.outcome == "unknown"]


def _newer_by_ruling(facts: Facts, record: RecordFacts, delivery: Delivery) -> Version | None:
    """A version that makes it stale to a sync with a coarser clock, or one that retries out of turn."""
    if facts.setup.strict:
        return None
    newer = record.as_new_as(delivery.ticks - facts.precision + 1, delivery)
    if newer is None or newer.lo > delivery.hi:
        return None
    retried = any(delivery.lo < action.lo < delivery.hi for action in record.actions)
    retried = retried or facts.barriers.outage(delivery.lo, delivery.hi)
    return newer if retried or not before(delivery, newer) else None


def _excuse_duplicate(facts: Facts, delivery: Delivery) -> None:
    sure = sure_marker(facts, delivery)
    marker = sure or possible_marker(facts, delivery)
    unseen = marker is None and _may_be_marked_unseen(facts, delivery)
    delivery.sure = sure is not None or (delivery.sure and marker is None and not unseen)
    if marker and (
        sure or delivery.outcome == "unknown" or marker.outcome in APPLIED or marker.lo < delivery.lo
    ):
        delivery.outcome, delivery.rule = "skipped-duplicate", "R2"
        delivery.effect = max(delivery.lo, marker.effect)
    elif unseen and delivery.outcome == "unknown":
        delivery.outcome, delivery.rule, delivery.effect = "skipped-duplicate", "R2", delivery.lo


def _may_be_marked_unseen(facts: Facts, delivery: Delivery) -> bool:
    """A rejected message is marked if it is delivered again when stale, or is forced by an overwrite."""
    for other in facts.same_message_id(delivery):
        record, ticks = facts.record_of(other), other.event.ticks
        if other is delivery or record is None or ticks is None or before(delivery, other):
            continue
        again = other.letters and (not other.sure or facts.barriers.may_repeat(other))
        newer = record.as_new_as(ticks, Span(other.lo, delivery.hi))
        if (again or record.overwritten) and newer and newer.lo <= delivery.hi:
            return True
    return False
