"""Nearly every message is a plain city. A typed decoder reads those four times as fast as the checker's parser.

It gives up on anything that R3 could trim, cut or reject. A property test holds it to that parser.
"""

from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from acceptance.checker.inputs import NAME_LIMIT

_Short = Annotated[str, Meta(min_length=1, max_length=NAME_LIMIT)]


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
    region, zone = city.region or city, city.time_zone
    if (
        at[10:11] == "T"
        and (at[-1] == "Z" or at[-6] in "+-")
        and "2" <= at[0] <= "9"
        and city.name == city.name.strip()
        and region.name == region.name.strip()
        and (zone is None or zone == zone.strip())
        and not (city.id.isspace() or city.country_id.isspace() or region.id.isspace())
        and message.message_id.strip().strip("0-{}")
        and key == city.id.encode()
        and b"\\u0000" not in value
    ):
        return message
    raise ValueError("not plain")
