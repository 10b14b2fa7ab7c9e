"""Proves the judge: which criterion, scenario or search fails each mutant, and that no variant is failed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial

from acceptance.checker.verdict import Verdict, worst
from acceptance.example import TARGET_FILE
from acceptance.harness.running import Run, Subject, open_rigs, run_and_judge
from acceptance.harness.suite import run_suite
from acceptance.harness.workers import usable_cores, worker_pool
from acceptance.mutants import MUTANTS, VARIANTS, find
from acceptance.search.explore import explore
from scenarios import library
from scenarios.loading import load_scenario
from scenarios.script import Script

EXAMPLE = "separate-example"
EXAMPLE_DESCRIPTION = "A separately written sync with other tables, camelCase and the envelope in headers."
SEARCH = "explore"
SEARCH_RUNS = 25
# These hold ten times the messages of all the others together, so only a mutant that is left meets them.
_LONG_SCENARIOS = ("large-import", "soak")


@dataclass
class Row:
    name: str
    description: str
    breaks: str | None = None  # None for a legal variant
    ruling: bool = False
    verdicts: dict[str, Verdict] = field(
        default_factory=dict
    )  # of each criterion and scenario, and the search
    rules: set[str] = field(default_factory=set)  # that its failures cite
    first_finding: str = ""

    @property
    def caught_by(self) -> list[str]:
        return [judge for judge, verdict in self.verdicts.items() if verdict == "fail"]

    @property
    def caught(self) -> bool:
        """At the criterion or rule that it declared. Only a `fail` counts."""
        return self.breaks in self.caught_by or self.breaks in self.rules

    @property
    def verdict(self) -> Verdict:
        """Whether the harness judged it rightly."""
        if self.breaks is None:
            return worst(self.verdicts.values())
        return "pass" if self.caught else "fail"

    def add(self, judge: str, runs: Sequence[Run]) -> None:
        self.verdicts[judge] = worst(run.judgement.verdict for run in runs)
        for finding in (finding for run in runs for finding in run.judgement.findings):
            if finding.severity == "fail":
                self.rules.add(finding.rule)
            if finding.severity != "note" and not self.first_finding:
                self.first_finding = f"{judge}: {finding.title} (rule {finding.rule})"


def choose_rows(names: Sequence[str], *, slow: bool = False) -> dict[str, Row]:
    """Empty rows, by name. No names choose all but the slow variants, which need servers."""
    usual = [each.name for each in (*MUTANTS, *VARIANTS) if slow or not each.needs_servers]
    return {row.name: row for row in map(_row, names or [*usual, EXAMPLE])}


def _row(name: str) -> Row:
    if name == EXAMPLE:
        return Row(EXAMPLE, EXAMPLE_DESCRIPTION)
    mutant = find(name)
    return Row(mutant.name, mutant.description, mutant.breaks, mutant.strict)


@cache
def _scenario(name: str) -> Script:
    file = library.path(name)
    assert file is not None
    return load_scenario(file)


def _usual_scenarios() -> list[str]:
    names = (name for name in library.names() if name not in _LONG_SCENARIOS)
    return [name for name in names if "servers" not in _scenario(name).tags]


def _failovers(rule: str) -> list[str]:
    """A bug in how the database is reached shows only on real servers."""
    return [
        name
        for name in library.names()
        if "failover" in _scenario(name).tags and rule in _scenario(name).covers
    ]


def _try_scenarios(row: Row, subject: Subject, names: Sequence[str]) -> None:
    with open_rigs(subject, quick_retries=True) as rigs:
        for name in names:
            row.add(name, [run_and_judge(rigs, _scenario(name))])


def _try_mutant(stack: str, seed: int, name: str) -> Row:
    needs_servers = find(name).needs_servers
    row, subject = _row(name), Subject(None if needs_servers and stack == "virtual" else stack, mutant=name)
    for criterion, runs in run_suite(subject, seed).items():
        row.add(criterion, runs)
    if needs_servers:
        return row
    if stack == "virtual":
        _try_scenarios(row, subject, _usual_scenarios())
        search = explore(name, seed, runs=SEARCH_RUNS)
        row.verdicts[SEARCH] = search.verdict
        if search.failure:
            row.add(SEARCH, [search.failure])
    if not row.caught:
        _try_scenarios(row, subject, _LONG_SCENARIOS)
    if row.breaks and not row.caught and (failovers := _failovers(row.breaks)):
        _try_scenarios(row, Subject(None if stack == "virtual" else stack, mutant=name), failovers)
    return row


def _try_example(stack: str | None, seed: int) -> Row:
    row = _row(EXAMPLE)
    for criterion, runs in run_suite(Subject(stack, TARGET_FILE), seed).items():
        row.add(criterion, runs)
    return row


def build_matrix(names: Sequence[str], stack: str, seed: int) -> Iterator[Row]:
    """Rows come as they are done. The example mostly waits on servers, so it runs here, beside the workers."""
    workers = usable_cores() if stack == "virtual" else 1
    with worker_pool(workers) as pool:
        rows = pool.map(partial(_try_mutant, stack, seed), [name for name in names if name != EXAMPLE])
        if EXAMPLE in names:
            yield _try_example(None if stack == "virtual" else stack, seed)
        yield from rows
