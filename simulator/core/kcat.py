"""A message as `kcat -J` prints it."""

from base64 import b64encode
from typing import Any

import msgspec

from simulator.core.messages import Message


def kcat_fields(message: Message) -> dict[str, Any]:
    """JSON cannot hold bytes that are not UTF-8, so such a part goes under its name plus `_base64`."""
    fields: dict[str, Any] = {
        "topic": message.topic,
        "partition": message.partition,
        "offset": message.offset,
    }
    if message.timestamp is not None:
        fields["ts"] = message.timestamp
    if message.headers:
        try:
            fields["headers"] = [part for name, value in message.headers for part in (name, _text(value))]
        except UnicodeDecodeError:
            fields["headers_base64"] = [
                part for name, value in message.headers for part in (name, _base64(value))
            ]
    for name, value in ("key", message.key), ("payload", message.value):
        try:
            fields[name] = _text(value)
        except UnicodeDecodeError:
            fields[f"{name}_base64"] = _base64(value)
    return fields


def kcat_line(message: Message) -> bytes:
    return msgspec.json.encode(kcat_fields(message)) + b"\n"


def _text(value: bytes | None) -> str | None:
    return None if value is None else value.decode()


def _base64(value: bytes | None) -> str | None:
    return None if value is None else b64encode(value).decode()
