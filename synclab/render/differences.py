"""Differences between production and the rules, grouped by kind, for any report."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from acceptance.audit.problems import KINDS
from acceptance.audit.telling import ProductionFinding
from synclab.render.text import clipped
from synclab.render.tree import Block, Code, Grid, Panel


class FindingGroup(NamedTuple):
    title: str
    is_bug: bool
    members: list[ProductionFinding]


def by_kind(differences: Iterable[ProductionFinding]) -> list[FindingGroup]:
    """Bugs first, then what followed from an earlier difference, then what a correct sync may do."""
    groups: defaultdict[tuple[int, str], list[ProductionFinding]] = defaultdict(list)
    for finding in differences:
        groups[0 if finding.bug else 1 if finding.follows else 2, finding.kind].append(finding)
    remarks = "", ", because of an earlier difference", ", as a correct sync may"
    return [
        FindingGroup(KINDS[kind].heading + remarks[rank], rank == 0, members)
        for (rank, kind), members in sorted(groups.items(), key=lambda group: group[0][0])
    ]


def overview(groups: Iterable[FindingGroup]) -> Grid:
    rows = [(f"{len(group.members):,}", group.title, clipped(group.members[0].title)) for group in groups]
    return Grid(("Count", "What", "The first"), rows)


def in_full(finding: ProductionFinding) -> Panel:
    places = [clipped(line) for line in finding.evidence if line.startswith(("in  ", "out "))]
    blocks: list[Block] = [Code(places), *(clipped(line) for line in finding.evidence[len(places) :])]
    if finding.differences:
        rows = [(each.field, each.expected, each.found) for each in finding.differences]
        blocks.append(Grid(("Field", "By the rules", "Production"), rows))
    blocks += [f"It follows from this: {finding.follows}."] if finding.follows else []
    blocks += [f"This is no bug: {finding.allowed}."] if finding.allowed else []
    title = clipped(f"P{finding.title[1:]} (rule {finding.rule})")
    return Panel(title, [*blocks, *map(clipped, finding.downstream)], "fail" if finding.bug else "note")


def group_blocks(group: FindingGroup, listed: int | None) -> Iterator[Block]:
    """The first in full, so that the reason is said once, and a line each for the others."""
    first, *others = group.members
    yield in_full(first)
    if shown := others[:listed]:
        rows = [(finding.time or "", clipped(finding.title), clipped(one_line(finding))) for finding in shown]
        yield Grid(("When", "Also", "Where"), rows)
    if len(others) > len(shown):
        yield f"... {len(others) - len(shown):,} more; --json lists them all"


def one_line(finding: ProductionFinding) -> str:
    places = (line[5:].split("  ")[1] for line in finding.evidence if line.startswith(("in  ", "out ")))
    fields = (f"{each.field} {each.found}, not {each.expected}" for each in finding.differences)
    return "; ".join([" to ".join(places), *fields])
