"""Proves the judge: what fails each mutant, and that no variant is failed."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import get_args

from acceptance.checker.verdict import Verdict, worst
from acceptance.engine.case import Case
from acceptance.engine.criteria import run_criteria
from acceptance.engine.jobs import run_cases
from acceptance.engine.running import Run, Subject, open_worlds
from acceptance.engine.workers import worker_pool
from acceptance.example import TARGET_FILE
from acceptance.mutants import MUTANTS, VARIANTS, find
from acceptance.search.explore import explore
from acceptance.signoff.parts import cases_of, sign_off
from acceptance.signoff.requirements import Part
from acceptance.signoff.settings import read_plan
from scenarios import library
from scenarios.loading import load_scenario
from simulator.core.machine import usable_cores

EXAMPLE = "separate-example"
EXAMPLE_DESCRIPTION = "A separately written sync with other tables, camelCase and the envelope in headers."
SEARCH, SIGN_OFF = "explore", "signoff"
SEARCH_RUNS = 25
# It holds ten times the messages of all the others together.
_LONG_SCENARIOS = ("soak",)
# The tags of those that run as criteria, that need servers, or that only a mutant which is still not caught is worth.
_NOT_USUAL = ("criteria", "servers", "concurrency", "bulk")


@dataclass
class MutantResult:
    name: str
    description: str
    breaks: str | None = None  # None for a legal variant
    ruling: bool = False
    verdicts: dict[str, Verdict] = field(
        default_factory=dict
    )  # of each criterion and scenario, and the search
    rules: set[str] = field(default_factory=set)  # that its failures cite
    first_finding: str = ""
    part: str = ""  # the first part of a sign-off that fails it

    @property
    def caught_by(self) -> list[str]:
        return [judge for judge, verdict in self.verdicts.items() if verdict == "fail"]

    @property
    def caught(self) -> bool:
        """At the criterion or rule that it declared, and by a sign-off. Only a `fail` counts."""
        return bool(self.part) and (self.breaks in self.caught_by or self.breaks in self.rules)

    @property
    def verdict(self) -> Verdict:
        """Whether the harness judged it rightly."""
        if self.breaks is None:
            return worst(self.verdicts.values())
        return "pass" if self.caught else "fail"

    def add(self, judge: str, runs: Sequence[Run]) -> None:
        runs = [run for run in runs if run.counts]
        self.verdicts[judge] = worst(run.judgement.verdict for run in runs)
        for finding in (finding for run in runs for finding in run.judgement.findings):
            if finding.severity == "fail":
                self.rules.add(finding.rule)
            if finding.severity != "note" and not self.first_finding:
                self.first_finding = f"{judge}: {finding.title} (rule {finding.rule})"


def choose_rows(names: Sequence[str], *, slow: bool = False) -> dict[str, MutantResult]:
    """Empty rows, by name. No names choose all but the slow ones, which need servers."""
    usual = [each.name for each in (*MUTANTS, *VARIANTS) if slow or not each.needs_servers]
    return {row.name: row for row in map(_row, names or [*usual, EXAMPLE])}


def _row(name: str) -> MutantResult:
    if name == EXAMPLE:
        return MutantResult(EXAMPLE, EXAMPLE_DESCRIPTION)
    mutant = find(name)
    return MutantResult(mutant.name, mutant.description, mutant.breaks, mutant.strict)


@cache
def _usual_scenarios() -> list[Case]:
    left_out = {file for tag in _NOT_USUAL for file in library.files_tagged(tag)}
    files = (file for name in library.names() if name not in _LONG_SCENARIOS and (file := library.path(name)))
    return [Case(load_scenario(file), file.stem) for file in files if file not in left_out]


def _try_scenarios(row: MutantResult, subject: Subject) -> None:
    with open_worlds(subject) as worlds:
        for run in run_cases(_usual_scenarios(), worlds):
            row.add(run.part, [run])


def _try_parts(row: MutantResult, subject: Subject, parts: Collection[str], seed: int) -> None:
    """`parts` may also name single bundled cases."""
    plan = read_plan(subject, (), alerts="observability" in parts)
    cases = [
        case
        for part in plan.parts
        for case in cases_of(part, plan, seed)
        if part in parts or (case.file and case.file.stem in parts)
    ]
    # Side by side, the first case to fail need not be the one that shows what the mutant breaks.
    for run in sign_off(subject, plan, cases, fail_fast=subject.stack == "virtual").runs:
        if run.verdict == "fail":
            row.add(SIGN_OFF, [run])
            row.part = run.part


def _try_mutant(stack: str, seed: int, name: str) -> MutantResult:
    row, mutant = _row(name), find(name)
    subject = Subject(None if mutant.needs_servers and stack == "virtual" else stack, mutant=name)
    if mutant.on_servers:
        _try_parts(row, subject, [mutant.on_servers], seed)
        return row
    for criterion, runs in run_criteria(subject, seed).items():
        row.add(criterion, runs)
    row.part = "criteria" if row.caught_by else ""
    if subject.stack == "virtual":
        _try_scenarios(row, subject)
        search = explore(name, seed, runs=SEARCH_RUNS)
        row.verdicts[SEARCH] = search.verdict
        if search.failure:
            row.add(SEARCH, [search.failure])
    if not row.caught and not mutant.needs_servers:
        _try_parts(row, subject, set(get_args(Part)) - {"criteria"}, seed)
    return row


def _try_example(stack: str | None, seed: int) -> MutantResult:
    row = _row(EXAMPLE)
    for criterion, runs in run_criteria(Subject(stack, TARGET_FILE), seed).items():
        row.add(criterion, runs)
    return row


def build_matrix(names: Sequence[str], stack: str, seed: int) -> Iterator[MutantResult]:
    """Rows come as they are done. The example mostly waits on servers, so it runs here, beside the workers."""
    workers = usable_cores() if stack == "virtual" else 1
    with worker_pool(workers) as pool:
        rows = pool.map(partial(_try_mutant, stack, seed), [name for name in names if name != EXAMPLE])
        if EXAMPLE in names:
            yield _try_example(None if stack == "virtual" else stack, seed)
        yield from rows
