"""Each handbook, declared once, in the default wire format. Histories use these names, not a target's.

A contract may add fields, or require one of these: `Handbooks` holds the result, and the constants are the default's.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

Kind = Literal["country", "region", "city", "currency", "language"]
OwnType = Literal["text", "integer", "decimal", "boolean"]
Scalar = str | bool | int | float
_PYTHON_TYPES = {"text": (str,), "integer": (int,), "decimal": (int, float), "boolean": (bool,)}
TRUTH = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}


class Field(Struct, frozen=True, omit_defaults=True):
    name: str  # as Talent sends it
    word: str  # as a scenario spells it
    shape: Literal["name", "id", "region", "upper", "lower", "digits", OwnType] = "text"
    need: Literal["required", "one of", "optional"] = "optional"
    length: int = 0  # of an ISO code; no other field has one
    unassigned: str = ""  # a pattern of the codes that a run on a shared sync may take
    own: bool = False  # a team's, as its contract names it. The rest is about those alone
    unique: bool = False
    longest: int = 0  # characters or digits
    values: tuple[Scalar, ...] = ()  # the only ones to send
    zero_is_null: bool = False

    def holds(self, value: object) -> bool:
        """Whether it is of an own field's type."""
        return type(value) in _PYTHON_TYPES[self.shape]

    def plain(self, value: Any) -> Any:
        """An own field's value, without what a right sync, its encoding or its column may make of it."""
        if value is None or isinstance(value, dict | list):
            return value
        plain: Any = str(value).strip() or None
        if plain and self.shape == "text":
            plain = plain.upper() if self.unique else plain
        elif plain and self.shape == "boolean":
            plain = TRUTH.get(plain.lower(), plain)
        elif plain:
            with suppress(ArithmeticError, ValueError):
                number = Decimal(plain)
                plain = int(number) if number % 1 == 0 else float(number) if number.is_finite() else plain
        return None if self.zero_is_null and plain == 0 else plain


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
    "region": (_NAME, replace(_COUNTRY, need="optional")),  # it comes inside a city, and takes that one's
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


class Handbooks:
    """The fields that one sync has. A declared one takes the place of ours with its name, or follows them."""

    def __init__(self, declared: Mapping[Kind, Sequence[Field]]) -> None:
        self.declared = {kind: tuple(fields) for kind, fields in declared.items() if fields}
        self.fields = {
            kind: tuple({field.name: field for field in (*ours, *declared.get(kind, ()))}.values())
            for kind, ours in HANDBOOKS.items()
        }
        self.own = {kind: {f.name: f for f in fields if f.own} for kind, fields in self.fields.items()}
        self.incoming = self.names(bool, "Id")
        self.required = self.names(lambda field: field.need == "required", "Id")
        self.codes = self.names(lambda field: field.length or field.unique)  # that R6 is about
        # What a replica keeps of a payload: a region by its id.
        self.stored = {
            kind: tuple(f.name + "Id" * (f.shape == "region") for f in fields)
            for kind, fields in self.fields.items()
        }
        self.outgoing = {kind: ("Id", *self.stored[kind], "IsArchived", "LastEventAt") for kind in KINDS}

    def names(self, chosen: Callable[[Field], object], *first: str) -> dict[Kind, tuple[str, ...]]:
        return {
            kind: (*first, *(f.name for f in fields if chosen(f))) for kind, fields in self.fields.items()
        }

    def plain(self, kind: Kind, record: dict[str, Any]) -> dict[str, Any]:
        """The record with each own field as it is compared."""
        own = self.own[kind]
        return record | {name: own[name].plain(record.get(name)) for name in own} if own else record


DEFAULT_HANDBOOKS = Handbooks({})
INCOMING_FIELDS = DEFAULT_HANDBOOKS.incoming
REQUIRED = DEFAULT_HANDBOOKS.required
ONE_OF = DEFAULT_HANDBOOKS.names(lambda field: field.need == "one of")
ISO_FIELDS = DEFAULT_HANDBOOKS.codes
CODED = tuple(kind for kind in KINDS if ISO_FIELDS[kind])
FIELDS = DEFAULT_HANDBOOKS.stored
OUTGOING_FIELDS = DEFAULT_HANDBOOKS.outgoing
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
