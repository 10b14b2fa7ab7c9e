"""One JSON object of each tool's export, and the message that it stands for."""

import json
from base64 import b64decode
from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType

from scenarios.dumps.capture import DumpFormat, JournalDecision, JournalEntry, ReplicaRow
from scenarios.dumps.text import to_bytes
from simulator.core.actions import Action
from simulator.core.handbooks import FIELDS, Kind
from simulator.core.messages import Headers, Message
from simulator.core.ticks import TICKS_PER_MILLISECOND, parse_ticks

Position = Annotated[int, Meta(ge=-1, lt=2**63 - 1)]
Text = str | dict[str, Any] | None  # tools that decode a value print it as an object


class LacksValue(Exception):
    """The export has the message, but not its whole value."""


def _bytes(value: Any) -> bytes | None:
    return to_bytes(
        value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    )


def _unbase64(text: str | None) -> bytes | None:
    return None if text is None else b64decode(text, validate=True)


def _milliseconds(stamp: float | str | None, field: str) -> int | None:
    """A whole number is taken as it is: `clocks` tells one in another unit. Seconds may have a fraction."""
    if isinstance(stamp, float):
        stamp = round(max(-1, min(stamp, 2**62)) * (1000 if stamp < 10**10 else 1))
    if isinstance(stamp, str):
        try:
            stamp = int(stamp) if stamp.isdecimal() else parse_ticks(stamp) // TICKS_PER_MILLISECOND
        except ValueError:
            raise ValueError(f"{stamp!r} is neither milliseconds nor ISO 8601 - at `$.{field}`") from None
    return None if stamp is None or stamp < 0 else stamp


def _pairs(flat: list[str | None]) -> list[tuple[str, str | None]]:
    if len(flat) % 2 or None in flat[::2]:
        raise ValueError("Expected names and values in turn - at `$.headers`")
    return [(str(name), value) for name, value in zip(flat[::2], flat[1::2], strict=True)]


def _mapped(headers: dict[str, str | list[str | None] | None]) -> Headers:
    return tuple(
        (name, to_bytes(value))
        for name, values in headers.items()
        for value in (values if isinstance(values, list) else [values])
    )


class _Kcat(Struct):
    topic: str = ""
    partition: Position = -1
    offset: Position = -1
    ts: Position | float | str | None = None
    key: Text = None
    payload: Text | UnsetType = UNSET
    headers: list[str | None] | dict[str, str | list[str | None] | None] | None = None
    key_base64: str | None = None
    payload_base64: str | None = None
    headers_base64: list[str | None] | None = None
    payload_error: str | None = None
    journal: JournalDecision | None = None

    def read(self) -> Message | JournalEntry:
        if self.payload_error:
            raise ValueError(f"kcat could not decode this value ({self.payload_error}) - at `$.payload`")
        if self.payload is UNSET and self.payload_base64 is None:
            raise ValueError("Missing; a tombstone has null here - at `$.payload`")
        message = Message(
            self.topic,
            _unbase64(self.key_base64) or _bytes(self.key),
            _unbase64(self.payload_base64) if self.payload is UNSET else _bytes(self.payload),
            self._headers(),
            self.partition,
            self.offset,
            _milliseconds(self.ts, "ts"),
        )
        return JournalEntry(self.journal, message) if self.journal else message

    def _headers(self) -> Headers:
        if self.headers_base64:
            return tuple((name, _unbase64(value)) for name, value in _pairs(self.headers_base64))
        if not self.headers:
            return ()
        if isinstance(self.headers, dict):
            return _mapped(self.headers)
        return tuple((name, to_bytes(value)) for name, value in _pairs(self.headers))


class _PlainLine(Struct, forbid_unknown_fields=True, gc=False):
    topic: str
    partition: Position
    offset: Position
    ts: Annotated[int, Meta(ge=0, lt=2**63 - 1)]
    key: str | None
    payload: str | None
    tstype: str = ""
    broker: int = 0
    headers: list[str | None] | None = None


_decode_plain_lines = msgspec.json.Decoder(_PlainLine).decode_lines


