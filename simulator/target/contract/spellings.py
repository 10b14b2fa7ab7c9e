"""How a slot's value is spelled on the wire: the `unix-ms` of `<CreatedAt:unix-ms>`."""

import re
from base64 import b64decode
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any, Literal, NamedTuple, cast
from uuid import UUID

from simulator.core.envelope import read_json
from simulator.core.ticks import TICKS_PER_SECOND, format_ticks, parse_ticks
from simulator.target.documents import as_text, is_integer, write_json
from simulator.target.settings import IdStyle

# What a slot holds. A "count" is a version, an offset and the like; an "amount" is a number of the team's own;
# "bytes" are a dead letter's original.
Sort = Literal["text", "id", "digits", "count", "amount", "flag", "time", "bytes"]

# What `write` and `read` raise for a value that is not of their sort.
MISSPELLED = (ValueError, TypeError, AttributeError, ArithmeticError)

_EPOCH = datetime.fromtimestamp(0, UTC)
_DOTNET_EPOCH = -parse_ticks("0001-01-01T00:00:00Z")
_SAMPLE_TICKS = parse_ticks("2026-11-23T17:45:56.123456Z")


class Spelling(NamedTuple):
    write: Callable[[Any], Any]  # from the default wire format
    read: Callable[[Any], Any]
    step: int = 1  # of a time: the ticks between two that it tells apart
    ids: IdStyle | None = None  # of an id: the only ones that it can spell
    binary: bool = False


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError
    return value


def _digits(value: Any) -> str:
    return str(value) if is_integer(value) else _text(value)


def _number(value: Any) -> int:
    if not re.fullmatch(r"\s*-?[0-9]{1,19}\s*", _digits(value)):
        raise ValueError
    return int(value)


def _integer(value: Any) -> int:
    return _number(None if isinstance(value, str) else value)


def _amount(value: Any) -> int | float:
    if type(value) not in (int, float):
        raise TypeError
    return cast(int | float, value)


def _read_amount(value: Any) -> int | float:
    """Avro and Protobuf may hold it as a decimal or as text."""
    number = Decimal(str(value))
    return int(number) if number % 1 == 0 else float(number)


def _read_id(value: Any) -> str:
    """Avro and Protobuf may hold a UUID as such, or as its 16 bytes."""
    if isinstance(value, bytes):
        return str(UUID(bytes=value))
    return str(value) if isinstance(value, UUID) else _digits(value)


def _padded(value: Any) -> str:
    return f"{_number(value):03d}"


def _flag(value: Any) -> bool:
    return bool(("false", "true").index(str(value).lower()))


def _iso(value: Any) -> str:
    return as_text(value) if isinstance(value, datetime) else _text(value)


def _original(value: Any) -> bytes:
    return value.encode(errors="surrogatepass") if isinstance(value, str) else write_json(value)


def _counted(ticks_each: Decimal | int, origin: int = 0) -> Spelling:
    def read(value: Any) -> str:
        if isinstance(value, datetime):  # an Avro timestamp
            return as_text(value)
        return format_ticks(int(Decimal(str(value)) * ticks_each) - origin)

    def write(text: str) -> int:
        ticks = parse_ticks(text.strip()) + origin
        return ticks // ticks_each if isinstance(ticks_each, int) else int(ticks / ticks_each)

    return Spelling(write, read, max(1, int(ticks_each)))


