"""Names on the wire: handbooks, topics, error codes and the spelling of time."""

from functools import lru_cache
from typing import Literal, NamedTuple

from whenever import Instant

Kind = Literal["country", "region", "city", "currency", "language"]
Form = Literal["name", "id", "region", "text", "digits", 2, 3]  # a number is a code of so many letters


class Handbook(NamedTuple):
    plural: str  # names its table and its topics
    fields: dict[str, Form]  # by their outgoing names; CountryId is kept in the column country_id
    needs: tuple[str, ...]  # at least one of these codes
    locks: tuple[int, ...]  # regions are written with their cities, and a new country must see all that wait


# In an order that satisfies the foreign keys. A new field also needs a migration that adds its column.
HANDBOOKS: dict[Kind, Handbook] = {
    "country": Handbook(
        "countries", {"Name": "name", "Alpha2": 2, "Alpha3": 3, "Numeric": "digits"}, ("Alpha2",), (0, 1)
    ),
    "region": Handbook("regions", {"Name": "name", "CountryId": "id"}, (), (1,)),
    "city": Handbook(
        "cities", {"Name": "name", "CountryId": "id", "RegionId": "region", "TimeZone": "text"}, (), (1,)
    ),
    "currency": Handbook(
        "currencies", {"Name": "name", "Code": 3, "Numeric": "digits", "Symbol": "text"}, ("Code",), (2,)
    ),
    "language": Handbook("languages", {"Name": "name", "Alpha2": 2, "Alpha3": 3}, ("Alpha2", "Alpha3"), (3,)),
}
KINDS = tuple(HANDBOOKS)
PLURAL = {kind: handbook.plural for kind, handbook in HANDBOOKS.items()}
ISO_FIELDS = {
    kind: tuple(field for field, form in handbook.fields.items() if form in ("digits", 2, 3))
    for kind, handbook in HANDBOOKS.items()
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


@lru_cache(maxsize=8192)  # an event's time is written again in its snapshot and its log lines
def time_text(ticks: int) -> str:
    return Instant.from_timestamp(ticks * 100, unit="nanosecond").format_iso(unit="nanosecond")[:-3] + "Z"
