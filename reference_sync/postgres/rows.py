"""How values lie in the tables."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import msgspec

from reference_sync.contract import Kind
from reference_sync.model import Headers, Raw, Record

# Each field of a record, with its column. A row is id, these, last_event_ticks and is_archived.
COLUMNS: dict[Kind, dict[str, str]] = {
    "country": {"Name": "name", "Alpha2": "alpha2", "Alpha3": "alpha3", "Numeric": "numeric"},
    "region": {"Name": "name", "CountryId": "country_id"},
    "city": {"Name": "name", "CountryId": "country_id", "RegionId": "region_id", "TimeZone": "time_zone"},
    "currency": {"Name": "name", "Code": "code", "Numeric": "numeric", "Symbol": "symbol"},
    "language": {"Name": "name", "Alpha2": "alpha2", "Alpha3": "alpha3"},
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
    return (
        raw.topic,
        raw.partition,
        raw.offset,
        raw.broker_time,
        raw.key,
        raw.value,
        pack_headers(raw.headers),
        raw.origin,
        raw.attempt,
    )


def row_raw(kind: Kind, row: Sequence[Any], waiting_id: int | None = None) -> Raw:
    topic, partition, offset, broker_time, key, value, headers, origin, attempt = row
    return Raw(
        kind,
        topic,
        partition,
        offset,
        broker_time,
        key,
        value,
        unpack_headers(headers),
        origin,
        attempt,
        waiting_id,
    )


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
