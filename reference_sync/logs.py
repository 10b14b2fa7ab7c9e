"""One JSON object a line."""

import logging
import sys
from collections.abc import Iterable
from typing import Any

import msgspec

from reference_sync.contract import TICKS_PER_SECOND, time_text

_encode_lines = msgspec.json.Encoder().encode_lines


def log_time(seconds: float) -> str:
    return time_text(int(seconds * TICKS_PER_SECOND))


def write_lines(lines: Iterable[Any]) -> None:
    """A batch's lines go out in one write: `logging` would take longer over them than the rules do."""
    sys.stderr.buffer.write(_encode_lines(lines))
    sys.stderr.buffer.flush()


class _JsonHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        line = {
            "time": log_time(record.created),
            "level": record.levelname.lower(),
            "event": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            line["traceback"] = logging.Formatter().formatException(record.exc_info)
        write_lines([line])


def log_as_json(level: str) -> None:
    logging.basicConfig(level=logging.WARNING, handlers=[_JsonHandler()], force=True)
    logging.getLogger("handbook_sync").setLevel(level.upper())
