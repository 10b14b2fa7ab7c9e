"""Time as Talent keeps it: ticks of 100 ns, counted here from the Unix epoch."""

from functools import lru_cache

from whenever import Instant

TICKS_PER_SECOND = 10_000_000
TICKS_PER_MILLISECOND = 10_000
# Where `at: 0s` of a scenario, simulated traffic and the virtual clock begin: 2026-03-01T10:00:00Z.
ORIGIN_SECONDS = 1_772_359_200
ORIGIN_TICKS = ORIGIN_SECONDS * TICKS_PER_SECOND


@lru_cache(maxsize=4096)
def _whole_second(seconds: int) -> str:
    return Instant.from_timestamp(seconds).format_iso()[:-1]


def format_ticks(ticks: int) -> str:
    """UTC with all seven digits, so that equal times are equal text and text sorts by time."""
    return f"{_whole_second(ticks // TICKS_PER_SECOND)}.{str(ticks % TICKS_PER_SECOND).zfill(7)}Z"


@lru_cache(maxsize=4096)  # one time comes in a message, an outgoing event, a row and a checkpoint
def parse_ticks(text: str) -> int:
    """Read ISO 8601, as UTC if it has no offset. Raises ValueError."""
    try:
        instant = Instant.parse_iso(text)
    except ValueError:
        instant = Instant.parse_iso(text + "Z")
    return instant.timestamp(unit="nanosecond") // 100
