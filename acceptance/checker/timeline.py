"""When things may have happened. Every check asks one question: could this have come before that?

A moment is a round and a place in it; a round's barrier is its last moment, and its look at the tables
comes after its look at the topics. A message takes effect
somewhere in a span of moments. When a round does one thing, no two spans overlap and the checks are exact.
"""

from operator import attrgetter
from typing import Any

from msgspec import Struct

from simulator.core.ticks import TICKS_PER_SECOND

ROUND_BITS = 32
NEVER = 1 << 62
FAR_FUTURE_SECONDS = 3600

by_lo, by_hi, by_ticks = attrgetter("lo"), attrgetter("hi"), attrgetter("ticks")


def barrier(round_index: int) -> int:
    return ((round_index + 1) << ROUND_BITS) - 1


def round_of(moment: int) -> int:
    return moment >> ROUND_BITS


def far_ahead(ticks: int | None, now: float | None) -> bool:
    return ticks is not None and now is not None and ticks / TICKS_PER_SECOND > now + FAR_FUTURE_SECONDS


class Span(Struct, gc=False, eq=False):
    lo: int
    hi: int
    lane: Any = None  # its partition: those of one lane are first processed in `order`
    order: int = 0
    in_turn: bool = True  # False if it may take effect out of turn, as a waiting city does


def before(first: Span, second: Span) -> bool:
    """Whether `first` surely took effect before `second`."""
    return first.hi < second.lo or (
        first.order < second.order and first.in_turn and first.lane is not None and first.lane == second.lane
    )
