"""The one tree that every report is written from, so that they cannot disagree. It decides no verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from acceptance.checker.verdict import Verdict
from simulator.core.findings import Finding
from synclab.render.charts import Chart, Plot


class Badge(str):
    """A cell that the page colours by its word."""


class Mark(str):
    """A cell that the page shows in a tone."""

    tone: str

    def __new__(cls, text: str, tone: str) -> "Mark":
        mark = super().__new__(cls, text)
        mark.tone = tone
        return mark


@dataclass(frozen=True)
class Code:
    lines: Sequence[str]


@dataclass(frozen=True)
class Grid:
    head: Sequence[str]
    rows: Sequence[Sequence[str]]
    styles: Sequence[str] = ()  # of each column: classes of the style sheet
    verdicts: Mapping[int, str] = field(default_factory=dict)  # by the row's number, as are the links
    links: Mapping[int, str] = field(default_factory=dict)  # to an entry's anchor


@dataclass(frozen=True)
class Panel:
    """With a tone it is a box within a section, and else a section."""

    title: str
    blocks: Sequence["Block"]
    tone: str = ""


@dataclass(frozen=True)
class Rated:
    """What has a verdict: a case, a requirement or a check, or a group of them."""

    name: str
    status: str  # a verdict, or why it counts for none: expected failure, waived, not applicable or not run
    label: str  # what its findings are said of, such as AC2; of a group, the class name in JUnit
    title: str = ""
    reason: str = ""
    columns: Mapping[str, str] = field(default_factory=dict)
    findings: Sequence[Finding] = ()
    leads: Mapping[str, str] = field(default_factory=dict)  # from a failure to its cause, such as Again
    details: Sequence["Block"] = ()  # for JUnit
    figures: Sequence["Block"] = ()  # for the page
    children: Sequence["Rated"] = ()
    seconds: float | None = None
    anchor: str = ""
    keys: Mapping[str, Any] = field(default_factory=dict)

    def found(self, severity: str) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == severity]


Block = str | Code | Grid | Chart | Plot | Panel | Rated


@dataclass(frozen=True)
class Report:
    heading: str
    verdict: Verdict
    summary: str
    facts: Mapping[str, object]
    command: str  # it repeats the run
    keys: dict[str, Any]  # of `--json`. Pipelines rely on them: add, but never change or remove
    groups: Sequence[Rated] = ()
    by_group: bool = False  # it is summed up by its groups, not by what they hold
    badge: str = ""  # said in place of the verdict
    tone: str = ""
    # On the page, before and after the groups.
    figures: Sequence[Block] = ()
    appendix: Sequence[Block] = ()
    # In the terminal: before the failures, after them, and after the summary.
    opening: Sequence[Block] = ()
    remarks: Sequence[Block] = ()
    aside: str = ""
    # In JUnit.
    suites: Sequence[Rated] = ()  # if they are not the groups
    properties: Mapping[str, object] = field(default_factory=dict)
    seconds: float | None = None
