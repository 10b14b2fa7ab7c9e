"""One sign-off's sync and servers, on which each part runs its cases."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property

from msgspec import structs

from acceptance.checker.verdict import Finding, Judgement, worst
from acceptance.harness.case_runner import CaseRunner
from acceptance.harness.running import Run
from acceptance.signoff.evidence import times_tested
from acceptance.signoff.requirements import meant, named
from scenarios.script import Script
from simulator.core.expectations import ExpectMetric
from simulator.core.history import History, Setup
from simulator.core.rig import RigFactory
from simulator.live import LiveRig
from simulator.live.factory import LiveRigs
from simulator.target import Target


@dataclass
class Session:
    rigs: RigFactory
    target: Target | None  # None on `virtual`
    seed: int
    own: Sequence[Script]  # the team's scenarios
    keep: Callable[[Run, Counter[str]], None]

    @cached_property
    def runner(self) -> CaseRunner:
        return CaseRunner(self.rigs, self.seed)

    @cached_property
    def setup(self) -> Setup:
        with self.rigs.rig(seed=self.seed, fresh=False) as rig:
            return rig.setup

    def start_afresh(self) -> None:
        """The next case meets a sync that has counted and logged nothing yet, if it is ours to start."""
        if isinstance(self.rigs, LiveRigs):
            self.rigs.discard_shared()

    @contextmanager
    def live_rig(self) -> Iterator[LiveRig]:
        with self.rigs.rig(seed=self.seed, fresh=False) as rig:
            assert isinstance(rig, LiveRig)
            yield rig

    def run(self, script: Script, *, fresh: bool = False) -> None:
        if lacking := self._lacking(script):
            self.cannot(script, lacking)
        else:
            self.count(self.runner.run_script(script, fresh=fresh))

    def count(self, run: Run, more: Iterable[str] = ()) -> None:
        """A case that was not judged to its end has put nothing to the test."""
        tested = Counter(more)
        if run.judgement.verdict != "inconclusive" and not run.failed_as_expected:
            raced = run.script.instances > 1 and any(id.startswith("INV-") for id in run.script.covers)
            tested += times_tested(run.history, raced=raced)
            tested.update(
                id
                for word in run.script.covers
                if (id := meant(word)) and not tested[id] and self._vouches(run, id)
            )
        for expected in (
            ()
            if run.judgement.verdict == "inconclusive"
            else (each for round in run.history.rounds for each in round.expectations)
        ):
            if isinstance(expected, ExpectMetric) and (id := named(expected.rule or "")):
                tested[id] = max(tested[id], expected.at_least)
        self.keep(run, tested)

    def _vouches(self, run: Run, id: str) -> bool:
        """Our own cases count by what they caused. A criterion's case and a team's scenario count by their word."""
        return id.startswith("AC") or any(run.script is script for script in self.own)

    def cannot(self, script: Script, why: str) -> None:
        finding = Finding("inconclusive", "not-run", "", f"not run: {why}")
        self.keep(self.without_a_script(script.name, script.covers, [finding]), Counter())

    def without_a_script(
        self, name: str, covers: Sequence[str], findings: list[Finding], seconds: float = 0
    ) -> Run:
        script, history = (
            Script(name, (), self.seed, covers=tuple(covers)),
            History(name, self.seed, self.setup),
        )
        return with_findings(Run(script, history, Judgement("pass", [], [], {}), seconds), findings)

    def _lacking(self, script: Script) -> str:
        """Known before any test record is written to someone else's sync."""
        if self.target is None or self.target.starts:
            return ""
        needed = (fault.name for fault in script.faults if not fault.optional)
        if absent := [
            f"faults.{name}" for name in dict.fromkeys(needed) if name not in self.target.settings.faults
        ]:
            return f"add {', '.join(absent)} to the target file"
        if script.instances > 1:
            with self.live_rig() as rig:
                if rig.sync.rival_consumers() < script.instances:
                    return f"run {script.instances} instances of the sync, each with partitions of Talent's topics"
        return ""


def with_findings(run: Run, findings: Sequence[Finding]) -> Run:
    """Its scenario alone would not show these again, so it is left without steps."""
    verdict = worst([run.judgement.verdict, *(each.severity for each in findings if each.severity != "note")])
    judgement = structs.replace(run.judgement, verdict=verdict, findings=[*run.judgement.findings, *findings])
    return replace(
        run, judgement=judgement, script=structs.replace(run.script, steps=()) if findings else run.script
    )
