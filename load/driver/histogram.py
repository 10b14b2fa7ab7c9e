"""Delays in an HDR histogram: microseconds to days, to three significant digits."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import Any, Literal

from hdrh.histogram import HdrHistogram
from msgspec import Struct

Percentile = Literal["p50", "p95", "p99", "max"]
PERCENTILES: dict[Percentile, float] = {"p50": 50, "p95": 95, "p99": 99, "max": 100}
_WEEK_IN_MICROSECONDS = 7 * 86_400 * 10**6


class Percentiles(Struct, frozen=True):
    """Milliseconds; None where nothing was timed."""

    count: int = 0
    p50: float | None = None
    p95: float | None = None
    p99: float | None = None
    max: float | None = None

    def at(self, percentile: Percentile) -> float | None:
        value: float | None = getattr(self, percentile)
        return value


class Histogram:
    def __init__(self, seconds: Iterable[float] = (), digits: int = 3) -> None:
        self._digits = digits
        self._bits = (2 * 10**digits).bit_length()  # that tell its buckets apart
        self._counts: defaultdict[int, int] = defaultdict(int)
        for delay in seconds:
            self.add(delay)

    def add(self, seconds: float) -> None:
        """Only counted for now, which is several times cheaper than the library's recording."""
        microseconds = round(seconds * 1e6)
        dropped = max(0, microseconds.bit_length() - self._bits)
        self._counts[microseconds >> dropped << dropped] += 1

    @cached_property
    def _hdr(self) -> Any:
        """Nothing may be added once it is read."""
        hdr = HdrHistogram(1, _WEEK_IN_MICROSECONDS, self._digits)
        for microseconds, count in self._counts.items():
            hdr.record_value(microseconds, count)
        return hdr

    def percentiles(self) -> Percentiles:
        count = self._hdr.get_total_count()
        return Percentiles(count, *self._milliseconds(list(PERCENTILES.values())))

    def curve(self) -> list[tuple[float, float]]:
        """Percentile and milliseconds, ten points to each further nine, as far as the count allows."""
        steps = range(1, 10 * len(str(self._hdr.get_total_count())) + 1)
        wanted = [
            round(100 - 100 / 10 ** (step / 10), 7)
            for step in steps
            if 10 ** (step / 10) <= self._hdr.get_total_count()
        ]
        return list(zip(wanted, self._milliseconds(wanted), strict=True))

    def encode(self) -> str:
        """The compressed form that every HdrHistogram library reads."""
        return str(self._hdr.encode(), "ascii")

    def _milliseconds(self, percentiles: list[float]) -> list[float]:
        if not self._hdr.get_total_count():
            return []
        found = self._hdr.get_percentile_to_value_dict(list(percentiles))
        return [found[percentile] / 1000 for percentile in percentiles]
