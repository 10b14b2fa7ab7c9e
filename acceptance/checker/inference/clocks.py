"""The ways in which a sync may keep a time less exactly than Talent sends it."""

from collections.abc import Callable
from typing import NamedTuple

from simulator.core.ticks import TICKS_PER_MILLISECOND, TICKS_PER_SECOND

MICROSECOND = 10  # in ticks


def _cut(ticks: int, unit: int) -> int:
    return ticks - ticks % unit


def _rounded(ticks: int, unit: int) -> int:
    return _cut(ticks + unit // 2, unit)


def _as_postgres_reads_text(ticks: int, unit: int) -> int:
    """It rounds a floating-point fraction, so a half goes either way. A narrower column then rounds again."""
    fraction = ticks % TICKS_PER_SECOND
    return _rounded(ticks - fraction + round(fraction / TICKS_PER_SECOND * 1e6) * MICROSECOND, unit)


class TimePrecision(NamedTuple):
    unit: int
    way: Callable[[int, int], int]

    def keep(self, ticks: int) -> int:
        return self.way(ticks, self.unit)


CLOCKS = [
    TimePrecision(unit, way)
    for unit in (MICROSECOND, TICKS_PER_MILLISECOND)
    for way in (_cut, _rounded, _as_postgres_reads_text)
]
