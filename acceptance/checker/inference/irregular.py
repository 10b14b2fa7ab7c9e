"""A sync may take an irregular message for invalid. What it did with their like tells whether it does."""

from acceptance.checker.inference.facts import Facts
from acceptance.checker.inference.near_matches import is_rounding
from acceptance.checker.inputs import Oddity
from acceptance.checker.records import Delivery
from simulator.core.handbooks import INVALID_EVENT, Kind

# Each handbook may have a validator of its own.
Oddities = frozenset[tuple[Kind, Oddity]]
_FAR_AHEAD = Oddity("CreatedAt", "far ahead")


def _oddities(facts: Facts, delivery: Delivery) -> Oddities:
    found = (*delivery.event.oddities, *[_FAR_AHEAD] * facts.far_ahead(delivery))
    return frozenset((delivery.event.kind, oddity) for oddity in found)


def note_accepted(facts: Facts) -> None:
    """How far ahead is too far, or which zone is local, may decide one message and not another."""
    for _, _, version in facts.every_version():
        if (cause := version.cause) and cause.event.oddities and version.sure:
            as_sent = is_rounding(cause.event.ticks, version.ticks)
            shown = (each for each in cause.event.oddities if as_sent or each.field != "CreatedAt")
            facts.accepted.update((cause.event.kind, each) for each in shown)


def grounds_to_refuse(facts: Facts, delivery: Delivery) -> Oddities:
    """What is odd about it, and was in no message that the sync applied."""
    return _oddities(facts, delivery) - facts.accepted


def dead_lettered_grounds(facts: Facts) -> set[Oddities]:
    """Those for which the sync has shown that it writes a dead letter."""
    return {
        grounds_to_refuse(facts, delivery)
        for letter, delivery, _ in facts.rejections
        if delivery and letter.code == INVALID_EVENT and not delivery.event.problem
    }
