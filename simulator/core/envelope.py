"""The harness's one reader of a value in the default wire format, broken or not. Nothing here raises."""

import json
import re
from typing import Any, NoReturn

import msgspec

from simulator.core.ticks import parse_ticks

Json = dict[str, Any]
# A zero and a schema's id, before JSON.
REGISTRY_FRAME = re.compile(rb"\x00.{4}(?=\s*\{)", re.DOTALL)
# A Confluent client can put the schema's id in this header, in place of the frame.
SCHEMA_ID_HEADER = "__value_schema_id"
_decode = msgspec.json.Decoder().decode


def _refuse(constant: str) -> NoReturn:
    raise ValueError(constant)


def read_json(value: bytes | None, *, lenient: bool = True) -> Any:
    """None for what is not JSON. Only a lenient reading takes a lone surrogate or a number like 1e999."""
    try:
        try:
            return _decode(value or b"")
        except ValueError:
            return json.loads((value or b"").decode(), parse_constant=_refuse) if lenient else None
    except (ValueError, RecursionError):
        return None


def read_object(value: bytes | None, *, lenient: bool = True) -> Json | None:
    return body if type(body := read_json(value, lenient=lenient)) is dict else None


def object_in(parent: Json, field: str) -> Json:
    return child if type(child := parent.get(field)) is dict else {}


def read_envelope(value: bytes | None, *, lenient: bool = False) -> tuple[Json, Json]:
    """The whole body and its payload; one that is not there is empty. Unless lenient, both can be saved."""
    body = read_object(value, lenient=lenient) or {}
    return body, object_in(body, "Payload")


def read_payload(value: bytes | None, *, lenient: bool = False) -> Json:
    return read_envelope(value, lenient=lenient)[1]


def ticks_of(text: object) -> int | None:
    try:
        return parse_ticks(text.strip()) if type(text) is str else None
    except ValueError:
        return None
