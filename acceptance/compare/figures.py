"""Lag, capacity and time: which runs may be held to each other, and by how much a figure may move."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

# `unsure`: past its limit, but perhaps by chance. `apart`: there is nothing to hold it to.
Move = Literal["worse", "unsure", "apart", "same", "better"]

_PLACE = ("stack", "machine", "environment")
_TRAFFIC = ("shape", "profile", "set of faults", "timing of faults")
_STEPS_OF_A_CREEP = 3


@dataclass(frozen=True)
class Measure:
    unit: str
    share: float  # by which it may get worse,
    noise: float  # and by this much more
    needs: tuple[str, ...]  # the conditions that two runs must share
    more_is_better: bool = False
    binding: bool = True  # a worse one fails

    def limit(self, earlier: float) -> float:
        return earlier / (1 + self.share) if self.more_is_better else earlier * (1 + self.share) + self.noise

    def is_worse(self, value: float, *, than: float) -> bool:
        return value < self.limit(than) if self.more_is_better else value > self.limit(than)

    def text(self, value: float) -> str:
        return f"{value:,.0f} {self.unit}" if value >= 10 else f"{value:.1f} {self.unit}"


LAG = Measure("ms", 0.25, 10, (*_PLACE, "rate", *_TRAFFIC))
CAPACITY = Measure("events/s", 0.25, 0, (*_PLACE, *_TRAFFIC, "lag limit"), more_is_better=True)
# It is synclab's time as much as the sync's.
TIME = Measure("s", 0.5, 10, (*_PLACE, "set of parts"), binding=False)
PART_TIME = Measure("s", 0.5, 10, (*_PLACE, "schedule"), binding=False)


@dataclass(frozen=True)
class Figure:
    measure: Measure
    value: float
    best: float | None = None  # that it may really have been,
    margin: str = ""  # and why
    spoiled: str = ""  # why it says nothing of the sync

    @property
    def at_best(self) -> float:
        return self.value if self.best is None else self.best


Earlier = Sequence[tuple[str, float]]  # runs under the same conditions, oldest first, with their values


def move_of(figure: Figure, last: Figure, earlier: Earlier) -> tuple[Move, str]:
    """With a reason, unless the limit says it all. `last` is that of the last of the `earlier`."""
    measure, before = figure.measure, last.value
    if measure.is_worse(last.at_best, than=figure.value):
        return "better", ""
    if measure.is_worse(figure.value, than=before):
        reason = ""
    elif creep := _creep(figure, earlier):
        name, before = creep
        reason = f"it has got worse in every run since {name}, which had {measure.text(before)}"
    else:
        return "same", ""
    if not measure.is_worse(figure.at_best, than=before):
        return "unsure", figure.margin
    if spike := _spike(figure, earlier):
        return "unsure", f"{spike} went as far and came back, so this may be noise: run it again"
    return "worse", reason


def _creep(figure: Figure, earlier: Earlier) -> tuple[str, float] | None:
    """Where steps began that are each within the limit, and together past it."""
    measure, steps = figure.measure, []
    for (name, before), (_, after) in reversed(list(pairwise([*earlier, ("", figure.value)]))):
        if after == before or (after > before) == measure.more_is_better:
            break
        if measure.is_worse(after, than=before):
            break
        steps.append((name, before))
    crept = len(steps) >= _STEPS_OF_A_CREEP and measure.is_worse(figure.value, than=steps[-1][1])
    return steps[-1] if crept else None


def _spike(figure: Figure, earlier: Earlier) -> str:
    """A run that was worse than both its neighbours, and about as bad as this one."""
    is_worse = figure.measure.is_worse
    for (_, before), (name, peak), (_, after) in zip(earlier, earlier[1:], earlier[2:], strict=False):
        if (
            is_worse(peak, than=before)
            and is_worse(peak, than=after)
            and not is_worse(figure.value, than=peak)
        ):
            return name
    return ""
