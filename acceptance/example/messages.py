"""What the example reads and writes."""

import json
import os
import re
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from functools import cache
from typing import Any
from uuid import uuid4

PREFIX = os.environ.get("EXAMPLE_PREFIX", "")
ENCODING = os.environ.get("EXAMPLE_ENCODING", "json")  # or avro, or json-schema

PLURAL = {"country": "countries", "city": "cities", "currency": "currencies", "language": "languages"}
BOOK_OF_TOPIC = {f"{PREFIX}talent.microservices.handbook.{name}.v2": book for book, name in PLURAL.items()}
TOPIC_OF_BOOK = {book: f"{PREFIX}pin.handbook.{book}.snapshots" for book in (*PLURAL, "region")}
REJECTS_TOPIC = f"{PREFIX}pin.handbook.rejects"

# Each handbook's fields beside id and name, with their columns.
COLUMNS = {
    "country": {"alpha2": "short_code", "alpha3": "long_code", "numeric": "number"},
    "region": {"countryId": "country"},
    "city": {"countryId": "country", "regionId": "region", "timeZone": "zone"},
    "currency": {"code": "long_code", "numeric": "number", "symbol": "symbol"},
    "language": {"alpha2": "short_code", "alpha3": "long_code"},
}
_REQUIRED = {("country", "alpha2"), ("currency", "code")}
# Fields of the team's own, which go into the column `details`. Only own-fields.toml turns them on.
_DETAILS: dict[str, dict[str, tuple[type, ...]]] = {}
if os.environ.get("EXAMPLE_OWN_FIELDS"):
    _REQUIRED.add(("country", "alpha3"))
    _DETAILS = {
        "country": {"nativeTitle": (str,), "olympicCode": (str,)},
        "region": {"kind": (str,)},
        "city": {"latitude": (int, float), "isCapital": (bool,)},
        "currency": {"minorUnits": (int,)},
    }
_SHAPES = {"short_code": "[A-Za-z]{2}", "long_code": "[A-Za-z]{3}", "number": "[0-9]{1,3}"}
_LONGEST_NAME = 250
_LONGEST_ID = 256

Row = dict[str, Any]


class Rejected(Exception):
    def __init__(self, reason: str, detail: str) -> None:
        self.reason, self.detail = reason, detail


@dataclass(frozen=True)
class Entry:
    topic: str
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes | None]]
    partition: int = -1
    offset: int = -1

    def header(self, name: str) -> str | None:
        value = dict(self.headers).get(name)
        return None if value is None else value.decode(errors="surrogateescape")

    def dump(self) -> str:
        return json.dumps(
            asdict(self) | {"headers": [(name.encode(), v) for name, v in self.headers]}, default=bytes.hex
        )

    @staticmethod
    def load(stored: Row) -> "Entry":
        def raw(text: str | None) -> bytes | None:
            return None if text is None else bytes.fromhex(text)

        headers = [(bytes.fromhex(name).decode(), raw(value)) for name, value in stored["headers"]]
        key, value = raw(stored["key"]), raw(stored["value"])
        return Entry(stored["topic"], key, value, headers, stored["partition"], stored["offset"])


@dataclass(frozen=True)
class Event:
    message_id: str
    entry: Row
    region: Row | None


class Contract:
    """The example's own: camelCase bodies, with the envelope in headers. `contracts.py` has others."""

    def message_id(self, record: Entry) -> object:
        return record.header("message-id")

    def has_odd_version(self, record: Entry) -> bool:
        return record.header("contract-version") != "2"

    def read(self, book: str, record: Entry) -> tuple[bytes | None, str | None, Any]:
        """The id in its key, its time, and its body."""
        return record.key, record.header("created-at"), self.body(record)

    def body(self, record: Entry) -> Any:
        if ENCODING != "json":
            from .framed import unframe

            return unframe(record)
        try:
            return json.loads((record.value or b"").decode())
        except (ValueError, RecursionError):
            raise Rejected("invalid", "the value is not JSON") from None

    def write(self, book: str, body: Row) -> Entry:
        envelope = {
            "message-id": str(uuid4()),
            "created-at": datetime.now(UTC).isoformat(),
            "contract-version": "1",
            "event-type": f"{book}-upserted",
        }
        if ENCODING == "json":
            value = json.dumps(body, ensure_ascii=False).encode()
        else:
            from .framed import frame

            value = frame(book, body)
        return Entry(TOPIC_OF_BOOK[book], body["id"].encode(), value, as_headers(envelope))

    def reject(self, record: Entry, why: Rejected, tries: int) -> Entry | None:
        """None keeps it in the table `failed`."""
        notes = {
            "x-reason": why.reason,
            "x-detail": why.detail,
            "x-topic": record.topic,
            "x-partition": str(record.partition),
            "x-offset": str(record.offset),
            "x-tries": str(tries),
        }
        headers = [header for header in record.headers if header[0] not in notes]
        return Entry(REJECTS_TOPIC, record.key, record.value, headers + as_headers(notes))


