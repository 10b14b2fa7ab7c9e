"""How a column spells its values. Each spelling is tried by having the codec read with it."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import median
from typing import Any, NamedTuple
from uuid import UUID

from acceptance.setup.drafting.columns import KEY, SLOT, Column, spelled
from simulator.core.envelope import ticks_of
from simulator.core.ticks import TICKS_PER_MILLISECOND, TICKS_PER_SECOND, parse_ticks
from simulator.target.contract.spellings import Sort

UUID_TEXT = r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
DAY = 86_400 * TICKS_PER_SECOND

_LIKELY_TIMES = range(parse_ticks("2000-01-01T00:00:00Z"), parse_ticks("2100-01-01T00:00:00Z"))
_COUNTS = ("unix-s", "unix-ms", "unix-us", "unix-ns", "ticks")
_PATTERNS = [
    *(
        f"{date} %H:%M:%S{rest}"
        for date in ("%m/%d/%Y", "%d/%m/%Y", "%d.%m.%Y", "%Y-%m-%d", "%Y/%m/%d")
        for rest in ("", ".%f", " %z", "%z", ".%f%z")
    ),
    "%m/%d/%Y %I:%M:%S %p",
    "%a, %d %b %Y %H:%M:%S GMT",
]
_BYTES = {4: "int32", 8: "int64"}


class TimeColumn(NamedTuple):
    form: str
    times: list[int | None]
    drift: float | None  # from the Kafka timestamps, in ticks
    doubt: str


def clock_of(column: Column, stamps: Sequence[int | None]) -> TimeColumn | None:
    """The spelling that makes likely times of it; of several, the nearest to the Kafka timestamps."""
    found = []
    for form in _time_forms(column):
        times = [ticks_of(text) for text in column.read(form, "time")]
        if 2 * sum(time in _LIKELY_TIMES for time in times if time) >= len(column.given):
            pairs = zip(times, stamps, strict=True)
            gaps = [abs(time - stamp * TICKS_PER_MILLISECOND) for time, stamp in pairs if time and stamp]
            doubt = "day and month may be the other way round" if re.search("%[dm]/%[dm]/", form) else ""
            found.append(TimeColumn(form, times, median(gaps) if gaps else None, doubt))
    return min(found, key=lambda clock: (clock.times.count(None), clock.drift or 0), default=None)


def _time_forms(column: Column) -> Iterator[str]:
    if column.like(r"\d{9,19}") or column.mostly(lambda value: type(value) is float):
        is_text = column.in_value and column.mostly(lambda value: isinstance(value, str))
        yield from (spelled(count + "-text" * is_text) for count in _COUNTS)
    elif column.like(r"/Date\(\d+\)/"):
        yield f"/Date({spelled('unix-ms')})/"
    elif column.like(r'"\d{4}-.*"'):
        yield spelled("json")
    elif column.like(r"\d{4}-\d\d-\d\dT.*") or column.mostly(lambda value: hasattr(value, "tzinfo")):
        yield SLOT
    elif column.like(r".{6,20}\d:\d\d:\d\d.{0,16}"):
        yield from (*map(spelled, _PATTERNS), SLOT)


def form_of(column: Column, sort: Sort) -> str:
    """For all but times."""
    if column.mostly(lambda value: isinstance(value, bytes)):
        raw = [value for value in column.values if isinstance(value, bytes)]
        size = Counter(map(len, raw)).most_common(1)[0][0]
        if size == 16 and sort == "id":
            # The version is in another byte in .NET's order.
            rfc, dotnet = (sum(one[at] >> 4 in (4, 5, 7) for one in raw if len(one) == 16) for at in (6, 7))
            return spelled("guid-bytes" if dotnet > rfc else "uuid-bytes")
        if size in _BYTES and sort in ("id", "count"):
            return spelled(_BYTES[size])
    if not column.in_value:
        return spelled("json") if column.like(r'".*"') else _lettered(column, sort)
    if sort in ("id", "digits") and column.mostly(lambda value: type(value) is int):
        return spelled("number")
    return spelled("text") if sort == "count" and _is_quoted_number(column) else _lettered(column, sort)


def _is_quoted_number(column: Column) -> bool:
    return column.mostly(lambda value: isinstance(value, str) and value.isdigit())


def _lettered(column: Column, sort: Sort) -> str:
    return (
        f"{column.usual[0]}{SLOT}"
        if sort == "count" and re.fullmatch(r"[vV]\d+", str(column.usual))
        else SLOT
    )


def form_holding(column: Column, values: Sequence[Any], sort: Sort) -> str | None:
    """The form under which the column repeats these values, message by message, perhaps inside text."""
    pairs = [(wire, value) for wire, value in zip(column.values, values, strict=True) if wire and value]
    if not pairs:
        return None
    forms = [form_of(column, sort)]
    if sort == "id" and not column.in_value:
        forms += map(spelled, ("int32", "int64", "uuid-bytes", "guid-bytes"))
    around: Counter[tuple[str, str]] = Counter()
    for wire, value in pairs:
        text = wire.decode(errors="replace") if isinstance(wire, bytes) else wire
        inside = isinstance(text, str) and re.fullmatch(
            rf"(.*)(?<![^\W_]){re.escape(str(value))}(\W.*|)", text
        )
        if inside and len(text) < 2000 and not re.search(r"[<>\0-\x1f\ufffd]", text):
            around[inside[1], inside[2]] += 1
    forms += [f"{before}{SLOT}{after}" for (before, after), _ in around.most_common(1)]
    # Some keys are simply wrong. Anything else that differs now and then is another field.
    share = 0.5 if column.place == KEY else 0.9
    for form in forms:
        read = zip(column.read(form, sort), values, strict=True)
        if sum(one == other for one, other in read if other) >= share * len(pairs):
            return form
    return None


def is_uuid(value: Any) -> bool:
    return isinstance(value, UUID) or bool(re.fullmatch(UUID_TEXT, str(value)))
