"""R1 and R3: from the bytes of a message to a valid, normalised event. No input makes this raise."""

import json
import re
from typing import Any, NoReturn

import msgspec
from whenever import Instant

from reference_sync.contract import HANDBOOKS, INCOMING_VERSION, Kind
from reference_sync.model import Event, Raw, Reading

NAME_LIMIT = 200
TEXT_LIMIT = 200
ID_LIMIT = 256  # ids are index keys, which PostgreSQL caps at about 2,700 bytes
_YEAR_TWO = Instant.from_utc(2, 1, 1).timestamp(unit="nanosecond") // 100
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_ZERO_ID = re.compile(r"[{}-]*0[0{}-]*")
_decode = msgspec.json.Decoder().decode

Json = dict[str, Any]


class Invalid(Exception):
    """The sender's fault. The text starts with the field."""


def _shown(value: object) -> str:
    return "an object or list" if isinstance(value, dict | list) else repr(value)[:60]


def _refuse_constant(word: str) -> NoReturn:
    raise ValueError(word)


def _body(value: bytes | None) -> Json:
    if value is None:
        raise Invalid("value: a tombstone, but Talent's events never delete")
    try:
        try:
            body = _decode(value)
        except msgspec.DecodeError:
            # Only the slower parser lets a lone surrogate through, so that its field can be named.
            body = json.loads(value.decode(), parse_constant=_refuse_constant)
    except (ValueError, RecursionError):
        raise Invalid("value: not JSON") from None
    if type(body) is not dict:
        raise Invalid("value: not a JSON object")
    return body


def _text(value: object, field: str) -> str:
    """Trimmed; empty if absent."""
    if type(value) is not str:
        if value is None:
            return ""
        raise Invalid(f"{field}: expected text, found {_shown(value)}")
    if not value.isprintable() and _UNSTORABLE.search(value):
        raise Invalid(f"{field}: holds a NUL or a lone surrogate, which PostgreSQL cannot store")
    return value.strip()


def _id(value: Any, field: str) -> str:
    if type(value) is int:
        value = str(value)
    if not _text(value, field):
        raise Invalid(f"{field}: missing or empty")
    if len(value) > ID_LIMIT:
        raise Invalid(f"{field}: longer than {ID_LIMIT} characters")
    return str(value)


def _optional_text(value: object, field: str) -> str | None:
    text = _text(value, field)
    if len(text) > TEXT_LIMIT:
        raise Invalid(f"{field}: longer than {TEXT_LIMIT} characters")
    return text or None


def _object(value: object, field: str) -> Json:
    if type(value) is not dict:
        raise Invalid(f"{field}: {'missing' if value is None else 'not an object'}")
    return value


def _digits(value: object, field: str) -> str | None:
    digits = str(value) if type(value) is int else _text(value, field)
    if digits and not (len(digits) <= 3 and digits.isascii() and digits.isdigit()):
        raise Invalid(f"{field}: {_shown(value)} is not one to three digits")
    return digits.zfill(3) if digits else None


_PLAIN_FORMS = {"id": _id, "text": _optional_text, "digits": _digits}


class Reader:
    def read(self, raw: Raw) -> Reading:
        reading = Reading(raw)
        try:
            body = _body(raw.value)
            reading.other_contract = body.get("ContractVersion") != INCOMING_VERSION
            # Kept even if the rest is invalid: R2 skips a repeat whatever its body says.
            reading.message_id = self.message_id(body)
            reading.event = self.event(body, reading.message_id, reading)
        except Invalid as problem:
            reading.problem = str(problem)
            if reading.id is None and raw.key:
                reading.id = _UNSTORABLE.sub("\ufffd", raw.key[:ID_LIMIT].decode(errors="replace"))
        return reading

    def message_id(self, body: Json) -> str:
        message_id = _id(body.get("MessageId"), "MessageId")
        if _ZERO_ID.fullmatch(message_id):
            raise Invalid("MessageId: all zeros, so it was never set")
        return message_id

    def event(self, body: Json, message_id: str, reading: Reading) -> Event:
        raw = reading.raw
        payload = _object(body.get("Payload"), "Payload")
        reading.id = _id(payload.get("Id"), "Id")
        if raw.key and raw.key != reading.id.encode():
            raise Invalid(f"key: {_shown(raw.key.decode(errors='replace'))} differs from Id {reading.id!r}")
        at = self.created_at(body.get("CreatedAt"), raw)
        event = Event(raw.kind, message_id, reading.id, at, {})
        fields, handbook = event.fields, HANDBOOKS[raw.kind]
        for field, form in handbook.fields.items():
            if form == "name":
                fields[field] = self.name(payload.get(field), field, reading)
            elif form == "region":
                fields[field], event.region_name = self.region(payload.get("Region"), reading)
            elif isinstance(form, int):
                fields[field] = self.letters(raw.kind, payload, field, form)
            else:
                fields[field] = _PLAIN_FORMS[form](payload.get(field), field)
        if handbook.needs and not any(map(fields.get, handbook.needs)):
            lack = f"a {raw.kind} needs at least one code" if handbook.needs[1:] else "missing or empty"
            raise Invalid(f"{', '.join(handbook.needs)}: {lack}")
        return event

    def region(self, value: object, reading: Reading) -> tuple[str | None, str | None]:
        if value is None:
            return None, None
        region = _object(value, "Region")
        return _id(region.get("Id"), "Region.Id"), self.name(region.get("Name"), "Region.Name", reading)

    def created_at(self, value: object, raw: Raw) -> int:
        text = _text(value, "CreatedAt")
        if not text:
            raise Invalid("CreatedAt: missing or empty")
        try:
            try:
                instant = Instant.parse_iso(text)
            except ValueError:
                instant = Instant.parse_iso(text + "Z")  # no offset means UTC
        except ValueError:
            raise Invalid(f"CreatedAt: {_shown(text)} is not an ISO 8601 time") from None
        ticks = instant.timestamp(unit="nanosecond") // 100
        if ticks < _YEAR_TWO:
            raise Invalid("CreatedAt: in year 1, so it was never set")
        return ticks

    def name(self, value: object, field: str, reading: Reading) -> str:
        name = _text(value, field)
        if not name:
            raise Invalid(f"{field}: missing or empty")
        if len(name) > NAME_LIMIT:
            reading.warnings += (f"{field} was cut from {len(name)} to {NAME_LIMIT} characters",)
            return name[:NAME_LIMIT].rstrip()
        return name

    def letters(self, kind: Kind, payload: Json, field: str, length: int) -> str | None:
        code = _text(payload.get(field), field)
        if not code:
            return None
        if not (len(code) == length and code.isascii() and code.isalpha()):
            raise Invalid(f"{field}: {_shown(code)} is not {length} Latin letters")
        return code.lower() if kind == "language" else code.upper()
