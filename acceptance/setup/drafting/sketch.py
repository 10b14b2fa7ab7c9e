"""One topic's template: each field goes to the column that looks most like it, and the rest are constants."""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from acceptance.setup.drafting.clues import HANDBOOK_WORDS, Clues, OtherTopics
from acceptance.setup.drafting.columns import (
    KEY,
    SLOT,
    TIMESTAMP,
    Column,
    Place,
    Sample,
    columns_of,
    words_of,
)
from acceptance.setup.drafting.constants import (
    constant_of,
    is_private_header,
    is_secret,
    is_tracing,
    may_copy,
)
from acceptance.setup.drafting.forms import form_holding, form_of
from simulator.core.envelope import ticks_of
from simulator.core.handbooks import INCOMING_FIELDS, ONE_OF, OUTGOING_FIELDS, REQUIRED, Kind
from simulator.target.contract.contract import Side, sort_of
from simulator.target.contract.spellings import Sort

REGION = ("Region.Id", "Region.Name")
_ENVELOPE = ("MessageId", "CreatedAt", "ContractVersion", "EventType")
_ENOUGH = 1  # points, for a field that a message may do without


class TemplateLine(NamedTuple):
    value: Any  # as the template has it
    guess: str = ""  # why it is one
    slot: str = ""
    repeats: bool = False  # the field's own place is another


@dataclass
class Sketch:
    side: Side
    kind: Kind
    lines: dict[Place, TemplateLine] = field(default_factory=dict)
    values: dict[str, list[Any]] = field(default_factory=dict)  # of each field that was found
    points: dict[str, float] = field(default_factory=dict)
    columns: list[Column] = field(default_factory=list)

    def place_of(self, slot: str) -> Place | None:
        """In the value."""
        own = (at for at, line in self.lines.items() if line.slot == slot and not line.repeats)
        return next((at for at in own if at[0] == "value"), None)

    @property
    def missing(self) -> list[str]:
        """The fields that it needs and has not."""
        present = {line.slot for line in self.lines.values()}
        codes = () if present.intersection(ONE_OF[self.kind]) else ONE_OF[self.kind][:1]
        return [name for name in (*needed(self.side, self.kind), *codes) if name not in present]


def payload_fields(side: Side, kind: Kind) -> list[str]:
    names = (INCOMING_FIELDS if side == "incoming" else OUTGOING_FIELDS)[kind]
    return [part for name in names for part in (REGION if name == "Region" else [name])]


def needed(side: Side, kind: Kind) -> list[str]:
    if side == "incoming":
        return ["MessageId", "CreatedAt", *REQUIRED[kind]]
    return [*REQUIRED[kind], *["CountryId"] * (kind == "region"), "IsArchived", "LastEventAt"]


def slot_line(name: str, form: str = SLOT, guess: str = "") -> TemplateLine:
    return TemplateLine(form.replace("<X", f"<{name}"), guess, name)


def constant_line(column: Column) -> TemplateLine:
    value, guess = constant_of(column)
    return TemplateLine(_escaped(value), guess)


