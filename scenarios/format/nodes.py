"""YAML as a tree of untyped text with line numbers.

YAML's own typing would read Norway's `NO` as false and Australia's `036` as 30. The tree is built from the
parser's events, so that a file past a limit is refused before the rest of it is read.
"""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import yaml
from msgspec import Struct

from scenarios.format import limits
from simulator.core.words import fold

_COLON = re.compile(r"\s*:")


class Mistake(Exception):
    """A mistake in a scenario, whose file the caller knows."""

    def __init__(self, problem: str, line: int | None, field: str = "", about: str | None = None) -> None:
        """`about` is the id or name that an earlier step should have given."""
        super().__init__(problem)
        self.problem, self.line, self.field, self.about = problem, line, field, about
        self.all = [self]


class Mistakes(Mistake):
    """All the mistakes in a mapping or a list, and the `rest` of it, which could be read."""

    def __init__(self, found: list[Mistake], rest: Any) -> None:
        super().__init__(found[0].problem, found[0].line, found[0].field)
        self.all, self.rest = found, rest


def raise_all(found: list[Mistake], rest: Any = None) -> None:
    if found:
        raise Mistakes(found, rest)


class Node(Struct, frozen=True):
    value: "str | list[Node] | dict[str, Node] | None"
    line: int  # of its key, if it has one
    quoted: bool = False
    no_colon: bool = False  # after its key, as in `{name: Washington, Region}`


def names_in(node: Node) -> Iterator[str]:
    """Each id and name that is given anywhere in it."""
    pairs = node.value.items() if isinstance(node.value, dict) else ()
    for key, child in pairs:
        if isinstance(child.value, str) and fold(key) in ("id", "name", "region"):
            yield child.value
        yield from names_in(child)
    for item in node.value if isinstance(node.value, list) else ():
        yield from names_in(item)


def read_tree(text: str, mistakes: list[Mistake]) -> Node:
    """Adds to `mistakes` those that it can read on from."""
    try:
        return _TreeBuilder(text, mistakes).document()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text) from None
    except yaml.reader.ReaderError as error:
        line = text.encode()[: error.position].count(b"\n") + 1
        raise Mistake('holds a control character; write it in double quotes, as "\\x00"', line) from None


def _syntax_error(error: yaml.MarkedYAMLError, text: str) -> Mistake:
    lines = text.split("\n")
    number = min(error.problem_mark.line + 1 if error.problem_mark else 1, len(lines))
    problem = f"not valid YAML: {error.problem}"
    if error.context_mark and error.context_mark.line + 1 < number:
        problem += f" ({error.context} from line {error.context_mark.line + 1})"
    if "\xa0" in "".join(lines[max(number - 2, 0) : number]):
        problem += "; replace the no-break spaces here with plain ones"
    elif lines[number - 1].lstrip(" ").startswith("\t"):
        problem += "; indent with spaces, not tabs"
    elif lines[number - 1].startswith("```"):
        problem += "; remove the Markdown fence"
    elif "mapping values" in problem:
        problem += "; quote text that holds a colon, and start a title line with #"
    return Mistake(problem, number)


class _TreeBuilder:
    def __init__(self, text: str, mistakes: list[Mistake]) -> None:
        self._text, self._mistakes = text, mistakes
        self._next = yaml.CBaseLoader(text).get_event
        self._anchors: dict[str, tuple[Node, int, int, int]] = {}
        self._values = self._characters = self._deepest = 0

    def document(self) -> Node:
        self._next()
        if isinstance(self._next(), yaml.StreamEndEvent):
            raise Mistake("the file is empty; a scenario needs `steps:`", 1)
        root = self._node(self._next(), 1)
        self._next()
        following = self._next()
        if isinstance(following, yaml.DocumentStartEvent):
            raise Mistake("a second document starts here; a file holds one scenario", _line(following))
        return root

    def _node(self, event: yaml.Event | None, depth: int, line: int = 0) -> Node:
        assert event
        line = line or _line(event)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise Mistake(f"no finished anchor &{event.anchor} comes before this alias", line)
            node, values, characters, height = self._anchors[event.anchor]
            self._count(values, characters, depth + height, line)
            return Node(node.value, line, node.quoted)

        assert isinstance(event, yaml.ScalarEvent | yaml.CollectionStartEvent)
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise Mistake(f"tags such as {event.tag} are not used; quote text that starts with !", line)
        values, characters, deepest = self._values, self._characters, self._deepest
        self._deepest = 0
        if isinstance(event, yaml.ScalarEvent):
            self._count(1, len(event.value), depth, line)
            quoted = bool(event.style or event.tag)
            node = Node(None if event.value in ("null", "~") and not quoted else event.value, line, quoted)
        else:
            self._count(1, 0, depth, line)
            is_list = isinstance(event, yaml.SequenceStartEvent)
            node = Node(self._items(depth + 1) if is_list else self._pairs(depth + 1), line)
        if event.anchor:
            size = (self._values - values, self._characters - characters, self._deepest - depth)
            self._anchors[event.anchor] = (node, *size)
        self._deepest = max(self._deepest, deepest)
        return node

    def _items(self, depth: int) -> list[Node]:
        items = []
        while not isinstance(event := self._next(), yaml.SequenceEndEvent):
            items.append(self._node(event, depth))
        return items

    def _pairs(self, depth: int) -> dict[str, Node]:
        pairs: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        while not isinstance(event := self._next(), yaml.MappingEndEvent):
            key = self._node(event, depth)
            if not isinstance(key.value, str):
                raise Mistake("a key must be text", key.line)
            if key.value in pairs:
                twice = f"given twice (first on line {pairs[key.value].line})"
                self._mistakes.append(Mistake(twice, key.line, key.value))
            value = self._node(self._next(), depth, key.line)
            if value.value == "" and not self._colon_follows(event):
                value = Node("", value.line, no_colon=True)
            if key.value == "<<" and not key.quoted and isinstance(value.value, dict):
                merged |= value.value
            else:
                pairs.setdefault(key.value, value)
        return merged | pairs

    @cached_property
    def _lines(self) -> list[str]:
        return re.split("\r\n|[\r\n\x85\u2028\u2029]", self._text.removeprefix("\ufeff"))

    def _colon_follows(self, key: yaml.Event | None) -> bool:
        assert key and key.end_mark
        return bool(_COLON.match(self._lines[key.end_mark.line], key.end_mark.column))

    def _count(self, values: int, characters: int, depth: int, line: int) -> None:
        self._values += values
        self._characters += characters
        if depth > self._deepest:
            self._deepest = depth
            if depth > limits.DEPTH:
                raise Mistake(f"nested more than {limits.DEPTH} levels deep", line)
        if self._values > limits.VALUES or self._characters > limits.FILE_BYTES:
            raise Mistake(
                f"over the limit of {limits.VALUES:,} values or {limits.FILE_BYTES:,} characters, "
                "with every alias written out",
                line,
            )


def _line(event: yaml.Event) -> int:
    return event.start_mark.line + 1 if event.start_mark else 1