def read_plain_lines(data: bytes) -> list[Message]:
    """If all are as most of kcat's are. That is several times as fast as `read_object`."""
    try:
        return [
            Message(
                it.topic,
                None if it.key is None else it.key.encode(),
                None if it.payload is None else it.payload.encode(),
                tuple((name, to_bytes(value)) for name, value in _pairs(it.headers)) if it.headers else (),
                it.partition,
                it.offset,
                it.ts,
            )
            for it in _decode_plain_lines(data)
        ]
    except ValueError:
        return []


class _RpkHeader(Struct):
    key: str = ""
    value: str | None = None


class _Rpk(Struct):
    topic: str = ""
    key: Text = None
    value: Text = None
    value_size: int | None = None
    headers: list[_RpkHeader] | None = None
    timestamp: Position | str | None = None
    partition: Position = 0
    offset: Position = 0

    def read(self) -> Message:
        if self.value_size is not None:
            raise ValueError("Missing: dump the topic again without --meta-only - at `$.value`")
        headers = tuple((header.key, to_bytes(header.value)) for header in self.headers or ())
        stamp = _milliseconds(self.timestamp, "timestamp")
        return Message(
            self.topic, _bytes(self.key), _bytes(self.value), headers, self.partition, self.offset, stamp
        )


class _Kafbat(Struct, rename="pascal"):
    value: Text = None
    content: Text = None  # the value's name in older versions
    key: Text = None
    partition: Position = -1
    offset: Position = -1
    headers: dict[str, str | list[str | None] | None] | None = None
    timestamp: Position | str | None = None

    def read(self) -> Message:
        value = _bytes(self.content if self.value is None else self.value)
        stamp = _milliseconds(self.timestamp, "Timestamp")
        return Message(
            "", _bytes(self.key), value, _mapped(self.headers or {}), self.partition, self.offset, stamp
        )


class _RedpandaPart(Struct, rename="camel"):
    payload: Any = None
    raw_payload: str | None = None
    encoding: str | None = None
    is_payload_null: bool = False
    is_payload_too_large: bool = False
    size: int | None = None

    def read(self) -> bytes | None:
        if self.is_payload_null or self.encoding in ("null", "none"):
            return None
        if self.raw_payload is not None:
            return _unbase64(self.raw_payload)
        if self.is_payload_too_large or (self.size and self.payload in ("", None)):
            raise LacksValue
        if self.encoding == "binary":
            raise ValueError('The export lacks this message\'s bytes: save it with "Include raw data"')
        return _bytes(self.payload)

    def read_header(self) -> bytes | None:
        """The console puts a header's text in quotes of its own, which `size` does not count."""
        try:
            value = self.read()
        except LacksValue:
            return None
        if value and value.startswith(b'"') and value.endswith(b'"') and len(value) != self.size:
            return _bytes(json.loads(value))
        return value


class _RedpandaHeader(Struct):
    key: str
    value: _RedpandaPart | None = None


class _Redpanda(Struct):
    value: _RedpandaPart
    key: _RedpandaPart | None = None
    partition: Position = msgspec.field(name="partitionID", default=-1)
    offset: Position = -1
    timestamp: Position | str | None = None
    headers: list[_RedpandaHeader] | None = None

    def read(self) -> Message:
        headers = tuple((h.key, h.value.read_header() if h.value else None) for h in self.headers or ())
        key = self.key.read() if self.key else None
        stamp = _milliseconds(self.timestamp, "timestamp")
        value = self.value.read()
        if (
            value
            and len(value) < (self.value.size or 0)
            and self.value.encoding == "text"
            and value[:1] == b"{"
        ):
            raise LacksValue
        return Message("", key, value, headers, self.partition, self.offset, stamp)


class _Akhq(Struct):
    key: Text = None
    value: Text = None
    partition: Position = -1
    offset: Position = -1
    timestamp: float | str | None = None  # a number is in seconds
    headers: list[_RpkHeader] | dict[str, str | list[str | None] | None] | None = None
    truncated: bool | None = None

    def read(self) -> Message:
        if self.truncated:
            raise LacksValue
        stamp, given = _milliseconds(self.timestamp, "timestamp"), self.headers or []
        headers = (
            _mapped(given) if isinstance(given, dict) else tuple((h.key, to_bytes(h.value)) for h in given)
        )
        return Message("", _bytes(self.key), _bytes(self.value), headers, self.partition, self.offset, stamp)


