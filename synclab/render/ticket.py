"""A page to attach to a ticket, written once and shown three ways: terminal, Markdown and HTML."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from textwrap import wrap
from typing import Any

from acceptance.incidents.reasons import dated
from synclab.render.folder import MARKDOWN, PAGE, Conclusion, RunFolder
from synclab.render.page import render_page
from synclab.render.text import plain

_WIDTH = 110
_COLUMNS = 90
_MARKDOWN_SIGNS = re.compile(r"[\\`*\[\]<>|~&#$@]|(?<!\w)_|_(?!\w)|(?<=:)/(?=/)|(?<=www)\.")


@dataclass(frozen=True)
class Code:
    lines: Sequence[str]


@dataclass(frozen=True)
class Table:
    head: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Chart:
    """When things happened, a lane each, in milliseconds. Only the HTML page has it."""

    lanes: Mapping[str, tuple[str, Sequence[int]]]  # by label: a tone, and the times

    def drawn(self) -> dict[str, Any] | None:
        times = [time for _, own in self.lanes.values() for time in own]
        if len(set(times)) < 2:
            return None
        start, span = min(times), max(times) - min(times)
        lanes = [
            (label, tone, Counter((time - start) * (_COLUMNS - 1) // span for time in own))
            for label, (tone, own) in self.lanes.items()
            if own
        ]
        return {
            "lanes": lanes,
            "columns": _COLUMNS,
            "dates": [dated(start + span * part // 4) for part in range(5)],
        }


@dataclass(frozen=True)
class Part:
    """With a tone it is a box within a section, and else a section."""

    title: str
    blocks: Sequence["Block"]
    tone: str = ""


Block = str | Code | Table | Chart | Part


def terminal_lines(blocks: Iterable[Block], indent: int = 0) -> Iterator[str]:
    margin = " " * indent
    for block in blocks:
        match block:
            case str():
                yield from wrap(
                    plain(block),
                    _WIDTH,
                    initial_indent=margin,
                    subsequent_indent=margin,
                    break_long_words=False,
                    break_on_hyphens=False,
                )
            case Code(lines):
                yield from (f"{margin}  {plain(line)}" for line in lines)
            case Table(head, rows):
                cells = [list(map(plain, row)) for row in (head, *rows)]
                widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
                yield from ((margin + "  ".join(map(str.ljust, row, widths))).rstrip() for row in cells)
            case Part(title, inner, tone):
                yield from ([] if tone else [""]) + [margin + plain(title)]
                yield from terminal_lines(inner, indent + (4 if tone else 2))


def _escaped(text: str) -> str:
    return _MARKDOWN_SIGNS.sub(r"\\\g<0>", plain(text))


def _markdown(blocks: Iterable[Block], depth: int = 2) -> Iterator[str]:
    for block in blocks:
        match block:
            case str():
                yield _escaped(block)
            case Code(lines):
                text = "\n".join(map(plain, lines))
                fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
                yield f"{fence}\n{text}\n{fence}"
            case Table(head, rows):
                cells = [map(_escaped, head), ["---"] * len(head), *(map(_escaped, row) for row in rows)]
                yield "\n".join(f"| {' | '.join(row)} |" for row in cells)
            case Part(title, inner, _):
                yield f"{'#' * min(depth, 6)} {_escaped(title)}"
                yield from _markdown(inner, depth + 1)


@dataclass(frozen=True)
class Ticket:
    heading: str
    summary: str
    badge: str
    tone: str
    blocks: Sequence[Block]
    dumps: str
    notes: Sequence[str]
    command: str

    def conclude(self, keys: dict[str, Any], folder: RunFolder | None) -> Conclusion:
        text = "\n".join([plain(self.summary), *terminal_lines(self.blocks)])
        if folder is None:
            return Conclusion("pass", keys, text)
        blocks = [*self.blocks, *([Part("Notes on the dumps", self.notes)] if self.notes else [])]
        repeat = Part("To see this again", [Code([self.command])])
        markdown = "\n\n".join([f"# {_escaped(self.summary)}", *_markdown([*blocks, repeat])]) + "\n"
        page = render_page(
            "ticket.html",
            heading=self.heading,
            verdict=self.tone,
            badge=self.badge,
            summary=self.summary,
            facts={"Dumps": self.dumps},
            command=self.command,
            blocks=blocks,
        )
        files = {"markdown": str(folder.put(MARKDOWN, markdown.encode())), "page": str(folder.path / PAGE)}
        text += f"\n\nTo attach: {plain(files['page'])} or {plain(files['markdown'])}"
        return folder.conclude(Conclusion("pass", keys | files, text), page=page)
