"""A Protobuf message and its JSON form, where the library's own would lose a null or invent a value."""

from base64 import b64encode
from typing import Any
from uuid import UUID

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.json_format import MessageToDict, ParseDict, ParseError
from google.protobuf.message_factory import GetMessageClass

from simulator.core.envelope import ticks_of
from simulator.core.ticks import TICKS_PER_SECOND, format_ticks

_TIMESTAMP = "google.protobuf.Timestamp"
_NOT_NUMBERS = (FieldDescriptor.CPPTYPE_STRING, FieldDescriptor.CPPTYPE_BOOL, FieldDescriptor.CPPTYPE_ENUM)


def from_json(body: Any, descriptor: Any, spare: str, *, valid: bool) -> Any:
    """Raises ValueError. `spare` is a field that the schema need not have."""
    if not isinstance(body, dict):
        raise ValueError("the value is not an object")
    try:
        return ParseDict(_prepared(body, descriptor, spare, valid), GetMessageClass(descriptor)())
    except (ParseError, TypeError) as error:
        raise ValueError(" ".join(str(error).split())[:300]) from None


def _prepared(body: dict[str, Any], descriptor: Any, spare: str, valid: bool) -> dict[str, Any]:
    prepared = {name: value for name, value in body.items() if value is not None and name != spare}
    for field in descriptor.fields:
        name = field.name if field.name in body else field.json_name
        if (value := body.get(name)) is None:
            # A number that is left out is read as 0, which could pass for a time or an id.
            if not (valid or field.has_presence or field.is_repeated or field.cpp_type in _NOT_NUMBERS):
                raise ValueError(f"{name} cannot be left out")
        elif field.is_repeated and isinstance(value, list):
            prepared[name] = [_item("" if one is None else one, field, spare, valid) for one in value]
        else:
            prepared[name] = _item(value, field, spare, valid)
    return prepared


def _item(value: Any, field: Any, spare: str, valid: bool) -> Any:
    inner = field.message_type
    if inner and inner.full_name == _TIMESTAMP:
        return value if (ticks := ticks_of(value)) is None else format_ticks(ticks)
    if inner and isinstance(value, dict) and not (_is_well_known(inner) or inner.GetOptions().map_entry):
        return _prepared(value, inner, spare, valid)
    if field.type == FieldDescriptor.TYPE_BYTES and isinstance(value, str) and value.count("-") == 4:
        value = UUID(value).bytes
    if isinstance(value, str) and not inner and field.cpp_type not in _NOT_NUMBERS:
        return value.strip() or None
    return b64encode(value).decode() if isinstance(value, bytes) else value


def to_json(message: Any, names: set[str]) -> dict[str, Any]:
    """A field has two names: the one among `names` is given. A field that is not set is null, or false."""
    return {
        field.name if field.name in names else field.json_name: _field(message, field, names)
        for field in message.DESCRIPTOR.fields
    }


def _field(message: Any, field: Any, names: set[str]) -> Any:
    value = getattr(message, field.name)
    if field.message_type and field.message_type.GetOptions().map_entry:
        entry = field.message_type.fields_by_name["value"]
        return {str(key): _value(item, entry, names) for key, item in value.items()}
    if field.is_repeated:
        return [_value(item, field, names) or None for item in value]
    if field.has_presence:
        return _value(value, field, names) if message.HasField(field.name) else None
    return _value(value, field, names) if value or value is False else None


def _value(value: Any, field: Any, names: set[str]) -> Any:
    if field.enum_type:
        known = field.enum_type.values_by_number.get(value)
        return known.name if known else value
    if not field.message_type:
        return value
    try:
        if field.message_type.full_name == _TIMESTAMP:
            return format_ticks(value.seconds * TICKS_PER_SECOND + value.nanos // 100)
        return MessageToDict(value) if _is_well_known(field.message_type) else to_json(value, names)
    except (ValueError, OverflowError, TypeError):
        return {}


def _is_well_known(descriptor: Any) -> bool:
    return bool(descriptor.full_name.startswith("google.protobuf."))