def _patterned(pattern: str) -> Spelling:
    def write(text: str) -> str:
        return (_EPOCH + timedelta(microseconds=parse_ticks(text.strip()) // 10)).strftime(pattern)

    def read(text: str) -> str:
        return as_text(datetime.strptime(text, pattern))

    try:
        kept = parse_ticks(read(write(format_ticks(_SAMPLE_TICKS))))
    except (ValueError, re.error) as error:
        raise ValueError(f"this pattern cannot be read back: {error}") from None
    for step in (10, TICKS_PER_SECOND, 60 * TICKS_PER_SECOND):
        if kept == _SAMPLE_TICKS // step * step:
            return Spelling(write, read, step)
    raise ValueError("a time's pattern must hold the date, the hour and the minute")


def _big_endian(size: int, sort: Sort) -> Spelling:
    def read(raw: bytes) -> Any:
        if len(raw) != size:
            raise ValueError
        return _NUMBER[sort].read(int.from_bytes(raw, signed=True))

    return Spelling(
        lambda value: _number(value).to_bytes(size, signed=True), read, ids="integer", binary=True
    )


def _uuid_bytes(order: Literal["bytes", "bytes_le"]) -> Spelling:
    def read(raw: Any) -> str:
        return str(UUID(**{order: raw}))

    return Spelling(lambda text: getattr(UUID(text), order), read, ids="uuid", binary=True)


def _as_json(plain: Spelling) -> Spelling:
    return Spelling(
        lambda value: write_json(plain.write(value)).decode(),
        lambda text: plain.read(read_json(_text(text).encode())),
    )


def _in_quotes(count: Spelling) -> Spelling:
    return count._replace(write=lambda text: str(count.write(text)))


_COUNTS = {
    "unix-s": _counted(TICKS_PER_SECOND),
    "unix-ms": _counted(10_000),
    "unix-us": _counted(10),
    "unix-ns": _counted(Decimal("0.01")),
    "ticks": _counted(1, _DOTNET_EPOCH),
}
_PLAIN: dict[Sort, Spelling] = {
    "text": Spelling(_text, _text),
    "id": Spelling(_digits, _read_id),
    "digits": Spelling(_digits, lambda value: value),
    "count": Spelling(_integer, _number),
    "amount": Spelling(_amount, _read_amount),
    "flag": Spelling(_flag, _flag),
    "time": Spelling(_text, _iso),
    "bytes": Spelling(_text, _original),
}
_NUMBER: dict[Sort, Spelling] = {
    "id": Spelling(_number, _digits, ids="integer"),
    "digits": Spelling(lambda value: _number(value) if str(value).strip() else None, _padded),
    "count": _PLAIN["count"],
}
_NAMED: dict[str, dict[Sort, Spelling]] = {
    "number": _NUMBER
    | {
        "amount": _PLAIN["amount"],
        "flag": Spelling(lambda value: int(_flag(value)), lambda value: bool((0, 1).index(value))),
    },
    "text": _PLAIN
    | {
        "count": Spelling(lambda value: str(_integer(value)), _number),
        "amount": Spelling(lambda value: str(_amount(value)), _read_amount),
        "flag": Spelling(lambda value: str(_flag(value)).lower(), _flag),
    },
    **{name: {"time": count} for name, count in _COUNTS.items()},
    **{f"{name}-text": {"time": _in_quotes(count)} for name, count in _COUNTS.items()},
    "json": {sort: _as_json(plain) for sort, plain in _PLAIN.items()},
    "int32": {sort: _big_endian(4, sort) for sort in _NUMBER},
    "int64": {sort: _big_endian(8, sort) for sort in _NUMBER},
    "uuid-bytes": {"id": _uuid_bytes("bytes")},
    "guid-bytes": {"id": _uuid_bytes("bytes_le")},
    "base64": {"bytes": Spelling(_text, lambda text: b64decode(text, validate=True))},
}


def spelling_named(name: str | None, sort: Sort) -> Spelling:
    """Raises ValueError with what would do."""
    if name is None:
        return _PLAIN[sort]
    if sort == "time" and "%" in name:
        return _patterned(name)
    if found := _NAMED.get(name.strip().lower().replace("_", "-"), {}).get(sort):
        return found
    choices = ", ".join(word for word, sorts in _NAMED.items() if sort in sorts)
    pattern = ", or a pattern such as %m/%d/%Y %H:%M:%S" if sort == "time" else ""
    raise ValueError(f"`{name}` is no spelling of this field; choose from {choices}{pattern}")
