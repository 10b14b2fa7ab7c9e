"""What a small dump does not show is drawn after what it does: absent fields, and whole handbooks."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Literal, get_args

from acceptance.setup.drafting.columns import SLOT, VALUE, Place, spelled
from acceptance.setup.drafting.sketch import REGION, Sketch, TemplateLine, payload_fields, slot_line
from simulator.core.handbooks import PLURAL, Kind
from simulator.target.contract.contract import Side
from simulator.target.names import Names
from simulator.target.settings import Layout

Casing = Literal["PascalCase", "camelCase", "snake_case", "kebab-case"]
_NAMES = {casing: Names(Layout(casing=casing)).theirs for casing in get_args(Casing)}


def casing_of(sketches: Iterable[Sketch]) -> Casing:
    names = [step for one in sketches for place in one.lines if place[0] == "value" for step in place[1:]]
    votes: Counter[Casing] = Counter({"camelCase": 0})
    for name in filter(None, (step for step in names if isinstance(step, str))):
        if name[0].isupper():
            votes["PascalCase"] += 1
        elif not name.islower():
            votes["camelCase"] += 1
        elif re.search(r"[a-z][_-][a-z]", name):
            votes["snake_case" if "_" in name else "kebab-case"] += 1
    return votes.most_common(1)[0][0]


def _home(one: Sketch) -> Place:
    return (one.place_of("Id") or one.place_of("Name") or (*VALUE, ""))[:-1]


def _default_place(home: Place, name: str, casing: Casing) -> Place:
    return (*home, *(_NAMES[casing][part] for part in name.split(".")))


def complete(one: Sketch, casing: Casing, why: str = "") -> None:
    """Adds each field that it needs. Where all that it has are named as ours, the optional ones too."""
    home, fields = _home(one), payload_fields(one.side, one.kind)
    places = {name: one.place_of(name) for name in fields}
    like_ours = all(at in (None, _default_place(home, name, casing)) for name, at in places.items())
    missing = one.missing
    present = {line.slot for line in one.lines.values()}
    numbered = any(line.value == "<Id:number>" for line in one.lines.values())
    for name in dict.fromkeys([*missing, *(fields if like_ours or why else ())]):
        if name in present:
            continue
        place = _default_place(home, name, casing) if name in fields else ("headers", name)
        # A region that is null in every message shows only where it goes.
        taken = [at for at in one.lines if at == place[: len(at)] or place == at[: len(place)]]
        if name not in missing and any(one.lines[at].value is not None for at in taken):
            present.update(REGION if name in REGION else ())
            continue
        if any(one.lines[at].slot for at in taken):
            place, taken = ("headers", name), []
        one.lines = {at: line for at, line in one.lines.items() if at not in taken}
        guess = "NOT FOUND, and it is needed: put this slot where it belongs"
        if name not in missing:
            guess = "not seen; delete it if there is no such field"
        form = spelled("number") if numbered and name in fields and name.endswith("Id") else SLOT
        one.lines[place] = slot_line(name, form, why or guess)


def drawn_after(model: Sketch, kind: Kind, casing: Casing) -> Sketch:
    """The model's envelope, id and name, with this handbook's other fields beside them."""
    why = f"no {kind} was seen, so this is drawn after the {model.kind}"
    home, own = _home(model), payload_fields(model.side, kind)
    theirs = set(payload_fields(model.side, model.kind)) - set(own)
    one = Sketch(model.side, kind)
    for place, line in model.lines.items():
        about_the_record = not line.slot and line.guess and place[: len(home)] == home
        if line.slot not in theirs and not about_the_record:
            steps = tuple(reworded(step, model.kind, kind) if type(step) is str else step for step in place)
            value = line.value
            if isinstance(value, str):
                value = re.sub(r"<[^<>]*>|[^<]+", lambda part: _outside(part[0], model.kind, kind), value)
            is_same = (steps, value) == (place, line.value) and line.slot not in own[1:]
            one.lines[steps] = line._replace(value=value, guess=line.guess if is_same else why)
    complete(one, casing, why)
    return one


def _outside(part: str, old: Kind, new: Kind) -> str:
    return part if part.startswith("<") else reworded(part, old, new)


def reworded(text: str, old: Kind, new: Kind) -> str:
    """`CountryChanged` for a city is `CityChanged`."""
    for theirs, ours in ((PLURAL[old], PLURAL[new]), (old, new)):
        for case in (str.lower, str.title, str.upper):
            text = text.replace(case(theirs), case(ours))
    return text


def shorten(one: Sketch, casing: Casing) -> None:
    """An object that has just our fields, under our names, is `<Payload>`."""
    home = _home(one)
    plain = {_default_place(home, name, casing): f"<{name}>" for name in payload_fields(one.side, one.kind)}
    inside = {place: line for place, line in one.lines.items() if place[: len(home)] == home}
    if {place: line.value for place, line in inside.items()} != plain:
        return
    guesses = [line.guess for line in inside.values() if line.guess and not line.guess.startswith("not seen")]
    payload = TemplateLine("<Payload>", next(iter(guesses), ""), "Payload")
    if home[-1] is None:
        home, payload = home[:-1], payload._replace(value="<Payload:json>")
    one.lines = {
        home if place in inside else place: payload if place in inside else line
        for place, line in one.lines.items()
    }


def is_default_value(lines: dict[Place, TemplateLine], side: Side, casing: Casing) -> bool:
    names = ["MessageId", "CreatedAt", "ContractVersion", *["EventType"] * (side == "outgoing"), "Payload"]
    default = {_default_place(VALUE, name, casing): f"<{name}>" for name in names}
    return {place: line.value for place, line in lines.items() if place[0] == "value"} == default
