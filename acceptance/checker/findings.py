"""Collects what the checks find, and writes out the evidence of the few findings that are shown."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from acceptance.checker.timeline import Deed, Delivery, Letter, Output, Record, Version, round_of
from acceptance.checker.verdict import Difference, Finding
from acceptance.checker.wording import clock, gist, place, quoted
from simulator.core.handbooks import Kind
from simulator.core.text import encodable
from simulator.core.ticks import TICKS_PER_SECOND

SHOWN_PER_CHECK = 3

Severity = Literal["fail", "inconclusive", "note"]
Witness = Delivery | Deed | Version | Output | Letter | str
_SEVERITIES: tuple[Severity, ...] = ("fail", "inconclusive", "note")
_TICKS_PER_DAY = 86_400 * TICKS_PER_SECOND


class _Draft(Struct):
    severity: Severity
    check: str
    rule: str
    title: str
    moment: int
    record: tuple[Kind, str] | None
    witnesses: Sequence[Witness | None]
    remark: str
    differences: tuple[Difference, ...]


class Findings:
    def __init__(self, *, strict: bool) -> None:
        self.strict = strict
        self.missing = False  # an output was looked for and not found
        self.excused: set[tuple[Kind, str]] = set()  # records on which the sync took its own † choice
        self._drafts: dict[tuple[Severity, str, str], list[_Draft]] = {}
        self._counts: Counter[tuple[Severity, str, str]] = Counter()

    def add(
        self,
        check: str,
        rule: str,
        title: str,
        moment: int,
        record: Record | None = None,
        witnesses: Sequence[Witness | None] = (),
        remark: str = "",
        differences: tuple[Difference, ...] = (),
        *,
        ruling: bool = False,
        missing: bool = False,
        severity: Severity = "fail",
    ) -> None:
        """`remark` says what is wrong with the last witness. A `ruling` fails only a strict run."""
        named = (record.kind, record.id) if record else None
        if ruling and not self.strict:
            severity = "note"
            if named:
                self.excused.add(named)
        self.missing |= missing and severity == "fail"
        key = severity, check, rule
        self._counts[key] += 1
        drafts = self._drafts.setdefault(key, [])
        drafts.append(_Draft(severity, check, rule, title, moment, named, witnesses, remark, differences))
        if len(drafts) > SHOWN_PER_CHECK:
            drafts.sort(key=lambda draft: draft.moment)
            drafts.pop()

    def written(self, last_round: int) -> list[Finding]:
        """Failures first, and the earliest first, since later ones often follow from it."""
        for key, drafts in self._drafts.items():
            if more := self._counts[key] - len(drafts):
                drafts[-1].title += f" (and {more:,} more like it)"
        shown = [draft for drafts in self._drafts.values() for draft in drafts]
        shown.sort(key=lambda draft: (_SEVERITIES.index(draft.severity), round_of(draft.moment)))
        return [
            Finding(
                draft.severity,
                draft.check,
                draft.rule,
                encodable(draft.title),
                _evidence(draft),
                draft.differences,
                draft.record and (draft.record[0], encodable(draft.record[1])),
                min(round_of(draft.moment), last_round) if last_round >= 0 else None,
            )
            for draft in shown
        ]


class _Line(Struct):
    moment: int
    ticks: int | None
    where: str
    what: str
    result: str


def _line(witness: Delivery | Deed | Version | Output | Letter) -> _Line | None:
    match witness:
        case Version():
            source = witness.deed or witness.cause or witness.output
            return _line(source) if source else None
        case Delivery(event=event):
            where = place(witness.message) + (" reread" if witness.reread else "")
            result = _RESULTS.get(witness.outcome, witness.outcome)
            return _Line(witness.lo, event.ticks, where, gist(event), result)
        case Deed(acted=acted):
            what = " ".join(filter(None, (acted.action.name, acted.action.kind, acted.action.id)))
            return _Line(witness.lo, None, "operator", what, acted.result)
        case Output(state=state):
            what = f"Name {quoted(state.values[0])}" + (", archived" if state.archived else "")
            return _Line(witness.seen, state.ticks, place(witness.message), what, "published")
        case Letter():
            return _Line(witness.seen, None, place(witness.message), witness.code or "no code", "published")


_RESULTS = {"created": "applied", "updated": "applied", "unknown": "sent", "lost": "no effect"}


def _evidence(draft: _Draft) -> tuple[str, ...]:
    lines = [line for item in draft.witnesses if item and not isinstance(item, str) and (line := _line(item))]
    if lines and draft.remark:
        lines[-1].result += f", {draft.remark}"
    lines.sort(key=lambda line: line.moment)
    dated = len({line.ticks // _TICKS_PER_DAY for line in lines if line.ticks is not None}) > 1
    cells = [(clock(line.ticks, dated=dated), line.where, line.what) for line in lines]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    table = [
        "  ".join([*map(str.ljust, row, widths), f" {line.result}"])
        for row, line in zip(cells, lines, strict=True)
    ]
    return tuple(map(encodable, [*table, *(item for item in draft.witnesses if isinstance(item, str))]))
