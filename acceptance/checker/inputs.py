"""R1 and R3: what a message from Talent says, once it is normalised."""

import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from typing import Any, NamedTuple

from msgspec import Struct

from simulator.core.envelope import REGISTRY_FRAME, read_object, ticks_of
from simulator.core.handbooks import DEFAULT_HANDBOOKS, ONE_OF, Field, Handbooks, Kind
from simulator.core.messages import Message
from simulator.core.ticks import parse_ticks

NAME_LIMIT = 200
ID_LIMIT = 256
CONTRACT_VERSION = 2

Values = tuple[Any, ...]  # a record's synced fields, in the order of `Handbooks.stored`

_YEAR_TWO = parse_ticks("0002-01-01T00:00:00Z")
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


class Oddity(NamedTuple):
    """What takes a † ruling to read, so that another sync may read it otherwise."""

    field: str
    how: str


class Event(Struct, gc=False):
    """An invalid message keeps whatever could be read of it."""

    kind: Kind
    id: str | None = None
    message_id: str | None = None
    ticks: int | None = None
    values: Values = ()
    region: "Event | None" = None
    problem: str = ""  # why R3 rejects it
    incomplete: bool = False  # a required part is missing, so no sync may apply it
    oddities: tuple[Oddity, ...] = ()
    uncut_name: str = ""
    contract: Any = CONTRACT_VERSION

    @property
    def irregular(self) -> bool:
        return bool(self.oddities)

    def irregular_in(self, field: str) -> bool:
        return any(each.field.removeprefix(f"{self.kind.title()}.") == field for each in self.oddities)

    def odd(self, field: str, how: str) -> None:
        self.oddities += (Oddity(field, how),)

    def reject(self, problem: str) -> None:
        self.problem = self.problem or problem

    def lack(self, problem: str) -> None:
        if not self.incomplete:
            self.problem, self.incomplete = problem, True


def read_event(kind: Kind, message: Message, handbooks: Handbooks = DEFAULT_HANDBOOKS) -> Event:
    event = Event(kind)
    body = _body(event, message.value)
    if body is not None:
        event.contract = body.get("ContractVersion")
        event.message_id = _message_id(event, body.get("MessageId"))
        event.ticks = _created_at(event, body.get("CreatedAt"))
        payload = body.get("Payload")
        if type(payload) is dict:
            event.id = _identifier(event, "Id", payload.get("Id"))
            event.values = _values(event, payload, handbooks)
        else:
            event.lack("Payload is missing")
    if not message.key:
        event.odd("key", "absent")
    elif event.id is None:
        event.id = message.key.decode(errors="replace")
    elif message.key != event.id.encode(errors="surrogatepass"):
        key = message.key[:ID_LIMIT].decode(errors="replace")
        event.reject(f"the key differs from Id: the key is {key!r}, and Id is {event.id[:ID_LIMIT]!r}")
    return event


def _body(event: Event, value: bytes | None) -> dict[str, Any] | None:
    if (body := read_object(value, lenient=False)) is not None:
        return body
    # A lone surrogate does no harm in an unknown field, but not every parser reads it.
    if (body := read_object(value)) is None:
        event.lack(_why_unreadable(value))
    else:
        event.odd("value", "lone surrogate")
    return body


def _why_unreadable(value: bytes | None) -> str:
    if value is None:
        return "the value is null (a tombstone)"
    if value.startswith((BOM_UTF8, BOM_UTF16_LE, BOM_UTF16_BE)):
        return "the value begins with a byte order mark (BOM), so it is not JSON"
    if REGISTRY_FRAME.match(value) or (value.startswith(b"\0\0") and len(value) > 5):
        return "the value is in a Schema Registry frame, so it is not JSON"
    return "the value is not a JSON object"


def _check_storable(event: Event, field: str, text: str) -> None:
    if not text.isprintable() and _UNSTORABLE.search(text):
        event.reject(f"{field} holds a character that PostgreSQL cannot store")


def _identifier(event: Event, field: str, raw: Any) -> str | None:
    if type(raw) is not str:
        if raw is None:
            event.lack(f"{field} is missing")
            return None
        if type(raw) is not int:
            event.reject(f"{field} is neither text nor an integer")
            return None
        raw = str(raw)
        event.odd(field, "a number")
    text: str = raw
    if not text or text.isspace():
        event.lack(f"{field} is empty")
        return None
    if len(text) > ID_LIMIT:
        event.reject(f"{field} is longer than {ID_LIMIT} characters")
    _check_storable(event, field, text)
    return text


def _message_id(event: Event, raw: Any) -> str | None:
    message_id = _identifier(event, "MessageId", raw)
    if message_id and "0" in message_id and not message_id.strip("0-{}"):
        event.reject("MessageId is all zeros")
    return message_id


