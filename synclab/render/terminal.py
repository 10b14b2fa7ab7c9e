"""Writes a report for a terminal: what went wrong, then a table."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from textwrap import wrap

from rich.cells import cell_len

from simulator.core.findings import Finding
from synclab.render.text import clipped, plain
from synclab.render.tree import Block, Code, Grid, Panel, Rated, Report

FAILURES_A_CASE = 2
_CASES_A_GROUP = 2
_WIDTH = 110


def terminal_text(report: Report, page: Path) -> str:
    entries = [entry for group in report.groups for entry in group.children]
    if report.by_group:
        rows = [(it.name, it.status, it.title, *it.columns.values()) for it in report.groups]
    else:
        rows = [(it.status, _named(it, 120), clipped(it.title)) for it in entries]
    ending = [
        f"{(report.badge or report.verdict).upper()}: {report.summary}{report.aside}",
        f"Report: {page}",
    ]
    if report.verdict != "pass" and entries and not any(entry.keys for entry in entries):
        ending.append(f"Again: {report.command}")  # a case gives its own
    blocks: list[Iterable[str]] = [
        terminal_lines(report.opening),
        *([text] for group in report.groups for text in _failures(group, report.by_group)),
        *(terminal_lines([block]) for block in report.remarks),
        table_lines(rows),
        map(plain, ending),
    ]
    return "\n\n".join(filter(None, ("\n".join(lines).strip("\n") for lines in blocks)))


def _failures(group: Rated, briefly: bool) -> Iterator[str]:
    """One bug fails many cases of a criterion in much the same way, so only the first are spelled out."""
    failed = [entry for entry in group.children if entry.status == "fail"]
    shown = failed[:_CASES_A_GROUP] if briefly else failed
    yield from (account(entry, 1 if briefly else FAILURES_A_CASE) for entry in shown)
    if len(failed) > len(shown):
        yield f"{group.name} failed in {len(failed)} cases; the report has them all"


def account(entry: Rated, limit: int) -> str:
    """The findings that gave an entry its verdict, and what leads to their cause."""
    findings = entry.found("fail" if entry.status == "expected failure" else entry.status)
    lines = [line for finding in findings[:limit] for line in finding_lines(entry.label, finding)]
    if len(findings) > limit:
        lines.append(f"  ... and {len(findings) - limit} more")
    if lines and entry.leads:
        lines += [f"  Case: {_named(entry, 600)}"] if entry.label != entry.name else []
        lines += [plain(f"  {name}: {lead}") for name, lead in entry.leads.items()]
    return "\n".join(lines)


def finding_lines(label: str, finding: Finding) -> list[str]:
    return [clipped(line) for line in finding.lines(clipped(label, 120))]


def _named(entry: Rated, length: int) -> str:
    return clipped(entry.name, length) + "".join(f"  ({clipped(it, 200)})" for it in entry.columns.values())


def table_lines(rows: Sequence[Sequence[str]], styles: Sequence[str] = ()) -> list[str]:
    """A column with nothing in it takes no room."""
    columns = []
    for number, column in enumerate(zip(*rows, strict=True)):
        cells = list(map(plain, column))
        pad = str.rjust if styles and "number" in styles[number] else str.ljust
        if width := max(map(cell_len, cells)):
            columns.append([pad(cell, width + len(cell) - cell_len(cell)) for cell in cells])
    return ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]


def terminal_lines(blocks: Iterable[Block], indent: int = 0) -> Iterator[str]:
    margin = " " * indent
    for block in blocks:
        match block:
            case str():
                lines = wrap(plain(block), _WIDTH - indent, break_long_words=False, break_on_hyphens=False)
                yield from (margin + line for line in lines)
            case Code(code):
                yield from (f"{margin and margin + '  '}{plain(line)}" for line in code)
            case Grid(head, rows, styles):
                yield from (margin + line for line in table_lines([head, *rows] if head else rows, styles))
            case Panel(title, inner, tone):
                yield from ([] if tone else [""]) + [margin + plain(title)]
                yield from terminal_lines(inner, indent + (4 if tone else 2))