class _Acted(Struct):
    action: Literal["archive", "restore", "overwrite"]
    type: Kind
    id: str
    journal: JournalDecision
    message_id: str | None = None

    def read(self) -> JournalEntry:
        return JournalEntry(self.journal, Action(self.action, self.type, self.id, self.message_id))


class _State(Struct):
    state: Kind
    ts: int
    record: dict[str, str | bool | int | float | None]

    def read(self) -> ReplicaRow:
        for name in FIELDS[self.state]:  # only a team's own fields may be numbers
            if not isinstance(self.record.get(name), str | None):
                raise ValueError(f"Expected text - at `$.record.{name}`")
        for name in ("Id", "Name", "LastEventAt"):
            if not isinstance(self.record.get(name), str):
                raise ValueError(f"Expected text - at `$.record.{name}`")
        try:
            parse_ticks(str(self.record["LastEventAt"]))
        except ValueError:
            raise ValueError("Expected ISO 8601 - at `$.record.LastEventAt`") from None
        return ReplicaRow(
            self.state, self.ts, dict.fromkeys((*FIELDS[self.state], "IsArchived")) | self.record
        )


Shape = type[_Kcat | _Rpk | _Kafbat | _Redpanda | _Akhq | _Acted | _State]
_SHAPES: dict[DumpFormat | None, Shape] = {
    DumpFormat.kcat: _Kcat,
    DumpFormat.rpk: _Rpk,
    DumpFormat.kafbat: _Kafbat,
    DumpFormat.redpanda: _Redpanda,
    DumpFormat.akhq: _Akhq,
}
_KNOWN_FIELDS = {
    shape: {field.encode_name.lower(): field.encode_name for field in msgspec.structs.fields(shape)}
    for shape in _SHAPES.values()
}
_LOG_FIELDS = {"level", "msg", "logger", "severity"}
_MESSAGE_FIELDS = {"topic", "partition", "offset", "key", "value", "payload", "content", "messageid"}


def _format_of(fields: dict[str, Any]) -> DumpFormat | None:
    if "payload" in fields or "payload_base64" in fields or "tstype" in fields or "ts" in fields:
        return DumpFormat.kcat
    if "partitionID" in fields:
        return DumpFormat.redpanda
    if "valueSchemaId" in fields or (
        "topic" not in fields and fields.keys() >= {"partition", "offset", "value"}
    ):
        return DumpFormat.akhq
    if "topic" in fields and ("value" in fields or "timestamp" in fields):
        return DumpFormat.rpk
    if "Value" in fields or "Content" in fields or ("Offset" in fields and "Partition" in fields):
        return DumpFormat.kafbat
    return None


def read_object(
    fields: dict[str, Any], format: DumpFormat | None
) -> Message | JournalEntry | ReplicaRow | None:
    """None for a log line. Raises ValueError, whose text may end as msgspec's does: - at `$.field`."""
    shape: Shape
    if "record" in fields and "state" in fields:
        shape = _State
    elif "action" in fields and "journal" in fields:
        shape = _Acted
    elif "payload" not in fields and not _LOG_FIELDS.isdisjoint(fields):
        return None
    else:
        found = _format_of(fields)
        if found is None and _MESSAGE_FIELDS.isdisjoint(map(str.lower, fields)):
            return None
        if found is DumpFormat.akhq and format is DumpFormat.rpk:  # rpk's own, with the topic taken out
            found = format
        if found and format and found != format:
            raise ValueError(f"This is {found}'s format, not {format}'s: leave out --format")
        if not (found or format):
            raise ValueError("This object is in no known export format; if it is one, name it with --format")
        shape = _SHAPES[found or format]
        _refuse_other_case(fields, _KNOWN_FIELDS[shape])
    read: Message | JournalEntry | ReplicaRow = msgspec.convert(fields, shape, strict=False).read()
    return read


def _refuse_other_case(fields: dict[str, Any], known: dict[str, str]) -> None:
    """Most fields are optional, so a misspelt one would silently count as absent."""
    for name in fields:
        if known.get(name.lower(), name) != name:
            raise ValueError(f"Expected this field to be spelt {known[name.lower()]} - at `$.{name}`")
