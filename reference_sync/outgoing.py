"""What the sync writes to Kafka: snapshots and dead letters."""

from typing import Any

import msgspec

from reference_sync.contract import DEAD_LETTER_TOPIC, time_text
from reference_sync.incoming import ID_LIMIT
from reference_sync.model import Outgoing, Raw, Record, Rejection

ERROR_HEADERS = ("ErrorCode", "ErrorMessage", "SourceTopic", "SourcePartition", "SourceOffset", "Attempts")
OMITTED_HEADER = "ValueOmitted"
_STUB_KEY_LIMIT = 1024
OVERRULED_HEADER = "Overruled"
_MOST_OVERRULED = 1000  # in a header, which must fit the broker's limit


def snapshot(record: Record) -> dict[str, Any]:
    return {
        "Id": record.id,
        **record.fields,
        "IsArchived": record.archived,
        "LastEventAt": time_text(record.at),
    }


def note_overruled(event: Outgoing, times: dict[str, int]) -> None:
    """An overwrite's event names the messages that it set aside, so that it outlasts a loss of the database."""
    newest = sorted(times.items(), key=lambda each: each[1])[-_MOST_OVERRULED:]
    event.headers = ((OVERRULED_HEADER, msgspec.json.encode(dict(newest))),)


def overruled_by(event: Outgoing) -> dict[str, int]:
    try:
        times = msgspec.json.decode(dict(event.headers).get(OVERRULED_HEADER) or b"{}", type=dict[str, int])
    except ValueError:
        return {}
    return {each: at for each, at in times.items() if len(each) <= ID_LIMIT and "\0" not in each}


def dead_letter(raw: Raw, rejection: Rejection) -> Outgoing:
    """The original message. Error headers from an earlier rejection are replaced, never piled up."""
    earlier = dict(raw.headers).get("Attempts") or b""
    attempts = raw.attempt + (int(earlier) if earlier.isdigit() and len(earlier) < 10 else 0)
    values = (rejection.code, rejection.text, raw.topic, raw.partition, raw.offset, attempts)
    headers = [header for header in raw.headers if header[0] not in ERROR_HEADERS]
    headers += [(name, str(value).encode()) for name, value in zip(ERROR_HEADERS, values, strict=True)]
    return Outgoing(DEAD_LETTER_TOPIC, raw.key, raw.value, tuple(headers))


def without_value(letter: Outgoing) -> Outgoing:
    """Stands in for a dead letter that the broker finds too large. The journal keeps the original."""
    headers = [header for header in letter.headers if header[0] in ERROR_HEADERS]
    headers.append((OMITTED_HEADER, b"too large for the broker; see handbook-sync dlq show"))
    return Outgoing(letter.topic, letter.key and letter.key[:_STUB_KEY_LIMIT], b"", tuple(headers), letter.id)
