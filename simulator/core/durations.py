"""Durations as people type them: `30s`, `1m30s`, `1.5 h`, `100ns`."""

import re
from fractions import Fraction

from simulator.core.ticks import TICKS_PER_SECOND

_SECONDS = {
    "ns": Fraction(1, 10**9),
    **dict.fromkeys(("us", "µs", "μs"), Fraction(1, 10**6)),
    "ms": Fraction(1, 1000),
    **dict.fromkeys(("s", "sec", "second", "seconds"), Fraction(1)),
    **dict.fromkeys(("m", "min", "minute", "minutes"), Fraction(60)),
    **dict.fromkeys(("h", "hour", "hours"), Fraction(3600)),
    **dict.fromkeys(("d", "day", "days"), Fraction(86400)),
    **dict.fromkeys(("y", "year", "years"), Fraction(365 * 86400)),
}
_PART = re.compile(r"(\d{1,15}(?:\.\d{1,15})?) *([^\W\d]+) *")


def duration_ticks(text: str) -> int:
    """Exact to 100 ns; a bare number is seconds. Raises ValueError."""
    spelled = text.strip().lower()
    if re.fullmatch(r"[\d.]+", spelled):
        spelled += "s"
    parts = _PART.findall(spelled)
    if not parts or _PART.sub("", spelled) or any(unit not in _SECONDS for _, unit in parts):
        raise ValueError(f"{text!r} is not a duration such as 250ms, 30s or 1m30s")
    return int(sum(Fraction(number) * _SECONDS[unit] for number, unit in parts) * TICKS_PER_SECOND)


def duration_seconds(text: str) -> float:
    return duration_ticks(text) / TICKS_PER_SECOND
