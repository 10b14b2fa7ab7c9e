"""Writing JSON, broken or not. The standard library is used as it alone keeps lone surrogates."""

import json
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from simulator.core.ticks import format_ticks, parse_ticks


def write_json(document: Any) -> bytes:
    text = json.dumps(document, ensure_ascii=False, separators=(",", ":"), default=as_text)
    # Python's escape for a lone surrogate is also JSON's.
    return text.encode(errors="backslashreplace")


def as_text(value: object) -> str:
    """For what Avro and SQL have and JSON lacks: times and UUIDs."""
    if isinstance(value, datetime):
        moment = value.astimezone(UTC) if value.tzinfo else value
        return format_ticks(parse_ticks(moment.isoformat()))
    return str(UUID(bytes=value) if isinstance(value, bytes) and len(value) == 16 else value)


def is_integer(value: object) -> bool:
    return isinstance(value, int) and not isinstance(value, bool)


def dig(document: Any, path: str) -> Any:
    """The value at a dotted path, or None. An empty path is the document itself."""
    for key in filter(None, path.split(".")):
        document = document.get(key) if isinstance(document, dict) else None
    return document
