"""How values lie in the tables."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import msgspec

from reference_sync.contract import HANDBOOKS, Kind
from reference_sync.model import ROW_OVERHEAD, Headers, Raw, Record

# Each field of a record, with its column. A row is id, these, last_event_ticks and is_archived.
COLUMNS = {
    kind: {field: re.sub(r"\B(?=[A-Z])", "_", field).lower() for field in handbook.fields}
    for kind, handbook in HANDBOOKS.items()
}
# The same columns hold a message in `journal` and in `waiting`.
RAW_COLUMNS = {
    "topic": "text",
    "partition": "int4",
    '"offset"': "int8",
    "broker_time": "int8",
    "key": "bytea",
    "value": "bytea",
    "headers": "bytea",
    "origin": "text",
    "attempts": "int4",
}
_headers = msgspec.json.Decoder(Headers)


def first_rows(columns: str, source: str, order: str) -> str:
    """A query for a table of messages. Its last two parameters are the most rows, and the bytes to stop at."""
    size = " + ".join(f"coalesce(length({part}), 0)" for part in ("key", "value", "headers"))
    return (
        f"SELECT {columns} FROM (SELECT *, sum({size} + {ROW_OVERHEAD})"
        f" OVER (ORDER BY {order} ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS before"
        f" FROM {source} ORDER BY {order} LIMIT %s) AS first WHERE coalesce(before, 0) < %s ORDER BY {order}"
    )


def record_columns(kind: Kind) -> dict[str, str]:
    """Column names with their types."""
    texts = dict.fromkeys(("id", *COLUMNS[kind].values()), "text")
    return {**texts, "last_event_ticks": "int8", "is_archived": "bool"}


def record_row(record: Record) -> tuple[object, ...]:
    return (record.id, *record.fields.values(), record.at, record.archived)


def row_record(kind: Kind, row: Sequence[Any]) -> Record:
    return Record(kind, row[0], dict(zip(COLUMNS[kind], row[1:-2], strict=True)), row[-2], row[-1])


def pack_headers(headers: Headers) -> bytes | None:
    return msgspec.json.encode(headers) if headers else None


def unpack_headers(packed: bytes | None) -> Headers:
    return _headers.decode(packed) if packed else ()


def raw_row(raw: Raw) -> tuple[object, ...]:
    source = (raw.topic, raw.partition, raw.offset, raw.broker_time)
    return (*source, raw.key, raw.value, pack_headers(raw.headers), raw.origin, raw.attempt)


def row_raw(kind: Kind, row: Sequence[Any], waiting_id: int | None = None) -> Raw:
    *message, headers, origin, attempt = row
    return Raw(kind, *message, unpack_headers(headers), origin, attempt, waiting_id)  # type: ignore[call-arg]


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
