"""R1 and R3: what a message from Talent says, once it is normalised."""

import json
import re
from functools import lru_cache
from typing import Any, NoReturn

import msgspec
from msgspec import Struct

from simulator.core.handbooks import Kind
from simulator.core.messages import Message
from simulator.core.ticks import parse_ticks

NAME_LIMIT = 200
ID_LIMIT = 256
CONTRACT_VERSION = 2

Values = tuple[Any, ...]  # a record's synced fields, in the order of `FIELDS`

_YEAR_TWO = parse_ticks("0002-01-01T00:00:00Z")
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_decode = msgspec.json.Decoder().decode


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
    irregular: bool = False  # reading it took a † ruling, so another sync may read it otherwise
    uncut_name: str = ""
    contract: Any = CONTRACT_VERSION

    def reject(self, problem: str) -> None:
        self.problem = self.problem or problem

    def lack(self, problem: str) -> None:
        if not self.incomplete:
            self.problem, self.incomplete = problem, True


def read_event(kind: Kind, message: Message) -> Event:
    event = Event(kind)
    body = _body(event, message.value)
    if body is not None:
        event.contract = body.get("ContractVersion")
        event.message_id = _message_id(event, body.get("MessageId"))
        event.ticks = _created_at(event, body.get("CreatedAt"))
        payload = body.get("Payload")
        if type(payload) is dict:
            event.id = _identifier(event, "Id", payload.get("Id"))
            event.values = _values(event, payload)
        else:
            event.lack("Payload is missing")
    if not message.key:
        event.irregular = True
    elif event.id is None:
        event.id = message.key.decode(errors="replace")
    elif message.key != event.id.encode(errors="surrogatepass"):
        event.reject("the key differs from Id")
    return event


def _refuse(constant: str) -> NoReturn:
    raise ValueError(constant)


def _body(event: Event, value: bytes | None) -> dict[str, Any] | None:
    if value is None:
        event.lack("the value is null (a tombstone)")
        return None
    try:
        body = _decode(value)
    except (ValueError, RecursionError):
        try:
            # Unlike msgspec, this reads a lone surrogate, which does no harm in an unknown field.
            body = json.loads(value.decode(), parse_constant=_refuse)
            event.irregular = True
        except (ValueError, RecursionError):
            body = None
    if type(body) is dict:
        return body
    event.lack("the value is not a JSON object")
    return None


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
        raw, event.irregular = str(raw), True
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
    if message_id and not message_id.strip("0-"):
        event.reject("MessageId is all zeros")
    return message_id


def _created_at(event: Event, raw: Any) -> int | None:
    if raw is None or raw == "":
        event.lack("CreatedAt is missing")
        return None
    try:
        ticks = parse_ticks(raw)
    except (ValueError, TypeError):
        event.reject("CreatedAt is not an ISO 8601 time")
        return None
    if ticks < _YEAR_TWO:
        event.reject("CreatedAt is in year 1 (an unset date)")
    if raw[10] != "T" or (raw[-1] != "Z" and raw[-6] not in "+-"):
        event.irregular = True
    return ticks


def _text(event: Event, field: str, raw: Any) -> str | None:
    """Trimmed, with empty text as null."""
    if type(raw) is not str:
        if raw is not None:
            event.reject(f"{field} is not text")
        return None
    text = raw.strip()
    if not text or len(text) != len(raw):
        event.irregular = True
    return text or None


def _name(event: Event, field: str, raw: Any) -> str | None:
    name = _text(event, field, raw)
    if name is None:
        if not raw:
            event.lack(f"{field} is missing or empty")
        event.reject(f"{field} is blank")
        return None
    _check_storable(event, field, name)
    if len(name) > NAME_LIMIT:
        event.uncut_name, name = name, name[:NAME_LIMIT].rstrip()
    return name


def _optional(event: Event, field: str, raw: Any) -> str | None:
    text = _text(event, field, raw)
    if text is not None:
        if len(text) > NAME_LIMIT:
            event.reject(f"{field} is longer than {NAME_LIMIT} characters")
        _check_storable(event, field, text)
    return text


@lru_cache(maxsize=4096)
def _cased(code: str, length: int, upper: bool) -> str | None:
    if len(code) == length and code.isascii() and code.isalpha():
        return code.upper() if upper else code.lower()
    return None


def _letters(event: Event, field: str, raw: Any, length: int, required: bool = False) -> str | None:
    code = _text(event, field, raw)
    if code is None:
        if required and not raw:
            event.lack(f"{field} is missing or empty")
        elif required:
            event.reject(f"{field} is blank")
        return None
    cased = _cased(code, length, event.kind != "language")
    if cased is None:
        event.reject(f"{field} is not {length} letters")
    return cased or code


def _numeric(event: Event, raw: Any) -> str | None:
    digits = str(raw) if type(raw) is int else _text(event, "Numeric", raw)
    if digits is None:
        return None
    if len(digits) > 3 or not (digits.isascii() and digits.isdigit()):
        event.reject("Numeric is not one to three digits")
    padded = digits.zfill(3)
    if padded != raw:
        event.irregular = True
    return padded


def _region(city: Event, raw: Any, country_id: str | None) -> str | None:
    if type(raw) is not dict:
        city.reject("Region is not an object")
        return None
    region = Event("region", None, city.message_id, city.ticks)
    region.id = _identifier(region, "Region.Id", raw.get("Id"))
    region.values = (_name(region, "Region.Name", raw.get("Name")), country_id)
    # The region is optional, so another sync may take the city without a broken one.
    city.reject(region.problem)
    city.irregular |= region.irregular
    city.region = region
    return region.id


def _values(event: Event, payload: dict[str, Any]) -> Values:
    get = payload.get
    name = _name(event, "Name", get("Name"))
    if event.kind == "city":
        country_id = _identifier(event, "CountryId", get("CountryId"))
        region = get("Region")
        region_id = None if region is None else _region(event, region, country_id)
        return name, country_id, region_id, _optional(event, "TimeZone", get("TimeZone"))
    if event.kind == "currency":
        code = _letters(event, "Code", get("Code"), 3, required=True)
        return name, code, _numeric(event, get("Numeric")), _optional(event, "Symbol", get("Symbol"))
    alpha2 = _letters(event, "Alpha2", get("Alpha2"), 2, required=event.kind == "country")
    alpha3 = _letters(event, "Alpha3", get("Alpha3"), 3)
    if event.kind == "country":
        return name, alpha2, alpha3, _numeric(event, get("Numeric"))
    if alpha2 is None and alpha3 is None and not event.problem:
        event.lack("Alpha2 and Alpha3 are both missing")
    return name, alpha2, alpha3
