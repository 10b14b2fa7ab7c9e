"""A report to attach to a ticket, which is written as Markdown too."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from acceptance.checker.verdict import Verdict
from synclab.render.folder import MARKDOWN, PAGE, Conclusion, RunFolder
from synclab.render.page import html_page
from synclab.render.terminal import terminal_lines
from synclab.render.text import plain
from synclab.render.tree import Block, Code, Grid, Panel, Report

_MARKDOWN_SIGNS = re.compile(r"[\\`*\[\]<>|~&#$@]|(?<!\w)_|_(?!\w)|(?<=:)/(?=/)|(?<=www)\.")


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
            case Grid(head, rows):
                cells = [map(_escaped, head), ["---"] * len(head), *(map(_escaped, row) for row in rows)]
                yield "\n".join(f"| {' | '.join(row)} |" for row in cells)
            case Panel(title, inner, _):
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
        verdict: Verdict = "fail" if self.tone == "fail" else "pass"
        if folder is None:
            return Conclusion(verdict, keys, text)
        blocks = [*self.blocks, *([Panel("Notes on the dumps", self.notes)] if self.notes else [])]
        repeat = Panel("To see this again", [Code([self.command])])
        markdown = "\n\n".join([f"# {_escaped(self.summary)}", *_markdown([*blocks, repeat])]) + "\n"
        report = Report(self.heading, verdict, self.summary, {"Dumps": self.dumps}, self.command, keys)
        page = html_page(replace(report, badge=self.badge, tone=self.tone, figures=blocks))
        files = {"markdown": str(folder.put(MARKDOWN, markdown.encode())), "page": str(folder.path / PAGE)}
        text += f"\n\nTo attach: {plain(files['page'])} or {plain(files['markdown'])}"
        return folder.conclude(Conclusion(verdict, keys | files, text), page=page)