def _created_at(event: Event, raw: Any) -> int | None:
    if raw is None or raw == "":
        event.lack("CreatedAt is missing")
        return None
    if (ticks := ticks_of(raw)) is None:
        event.reject("CreatedAt is not an ISO 8601 time")
        return None
    if ticks < _YEAR_TWO:
        event.reject("CreatedAt is in year 1 (an unset date)")
    if (text := raw.strip()) != raw:
        event.odd("CreatedAt", "padded")
    if text[10] != "T":
        event.odd("CreatedAt", "no T")
    if text[-1] != "Z" and text[-6] not in "+-":
        event.odd("CreatedAt", "no plain offset")
    return ticks


def _text(event: Event, field: str, raw: Any) -> str | None:
    """Trimmed, with empty text as null."""
    if type(raw) is not str:
        if raw is not None:
            event.reject(f"{field} is not text")
        return None
    text = raw.strip()
    if not text or len(text) != len(raw):
        event.odd(field, "padded" if text else "empty")
    return text or None


def _own_value(event: Event, field: Field, label: str, raw: Any) -> Any:
    if raw is not None and not field.holds(raw):
        event.reject(f"{label} is not of the type {field.shape}")
    elif type(raw) is str:
        _check_storable(event, label, raw)
        if len(raw) > (field.longest or NAME_LIMIT):
            event.reject(f"{label} is longer than {field.longest or NAME_LIMIT} characters")
    return None if type(raw) in (dict, list) else field.plain(raw)


def _value(event: Event, field: Field, raw: Any, handbooks: Handbooks) -> Any:
    label = f"Region.{field.name}" if event.kind == "region" else field.name
    # A team that never sends a field empty need not check for that, so no sync has to reject this.
    is_declared = field in handbooks.declared.get(event.kind, ())
    if is_declared and field.need == "required" and (raw is None or not str(raw).strip()):
        event.reject(f"{label} is missing or empty, and the contract requires it")
        return None
    if field.own:
        return _own_value(event, field, label, raw)
    if field.shape == "id":
        return _identifier(event, label, raw)
    if field.shape == "region":
        return None if raw is None else _region(event, raw, handbooks)
    text = str(raw) if field.shape == "digits" and type(raw) is int else _text(event, label, raw)
    if text is None:
        if field.need == "required":
            if not raw:
                event.lack(f"{label} is missing or empty")
            event.reject(f"{label} is blank")
        return None
    if field.length:
        return _code(event, field, text, raw)
    if len(text) > NAME_LIMIT and field.shape != "name":
        event.reject(f"{label} is longer than {NAME_LIMIT} characters")
    _check_storable(event, label, text)
    if len(text) > NAME_LIMIT and field.shape == "name":
        event.uncut_name, text = text, text[:NAME_LIMIT].rstrip()
    return text


def _code(event: Event, field: Field, text: str, raw: Any) -> str:
    if field.shape == "digits":
        if len(text) > field.length or not (text.isascii() and text.isdigit()):
            event.reject(f"{field.name} is not one to three digits")
        if type(raw) is int:
            event.odd(field.name, "a number")
        if len(text) < field.length:
            event.odd(field.name, "short")
        return text.zfill(field.length)
    if len(text) == field.length and text.isascii() and text.isalpha():
        return text.upper() if field.shape == "upper" else text.lower()
    event.reject(f"{field.name} is not {field.length} letters")
    return text


def _region(city: Event, raw: Any, handbooks: Handbooks) -> str | None:
    if type(raw) is not dict:
        city.reject("Region is not an object")
        return None
    region = city.region = Event("region", None, city.message_id, city.ticks)
    region.id = _identifier(region, "Region.Id", raw.get("Id"))
    fields = (field for field in handbooks.fields["region"] if field.shape != "id")
    region.values = tuple(_value(region, field, raw.get(field.name), handbooks) for field in fields)
    # The region is optional, so another sync may take the city without a broken one.
    city.reject(region.problem)
    of_time = tuple(each for each in city.oddities if each.field == "CreatedAt")
    city.oddities += region.oddities
    region.oddities += of_time
    return region.id


def _values(event: Event, payload: dict[str, Any], handbooks: Handbooks) -> Values:
    fields = handbooks.fields[event.kind]
    values = {field.name: _value(event, field, payload.get(field.name), handbooks) for field in fields}
    if event.region:
        name, *own = event.region.values
        event.region.values = (name, values["CountryId"], *own)
    if (one_of := ONE_OF[event.kind]) and not event.problem and not any(map(values.get, one_of)):
        event.lack(f"{' and '.join(one_of)} are both missing")
    return tuple(values.values())
