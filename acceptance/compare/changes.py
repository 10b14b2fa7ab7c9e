"""A run beside the earlier ones of its kind: what got worse, what got better, and what cannot be told."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from difflib import get_close_matches
from typing import NamedTuple

from acceptance.checker.verdict import Verdict, worst
from acceptance.compare.figures import Measure, Move, move_of
from acceptance.compare.saved import DATE, Kind, Outcome, SavedRun

_JUDGED = ("pass", "fail")
_EXCUSED = ("waived", "expected failure")  # by the team, in writing
_VERDICTS: dict[Move, Verdict] = {"worse": "fail", "unsure": "inconclusive", "apart": "inconclusive"}
# The other conditions are told with the figures that they keep apart.
_TOLD = (
    *("sync", "stack", "machine", "sending machine", "environment", "set of servers", "standard"),
    *("rate", "length", "shape", "profile", "set of faults", "timing of faults", "lag limit"),
)
_FOLLOWS = {"standard": "sync", "set of servers": "stack", "timing of faults": "set of faults"}


class Flips(NamedTuple):
    """Of requirements, or of cases."""

    newly_failing: list[str]
    still_failing: list[str]
    fixed: list[str]
    newly_passing: list[str]  # after `inconclusive`
    no_longer_judged: list[str]
    verdict: Verdict


@dataclass(frozen=True)
class FigureChange:
    name: str
    measure: Measure
    move: Move
    why: str = ""
    value: float | None = None
    before: float | None = None
    since: str = ""  # the run that had `before`

    @property
    def verdict(self) -> Verdict:
        return _VERDICTS.get(self.move, "pass") if self.measure.binding else "pass"


@dataclass(frozen=True)
class Changes:
    run: SavedRun
    previous: SavedRun
    requirements: Flips
    cases: Flips
    figures: list[FigureChange]
    unlike: list[str]  # the conditions that differ
    warnings: list[str]  # of those, and of whatever else keeps like from being held to like

    @property
    def verdict(self) -> Verdict:
        return worst([self.requirements.verdict, self.cases.verdict, *(it.verdict for it in self.figures)])


@dataclass(frozen=True)
class Series:
    """The runs of one kind, oldest first."""

    runs: list[SavedRun]
    steps: list[Changes]  # of each run but the first

    @property
    def verdict(self) -> Verdict:
        return self.steps[-1].verdict if self.steps else "inconclusive"


def compare(runs: Sequence[SavedRun]) -> dict[Kind, Series]:
    kinds = {run.kind: [each for each in runs if each.kind == run.kind] for run in runs}
    return {
        kind: Series(own, [changes_of(own[at], own[:at]) for at in range(1, len(own))])
        for kind, own in kinds.items()
    }


def changes_of(run: SavedRun, earlier: Sequence[SavedRun]) -> Changes:
    previous = earlier[-1]
    requirements = _flips(run.requirements, [each.requirements for each in earlier])
    cases = _flips(run.cases, [each.cases for each in earlier])
    # Where there are requirements, they say what went untested, whatever its cases are called today.
    if run.requirements:
        still_there = [name for name in cases.no_longer_judged if name in run.cases]
        cases = cases._replace(
            no_longer_judged=still_there, verdict="fail" if cases.newly_failing else "pass"
        )
    names = dict.fromkeys([*run.figures, *previous.figures])
    figures = [_figure_change(name, run, earlier) for name in names]
    flipped = any(each.newly_failing or each.fixed for each in (requirements, cases))
    other = unlike(previous.conditions, run.conditions, _TOLD)
    other = [name for name in other if name not in _FOLLOWS or _FOLLOWS[name] not in other]
    warnings = [_is_of_another(previous, run.conditions, name) for name in other]
    warnings += [*_oddities(previous, run), *_other_cases(previous, run)]
    if flipped and previous.seed != run.seed:
        warnings.append(f"the seeds differ, {previous.seed} and {run.seed}, and so does any random traffic")
    return Changes(run, previous, requirements, cases, figures, other, warnings)


def _flips(now: Mapping[str, Outcome], earlier: Sequence[Mapping[str, Outcome]]) -> Flips:
    """Each is held to the last run that judged it."""
    was = {name: it.status for run in earlier for name, it in run.items() if it.status in _JUDGED}
    moves = [(name, was.get(name), it.status) for name, it in now.items()]
    newly_failing = [name for name, old, new in moves if new == "fail" != old]
    statuses = {name: now[name].status if name in now else "" for name in earlier[-1]}
    dropped = [
        name for name, it in earlier[-1].items() if it.status in _JUDGED and statuses[name] not in _JUDGED
    ]
    doubted = {name for name, it in earlier[-1].items() if it.status == "inconclusive"}
    nothing_shared = now and not any(old and new in _JUDGED for _, old, new in moves)
    untested = nothing_shared or any(statuses[name] not in _EXCUSED for name in dropped)
    return Flips(
        newly_failing,
        [name for name, old, new in moves if old == new == "fail"],
        [name for name, old, new in moves if (old, new) == ("fail", "pass")],
        [name for name, old, new in moves if name in doubted and old != "fail" and new == "pass"],
        dropped,
        "fail" if newly_failing else "inconclusive" if untested else "pass",
    )


def unlike(before: Mapping[str, str], now: Mapping[str, str], names: Iterable[str]) -> list[str]:
    """Those of the conditions that both tell, and that differ."""
    return [name for name in names if before.get(name) and now.get(name) not in (None, "", before[name])]


def why_apart(name: str, before: SavedRun, conditions: Mapping[str, str]) -> str:
    """Why that figure of `before` says nothing of a run under these conditions, if so."""
    if not (figure := before.figures.get(name)):
        return f"{before.name} has no {name}"
    if figure.spoiled:
        return f"in {before.name}, {figure.spoiled}"
    other = unlike(before.conditions, conditions, figure.measure.needs)
    return _is_of_another(before, conditions, other[0]) if other else ""


def _is_of_another(before: SavedRun, conditions: Mapping[str, str], name: str) -> str:
    return f"{before.name} is of another {name}, {before.conditions[name]} (now: {conditions[name]})"


def _figure_change(name: str, run: SavedRun, earlier: Sequence[SavedRun]) -> FigureChange:
    figure = run.figures.get(name)
    if figure is None:
        return FigureChange(name, earlier[-1].figures[name].measure, "apart", f"{run.name} has no {name}")
    alike = [it for it in earlier if not why_apart(name, it, run.conditions)]
    if figure.spoiled or not alike:
        why = figure.spoiled or why_apart(name, earlier[-1], run.conditions)
        return FigureChange(name, figure.measure, "apart", why, figure.value)
    last = alike[-1].figures[name]
    move = move_of(figure, last, [(it.name, it.figures[name].value) for it in alike])
    return FigureChange(name, figure.measure, *move, figure.value, last.value, alike[-1].name)


def _oddities(before: SavedRun, now: SavedRun) -> Iterator[str]:
    for run in (before, now):
        if run.figures and not {"machine", "sending machine"} & set(run.conditions):
            yield f"{run.name} does not say on which machine it ran"
        if run.crowded:
            yield f"in {run.name}, {run.crowded}"
    if before.verdict not in ("pass", "incomplete"):
        yield f"{before.name}'s own verdict was {before.verdict}"
    if before.file and now.file and before.file.samefile(now.file):
        yield f"{before.name} and {now.name} are one file"
    if _is_later(before.date, now.date):
        yield f"{before.name} was run after {now.name}: give the oldest first"


def _is_later(first: str, second: str) -> bool:
    try:
        return datetime.strptime(first, DATE) > datetime.strptime(second, DATE)
    except ValueError:  # not every result has a date
        return False


def _other_cases(before: SavedRun, now: SavedRun) -> Iterator[str]:
    for run, other in ((before, now), (now, before)):
        if missing := [part for part in other.parts if part not in run.parts]:
            yield f"{run.name} ran without {', '.join(missing)}"
    if before.verdict == now.verdict == "incomplete":
        yield "neither is a whole sign-off"

    def only_in(run: SavedRun, other: SavedRun) -> list[str]:
        shared = ("", *other.parts)
        return [name for name, it in run.cases.items() if name not in other.cases and it.part in shared]

    gone, new = only_in(before, now), only_in(now, before)
    for name in gone:
        near = get_close_matches(name, new, n=1)
        guess = f'; it may have become "{near[0]}"' if near else ""
        yield f'{now.name} has no case "{name}", last seen as {before.cases[name].status}{guess}'
    if new:
        yield f"{before.name} lacks {len(new)} of the cases: " + ", ".join(f'"{name}"' for name in new)
