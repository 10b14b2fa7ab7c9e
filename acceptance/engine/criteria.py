"""The nine acceptance criteria, and their cases."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from acceptance.engine.case import Case
from acceptance.engine.jobs import run_cases
from acceptance.engine.running import Run, Subject, open_worlds, target_of
from scenarios import library
from simulator.core.errors import UserError
from simulator.target import Target


class Criterion(NamedTuple):
    title: str
    rules: tuple[str, ...]


CRITERIA = {
    "AC1": Criterion("An event creates or overwrites its record", ("R3", "R8", "R10")),
    "AC2": Criterion("An older event rolls nothing back", ("R4",)),
    "AC3": Criterion("A repeated message changes nothing", ("R2",)),
    "AC4": Criterion("A city waits for its country", ("R5",)),
    "AC5": Criterion("A city derives its region", ("R9",)),
    "AC6": Criterion("An event restores an archived record", ("R8", "R12")),
    "AC7": Criterion("A conflict becomes a dead letter", ("R6", "R7")),
    "AC8": Criterion("Reconciliation names deleted records", ("R13",)),
    "AC9": Criterion("A downstream needs only pin.handbook.*", ("R8", "R10")),
}


def choose_criteria(names: Iterable[str]) -> list[str]:
    """Read `AC2`, `ac2`, `2` or `AC2,AC5`; no names at all choose every criterion."""
    chosen = set()
    for word in " ".join(names).replace(",", " ").split():
        criterion = "AC" + word.upper().removeprefix("AC").removeprefix("-")
        if criterion not in CRITERIA:
            raise UserError(f"{word!r} is not a criterion: choose from AC1 to AC9")
        chosen.add(criterion)
    return sorted(chosen or CRITERIA)


def cases_of(criteria: Iterable[str], seed: int = 0) -> list[Case]:
    """The bundled scenarios that are tagged `criteria` and cover one of these."""
    scripts = library.tagged("criteria", seed)
    return [
        Case(script, criterion, file, fresh=False)
        for criterion in criteria
        for file, script in scripts
        if criterion in script.covers
    ]


def waived(run: Run, target: Target | None) -> Run:
    """A waiver stands in for a test that could not be made, never for one that failed."""
    why = target.waiver(run.part) if target else ""
    return replace(run, waiver=why) if run.verdict == "inconclusive" and not run.not_applicable else run


def run_criteria(
    subject: Subject,
    seed: int = 0,
    criteria: Iterable[str] = (),
    *,
    logs: Path | None = None,
    jobs: int | None = None,
    on_case: Callable[[Case, list[Run]], object] = lambda *_: None,
) -> dict[str, list[Run]]:
    """The runs of each chosen criterion, or of all nine."""
    chosen, target = choose_criteria(criteria), target_of(subject, quick_retries=True)
    with open_worlds(subject, logs, target=target) as worlds:
        runs = run_cases(cases_of(chosen, seed), worlds, jobs, on_case)
    return {name: [waived(run, target) for run in runs if run.part == name] for name in chosen}
