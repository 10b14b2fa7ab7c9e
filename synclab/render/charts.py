"""Lays out line charts, which `templates/load.html` draws as SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

Point = tuple[float, float]
HEIGHT = 170


@dataclass(frozen=True)
class Line:
    name: str
    tone: str  # a class of the style sheet
    points: Sequence[Point]
    dashed: bool = False


@dataclass(frozen=True)
class Band:
    """A stretch of the horizontal axis, such as a fault."""

    name: str
    tone: str
    start: float
    end: float


@dataclass(frozen=True)
class Chart:
    title: str
    lines: list[Line]
    ticks: list[tuple[float, str]]  # of the horizontal axis
    right: float  # the value at its end
    bands: list[Band] = field(default_factory=list)
    width: int = 1060

    @property
    def levels(self) -> list[float]:
        """Round values from zero to just above the highest point."""
        highest = max((y for line in self.lines for _, y in line.points), default=0)
        step = round_step(max(highest, 4), 4)
        return [step * number for number in range(int(highest / step) + 2)]

    def x(self, value: float) -> float:
        return round(self.width * value / self.right, 1)

    def y(self, value: float) -> float:
        return round(HEIGHT * (1 - value / self.levels[-1]), 1)

    def path(self, line: Line) -> str:
        return " ".join(f"{self.x(x)},{self.y(y)}" for x, y in line.points)


def round_step(span: float, most: int) -> float:
    """1, 2 or 5 times a power of ten, which cuts the span into at most that many parts."""
    power = 10.0 ** math.floor(math.log10(span / most))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor * most >= span)
