"""A team's own fields: what comes in beside ours, and goes out again with the same values."""

import re
from decimal import Decimal
from typing import Any, NamedTuple

from acceptance.setup.drafting.columns import SLOT, Column, words_of
from acceptance.setup.drafting.constants import is_secret, may_copy
from acceptance.setup.drafting.forms import UUID_TEXT
from acceptance.setup.drafting.sketch import Sketch, slot_line
from simulator.core.handbooks import CODED, HANDBOOKS, Field, Kind, OwnType
from simulator.core.words import fold
from simulator.target.contract.slots import may_name_own

_MANY = 10  # records, before what they all have in common counts as a rule
_MOST_VALUES = 6
_TYPES: dict[OwnType, set[type]] = {
    "boolean": {bool},
    "integer": {int},
    "decimal": {int, float, Decimal},
    "text": {str},
}
_FORMATTED = rf"{UUID_TEXT}|[\d:.TZ+/ -]+|https?://\S+|[A-Z_\d]+"


class DraftedSlot(NamedTuple):
    kind: Kind
    name: str
    keys: dict[str, Any]
    guess: str
    is_stub: bool = False


def draft_slots(incoming: dict[Kind, Sketch], outgoing: dict[Kind, Sketch]) -> list[DraftedSlot]:
    """Puts each own slot into both sketches."""
    slots: list[DraftedSlot] = []
    for kind, event in outgoing.items():
        if message := incoming.get("city" if kind == "region" else kind):
            slots += _own(kind, message, event)
    return slots + [slot for one in incoming.values() for slot in _always_sent(one)]


def _always_sent(message: Sketch) -> list[DraftedSlot]:
    """Only stubs: that Talent always sends a field does not show that the sync needs it."""
    seen = ((field, message.values.get(field.name, [])) for field in HANDBOOKS[message.kind])
    return [
        DraftedSlot(
            message.kind, field.name, {"required": True}, "never empty here; does your sync need it?", True
        )
        for field, values in seen
        if field.need != "required" and len(values) >= _MANY and None not in values
    ]


def _own(kind: Kind, message: Sketch, event: Sketch) -> list[DraftedSlot]:
    prefix = "Region." if kind == "region" else ""
    ids, slots = message.values.get(f"{prefix}Id", []), list[DraftedSlot]()
    for column in _free(message) if ids else ():
        name = words_of(*_steps(column, message, f"{prefix}Id")).title().replace(" ", "")
        own_type = next((it for it, types in _TYPES.items() if set(map(type, column.given)) <= types), None)
        if not own_type or not may_name_own(kind, name) or any(fold(it.name) == fold(name) for it in slots):
            continue
        field = Field(name, name, own_type, own=True)
        sent = [(id, value) for id, value in zip(ids, column.values, strict=True) if id]
        # What never changes is taken for a part of the envelope, such as a source or a version.
        if len({repr(value) for _, value in sent}) < 2:
            continue
        twins = [it for it in _free(event) if _agree(field, sent, event.values.get("Id", []), it)]
        named = [it for it in twins if fold(str(it.place[-1])) == fold(str(column.place[-1]))]
        if twin := next(iter(named or (twins if column.variety > 2 else ())), None):
            message.lines[column.place] = slot_line(prefix + name, SLOT)
            event.lines[twin.place] = slot_line(name, SLOT)
            slots.append(_declared(kind, field, column, sent))
    return slots


def _free(one: Sketch) -> list[Column]:
    constants = (
        it for it in one.columns if it.in_value and it.place in one.lines and not one.lines[it.place].slot
    )
    return [it for it in constants if it.given and not is_secret(it)]


def _steps(column: Column, one: Sketch, id_slot: str) -> list[Any]:
    """Its path from the object that holds the record's id."""
    home = (one.place_of(id_slot) or ("value", ""))[:-1]
    inside = column.place[: len(home)] == home
    return list(column.place[len(home) :] if inside else column.place[-1:])


def _agree(field: Field, sent: list[tuple[str, Any]], ids: list[Any], twin: Column) -> bool:
    """Whether each event has a value that its record was sent."""
    known = {id for id, _ in sent}
    pairs = {(id, repr(field.plain(value))) for id, value in sent}
    shared = [(id, field.plain(value)) for id, value in zip(ids, twin.values, strict=False) if id in known]
    # Most will do, as the dump may have begun later than the sync, or show the very bug that is looked for.
    same = [value for id, value in shared if (id, repr(value)) in pairs]
    return any(value is not None for value in same) and 2 * len(same) > len(shared)


def _declared(kind: Kind, field: Field, column: Column, sent: list[tuple[str, Any]]) -> DraftedSlot:
    keys: dict[str, Any] = {"type": field.shape}
    why = ["it comes in and goes out again"]
    values = [value for _, value in sent]
    holders = {pair for pair in sent if field.plain(pair[1]) is not None}
    codes = {value for _, value in holders}
    if len(dict(sent)) >= _MANY and None not in values:
        keys["required"] = True
        why.append("it is never null here")
    is_code = column.named("code|iso|key") and column.like("[A-Z]{3,}" if field.shape == "text" else r"\d+")
    if kind in CODED and is_code and field.shape != "decimal" and len(holders) == len(codes) >= _MANY:
        keys["unique"] = True
        keys |= {"length": max(map(len, codes))} if field.shape == "text" else {}
        why.append("no two records share a value")
    elif field.shape == "text" and (shown := _restricted_to(column, codes)):
        keys["values"] = shown
        why.append("not any text may do")
    return DraftedSlot(kind, field.name, keys, ", ".join(why))


def _restricted_to(column: Column, values: set[Any]) -> list[str]:
    """Some of its values, if they have a format such as a date's, or are a choice among a few words."""
    is_choice = len(values) <= _MOST_VALUES and 2 * len(values) <= len(column.given)
    if not (is_choice or all(re.fullmatch(_FORMATTED, value) for value in values)):
        return []
    return [value for value in sorted(values) if may_copy(value) and len(value) <= 200][:_MOST_VALUES]
