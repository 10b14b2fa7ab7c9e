"""Differences between production and the rules, grouped by kind, for any report."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from acceptance.incidents.differences import KINDS
from acceptance.incidents.telling import Told
from synclab.render.text import clipped
from synclab.render.tree import Block, Code, Grid, Panel


class Alike(NamedTuple):
    title: str
    is_bug: bool
    members: list[Told]


def by_kind(differences: Iterable[Told]) -> list[Alike]:
    """Bugs first, then what followed from an earlier difference, then what a correct sync may do."""
    groups: defaultdict[tuple[int, str], list[Told]] = defaultdict(list)
    for told in differences:
        groups[0 if told.bug else 1 if told.follows else 2, told.kind].append(told)
    remarks = "", ", because of an earlier difference", ", as a correct sync may"
    return [
        Alike(KINDS[kind][0] + remarks[rank], rank == 0, members)
        for (rank, kind), members in sorted(groups.items(), key=lambda group: group[0][0])
    ]


def overview(groups: Iterable[Alike]) -> Grid:
    rows = [(f"{len(group.members):,}", group.title, clipped(group.members[0].title)) for group in groups]
    return Grid(("Count", "What", "The first"), rows)


def in_full(told: Told) -> Panel:
    places = [clipped(line) for line in told.evidence if line.startswith(("in  ", "out "))]
    blocks: list[Block] = [Code(places), *(clipped(line) for line in told.evidence[len(places) :])]
    if told.differences:
        rows = [(each.field, each.expected, each.found) for each in told.differences]
        blocks.append(Grid(("Field", "By the rules", "Production"), rows))
    blocks += [f"It follows from this: {told.follows}."] if told.follows else []
    blocks += [f"This is no bug: {told.allowed}."] if told.allowed else []
    title = clipped(f"P{told.title[1:]} (rule {told.rule})")
    return Panel(title, [*blocks, *map(clipped, told.downstream)], "fail" if told.bug else "note")


def group_blocks(group: Alike, listed: int | None) -> Iterator[Block]:
    """The first in full, so that the reason is said once, and a line each for the others."""
    first, *others = group.members
    yield in_full(first)
    if shown := others[:listed]:
        rows = [(told.time or "", clipped(told.title), clipped(one_line(told))) for told in shown]
        yield Grid(("When", "Also", "Where"), rows)
    if len(others) > len(shown):
        yield f"... {len(others) - len(shown):,} more; --json lists them all"


def one_line(told: Told) -> str:
    places = (line[5:].split("  ")[1] for line in told.evidence if line.startswith(("in  ", "out ")))
    fields = (f"{each.field} {each.found}, not {each.expected}" for each in told.differences)
    return "; ".join([" to ".join(places), *fields])