def _escaped(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _escaped(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(_escaped, value))
    return re.sub(r"<[^<>]*>", r"<\g<0>>", value) if isinstance(value, str) else value


def sketch(samples: list[Sample], side: Side, kind: Kind, seen: OtherTopics) -> Sketch:
    columns = [column for column in columns_of(samples) if may_copy(list(column.place))]
    stamps = [sample.message.timestamp for sample in samples]
    clues, found = Clues(columns, stamps, side, kind, seen), Sketch(side, kind, columns=columns)
    chosen: dict[Column, TemplateLine] = {}
    for name, column, points, has_rival in _matches(columns, clues, side, kind):
        clock = clues.clock(column) if _sort(name) == "time" else None
        form = clock.form if clock else form_of(column, _sort(name))
        guess = (clock and clock.doubt) or _doubt(name, column, kind, has_rival)
        chosen[column] = slot_line(name, form, guess)
        found.values[name], found.points[name] = column.read(form, _sort(name)), points
    for column in columns:
        if line := chosen.get(column) or _repeat(column, found, clues) or _other(column, len(samples), side):
            found.lines[column.place] = line._replace(repeats=bool(line.slot) and column not in chosen)
    clock_field = "CreatedAt" if side == "incoming" else "LastEventAt"
    if clock_field not in found.values and any(stamps):
        found.lines[TIMESTAMP] = slot_line(
            clock_field, SLOT, "no field holds the time, so Kafka's own is taken"
        )
    return found


def _sort(name: str) -> Sort:
    return sort_of(tuple(name.split(".")))


def _matches(
    columns: list[Column], clues: Clues, side: Side, kind: Kind
) -> list[tuple[str, Column, float, bool]]:
    """The best pairs first. Each tells whether a column that stays free would have done nearly as well."""
    required = needed(side, kind)
    rated = [
        (points, name, column)
        for name in (*payload_fields(side, kind), *_ENVELOPE)
        for column in columns
        if not is_secret(column)
        and (points := clues.points(name, column)) > 0
        and (points >= _ENOUGH or name in required)
    ]
    taken: dict[str, tuple[Column, float]] = {}
    free = set(columns)
    # An event's own time and id are not needed, so they get only what the record's fields leave.
    spare = _ENVELOPE if side == "outgoing" else ()
    for points, name, column in sorted(rated, key=lambda match: (match[1] in spare, -match[0])):
        if name not in taken and column in free:
            taken[name] = column, points
            free.remove(column)
    if not taken.keys() >= set(REGION):
        taken = {name: match for name, match in taken.items() if name not in REGION}
    rivals = {
        name for points, name, column in rated if column in free and points > taken.get(name, (0, 0))[1] - 2
    }
    return [(name, column, points, name in rivals) for name, (column, points) in taken.items()]


def _doubt(name: str, column: Column, kind: Kind, has_rival: bool) -> str:
    if has_rival:
        return f"another field could be {name} too"
    if column.place == KEY:
        return "only the key seems to hold the id"
    ours = words_of(name).replace(" ", "")
    theirs = re.sub(rf"^(x|{HANDBOOK_WORDS[kind]}) ", "", column.words).replace(" ", "")
    if theirs.endswith(ours) or (column.words, name) in (("ce id", "MessageId"), ("ce time", "CreatedAt")):
        return ""
    return f"taken for {name} by its {'name and values' if column.given else 'name or place alone'}"


def _repeat(column: Column, found: Sketch, clues: Clues) -> TemplateLine | None:
    """A column that holds a field again, as the key mostly holds the id."""
    if is_secret(column):
        return None
    for name in ("Id", "MessageId", "CountryId", "Alpha2", "Code"):
        values = found.values.get(name, ())
        # Short values are equal by chance, except in a key.
        distinctive = column.place == KEY or (
            name.endswith("Id") and any(len(str(one or "")) > 7 for one in values)
        )
        distinctive |= name == "Id" and len(set(values)) > 1
        if values and distinctive and (form := form_holding(column, values, _sort(name))) and may_copy(form):
            if is_private_header(column) and not re.fullmatch("<[^<>]*>", form):
                return None
            is_plain = name == "Id" and column.place == KEY
            return slot_line(name, form, "" if is_plain else f"it seems to repeat {name}")
    times = [ticks_of(text) for text in found.values.get("CreatedAt", ())]
    if column.given and column.place != KEY and (clock := clues.clock(column)) and clock.times == times:
        return slot_line("CreatedAt", clock.form, "it seems to repeat CreatedAt")
    return None


def _other(column: Column, messages: int, side: Side) -> TemplateLine | None:
    if column.place == KEY:
        if not column.given:
            return None
        if side == "outgoing" or any(
            "\ufffd" in repr(raw.decode(errors="replace")) for raw in column.values if raw
        ):
            return slot_line("Id", form_of(column, "id"), "the keys cannot be read as the ids")
        return TemplateLine(constant_line(column).value, "the keys are not the ids, so they are not judged")
    is_header = not column.in_value
    # Only Talent's messages are ever written, and a header that few have is not part of the contract.
    if 2 * column.count < messages or (is_header and (side == "outgoing" or is_tracing(column))):
        return None
    line = constant_line(column)
    if column.named("^(payload )?before"):
        return TemplateLine(None, "what the row was before is not sent")
    return line._replace(value=line.value or "") if is_header else line
