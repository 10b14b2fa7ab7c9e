"""The times and offsets that bound a capture, as people type them."""

import re
from contextlib import suppress
from datetime import UTC, datetime

from simulator.core.durations import duration_ticks
from simulator.core.ticks import TICKS_PER_MILLISECOND

_CLOCK = re.compile(
    r"(?:^|[ t,_]+)(\d{1,2}):(\d\d)(?::(\d\d(?:[.,]\d+)?))? *([ap]m)? *(z|utc|gmt)? *([+-][\d:]+)?$"
)
_DAYS = ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_EXAMPLES = "2026-03-01 10:00 (UTC), 2026-03-01T13:00+03:00, 01.03.2026, 10:00, or 2h for two hours ago"


def parse_moment(text: str, now: datetime) -> int:
    """Milliseconds since the Unix epoch; UTC unless it has an offset. Raises ValueError."""
    typed = " ".join(text.lower().split())
    if re.fullmatch(r"\d{10}|\d{13}", typed):
        return int(typed.ljust(13, "0"))
    if typed == "now" or re.fullmatch(r"-?\d[\d. ]*[a-z][a-z\d. ]*", typed):
        with suppress(ValueError):
            ago = 0 if typed == "now" else duration_ticks(typed.removeprefix("-").removesuffix(" ago"))
            return round(now.timestamp() * 1000) - ago // TICKS_PER_MILLISECOND
    clock = _CLOCK.search(typed)
    day = _day(typed[: clock.start()] if clock else typed, now, text)
    hour, minute, second, half, _, offset = clock.groups() if clock else ("0", "00", None, None, None, None)
    hours = int(hour) + 12 * (half == "pm") - 12 * bool(half and hour == "12")
    zone = re.sub(r"^([+-])(\d)(?=:|$)", r"\g<1>0\2", offset or "+00")
    try:
        moment = datetime.fromisoformat(f"{day:%Y-%m-%d}T{hours:02}:{minute}:{second or '00'}{zone}")
    except ValueError:
        raise ValueError(f"{text!r} is not a time such as {_EXAMPLES}") from None
    return round(moment.timestamp() * 1000)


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


def parse_offsets(text: str) -> tuple[int, int | None]:
    """`100-200`, `100-`, `-200` or `100`, both ends included. Raises ValueError."""
    found = re.fullmatch(r"(\d{0,18}) *(-|:|\.\.)? *(\d{0,18})", text.strip())
    if not found or not (found[1] or found[3]) or (found[3] and not found[2]):
        raise ValueError(f"{text!r} is not a range of offsets such as 100-200, 100- or 100")
    first = int(found[1] or 0)
    last = int(found[3]) if found[3] else None if found[2] else first
    if last is not None and last < first:
        raise ValueError(f"{text!r} ends before it begins")
    return first, last
