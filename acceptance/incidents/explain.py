"""A record's story: what the rules made of each message about it, and the way out."""

from difflib import get_close_matches

from msgspec import Struct

from acceptance.checker.inference.outputs import read_state
from acceptance.checker.model import Decision, Held, Model
from acceptance.checker.wording import gist, place
from acceptance.incidents.reasons import named, origin, reasons, when
from acceptance.incidents.remedies import Remedy, remedies
from scenarios.captures import Capture
from simulator.core.actions import Action
from simulator.core.errors import UserError
from simulator.core.handbooks import Kind
from simulator.core.history import Payload
from simulator.core.messages import Message
from simulator.core.text import encodable
from simulator.core.ticks import format_ticks

Key = tuple[Kind, str]
_SUGGESTED_FROM = 2000  # ids; comparing spellings is slow


class Entry(Struct):
    """One message, retry or action."""

    source: str  # such as countries[1]@8
    message_id: str | None
    created_at: str | None
    summary: str
    outcome: str
    rule: str
    code: str | None
    reasons: list[str]
    other: dict[str, str] | None  # the type and id of the other record involved


class Story(Struct):
    type: Kind
    id: str
    record: Payload | None  # as it ends
    messages: list[Entry]
    way_out: list[Remedy]


def run_model(capture: Capture) -> Model:
    model = Model()
    for row in capture.state:
        model.store(Held(row.state, row.record["Id"], read_state(row.state, row.record), None))
    for time, step in capture.timeline:
        if time is not None:
            model.advance(time / 1000)
        if isinstance(step, Message):
            model.receive(step)
        elif isinstance(step, Action):
            model.act(step)
        else:
            model.drain()
    model.drain()
    return model


def explain(capture: Capture, wanted: str) -> list[Story]:
    """One story for each record that has this id, or a message with this MessageId."""
    model = run_model(capture)
    keys = _find(model, wanted.strip())
    return [_story(model, kind, id) for kind, id in keys]


def _names(decision: Decision) -> list[tuple[str | None, Key]]:
    """Each name that a user may know it by, with the record that it leads to."""
    own: Key = decision.kind, decision.id or ""
    names = [(decision.id, own)]
    if event := decision.event:
        names.append((event.message_id, own))
        if event.region and event.region.id:
            names.append((event.region.id, ("region", event.region.id)))
    return names


def _find(model: Model, wanted: str) -> list[Key]:
    names = [(id, (kind, id)) for kind, id in model.records]
    names += [(name, key) for decision in model.decisions for name, key in _names(decision) if name]
    # People paste a UUID in either letter case.
    found = [key for name, key in names if name == wanted]
    found = found or [key for name, key in names if name.lower() == wanted.lower()]
    if found:
        return list(dict.fromkeys(found))
    cities = [d.id for d in model.decisions if d.rule == "R5" and d.event and d.event.values[1] == wanted]
    if cities:
        raise UserError(
            f"the capture holds no message about country {wanted}, which city {cities[0]} waits for: "
            "add the countries topic, or the replica's state (synclab capture --state)"
        )
    near = get_close_matches(wanted, list(dict.fromkeys(name for name, _ in names))[:_SUGGESTED_FROM], 1, 0.8)
    hint = f"; did you mean {near[0]}?" if near else ""
    raise UserError(f"no record or message in the capture has the id {wanted!r}{hint}")


def _story(model: Model, kind: Kind, id: str) -> Story:
    decisions = [
        decision.region or decision if kind == "region" else decision
        for decision in model.decisions
        if any(key == (kind, id) for _, key in _names(decision))
    ]
    held = model.records.get((kind, id))
    record = held.state.payload(kind, id) if held else None
    return Story(
        kind, encodable(id), record, [_entry(d) for d in decisions], remedies(model, kind, id, decisions)
    )


def _entry(decision: Decision) -> Entry:
    event, other = decision.event, decision.other
    said = reasons(decision)
    involved = (
        other if decision.rule in ("R6", "R7") or (decision.first and decision.first.rule == "R5") else None
    )
    if involved:
        source = f"LastEventAt {when(involved.state.ticks)} from {origin(involved)}"
        said.append(f"The other record is {named(involved)}, with {source}.")
    return Entry(
        "operator" if decision.action or decision.message is None else place(decision.message),
        encodable(event.message_id) if event and event.message_id else None,
        format_ticks(event.ticks) if event and event.ticks is not None else None,
        decision.action.name if decision.action else encodable(gist(event)) if event else "",
        decision.outcome,
        decision.rule,
        decision.code,
        [encodable(sentence) for sentence in said],
        {"type": involved.kind, "id": involved.id} if involved else None,
    )
