"""The parts of a template. Each writes itself from a document in the default wire format, and reads back.

What is broken on one side stays broken on the other: nothing is repaired, and nothing here raises.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

from simulator.core.envelope import Json, read_json
from simulator.target.contract.spellings import MISSPELLED, Sort, Spelling
from simulator.target.documents import write_json

Path = tuple[str, ...]  # of a field in the default wire format, such as ("Payload", "Region", "Id")
Found = Iterator[tuple[Path, Any]]

_UNREADABLE = "unreadable"


def unreadable(wire: Any) -> Json:
    """Stands for what is not as its template says. No field may be an object, so no reader takes it."""
    return {_UNREADABLE: wire}


def is_unreadable(value: Any) -> bool:
    return isinstance(value, dict) and _UNREADABLE in value


def value_at(document: Any, path: Path) -> Any:
    for name in path:
        document = document.get(name) if type(document) is dict else None
    return document


class TemplateNode(Protocol):
    @property
    def slots(self) -> tuple["Slot", ...]: ...

    def write(self, document: Json) -> Any: ...

    def read(self, wire: Any) -> Found:
        """A field that is absent is not found, while one that is null is."""


def _all(node: TemplateNode, wire: Any) -> Found:
    """For a part that is null, or not what the template shows."""
    return ((slot.path, None if wire is None else unreadable(wire)) for slot in node.slots)


@dataclass(frozen=True)
class Constant:
    value: Any
    slots: tuple["Slot", ...] = ()

    def write(self, document: Json) -> Any:
        return self.value

    def read(self, wire: Any) -> Found:
        return iter(())


@dataclass(frozen=True)
class Slot:
    path: Path
    sort: Sort
    spelling: Spelling
    own: bool = False  # a team's, which stays absent where the document lacks it

    @property
    def slots(self) -> tuple["Slot", ...]:
        return (self,)

    def write(self, document: Json) -> Any:
        value = value_at(document, self.path)
        try:
            return None if value is None else self.spelling.write(value)
        except MISSPELLED:
            return value

    def write_text(self, document: Json) -> str | bytes | None:
        """Text has no types, so a value of the wrong one is left out rather than made to look right."""
        if (value := value_at(document, self.path)) is None:
            return None
        try:
            value = self.spelling.write(value)
        except MISSPELLED:
            return value if isinstance(value, str) and self.sort != "count" else None
        return value if value is None or isinstance(value, str | bytes) else str(value).lower()

    def read(self, wire: Any) -> Found:
        try:
            yield self.path, None if wire is None else self.spelling.read(wire)
        except MISSPELLED:
            yield self.path, wire if wire == "" else unreadable(wire)


@dataclass(frozen=True)
class Text:
    """Slots inside text, or all of a key or a header."""

    parts: tuple[str | Slot, ...]

    @cached_property
    def slots(self) -> tuple[Slot, ...]:
        return tuple(part for part in self.parts if isinstance(part, Slot))

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return re.compile("".join(re.escape(p) if isinstance(p, str) else "(.*?)" for p in self.parts), re.S)

    def write(self, document: Json) -> Any:
        parts: list[Any] = [p if isinstance(p, str) else p.write_text(document) for p in self.parts]
        return None if None in parts else parts[0] if len(parts) == 1 else "".join(parts)

    def read(self, wire: Any) -> Found:
        if not (match := isinstance(wire, str) and self._pattern.fullmatch(wire)):
            return _all(self, wire)
        texts = zip(self.slots, match.groups(), strict=True)
        return (found for slot, text in texts for found in slot.read(text))

    def write_bytes(self, document: Json) -> bytes | None:
        written: str | bytes | None = self.write(document)
        if not isinstance(written, str):
            return written
        with suppress(UnicodeEncodeError):
            return written.encode(errors="surrogateescape")
        return written.encode(errors="surrogatepass")

    def read_bytes(self, raw: bytes) -> Found:
        if self.slots and self.slots[0].spelling.binary:
            return self.slots[0].read(raw)
        return self.read(raw.decode(errors="surrogateescape"))


def _absent(node: TemplateNode, document: Json) -> bool:
    if not (isinstance(node, Slot) and node.own):
        return False
    return type(record := value_at(document, node.path[:-1])) is dict and node.path[-1] not in record


@dataclass(frozen=True)
class Object:
    fields: dict[str, TemplateNode]

    @cached_property
    def slots(self) -> tuple[Slot, ...]:
        return tuple(slot for node in self.fields.values() for slot in node.slots)

    def write(self, document: Json) -> Any:
        if all(value_at(document, slot.path) is None for slot in self.slots):
            return None
        return {
            name: node.write(document) for name, node in self.fields.items() if not _absent(node, document)
        }

    def read(self, wire: Any) -> Found:
        if not isinstance(wire, dict):
            return _all(self, wire)
        return (
            found for name, node in self.fields.items() if name in wire for found in node.read(wire[name])
        )


@dataclass(frozen=True)
class List:
    items: tuple[TemplateNode, ...]

    @cached_property
    def slots(self) -> tuple[Slot, ...]:
        return tuple(slot for node in self.items for slot in node.slots)

    def write(self, document: Json) -> Any:
        return [node.write(document) for node in self.items]

    def read(self, wire: Any) -> Found:
        if not isinstance(wire, list):
            return _all(self, wire)
        return (found for node, item in zip(self.items, wire, strict=False) for found in node.read(item))


@dataclass(frozen=True)
class Quoted:
    """A JSON string that holds JSON."""

    inner: TemplateNode

    @property
    def slots(self) -> tuple[Slot, ...]:
        return self.inner.slots

    def write(self, document: Json) -> Any:
        written = self.inner.write(document)
        return None if written is None else write_json(written).decode()

    def read(self, wire: Any) -> Found:
        inside = read_json(wire.encode(errors="surrogatepass")) if isinstance(wire, str) else None
        return _all(self, wire) if inside is None else self.inner.read(inside)


@dataclass(frozen=True)
class Default:
    """An object of the default wire format under the target's names, as `<Payload>` is.

    Unlike any other part, it carries unknown fields, and keeps an absent field absent.
    """

    path: Path
    names: dict[str, str]  # each field's name on the wire
    inner: dict[str, "Default"]
    slots: tuple[Slot, ...]

    def write(self, document: Json) -> Any:
        return self._outward(value_at(document, self.path))

    def read(self, wire: Any) -> Found:
        yield self.path, self._inward(wire)

    def _outward(self, node: Any) -> Any:
        if not isinstance(node, dict):
            return node
        inner = {name: part._outward(node[name]) for name, part in self.inner.items() if name in node}
        return _renamed(node | inner, self.names)

    def _inward(self, node: Any) -> Any:
        if not isinstance(node, dict):
            return node
        node = _renamed(node, self._fields)
        return node | {name: part._inward(node[name]) for name, part in self.inner.items() if name in node}

    @cached_property
    def _fields(self) -> dict[str, str]:
        return {theirs: ours for ours, theirs in self.names.items()}


def _renamed(node: Json, names: dict[str, str]) -> Json:
    """An unknown field stays unknown, even if it is spelled like a known one of the other side."""
    taken = names.values()
    return {
        names.get(key) or (f"{key} (unmapped)" if key in taken else key): item for key, item in node.items()
    }


def names_in(node: TemplateNode) -> set[str]:
    """Of all the fields that a value's template shows."""
    match node:
        case Object(fields):
            return set(fields).union(*map(names_in, fields.values()))
        case List(items):
            return set().union(*map(names_in, items))
        case Default(names=names, inner=inner):
            return set(names.values()).union(*map(names_in, inner.values()))
    return set()
