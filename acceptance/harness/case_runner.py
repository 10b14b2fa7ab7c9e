"""Runs the suite's cases on one sync, and keeps their runs."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from string import Template
from textwrap import dedent
from typing import Protocol

from msgspec import structs

from acceptance.harness.running import Run, not_run, run_and_judge
from acceptance.harness.schemas import schema_findings
from scenarios.loading import parse_scenario
from scenarios.script import Script
from simulator.core.expectations import Expectation
from simulator.core.history import Setup
from simulator.core.rig import RigFactory
from simulator.target import ProbeError, TargetLimit

# On a real sync that does not work at all, every case would wait out its own deadline.
STUCK_CASES_IN_A_ROW = 3


class Check(Protocol):
    def __call__(self, scenario: str, **values: str) -> None:
        """Run the scenario, with `values` for its `$names`, and fail the test unless it passes."""


@dataclass
class CaseRunner:
    rigs: RigFactory
    seed: int
    on_run: Callable[[str, Run], None] | None = None
    runs: dict[str, list[Run]] = field(default_factory=lambda: defaultdict(list))
    _stuck: list[Run] = field(default_factory=list)
    _setup: Setup | None = None  # once a case has run, which shows that the probes were set up right

    def run_case(self, criterion: str, scenario: str, **values: str) -> Run:
        text = Template(dedent(scenario)).substitute(values)
        script = parse_scenario(text, criterion, self.seed)
        # Line numbers count from the start of a Python string, so they would point nowhere.
        steps = tuple(
            structs.replace(step, line=None) if isinstance(step, Expectation) else step
            for step in script.steps
        )
        run = self.run_script(structs.replace(script, steps=steps, covers=(criterion,)))
        self.runs[criterion].append(run)
        if self.on_run:
            self.on_run(criterion, run)
        return run

    def run_script(self, script: Script, *, fresh: bool = False) -> Run:
        if len(self._stuck) == STUCK_CASES_IN_A_ROW:
            return not_run(script, self._stuck[-1].history.setup, "the sync stopped working in earlier cases")
        try:
            run = run_and_judge(self.rigs, script, fresh=fresh)
        except TargetLimit as limit:
            with self.rigs.rig(seed=script.seed, fresh=False) as rig:
                return not_run(script, rig.setup, str(limit))
        except ProbeError as error:
            if self._setup is None or self.rigs.stack != "target":
                raise
            return not_run(script, self._setup, f"the harness could not see the sync: {error}")
        self._setup = run.history.setup
        if run.not_applicable:
            return run
        stuck = self.rigs.stack != "virtual" and any(
            it.seen.stuck and not it.seen.blameless for it in run.history.rounds
        )
        self._stuck = [*self._stuck, run] if stuck else []
        return _with_schemas(run) if "AC9" in script.covers else run


def _with_schemas(run: Run) -> Run:
    findings = schema_findings(run.history)
    verdict = "fail" if any(each.severity == "fail" for each in findings) else run.judgement.verdict
    judgement = structs.replace(run.judgement, verdict=verdict, findings=run.judgement.findings + findings)
    return replace(run, judgement=judgement)
