"""What the sync writes to Kafka: snapshots and dead letters."""

from typing import Any

from reference_sync.contract import DEAD_LETTER_TOPIC, time_text
from reference_sync.model import Outgoing, Raw, Record, Rejection

ERROR_HEADERS = ("ErrorCode", "ErrorMessage", "SourceTopic", "SourcePartition", "SourceOffset", "Attempts")
OMITTED_HEADER = "ValueOmitted"
_STUB_KEY_LIMIT = 1024


def snapshot(record: Record) -> dict[str, Any]:
    return {
        "Id": record.id,
        **record.fields,
        "IsArchived": record.archived,
        "LastEventAt": time_text(record.at),
    }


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
