"""Durations as people type them: `30s`, `1m30s`, `1.5 h`, `100ns`."""

from datetime import UTC, datetime

from reference_sync.times import parse_duration, parse_moment
from simulator.core.ticks import ORIGIN_SECONDS, TICKS_PER_MILLISECOND, TICKS_PER_SECOND


def duration_ticks(text: str) -> int:
    """Exact to 100 ns; a bare number is seconds. Raises ValueError."""
    return int(parse_duration(text) * TICKS_PER_SECOND)


def date_ticks(text: str) -> int:
    """A date as flags take it, where "now" is a scenario's start. Raises ValueError."""
    return parse_moment(text, datetime.fromtimestamp(ORIGIN_SECONDS, UTC)) * TICKS_PER_MILLISECOND


def duration_seconds(text: str) -> float:
    return duration_ticks(text) / TICKS_PER_SECOND
