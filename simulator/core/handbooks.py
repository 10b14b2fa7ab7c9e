"""The five handbooks in the default wire format. Histories use these names, whatever a target's are."""

from typing import Literal

Kind = Literal["country", "region", "city", "currency", "language"]

PLURAL: dict[Kind, str] = {
    "country": "countries",
    "region": "regions",
    "city": "cities",
    "currency": "currencies",
    "language": "languages",
}
KINDS = tuple(PLURAL)

# An outgoing payload holds Id, these, IsArchived and LastEventAt.
FIELDS: dict[Kind, tuple[str, ...]] = {
    "country": ("Name", "Alpha2", "Alpha3", "Numeric"),
    "region": ("Name", "CountryId"),
    "city": ("Name", "CountryId", "RegionId", "TimeZone"),
    "currency": ("Name", "Code", "Numeric", "Symbol"),
    "language": ("Name", "Alpha2", "Alpha3"),
}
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
