"""Each handbook, declared once, in the default wire format. Histories use these names, not a target's."""

from collections.abc import Callable
from typing import Literal, NamedTuple

Kind = Literal["country", "region", "city", "currency", "language"]


class Field(NamedTuple):
    name: str  # as Talent sends it
    word: str  # as a scenario spells it
    shape: Literal["name", "text", "id", "region", "upper", "lower", "digits"] = "text"
    need: Literal["required", "one of", "optional"] = "optional"
    length: int = 0  # of an ISO code; no other field has one
    unassigned: str = ""  # a pattern of the codes that a run on a shared sync may take


# ISO 3166 and ISO 639-2 leave ranges to users, and a currency code begins with a country's.
# ISO 639-1 has no such range, so letters that it does not use serve. XK is widely taken for Kosovo.
_NAME = Field("Name", "name", "name", "required")
_COUNTRY = Field("CountryId", "country", "id", "required")
_NUMERIC = Field("Numeric", "numeric", "digits", "optional", 3, "9..")
HANDBOOKS: dict[Kind, tuple[Field, ...]] = {
    "country": (
        _NAME,
        Field("Alpha2", "alpha2", "upper", "required", 2, "AA|Q[M-Z]|X[^K]|ZZ"),
        Field("Alpha3", "alpha3", "upper", "optional", 3, "(AA|Q[M-Z]|X[^K]|ZZ)."),
        _NUMERIC,
    ),
    "region": (_NAME, _COUNTRY._replace(need="optional")),  # it comes inside a city, and takes that one's
    "city": (_NAME, _COUNTRY, Field("Region", "region", "region"), Field("TimeZone", "time_zone")),
    "currency": (
        _NAME,
        Field("Code", "code", "upper", "required", 3, "(AA|Q[M-Z]|ZZ)."),
        _NUMERIC,
        Field("Symbol", "symbol"),
    ),
    "language": (
        _NAME,
        Field("Alpha2", "alpha2", "lower", "one of", 2, "[QX]."),
        Field("Alpha3", "alpha3", "lower", "one of", 3, "Q[A-T]."),
    ),
}
KINDS = tuple(HANDBOOKS)
PLURAL = {kind: f"{kind[:-1]}ies" if kind.endswith("y") else f"{kind}s" for kind in KINDS}


def _names(chosen: Callable[[Field], object], *first: str) -> dict[Kind, tuple[str, ...]]:
    return {kind: (*first, *(f.name for f in fields if chosen(f))) for kind, fields in HANDBOOKS.items()}


INCOMING_FIELDS = _names(bool, "Id")
REQUIRED = _names(lambda field: field.need == "required", "Id")
ONE_OF = _names(lambda field: field.need == "one of")
ISO_FIELDS = _names(lambda field: field.length)
CODED = tuple(kind for kind in KINDS if ISO_FIELDS[kind])
# What a replica keeps of a payload: a region by its id.
FIELDS = {kind: tuple(f.name + "Id" * (f.shape == "region") for f in HANDBOOKS[kind]) for kind in KINDS}
OUTGOING_FIELDS = {kind: ("Id", *FIELDS[kind], "IsArchived", "LastEventAt") for kind in KINDS}
ENVELOPE = ("MessageId", "CreatedAt", "ContractVersion", "EventType")
PAYLOAD_FIELDS = {name for kind in KINDS for name in INCOMING_FIELDS[kind] + OUTGOING_FIELDS[kind]}

GROUP = "pin-handbook-talent-sync"
SOURCE_TOPIC: dict[Kind, str] = {
    kind: f"talent.microservices.handbook.{plural}.v2" for kind, plural in PLURAL.items() if kind != "region"
}
CONTACTS_TOPIC = "talent.microservices.handbook.contacts.v2"
OUT_TOPIC: dict[Kind, str] = {kind: f"pin.handbook.{plural}.v1" for kind, plural in PLURAL.items()}
DEAD_LETTER_TOPIC = "pin.handbook.talent-sync-dlq.v1"
SOURCE_KIND = {topic: kind for kind, topic in SOURCE_TOPIC.items()}
OUT_KIND = {topic: kind for kind, topic in OUT_TOPIC.items()}
PARTITIONS = 3

INVALID_EVENT = "HANDBOOK_SYNC_INVALID_EVENT"
COUNTRY_NOT_FOUND = "HANDBOOK_SYNC_COUNTRY_NOT_FOUND"
ISO_CONFLICT = "HANDBOOK_SYNC_ISO_CONFLICT"
GEO_MISMATCH = "HANDBOOK_SYNC_GEO_MISMATCH"

Outcome = Literal[
    "created",
    "updated",
    "auto-restored",
    "skipped-duplicate",
    "skipped-stale",
    "waiting",
    "conflict",
    "dead-lettered",
]
Status = Literal["Synced", "Conflict", "DeadLettered"]
Metric = Literal["stale_events", "dlq", "auto_restores", "contract_mismatch", "retries"]
