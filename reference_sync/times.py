"""Durations and times as people type them. The harness reads them with this too, so both take one spelling."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from fractions import Fraction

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
_CLOCK = re.compile(
    r"(?:^|[ t,_]+)(\d{1,2}):(\d\d)(?::(\d\d(?:[.,]\d+)?))? *([ap]m)? *(z|utc|gmt)? *([+-][\d:]+)?$"
)
_DAYS = ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_EXAMPLES = "2026-03-01 10:00 (UTC), 2026-03-01T13:00+03:00, 01.03.2026, 10:00, or 2h for two hours ago"


def parse_duration(text: str) -> Fraction:
    """In seconds: `30s`, `1m30s`, `1.5 h`, `100ns` or a bare number. Raises ValueError."""
    spelled = text.strip().lower()
    if re.fullmatch(r"[\d.]+", spelled):
        spelled += "s"
    parts = _PART.findall(spelled)
    if not parts or _PART.sub("", spelled) or any(unit not in _SECONDS for _, unit in parts):
        raise ValueError(f"{text!r} is not a duration such as 250ms, 30s or 1m30s")
    return sum((Fraction(number) * _SECONDS[unit] for number, unit in parts), Fraction())


def parse_moment(text: str, now: datetime) -> int:
    """Milliseconds since the Unix epoch; UTC unless it has an offset. Raises ValueError."""
    typed = " ".join(text.lower().split())
    if re.fullmatch(r"\d{10}|\d{13}", typed):
        return int(typed.ljust(13, "0"))
    if typed == "now" or re.fullmatch(r"-?\d[\d. ]*[a-z][a-z\d. ]*", typed):
        with suppress(ValueError):
            ago = 0 if typed == "now" else parse_duration(typed.removeprefix("-").removesuffix(" ago"))
            return round(now.timestamp() * 1000) - int(ago * 1000)
    try:
        moment = datetime.fromisoformat(typed.upper())
    except ValueError:
        moment = _day_and_clock(typed, now, text)
    return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000)


def _day_and_clock(typed: str, now: datetime, text: str) -> datetime:
    clock = _CLOCK.search(typed)
    day = _day(typed[: clock.start()] if clock else typed, now, text)
    hour, minute, second, half, _, offset = clock.groups() if clock else ("0", "00", None, None, None, None)
    hours = int(hour) + 12 * (half == "pm") - 12 * bool(half and hour == "12")
    zone = re.sub(r"^([+-])(\d)(?=:|$)", r"\g<1>0\2", offset or "+00")
    try:
        return datetime.fromisoformat(f"{day:%Y-%m-%d}T{hours:02}:{minute}:{second or '00'}{zone}")
    except ValueError:
        raise ValueError(f"{text!r} is not a time such as {_EXAMPLES}") from None


def _day(typed: str, now: datetime, text: str) -> datetime:
    if typed in ("today", "yesterday") or (not typed and text.strip()):
        return datetime.fromordinal(now.astimezone(UTC).toordinal() - (typed == "yesterday"))
    days = set()
    for spelling in (*_DAYS, "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d-%b-%Y"):
        with suppress(ValueError):
            days.add(datetime.strptime(typed.replace(",", ""), spelling))
    if len(days) > 1:
        either = " or ".join(f"{day:%Y-%m-%d}" for day in sorted(days))
        raise ValueError(f"{text!r} could be {either}: write the one you mean that way")
    if not days:
        raise ValueError(f"{text!r} is not a time such as {_EXAMPLES}")
    return days.pop()
