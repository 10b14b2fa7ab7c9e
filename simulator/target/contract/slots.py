"""`[messages.slots]`: a team's own fields, and those of ours that it requires. Raises SettingMistake."""

import math
import re
from typing import Any, get_args

from msgspec.structs import replace

from simulator.core.handbooks import CODED, ENVELOPE, HANDBOOKS, Field, Handbooks, Kind, OwnType
from simulator.core.words import fold, suggestion
from simulator.target.names import layout_of
from simulator.target.settings import Settings, SlotSettings
from simulator.target.source import Keys, SettingMistake

_RESERVED = (
    *ENVELOPE,
    "Payload",
    "Value",
    "Id",
    "CountryId",
    "Region",
    "RegionId",
    "IsArchived",
    "LastEventAt",
)
# A unique code stands for its record's ISO code, so it needs room for as many.
_SHORTEST_CODE = {"text": 3, "integer": 5}
_SHORTEST_COUNTRY_CODE = {"text": 2, "integer": 3}


def may_name_own(kind: Kind, name: str) -> bool:
    taken = (*_RESERVED, *(field.name for field in HANDBOOKS[kind]))
    return bool(re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII)) and fold(name) not in map(fold, taken)


def handbooks_of(settings: Settings) -> Handbooks:
    # Protobuf has no null for a plain number, and leaves out a zero.
    encodings = (layout_of(settings.format, side).encoding or "" for side in ("incoming", "outgoing"))
    zero_is_null = any(encoding.startswith("protobuf") for encoding in encodings)
    declared: dict[Kind, list[Field]] = {}
    for kind, slots in settings.messages.slots.items():
        ours, fields = {fold(field.name): field for field in HANDBOOKS[kind]}, declared.setdefault(kind, [])
        for name, slot in slots.items():
            keys = ("messages", "slots", kind, name)
            if sum(fold(other) == fold(name) for other in slots) > 1:
                raise SettingMistake(keys, "given twice")
            if known := ours.get(fold(name)):
                fields += _ours(keys, known, slot)
            else:
                fields.append(_own(keys, kind, slot, zero_is_null))
    return Handbooks(declared)


def _ours(keys: Keys, field: Field, slot: SlotSettings) -> list[Field]:
    if slot != SlotSettings(required=slot.required, unique=slot.unique and bool(field.length)):
        raise SettingMistake(
            keys, f"{field.name} is one of synclab's slots, which take only `required = true`"
        )
    is_news = slot.required and field.need != "required" and field.shape != "id"
    return [replace(field, need="required")] if is_news else []


def _own(keys: Keys, kind: Kind, slot: SlotSettings, zero_is_null: bool) -> Field:
    name = keys[-1]
    if not may_name_own(kind, name):
        problem = f"a slot's name has Latin letters, digits and `_`, and is none of {', '.join(_RESERVED)}"
        raise SettingMistake(keys, problem)
    if slot.type is None:
        hint = suggestion(name, (field.name for field in HANDBOOKS[kind]))
        problem = f"missing: a slot of your own is one of {', '.join(get_args(OwnType))}"
        raise SettingMistake((*keys, "type"), problem + (hint and f"; or {hint}"))
    if not all(
        Field(name, name, slot.type).holds(value) and _fits(value, slot.length) for value in slot.values
    ):
        raise SettingMistake((*keys, "values"), f"each must be of the type {slot.type}, and fit `length`")
    if slot.unique:
        _check_code(keys, kind, slot)
    elif slot.length and slot.type != "text":
        raise SettingMistake(
            (*keys, "length"), "is for text and for unique codes; to limit a number, give `values`"
        )
    values = tuple(value for value in slot.values if str(value).strip() or not slot.required)
    if slot.values and not values:
        raise SettingMistake((*keys, "values"), "a required slot needs one that is not empty")
    return Field(
        name,
        name,
        slot.type,
        "required" if slot.required else "optional",
        own=True,
        unique=slot.unique,
        longest=slot.length or 0,
        values=values,
        zero_is_null=zero_is_null if slot.zero_is_null is None else slot.zero_is_null,
    )


def _fits(value: Any, length: int | None) -> bool:
    return len(value) <= (length or 200) if isinstance(value, str) else math.isfinite(value)


def _check_code(keys: Keys, kind: Kind, slot: SlotSettings) -> None:
    shortest = (_SHORTEST_COUNTRY_CODE if kind == "country" else _SHORTEST_CODE).get(slot.type or "")
    if kind not in CODED:
        raise SettingMistake((*keys, "unique"), f"R6 is about the codes of a {' or '.join(CODED)} alone")
    if shortest is None or slot.values:
        raise SettingMistake((*keys, "unique"), "a unique code is text or an integer, and takes no `values`")
    if slot.length and slot.length < shortest:
        raise SettingMistake((*keys, "length"), f"must be {shortest} or more, for each {kind} to have a code")
