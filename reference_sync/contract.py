"""Names on the wire: handbooks, topics, error codes and the spelling of time."""

from functools import lru_cache
from typing import Literal

from whenever import Instant

Kind = Literal["country", "region", "city", "currency", "language"]

# In an order that satisfies the foreign keys.
PLURAL: dict[Kind, str] = {
    "country": "countries",
    "region": "regions",
    "city": "cities",
    "currency": "currencies",
    "language": "languages",
}
KINDS = tuple(PLURAL)
ISO_FIELDS: dict[Kind, tuple[str, ...]] = {
    "country": ("Alpha2", "Alpha3", "Numeric"),
    "region": (),
    "city": (),
    "currency": ("Code", "Numeric"),
    "language": ("Alpha2", "Alpha3"),
}

GROUP = "pin-handbook-talent-sync"
SOURCE_TOPIC: dict[Kind, str] = {
    kind: f"talent.microservices.handbook.{plural}.v2" for kind, plural in PLURAL.items() if kind != "region"
}
OUT_TOPIC: dict[Kind, str] = {kind: f"pin.handbook.{plural}.v1" for kind, plural in PLURAL.items()}
DEAD_LETTER_TOPIC = "pin.handbook.talent-sync-dlq.v1"
INCOMING_VERSION = 2
OUTGOING_VERSION = 1

INVALID_EVENT = "HANDBOOK_SYNC_INVALID_EVENT"
COUNTRY_NOT_FOUND = "HANDBOOK_SYNC_COUNTRY_NOT_FOUND"
ISO_CONFLICT = "HANDBOOK_SYNC_ISO_CONFLICT"
GEO_MISMATCH = "HANDBOOK_SYNC_GEO_MISMATCH"
ERROR_CODES = (INVALID_EVENT, COUNTRY_NOT_FOUND, ISO_CONFLICT, GEO_MISMATCH)

# Event times are ticks of 100 ns since the Unix epoch: .NET tells apart what a microsecond cannot.
TICKS_PER_SECOND = 10_000_000


@lru_cache(maxsize=4096)
def _whole_second(seconds: int) -> str:
    return Instant.from_timestamp(seconds).format_iso().removesuffix("Z")


@lru_cache(maxsize=8192)  # an event's time is written again in its snapshot and its log lines
def time_text(ticks: int) -> str:
    return f"{_whole_second(ticks // TICKS_PER_SECOND)}.{ticks % TICKS_PER_SECOND:07d}Z"
