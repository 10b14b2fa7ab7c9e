"""R3: where a sync cuts long names is its own choice, but it is one choice.

Each name that was kept shows, for each unit, a range in which the limit lies. In some unit all the ranges must meet.
A handbook whose limit the target file declares is held to that instead.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator
from typing import NamedTuple

from acceptance.checker.findings import Draft
from acceptance.checker.inference.facts import Facts
from acceptance.checker.records import RecordFacts, Version
from acceptance.checker.rules.r03_validity import NAME_LIMITS
from simulator.core.history import NameUnit

_UNITS: dict[NameUnit, Callable[[str], int]] = {
    "characters": len,
    "bytes": lambda text: len(text.encode()),
    "utf-16": lambda text: len(text.encode("utf-16-le")) // 2,
}
_SHORTEST = NAME_LIMITS[0] // 4  # letters that can reach any limit
# What did not fit: the next letter, or the next word for a sync that may cut between words.
_NEXT = re.compile(r"\s+\S+|.", re.DOTALL)


class _Name(NamedTuple):
    record: RecordFacts
    version: Version
    kept: str
    too_long: str  # the least of it that was too long; empty if it was not cut

    def __str__(self) -> str:
        size = f"{len(self.kept)} letters, {len(self.kept.encode())} bytes"
        return f"{self.record} {'was cut to' if self.too_long else 'kept all its'} {size}"


def check(facts: Facts) -> Iterator[Draft]:
    # A strict sync is held to our own limit, name by name.
    names, declared = [] if facts.setup.strict else list(_names(facts)), facts.setup.name_limits
    for name in (name for name in names if name.record.kind in declared):
        limit, unit = declared[name.record.kind]
        if _UNITS[unit](name.kept) > limit or 0 < _UNITS[unit](name.too_long) <= limit:
            title = f"{name}, but name_limits.{name.record.kind} declares {limit} ({unit})"
            yield Draft("name-cut-unevenly", title, name.version.lo, name.record, [name.version])
    yield from _uneven([name for name in names if name.record.kind not in declared])


def _uneven(names: list[_Name]) -> Iterator[Draft]:
    cut = [name for name in names if name.too_long]
    clashes = []
    for size in _UNITS.values() if cut else ():
        longest = max(names, key=lambda name: size(name.kept))
        shortest = min(cut, key=lambda name: size(name.too_long))
        if size(longest.kept) < size(shortest.too_long):
            return
        clashes.append((shortest, longest))
    for shortest, longest in clashes[:1]:
        title = f"names are cut unevenly: {shortest}, but {longest}"
        shown = (
            longest.version,
            shortest.version,
            "If each handbook has its own limit, declare them in name_limits.",
        )
        yield Draft("name-cut-unevenly", title, shortest.version.lo, shortest.record, shown)


def _names(facts: Facts) -> Iterator[_Name]:
    for record, _, version in facts.every_version():
        kept, cause = version.state.values[0], version.cause
        if type(kept) is not str or not _SHORTEST <= len(kept) <= NAME_LIMITS[-1]:
            continue
        if cause is None or version.action or cause.event.problem or cause.event.irregular_in("Name"):
            continue
        sent: str = cause.event.uncut_name or cause.event.values[0]
        if sent.startswith(kept) and not _has_joined_letters(sent):
            more = _NEXT.match(sent, len(kept))
            yield _Name(record, version, kept, sent[: more.end()] if more else "")


def _has_joined_letters(text: str) -> bool:
    """Libraries count an accent that follows its letter in too many ways."""
    return not text.isascii() and any(unicodedata.category(each) in ("Mn", "Mc", "Me", "Cf") for each in text)
