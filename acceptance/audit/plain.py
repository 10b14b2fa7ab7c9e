"""Nearly every message is a plain city. A typed decoder reads those four times as fast as the checker's parser.

It gives up on anything that R3 could trim, cut or reject. A property test holds it to that parser.
"""

from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from acceptance.checker.inputs import NAME_LIMIT

_Short = Annotated[str, Meta(max_length=NAME_LIMIT)]


class _Part(Struct, rename="pascal", forbid_unknown_fields=True, gc=False):
    pass


class _Region(_Part, gc=False):
    id: _Short
    name: _Short


class _City(_Part, gc=False):
    id: _Short
    name: _Short
    country_id: _Short
    region: _Region | None = None
    time_zone: _Short | None = None


class PlainMessage(_Part, gc=False):
    message_id: _Short
    created_at: str
    payload: _City
    contract_version: int = 0


class _Snapshot(_Part, gc=False):
    id: str
    name: str
    country_id: str
    is_archived: bool
    last_event_at: str
    region_id: str | None = None
    time_zone: str | None = None


class PlainEvent(_Part, gc=False):
    message_id: str
    payload: _Snapshot
    created_at: str = ""
    contract_version: int = 0
    event_type: str = ""


_decode_message = msgspec.json.Decoder(PlainMessage).decode
plain_event = msgspec.json.Decoder(PlainEvent).decode


def plain_message(key: bytes | None, value: bytes) -> PlainMessage:
    """Raises ValueError if it is not. Its time is left for the caller to parse."""
    message = _decode_message(value)
    city, at = message.payload, message.created_at
    region, zone = city.region or city, "-" if city.time_zone is None else city.time_zone
    # Two spaces show a text that is empty or padded.
    texts = f" {message.message_id} {city.id} {city.name} {city.country_id} {region.id} {region.name} {zone} {at} "
    is_regular = at[10:11] == "T" and (at[-1] == "Z" or at[-6] in "+-") and "2" <= at[0] <= "9"
    if (
        is_regular
        and "  " not in texts
        and texts.isprintable()
        and key == city.id.encode()
        and message.message_id.strip("0-{}")
    ):
        return message
    raise ValueError("not plain")
