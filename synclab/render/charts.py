"""Lays out charts, which `templates/charts.html` draws as SVG."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from acceptance.audit.wording import dated

Point = tuple[float, float]
_COLUMNS = 120


@dataclass(frozen=True)
class Curve:
    name: str
    tone: str  # a class of the style sheet
    points: Sequence[Point]
    dashed: bool = False
    dots: bool = False


@dataclass(frozen=True)
class Band:
    """A stretch of the horizontal axis, such as a fault."""

    name: str
    tone: str
    start: float
    end: float


@dataclass(frozen=True)
class Chart:
    """When things happened, a lane each, in milliseconds."""

    lanes: Mapping[str, tuple[str, Sequence[int]]]  # by label: a tone, and the times
    bands: Sequence[Band] = ()
    tick: Callable[[int], str | None] = dated

    def drawn(self) -> dict[str, Any] | None:
        times = [time for _, own in self.lanes.values() for time in own]
        times += [round(edge) for band in self.bands for edge in (band.start, band.end)]
        if len(set(times)) < 2:
            return None
        start, span = min(times), max(times) - min(times)
        lanes = [
            (label, tone, Counter((time - start) * (_COLUMNS - 1) // span for time in own))
            for label, (tone, own) in self.lanes.items()
            if own
        ]
        bands = [(band, (band.start - start) / span, (band.end - band.start) / span) for band in self.bands]
        ticks = [self.tick(start + span * part // 4) for part in range(5)]
        return {"lanes": lanes, "columns": _COLUMNS, "bands": bands, "ticks": ticks}


@dataclass(frozen=True)
class Plot:
    title: str
    lines: list[Curve]
    ticks: list[tuple[float, str]]  # of the horizontal axis
    right: float  # the value at its end
    bands: Sequence[Band] = ()
    height: int = 170
    width: int = 1060
    captioned: bool = False  # no section has its title

    @property
    def levels(self) -> list[float]:
        """Round values from zero to just above the highest point."""
        highest = max((y for line in self.lines for _, y in line.points), default=0)
        step = round_step(max(highest, 4), 4)
        return [step * number for number in range(int(highest / step) + 2)]

    def x(self, value: float) -> float:
        return round(self.width * value / self.right, 1)

    def y(self, value: float) -> float:
        return round(self.height * (1 - value / self.levels[-1]), 1)

    def path(self, line: Curve) -> str:
        return " ".join(f"{self.x(x)},{self.y(y)}" for x, y in line.points)


def round_step(span: float, most: int) -> float:
    """1, 2 or 5 times a power of ten, which cuts the span into at most that many parts."""
    power = 10.0 ** math.floor(math.log10(span / most))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor * most >= span)
