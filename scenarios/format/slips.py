"""What a scenario may say, but its author most likely did not mean. These are warnings: the file still runs."""

from collections.abc import Iterator, Sequence

from scenarios.format.nodes import Node, Wrong
from scenarios.format.shapes import Fields
from scenarios.format.steps import unbundled
from scenarios.script import Step
from simulator.core.envelope import object_in, read_payload
from simulator.core.handbooks import KINDS, SOURCE_KIND
from simulator.core.messages import Message
from simulator.core.words import fold, suggestion

_BLANK = "has no value; quote text that holds a comma, or write null for none, or '' for empty text"
_MAY_BE_BLANK = ("drain", "description", "knownfailure")


def blank_values(node: Node, field: str = "") -> Iterator[Wrong]:
    """`name: Washington, Region` in braces is a name, and a `Region` with no value."""
    if isinstance(node.value, list):
        for item in node.value:
            yield from blank_values(item)
    elif isinstance(node.value, dict):
        for key, child in node.value.items():
            if fold(key) not in _MAY_BE_BLANK:
                yield from blank_values(child, f"{field}.{key[:60]}".removeprefix("."))
    elif node.value == "" and not node.quoted:
        yield Wrong(_BLANK, node.line, field)


def unsent_records(written: Sequence[Fields], steps: Sequence[Step]) -> Iterator[Wrong]:
    """A mistyped id meets `exists: false` and `published: 0` whatever the sync does."""
    named = list(_named_records(written))
    messages = [each for each in unbundled(steps) if isinstance(each, Message) and each.topic in SOURCE_KIND]
    sent: dict[str, set[str]] = {kind: set() for kind in KINDS}
    for message in messages if named else ():
        kind, payload = SOURCE_KIND[message.topic], read_payload(message.value, lenient=True)
        sent[kind] |= {(message.key or b"").decode(errors="replace"), str(payload.get("Id", ""))}
        sent["region"].add(str(object_in(payload, "Region").get("Id", "")))
        # That a city's country is not there is worth expecting.
        sent["country"].add(str(payload.get("CountryId", "")))
    for named_kind, fields in named:
        if (id := fields[named_kind]) not in sent[named_kind]:
            hint = suggestion(id, sorted(sent[named_kind] - {""})[:1000])
            yield fields.wrong(
                f"no step sends {named_kind} {id[:60]!r}" + (hint and f"; {hint}"), named_kind, about=id
            )


def _named_records(written: Sequence[Fields]) -> Iterator[tuple[str, Fields]]:
    for name, body in (pair for step in written for pair in step.items()):
        if name == "burst":
            yield from _named_records(body)
        elif name == "replay":
            yield from ((kind, body) for kind in KINDS if kind in body)
        elif name in ("expect", "archive", "restore", "overwrite") and body[0] in KINDS:
            yield body
        elif name == "expect" and body[0] == "candidates":
            yield from body[1]["candidates"]
