"""Collects what the rules find, and writes out the evidence of the few findings that are shown."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, get_args

from msgspec import Struct

from acceptance.checker.catalogue import CHECKS, Changes
from acceptance.checker.excuses import Choice, Choices
from acceptance.checker.inference.facts import Facts
from acceptance.checker.inference.leftovers import GapCause, LossCause
from acceptance.checker.records import Delivery, Letter, OperatorAction, Output, RecordFacts, Version, Witness
from acceptance.checker.timeline import round_of
from acceptance.checker.verdict import Cause, CausesByRecord
from acceptance.checker.wording import clock, gist, place, quoted
from simulator.core.findings import Difference, Finding, Severity
from simulator.core.history import NO_BUDGET, Release, Setup
from simulator.core.text import encodable
from simulator.core.ticks import TICKS_PER_SECOND

SHOWN_PER_CHECK = 3
_TICKS_PER_DAY = 86_400 * TICKS_PER_SECOND


class Draft(Struct):
    """A finding as a rule yields it."""

    check: str
    title: str
    moment: int
    record: RecordFacts | None = None
    witnesses: Sequence[Witness] = ()
    remark: str = ""  # what is wrong with the last witness
    differences: tuple[Difference, ...] = ()
    excused: bool = False  # the check's `unless` holds
    rule: str = ""  # to cite, if not the check's own
    optional: bool = False  # the target chose to leave this unchecked
    line: int | None = None  # of the expectation that it is about
    changes: Changes | None = None  # if not the check's own


class WrongLetter(NamedTuple):
    """Why a dead letter is wrong."""

    check: str
    why: str
    witness: Witness = None
    excused: bool = False
    rule: str = ""


def at_gaps(facts: Facts, cause: GapCause, check: str, title: str, remark: str = "") -> Iterator[Draft]:
    """`{}` in the title stands for the record."""
    for record, moment, witnesses, wrong, _ in facts.gaps[cause]:
        yield Draft(check, title.format(record), moment, record, witnesses, remark, wrong)


def at_losses(
    facts: Facts, cause: LossCause, check: str, what: str, remark: str = "should be applied"
) -> Iterator[Draft]:
    for record, delivery, witnesses, excused in facts.losses[cause]:
        title = f"a message about {record} {what}"
        if cause == "fault" and (names := facts.barriers.faults_named(delivery)):
            title += f": {names}"
        if may_still_wait(facts, delivery):
            yield Draft("not-checked", f"{title}: {NO_BUDGET}", delivery.lo, record, witnesses, rule="R5")
        else:
            yield Draft(check, title, delivery.lo, record, witnesses, remark, (), excused, delivery.rule)


def may_still_wait(facts: Facts, lost: Delivery) -> bool:
    """Where waiting cities cannot be listed, only a declared budget tells that their retries are over."""
    return facts.setup.budget_assumed and "waiting" in facts.setup.blind and not lost.in_turn


def at_repeats(facts: Facts, check: str, *, duplicate: bool) -> Iterator[Draft]:
    for record, output, culprit, same_burst in facts.repeats:
        if culprit and (culprit.outcome == "skipped-duplicate") == duplicate:
            title = f"a {'duplicate' if duplicate else 'stale'} message published {record} again"
            yield Draft(check, title, culprit.lo, record, [culprit, output], "should not be", (), same_burst)


class Findings:
    def __init__(self, setup: Setup, releases: Sequence[tuple[int, Release]]) -> None:
        self._setup, self._releases = setup, releases
        self.may_be_late = False  # an output that is still on its way may clear a failure
        self.choices: Choices = {}  # the sync's own, by record
        self.by_record: CausesByRecord = {}
        self.unmet_lines: set[int] = set()
        self._drafts: dict[tuple[Severity, str, str], list[Draft]] = {}
        self._counts: Counter[tuple[Severity, str, str]] = Counter()

    def add(self, drafts: Iterable[Draft]) -> None:
        for draft in drafts:
            check = CHECKS[draft.check]
            severity = check.severity(self._setup, excused=draft.excused, optional=draft.optional)
            changes, record = draft.changes or check.changes, draft.record
            about = (record.kind, record.id) if record else None
            self.by_record.setdefault(about, set()).add(Cause(severity, check.name, changes))
            if severity != "fail" and about and changes:
                choice = Choice(draft.moment, changes, draft.differences if changes != "last digits" else ())
                self.choices.setdefault(about, []).append(choice)
            self.may_be_late |= check.late and severity != "note"
            if severity == "fail" and check.name == "expectation":
                self.unmet_lines.add(draft.line or 0)
            key = severity, check.name, draft.rule or check.rule
            self._counts[key] += 1
            alike = self._drafts.setdefault(key, [])
            alike.append(draft)
            if len(alike) > SHOWN_PER_CHECK:
                alike.sort(key=lambda draft: draft.moment)
                alike.pop()

    def written(self, last_round: int) -> list[Finding]:
        """Failures first, and the earliest first, since later ones often follow from it."""
        for key, drafts in self._drafts.items():
            if more := self._counts[key] - len(drafts):
                drafts[-1].title += f" (and {more:,} more like it)"
        shown = [(key, draft) for key, drafts in self._drafts.items() for draft in drafts]
        shown.sort(key=lambda each: (get_args(Severity).index(each[0][0]), round_of(each[1].moment)))
        return [
            Finding(
                *key,
                encodable(draft.title),
                _evidence(draft, self._releases),
                draft.differences,
                (draft.record.kind, encodable(draft.record.id)) if draft.record else None,
                min(round_of(draft.moment), last_round) if last_round >= 0 else None,
            )
            for key, draft in shown
        ]


class _EvidenceLine(Struct):
    moment: int
    ticks: int | None
    where: str
    what: str
    result: str


def _line(witness: Delivery | OperatorAction | Version | Output | Letter) -> _EvidenceLine | None:
    match witness:
        case Version():
            source = witness.action or witness.cause or witness.output
            return _line(source) if source else None
        case Delivery(event=event):
            where = place(witness.message) + (" reread" if witness.reread else "")
            result = _RESULTS.get(witness.outcome, witness.outcome)
            return _EvidenceLine(witness.lo, event.ticks, where, gist(event), result)
        case OperatorAction(acted=acted):
            what = " ".join(filter(None, (acted.action.name, acted.action.kind, acted.action.id)))
            return _EvidenceLine(witness.lo, None, "operator", what, acted.result)
        case Output(state=state):
            what = f"Name {quoted(state.values[0])}" + (", archived" if state.archived else "")
            return _EvidenceLine(witness.seen, state.ticks, place(witness.message), what, "published")
        case Letter():
            return _EvidenceLine(
                witness.seen, None, place(witness.message), witness.code or "no code", "published"
            )


_RESULTS = {"created": "applied", "updated": "applied", "unknown": "sent", "lost": "no effect"}
_RUNS_AFTER = {
    "upgrade": "the new build takes over",
    "add-new-build": "both builds now work at once",
    "rollback": "the old build takes over again",
}


def _met(release: Release) -> str:
    done = _RUNS_AFTER.get(release.step, "done")
    result = "failed" if release.failure else "refused by the old build" if release.refusal else done
    return result + f", with {release.unsent} left in the outbox" * bool(release.unsent)


def _evidence(draft: Draft, releases: Sequence[tuple[int, Release]]) -> tuple[str, ...]:
    lines = [line for item in draft.witnesses if item and not isinstance(item, str) and (line := _line(item))]
    if lines and draft.remark:
        lines[-1].result += f", {draft.remark}"
    if lines:
        lines += [_EvidenceLine(at, None, "operator", it.step, _met(it)) for at, it in releases]
    lines.sort(key=lambda line: line.moment)
    dated = len({line.ticks // _TICKS_PER_DAY for line in lines if line.ticks is not None}) > 1
    cells = [(clock(line.ticks, dated=dated), line.where, line.what) for line in lines]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    table = [
        "  ".join([*map(str.ljust, row, widths), f" {line.result}"])
        for row, line in zip(cells, lines, strict=True)
    ]
    said = (it.acted.detail if isinstance(it, OperatorAction) else it for it in draft.witnesses)
    return tuple(map(encodable, [*table, *(text for text in said if text and isinstance(text, str))]))
