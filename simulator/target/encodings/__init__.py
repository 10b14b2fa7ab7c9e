"""A value's bytes to the JSON form that templates speak of, and back."""

from typing import Any, Protocol

from simulator.core.handbooks import Kind
from simulator.core.messages import Message
from simulator.target.contract.contract import Side
from simulator.target.names import layout_of
from simulator.target.target import Target


class Encoding(Protocol):
    """Both calls raise ProbeError if the registry does not answer, or a schema cannot be read."""

    keeps_unknown_fields: bool

    def write(self, kind: Kind, topic: str, body: Any, *, valid: bool) -> bytes:
        """Raises ValueError, with the field, if the schema has no room for the body."""

    def read(self, kind: Kind, message: Message) -> Any:
        """None for what is not in this encoding."""


def encoding_of(target: Target, side: Side) -> Encoding | None:
    """None for plain JSON. The others are imported late, as that takes half a second."""
    match layout_of(target.settings.format, side).encoding:
        case "avro":
            from simulator.target.encodings.avro import Avro

            return Avro(target, side)
        case "json-schema":
            from simulator.target.encodings.json_schema import JsonSchema

            return JsonSchema(target, side)
        case "protobuf" | "protobuf-plain":
            from simulator.target.encodings.protobuf import Protobuf

            return Protobuf(target, side)
    return None
