"""The types of single values in a scenario, and how a record's fields are spelled there and on the wire."""

import math
import re
from base64 import b64decode
from contextlib import suppress
from typing import Any

from scenarios.format.nodes import Node
from scenarios.format.shapes import Fields, Shape, keyword, list_of, mapping_of, nullable, record, scalar
from simulator.core.durations import date_ticks, duration_ticks
from simulator.core.handbooks import (
    CONTACTS_TOPIC,
    COUNTRY_NOT_FOUND,
    GEO_MISMATCH,
    HANDBOOKS,
    INVALID_EVENT,
    ISO_CONFLICT,
    OUTGOING_FIELDS,
    PLURAL,
    SOURCE_TOPIC,
)
from simulator.core.messages import Headers
from simulator.core.ticks import ORIGIN_TICKS, TICKS_PER_SECOND, parse_ticks
from simulator.talent import dotnet_time

VERSION = 2  # adds `fails` and `unsent`, and refuses every `PossibleMistake`
YEAR_TICKS = 365 * 86400 * TICKS_PER_SECOND

# A scenario's word for each field of an incoming payload.
INCOMING = {kind: {field.word: field.name for field in HANDBOOKS[kind]} for kind in SOURCE_TOPIC}
OUTGOING = {
    kind: dict(zip(("id", *(f.word for f in fields), "archived", "at"), OUTGOING_FIELDS[kind], strict=True))
    for kind, fields in HANDBOOKS.items()
}
# At least one of these codes or references must be sent.
NEEDED = {kind: tuple(f.word for f in HANDBOOKS[kind][1:] if f.need != "optional") for kind in INCOMING}
ENVELOPE = {"message_id": "MessageId", "created_at": "CreatedAt", "contract_version": "ContractVersion"}
TALENT_TOPICS = {PLURAL[kind]: topic for kind, topic in SOURCE_TOPIC.items()} | {"contacts": CONTACTS_TOPIC}
ERROR_CODES = {
    "invalid-event": INVALID_EVENT,
    "country-not-found": COUNTRY_NOT_FOUND,
    "iso-conflict": ISO_CONFLICT,
    "geo-mismatch": GEO_MISMATCH,
}
JSON_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,17})(\.[0-9]{1,30})?([eE][-+]?[0-9]{1,3})?\Z")


def _seconds(text: str) -> float:
    if (ticks := duration_ticks(text)) > 10 * YEAR_TICKS:
        raise ValueError(text)
    return ticks / TICKS_PER_SECOND


def created_at(text: str) -> str:
    """The text to send: ISO 8601 as it was written; an offset from the start, or any other date, in UTC."""
    iso = re.sub(r"^(.{10}) ", r"\1T", text.upper())
    with suppress(ValueError):
        return dotnet_time(
            ORIGIN_TICKS + (-1 if text[:1] == "-" else 1) * duration_ticks(re.sub("^[-+]", "", text))
        )
    with suppress(ValueError):
        parse_ticks(iso)
        return iso
    return dotnet_time(date_ticks(text))


def _json(node: Node, field: str) -> Any:
    """Unquoted text that JSON would read as a number or as true or false is one."""
    match node.value:
        case list(items):
            return [_json(item, field) for item in items]
        case dict(pairs):
            return {key: _json(child, field) for key, child in pairs.items()}
        case "true" | "false" if not node.quoted:
            return node.value == "true"
        case str(text) if not node.quoted and (found := JSON_NUMBER.match(text)):
            if not any(found.groups()):
                return int(text)
            return float(text) if math.isfinite(float(text)) else text
    return node.value


# An editor types `036`, `true` and a blank by YAML's rules, so its schema must let them stand for text.
TEXT = scalar("text", str, {"type": ["string", "number", "boolean", "null"]})
_FLAG_WORD = keyword({"true": True, "false": False}, {"yes": True, "no": False})
FLAG = Shape(_FLAG_WORD.read, {"anyOf": [{"type": "boolean"}, _FLAG_WORD.schema["anyOf"][1]]})
DURATION = scalar(
    "a duration of up to ten years, such as 250ms or 1m30s", _seconds, {"type": ["string", "number"]}
)
MOMENT = scalar(
    "an offset such as 10s or -5m, or a time such as 2026-03-01T10:00:00Z",
    created_at,
    {"type": ["string", "number"]},
)
BASE64 = scalar("base64", lambda text: b64decode("".join(text.split()), validate=True), TEXT.schema)
JSON_VALUE = Shape(_json, {})
OWN_VALUE = Shape(
    lambda node, field: (TEXT if isinstance(node.value, list | dict) else JSON_VALUE).read(node, field),
    TEXT.schema,
)
ERROR_CODE = keyword(ERROR_CODES, {code: code for code in ERROR_CODES.values()})

_HEADER_MAPPING = mapping_of(nullable(TEXT))
_HEADER_LIST = list_of(record({"name": TEXT, "value": nullable(TEXT), "value_base64": BASE64}, ["name"]))


def _headers(node: Node, field: str) -> Headers:
    if isinstance(node.value, list):
        return tuple((header["name"], as_bytes(header, "value")) for header in _HEADER_LIST.read(node, field))
    pairs = _HEADER_MAPPING.read(node, field).items()
    return tuple((name, None if text is None else text.encode()) for name, text in pairs)


HEADERS = Shape(_headers, {"anyOf": [_HEADER_MAPPING.schema, _HEADER_LIST.schema]})


def as_bytes(fields: Fields, key: str) -> bytes | None:
    """A value that may be written as text, or in base64 under a key of its own."""
    if f"{key}_base64" not in fields:
        return None if fields.get(key) is None else str(fields[key]).encode()
    if key in fields:
        raise fields.mistake(f"give `{key}` or `{key}_base64`, not both", key)
    return bytes(fields[f"{key}_base64"])
