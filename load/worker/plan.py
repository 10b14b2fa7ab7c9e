"""What a load run is asked to do, and when each of its events is due."""

import heapq
import math
from collections.abc import Iterator
from enum import StrEnum
from typing import Literal

from msgspec import Struct

from simulator.core.durations import duration_seconds
from simulator.core.errors import UserError

LONGEST_RUN = 86_400
# A spike or a storm adds this many times the rate, for a tenth of the run, from its middle.
SURGE = 4
SURGE_SHARE = 0.1

Source = Literal["changes", "import", "resync"]
Shard = tuple[int, int]  # its number, and how many there are


class LoadShape(StrEnum):
    steady = "steady"
    ramp = "ramp"
    spike = "spike"
    initial_import = "import"
    resync_storm = "resync-storm"


class Stream(Struct, frozen=True):
    """Events from one source, evenly spaced or ever closer."""

    source: Source
    start: float
    seconds: float
    count: int
    rising: bool = False

    def arrivals(self, shard: Shard) -> Iterator[tuple[float, Source]]:
        source, start, seconds, count = self.source, self.start, self.seconds, self.count
        power = 0.5 if self.rising else 1
        for number in range(shard[0], count, shard[1]):
            yield start + seconds * (number / count) ** power, source

    def due_before(self, moment: float) -> float:
        elapsed = min(max((moment - self.start) / self.seconds, 0), 1)
        return self.count * (elapsed * elapsed if self.rising else elapsed)


class Plan(Struct, frozen=True):
    """Times are seconds from the first event. The warm-up is the first part of the duration."""

    rate: float
    duration: float
    warm_up: float = 0
    shape: LoadShape = LoadShape.steady
    profile: str = "realistic"
    seed: int = 0

    def streams(self) -> list[Stream]:
        full = self.rate * self.duration
        if self.shape is LoadShape.ramp:
            return [Stream("changes", 0, self.duration, round(full / 2), rising=True)]
        if self.shape is LoadShape.initial_import:
            return [Stream("import", 0, self.duration, round(full))]
        steady = Stream("changes", 0, self.duration, round(full))
        if self.shape is LoadShape.steady:
            return [steady]
        source: Source = "changes" if self.shape is LoadShape.spike else "resync"
        surge = Stream(
            source, self.duration / 2, self.duration * SURGE_SHARE, round(full * SURGE_SHARE * SURGE)
        )
        return [steady, surge]

    def scheduled(self) -> int:
        return sum(stream.count for stream in self.streams())

    def due_before(self, moment: float) -> float:
        return sum(stream.due_before(moment) for stream in self.streams())

    def arrivals(self, shard: Shard = (0, 1)) -> Iterator[tuple[float, Source]]:
        """One worker's due times, in order. They depend on nothing that happens during the run."""
        streams = [stream.arrivals(shard) for stream in self.streams()]
        return heapq.merge(*streams) if streams[1:] else streams[0]

    def check(self) -> None:
        if not 0 < self.rate <= 1e12:
            raise UserError(f"--rate must be a number of events a second above zero, not {self.rate:g}")
        if not 0 < self.duration <= LONGEST_RUN:
            raise UserError("--duration must be above zero, and at most 24h")
        if self.warm_up >= self.duration:
            raise UserError("--warm-up is the first part of --duration, so it must be shorter")
        if math.ceil(self.due_before(self.warm_up)) >= self.scheduled():
            raise UserError("no event would be due after the warm-up: raise --rate or --duration")


def read_plan(
    rate: float, duration: str, warm_up: str | None, shape: LoadShape, profile: str, seed: int
) -> Plan:
    """The warm-up is a tenth of the run, up to 10 s, unless it is given."""
    seconds = read_seconds("--duration", duration)
    first = read_seconds("--warm-up", warm_up) if warm_up else min(seconds / 10, 10)
    plan = Plan(rate, seconds, first, shape, profile, seed)
    plan.check()
    return plan


def read_seconds(flag: str, text: str) -> float:
    try:
        return duration_seconds(text)
    except ValueError as error:
        raise UserError(f"{flag}: {error}") from None
