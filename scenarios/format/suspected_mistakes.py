"""What the grammar takes, but would let a scenario pass without testing what its author meant."""

from collections.abc import Iterator, Sequence

from scenarios.format.nodes import Mistake, Node
from scenarios.format.shapes import Fields
from scenarios.format.steps import unbundled
from scenarios.script import ReplayDeadLetters, Step
from simulator.core.actions import Action
from simulator.core.envelope import object_in, read_payload
from simulator.core.expectations import ExpectCandidates, ExpectRecord
from simulator.core.handbooks import KINDS, SOURCE_KIND
from simulator.core.messages import Message
from simulator.core.words import fold, suggestion

_MAY_BE_BLANK = ("drain", "description", "knownfailure")
_ANY_KIND = "record"


class PossibleMistake(Mistake):
    """There is no sign that something else was meant. Version 1 had no other way to mean it, and may hold it."""


def suspected_mistake(
    problem: str, hint: str, line: int | None, field: str = "", about: str | None = None
) -> Mistake:
    """`hint` names what was meant instead, if anything is near."""
    return (
        Mistake(f"{problem}; {hint}", line, field, about)
        if hint
        else PossibleMistake(problem, line, field, about)
    )


def blank_values(node: Node, field: str = "") -> Iterator[Mistake]:
    if isinstance(node.value, list):
        for item in node.value:
            yield from blank_values(item)
    elif isinstance(node.value, dict):
        for key, child in node.value.items():
            if fold(key) not in _MAY_BE_BLANK:
                yield from blank_values(child, f"{field}.{key[:60]}".removeprefix("."))
    elif node.no_colon:
        yield Mistake("reads as a field with no value; quote text that holds a comma", node.line, field)
    elif node.value == "" and not node.quoted:
        yield PossibleMistake("has no value; write null for none, or '' for empty text", node.line, field)


def unsent_records(
    written: Sequence[Fields], steps: Sequence[Step], meant: Sequence[str]
) -> Iterator[Mistake]:
    """A mistyped id meets `exists: false` and `published: 0` whatever the sync does."""
    named = list(_named_in_file(written))
    sent = _sent(steps) if named else {}
    for kind, key, fields in named:
        if (id := fields[key]) not in sent[kind] and id not in meant:
            problem, place = f"no step sends {kind} {id[:60]!r}", fields.mistake("", key)
            if not (hint := suggestion(id, sorted(sent[kind] - {""})[:1000])):
                problem += "; send it, or list it in `unsent` if that is the test"
            yield suspected_mistake(problem, hint, place.line, place.field, id)


def unsent_ids(steps: Sequence[Step]) -> list[str]:
    """What a file with these steps must list in `unsent`."""
    named = list(_named_in_script(steps))
    sent = _sent(steps) if named else {}
    return sorted({id for kind, id in named if id not in sent[kind]})


def _sent(steps: Sequence[Step]) -> dict[str, set[str]]:
    sent: dict[str, set[str]] = {kind: set() for kind in KINDS}
    for message in unbundled(steps):
        if isinstance(message, Message) and (kind := SOURCE_KIND.get(message.topic)):
            payload = read_payload(message.value, lenient=True)
            sent[kind] |= {(message.key or b"").decode(errors="replace"), str(payload.get("Id", ""))}
            sent["region"].add(str(object_in(payload, "Region").get("Id", "")))
            # That a city's country is not there is worth expecting.
            sent["country"].add(str(payload.get("CountryId", "")))
    return sent | {_ANY_KIND: set().union(*sent.values())}


def _named_in_file(written: Sequence[Fields]) -> Iterator[tuple[str, str, Fields]]:
    """Each record's kind, and the key and the mapping that hold its id."""
    for name, body in (pair for step in written for pair in step.items()):
        if name == "burst":
            yield from _named_in_file(body)
        elif name == "replay" and "id" in body:
            yield body.get("handbook", _ANY_KIND), "id", body
        elif name == "replay":
            yield from ((kind, kind, body) for kind in KINDS if kind in body)
        elif name in ("expect", "archive", "restore", "overwrite") and body[0] in KINDS:
            yield body[0], body[0], body[1]
        elif name == "expect" and body[0] == "candidates":
            yield from ((kind, kind, fields) for kind, fields in body[1]["candidates"])


def _named_in_script(steps: Sequence[Step]) -> Iterator[tuple[str, str]]:
    for step in (*steps, *unbundled(steps)):
        if isinstance(step, ExpectCandidates):
            yield from step.records
        elif isinstance(step, Action | ExpectRecord | ReplayDeadLetters) and step.id is not None:
            yield step.kind or _ANY_KIND, step.id
