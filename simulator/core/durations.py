"""Durations as people type them: `30s`, `1m30s`, `1.5 h`, `100ns`."""

from reference_sync.times import parse_duration
from simulator.core.ticks import TICKS_PER_SECOND


def duration_ticks(text: str) -> int:
    """Exact to 100 ns; a bare number is seconds. Raises ValueError."""
    return int(parse_duration(text) * TICKS_PER_SECOND)


def duration_seconds(text: str) -> float:
    return duration_ticks(text) / TICKS_PER_SECOND
