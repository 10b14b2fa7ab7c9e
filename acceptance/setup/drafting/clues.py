"""How much a column looks like each field: points for its name, and for what it holds."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

import pycountry

from acceptance.setup.drafting.columns import KEY, Column, Place
from acceptance.setup.drafting.forms import DAY, TimeColumn, clock_of, form_holding, form_of, is_uuid
from simulator.core.handbooks import Kind
from simulator.target.contract.contract import Side

# As words of a path or of a topic's name.
HANDBOOK_WORDS: dict[Kind, str] = {
    "country": "country|countries|nations?",
    "region": "regions?|areas?|states?|provinces?|oblasts?|subdivisions?|districts?",
    "city": "city|cities|towns?|settlements?|locality|localities",
    "currency": "currency|currencies|ccy",
    "language": "languages?|langs?|locales?",
}
_ID = "id|uuid|guid|uid"
_NOT_THE_RECORD = "before|old|previous|prev|meta|metadata|headers?|host|transaction|user|author|tenant|by"
_OF_THE_MESSAGE = "message|msg|event|ce|correlation|causation|conversation|request|trace|span|tx|schema"

# The first pattern that its path ends with gives the points.
_NAMES: dict[str, dict[str, float]] = {
    "Id": {
        rf"(external|source|entity|aggregate|talent) ({_ID})": 4.5,
        _ID: 4,
        "key|ref|pk|number|no|code": 1,
    },
    "Name": {"name": 4, r"title|label|caption|nm|(name|names|title|titles|translations) \w+( \w+)?": 3},
    "Alpha2": {r"(alpha|iso|code|a|cca) 2( code)?|639 1|two( letter)?( code)?": 4, r"(codes?|iso)( \w+)?": 1},
    "Alpha3": {
        r"(alpha|iso|code|a|cca) 3( code)?|639 [23]|three( letter)?( code)?": 4,
        r"(codes?|iso)( \w+)?": 1,
    },
    "Code": {r"code|iso|4217|alpha( 3)?|alphabetic": 3, r"(codes|iso) \w+": 1},
    "Numeric": {
        r"(numeric|num)( code| 3)?|(iso|code) (number|digits)|ccn 3|m 49": 4,
        "number|codes?|iso": 0.4,
    },
    "Symbol": {"symbol|sign|glyph": 4},
    "TimeZone": {r"(time zone|timezone|tz|zone)( id| name)?": 4},
    "CountryId": {
        rf"(country|nation) (external )?({_ID})": 5,
        r"(country|nation)( \w+)?": 2,
        rf"parent ({_ID})": 1,
    },
    "RegionId": {_ID: 4, "key|ref|number|code": 2, HANDBOOK_WORDS["region"]: 1},
    "IsArchived": {"archived?": 5, "deleted|retired|removed|hidden|inactive|disabled|obsolete": 3},
    "MessageId": {
        rf"(message|msg|event|ce) ({_ID})": 6,
        rf"(correlation|causation|conversation|request|trace|span|tx|user|tenant) ({_ID})|traceparent": -1,
        rf"{_ID}|idempotency key": 3,
        "sequence|seq|lsn|nonce|event|message": 2,
    },
    "CreatedAt": {
        r"(occurred|happened|sent|emitted|published|produced|raised)( \w+){0,2}|senttime": 5,
        r"(event|ce|message) (time|timestamp|date|ts)|timestamp|time|ts( ms)?": 5,
        r"(updated|modified|changed)( \w+){0,2}": 4,
        r"(created|creation)( \w+){0,2}|at|on|date|when|ticks|seconds|ts \w+": 3,
    },
    "LastEventAt": {
        r"last event( \w+){0,2}": 6,
        r"(updated|modified|changed|as of|source|synced|version)( \w+){0,2}": 4,
        "at|on|time|timestamp|date|ts": 1,
    },
    "ContractVersion": {"contract version": 5, "(?<!spec )version|ver|v|schema": 2},
}
_ISO_LISTS = {"country": "countries", "currency": "currencies", "language": "languages"}
_ISO_NAMES = {"Alpha2": "alpha_2", "Alpha3": "alpha_3", "Code": "alpha_3", "Numeric": "numeric"}
_CODE_SHAPES = {
    "Alpha2": "[A-Za-z]{2}",
    "Alpha3": "[A-Za-z]{3}",
    "Code": "[A-Za-z]{3}",
    "Numeric": r"\d{1,3}",
}


@dataclass
class OtherTopics:
    """What other topics have shown."""

    ids: dict[Kind, set[str]] = field(default_factory=dict)
    times: set[int] = field(default_factory=set)


class Clues:
    def __init__(
        self, columns: list[Column], stamps: list[int | None], side: Side, kind: Kind, seen: OtherTopics
    ) -> None:
        self._columns, self._stamps, self._side, self._kind, self._seen = columns, stamps, side, kind, seen
        self.clock = cache(lambda column: clock_of(column, stamps))

    def points(self, name: str, column: Column) -> float:
        """Nothing above 0 for a column that cannot be this field."""
        rate: dict[str, Callable[[str, Column], float]] = {
            "Id": self._id,
            "Name": self._name,
            "CountryId": self._reference,
            "RegionId": self._reference,
            "Region.Id": self._reference,
            "Region.Name": self._name,
            "Symbol": self._text,
            "TimeZone": self._text,
            "IsArchived": self._flag,
            "MessageId": self._message_id,
            "CreatedAt": self._time,
            "LastEventAt": self._time,
            "ContractVersion": self._version,
            "EventType": self._event_type,
        }
        return rate.get(name, self._code)(name, column)

    @cached_property
    def _home(self) -> Place:
        """The object that holds the record's name, and so most of the record."""
        return max(self._columns, key=lambda column: self._name("Name", column)).place[:-1]

    def _nearness(self, column: Column) -> float:
        parent = column.place[:-1]
        return 1.5 if parent == self._home else 0.5 if parent == self._home[: len(parent)] else 0

    def _is_of(self, column: Column, kind: Kind) -> bool:
        """Whether it is in the record, or in the part of it that is about that other handbook."""
        others = [
            other for other, words in HANDBOOK_WORDS.items() if other != self._kind and column.named(words)
        ]
        if column.named("country (state|area)|state (id|name)") and kind == self._kind:
            return False
        # `state` may also be the record's own, as in {"state": {"name": …}}.
        own = kind == self._kind and (not others or (others == ["region"] and column.named("state")))
        return column.in_value and not column.named(_NOT_THE_RECORD) and (own or others[-1:] == [kind])

    def _is_constant(self, column: Column) -> bool:
        return column.variety == 1 and len(column.given) > 1 and self._columns[0].variety != 1

    def _id(self, name: str, column: Column) -> float:
        if column.place == KEY:
            return 2 if column.given and not column.like(r"\{.*") else 0
        if not (self._is_of(column, self._kind) and column.mostly(_is_id)):
            return 0
        ids = column.read(form_of(column, "id"), "id")
        keyed = 3 * bool(form_holding(self._columns[0], ids, "id"))
        foreign = 4 * column.named(rf"({_OF_THE_MESSAGE}) ({_ID})$") + 2 * self._is_constant(column)
        points = _named("Id", column) + keyed
        return points and points + self._nearness(column) - foreign

    def _name(self, name: str, column: Column) -> float:
        if not self._is_of(column, "region" if name == "Region.Name" else self._kind):
            return 0
        if not column.given:
            return _named("Name", column) / 2 if name == "Region.Name" else 0
        if not column.mostly(lambda value: isinstance(value, str) and re.search(r"[^\W\d]", value)):
            return 0
        if column.mostly(is_uuid) or self.clock(column) or column.named(r"(lang|locale|culture|type)$"):
            return 0
        worded = column.mostly(lambda value: str(value).istitle() or " " in str(value))
        foreign = column.named(r"(source|zone|type|event|schema) name$") or (
            name == "Name" and self._is_constant(column)
        )
        return 0.4 + max(0, _named("Name", column) + worded - 3.5 * foreign)

    def _code(self, name: str, column: Column) -> float:
        if not self._is_of(column, self._kind) or column.named(
            "phone|dial|calling|names|titles|translations"
        ):
            return 0
        if not column.given:
            return _named(name, column)
        # Beside the record stand the transport's own numbers, and any small one is some country's.
        is_in_record = column.place[: len(self._home)] == self._home
        if not column.like(_CODE_SHAPES[name]) or not (is_in_record or _named(name, column)):
            return 0
        listed = column.mostly(lambda value: str(value).strip().upper().lstrip("0") in _iso(self._kind, name))
        return 0.5 + _named(name, column) + 2 * listed - 2 * self._is_constant(column)

    def _text(self, name: str, column: Column) -> float:
        if not self._is_of(column, self._kind) or column.mostly(lambda value: not isinstance(value, str)):
            return 0
        if name == "TimeZone":
            return _named(name, column) + 3 * column.like(
                r"(Africa|America|Asia|Australia|Europe|Pacific)/\S+"
            )
        return _named(name, column) + 3 * column.mostly(
            lambda value: len(str(value)) < 5 and "Sc" in map(unicodedata.category, str(value))
        )

    def _reference(self, name: str, column: Column) -> float:
        kind: Kind = "country" if name == "CountryId" else "region"
        if (
            not column.in_value
            or column.named(_NOT_THE_RECORD)
            or (column.given and not column.mostly(_is_id))
        ):
            return 0
        known = column.mostly(lambda value: str(value) in self._seen.ids.get(kind, ()))
        # Small numbers are equal by chance.
        points = known * (1 if column.like(r"\d{1,3}") else 4)
        if kind == "country":
            return _named(name, column) + points - 5 * column.named("name|title")
        return points + self._is_of(column, kind) * _named("RegionId", column)

    def _flag(self, name: str, column: Column) -> float:
        is_flag = column.mostly(lambda value: str(value).lower() in ("true", "false"))
        return is_flag and not column.named("active|enabled|visible|before") and 0.5 + _named(name, column)

    def _message_id(self, name: str, column: Column) -> float:
        if column.place == KEY or not column.mostly(_is_id) or column.named("before|country|region"):
            return 0
        if 2 * len(column.given) < len(self._stamps) or (column.variety == 1 and len(column.given) > 2):
            return 0
        ids = column.read(form_of(column, "id"), "id")
        is_shared = form_holding(self._columns[0], ids, "id") or self._is_repeated(column)
        if is_shared and not column.named("message|msg|event"):
            return 0
        return _named(name, column) + 1.5 * any(map(is_uuid, ids)) * (column.variety == len(column.given))

    def _is_repeated(self, column: Column) -> bool:
        """In different messages, as a transaction's or a batch's id is. Talent may do that to a few MessageIds."""
        contents = zip(*(map(repr, other.values) for other in self._columns if other.in_value), strict=True)
        distinct = {
            pair for pair in zip(map(repr, column.values), contents, strict=True) if pair[0] != "None"
        }
        return column.variety < 0.85 * len(distinct)

    def _time(self, name: str, column: Column) -> float:
        clock: TimeColumn | None = (
            None if column.place == KEY or column.named("before") else self.clock(column)
        )
        if not clock or 2 * len(column.given) < len(self._stamps):
            return 0
        near = clock.drift is not None and clock.drift < DAY
        if column.like(r"\d+") and not (near or _named("CreatedAt", column) or _named("LastEventAt", column)):
            return 0  # an id may be as large as a count of seconds
        if name == "LastEventAt":
            return 1 + _named(name, column) + 3 * bool(self._seen.times.intersection(clock.times))
        ours = 3 * (column.words in ("created at", "x created at"))
        if column.place[:-1] == self._home and any(_named(name, other) > 3 for other in self._columns):
            ours = 0  # beside the record's fields, it is when the row was made
        # Debezium tells both when the row changed and when it read that.
        return 1 + _named(name, column) + near + ours + 0.5 * column.named("source ts")

    def _version(self, name: str, column: Column) -> float:
        """Another number is some other version, and is best sent as it is."""
        if not (points := _named(name, column)):
            return 0
        usual = "2" if self._side == "incoming" else "1"
        versions = [str(one) for one in column.read(form_of(column, "count"), "count") if one is not None]
        is_usual = bool(versions) and versions.count(usual) >= 0.8 * len(versions)
        return points * (is_usual or (points == 5 and bool(versions)))

    def _event_type(self, name: str, column: Column) -> float:
        return 5 * (self._side == "outgoing" and column.like(f"{self._kind}-upserted"))


def _named(name: str, column: Column) -> float:
    return next((points for words, points in _NAMES[name].items() if column.named(f"(?:{words})$")), 0)


def _is_id(value: Any) -> bool:
    if isinstance(value, str):
        return " " not in value.strip()
    return type(value) in (int, bytes) or is_uuid(value)


@cache
def _iso(kind: Kind, name: str) -> set[str]:
    codes = (getattr(entry, _ISO_NAMES[name], "") for entry in getattr(pycountry, _ISO_LISTS[kind]))
    return {code.upper().lstrip("0") for code in codes if code}
