"""A topic's messages as a table: a column for the key, the timestamp, each header and each leaf of the value."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from simulator.core.envelope import read_json
from simulator.core.messages import Message
from simulator.target.contract.nodes import is_unreadable
from simulator.target.contract.parsing import Parser
from simulator.target.contract.spellings import Sort

# Names and positions in lists. None steps into a JSON string that holds JSON.
Place = tuple[str | int | None, ...]
KEY: Place = ("key",)
TIMESTAMP: Place = ("timestamp",)
VALUE: Place = ("value",)
SLOT = "<X>"  # in a form, which is a template's text before its field is known

_DEEPEST, _LONGEST_LIST, _MOST_COLUMNS = 12, 6, 300
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+")


class Sample(NamedTuple):
    message: Message
    body: Any  # the value's JSON form


def words_of(*names: object) -> str:
    """`countryId`, `country_id` and `country.id` are all "country id"."""
    return " ".join(word.lower() for name in names if isinstance(name, str) for word in _WORD.findall(name))


def spelled(spelling: str) -> str:
    return f"<X:{spelling}>"


@dataclass(eq=False)
class Column:
    place: Place
    values: list[Any]  # one a message
    count: int = 0  # of the messages that have it, null or not

    @property
    def in_value(self) -> bool:
        return self.place[0] == "value"

    @cached_property
    def words(self) -> str:
        return words_of(*self.place[1:])

    @cached_property
    def given(self) -> list[Any]:
        """Without nulls and blanks. A key or a header that is text is given as text."""
        return [_as_text(value) for value in self.values if value not in (None, "", b"")]

    @cached_property
    def variety(self) -> int:
        return len(set(map(repr, self.given)))

    @cached_property
    def usual(self) -> Any:
        counts = Counter(map(repr, self.given))
        return max(self.given, key=lambda value: counts[repr(value)], default=self.values[0])

    def named(self, pattern: str) -> bool:
        """Whether these whole words stand in its path."""
        return bool(re.search(rf"\b(?:{pattern})\b", self.words))

    def mostly(self, test: Callable[[Any], object]) -> bool:
        """Half will do, as a real topic has broken messages."""
        return bool(self.given) and 2 * sum(bool(test(value)) for value in self.given) >= len(self.given)

    def like(self, pattern: str) -> bool:
        return self.mostly(
            lambda value: type(value) in (str, int) and re.fullmatch(pattern, str(value).strip())
        )

    def read(self, form: str, sort: Sort) -> list[Any]:
        """What the codec makes of each message's, with None for what it cannot read."""
        parser = Parser({"X": (("X",), sort)}, encoding="any")
        read: Any = parser.node(form).read if self.in_value else parser.text(form).read_bytes
        found = (None if wire is None else dict(read(wire)).get(("X",)) for wire in self.values)
        return [None if value == "" or is_unreadable(value) else value for value in found]


def columns_of(samples: Sequence[Sample], whole: Callable[[Place], bool] = lambda _: False) -> list[Column]:
    """In the messages' own order. What is at a `whole` place is not taken apart."""
    columns: dict[Place, Column] = {}
    for row, (message, body) in enumerate(samples):
        headers = {("headers", name): raw for name, raw in message.headers}
        for place, value in ((KEY, message.key), *headers.items(), *_leaves(body, VALUE, whole)):
            if place not in columns and len(columns) < _MOST_COLUMNS:
                columns[place] = Column(place, [None] * len(samples))
            if column := columns.get(place):
                column.values[row] = value
                column.count += 1
    # An object may be null in some messages, and something else in a broken one.
    below: Counter[Place] = Counter()
    for place, column in columns.items():
        for depth in range(1, len(place)):
            below[place[:depth]] = max(below[place[:depth]], column.count)
    leaves = {place for place, column in columns.items() if sum(map(bool, column.given)) > below[place]}
    return [
        column
        for place, column in columns.items()
        if (place in leaves or not below[place]) and leaves.isdisjoint(place[:n] for n in range(len(place)))
    ]


def _leaves(node: Any, place: Place, whole: Callable[[Place], bool]) -> Iterator[tuple[Place, Any]]:
    inside: list[tuple[str | int | None, Any]] = []
    if isinstance(node, dict):
        inside = list(node.items())
    elif isinstance(node, list):
        inside = list(enumerate(node[:_LONGEST_LIST]))
    elif isinstance(node, str) and node.lstrip().startswith("{"):
        quoted = read_json(node.encode(errors="replace"))
        inside = [(None, quoted)] if quoted else []
    # Kafka Connect describes the payload beside it, in fields that look like a record's.
    described = place[-1] == "schema" and isinstance(node, dict) and "fields" in node
    if not inside or described or len(place) > _DEEPEST or whole(place):
        yield place, node
        return
    for step, child in inside:
        yield from _leaves(child, (*place, step), whole)


def _as_text(value: Any) -> Any:
    if isinstance(value, bytes) and not re.search(
        r"[\0-\x08\x0e-\x1f\ufffd]", value.decode(errors="replace")
    ):
        return value.decode()
    return value