@cache
def contract() -> Contract:
    if name := os.environ.get("EXAMPLE_CONTRACT"):
        from .contracts import CONTRACTS

        return CONTRACTS[name]()
    return Contract()


def as_headers(texts: dict[str, str]) -> list[tuple[str, bytes | None]]:
    return [(name, text.encode()) for name, text in texts.items()]


def message_id_of(record: Entry) -> str:
    message_id = _id(contract().message_id(record), "message-id")
    if not message_id.strip("0-"):
        raise Rejected("invalid", "message-id is all zeros")
    return message_id


def read_event(record: Entry) -> Event:
    book = BOOK_OF_TOPIC[record.topic]
    key, created_at, body = contract().read(book, record)
    entry = _entry(book, body, _time(created_at))
    if key and key != entry["source_id"].encode():
        raise Rejected("invalid", "the key differs from id")
    region = None
    if book == "city":
        entry["country"] = _id(body.get("countryId"), "countryId")
        if body.get("region") is not None:
            region = _entry("region", body["region"], entry["changed_at"]) | {"country": entry["country"]}
            entry["region"] = region["source_id"]
    for field, column in COLUMNS[book].items():
        if column in _SHAPES:
            entry[column] = _code(book, field, body.get(field))
        elif column in ("zone", "symbol") and body.get(field) is not None:
            entry[column] = _text(body[field], field).strip() or None
    if book == "language" and not (entry["short_code"] or entry["long_code"]):
        raise Rejected("invalid", "a language needs alpha2 or alpha3")
    return Event(message_id_of(record), entry, region)


def snapshot(row: Row) -> Entry:
    book = row["book"]
    body = {"id": row["source_id"], "name": row["title"], **{f: row[c] for f, c in COLUMNS[book].items()}}
    body |= row["details"]
    if body.get("numeric") is not None:
        body["numeric"] = f"{body['numeric']:03d}"
    body = {field: value for field, value in body.items() if value is not None}
    body |= {"isArchived": row["retired"], "lastEventAt": row["changed_at"].isoformat()}
    return contract().write(book, body)


def _entry(book: str, body: Any, at: datetime) -> Row:
    if not isinstance(body, dict):
        raise Rejected("invalid", f"the {book} is not an object")
    title = _text(body.get("name"), "name").strip()
    if not title:
        raise Rejected("invalid", "name is empty")
    blank = dict.fromkeys(column for columns in COLUMNS.values() for column in columns.values())
    return blank | {
        "book": book,
        "source_id": _id(body.get("id"), "id"),
        "title": title[:_LONGEST_NAME].rstrip(),
        "retired": False,
        "changed_at": at,
        "details": _details(book, body),
    }


def _details(book: str, body: Row) -> Row:
    types = _DETAILS.get(book, {})
    details = {field: body[field] for field in types if body.get(field) not in (None, "")}
    if wrong := [field for field, value in details.items() if type(value) not in types[field]]:
        raise Rejected("invalid", f"{wrong[0]} is of the wrong type")
    return details


def _text(value: object, field: str) -> str:
    if not isinstance(value, str) or re.search("[\0\ud800-\udfff]", value):
        raise Rejected("invalid", f"{field} is missing, or is not text that can be stored")
    return value


def _id(value: object, field: str) -> str:
    text = _text(str(value) if type(value) is int else value, field)
    if not text.strip() or len(text) > _LONGEST_ID:
        raise Rejected("invalid", f"{field} is empty or too long")
    return text


def _code(book: str, field: str, value: object) -> str | int | None:
    column = COLUMNS[book][field]
    code = "" if value is None else _text(str(value) if type(value) is int else value, field).strip()
    if not code and (book, field) not in _REQUIRED:
        return None
    if not re.fullmatch(_SHAPES[column], code):
        raise Rejected("invalid", f"{field} is not an ISO code")
    return int(code) if column == "number" else code.lower() if book == "language" else code.upper()


def _time(text: str | None) -> datetime:
    try:
        moment = datetime.fromisoformat(text or "")
        moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise Rejected("invalid", "created-at is not a time") from None
    if moment.year == 1:
        raise Rejected("invalid", "created-at is not set")
    return moment
