"""Run and judge: script, then rig, then history, then verdict."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from acceptance.checker import judge
from acceptance.checker.catalogue import CHECKS
from acceptance.checker.verdict import Finding, Judgement, Verdict
from acceptance.harness.known_failures import surprise
from scenarios.runner import record
from scenarios.script import Script
from simulator.core.errors import UserError
from simulator.core.history import History, Round, Setup
from simulator.core.rig import Rig, RigFactory

if TYPE_CHECKING:
    from acceptance.mutants import Mutant
    from simulator.target import Target


@dataclass(frozen=True)
class Subject:
    """Which sync to run, and where: the flags `--stack`, `--target` and `--mutant`."""

    stack: str | None = None
    target: Path | None = None
    mutant: str | None = None  # or a legal variant

    def flags(self) -> list[str]:
        """The flags that choose this subject again."""
        chosen = {"--stack": self.stack, "--target": self.target, "--mutant": self.mutant}
        return [word for flag, value in chosen.items() if value for word in (flag, str(value))]


@dataclass(frozen=True)
class Run:
    script: Script
    history: History
    judgement: Judgement  # of the sync, whether or not it was expected to fail
    seconds: float = field(default=0, compare=False)  # by the clock, even on `virtual`
    not_applicable: str = ""  # why the sync's contract has no room for it; it then counts for nothing

    @property
    def failed_as_expected(self) -> bool:
        return bool(self.script.known_failure) and self.verdict == "pass"

    @property
    def checked_nothing(self) -> bool:
        """It passed, but none of its expectations could be checked."""
        expected = sum(len(round.expectations) for round in self.history.rounds)
        unchecked = sum(finding.check == "not-checked" for finding in self.judgement.findings)
        return self.verdict == "pass" and 0 < expected <= unchecked and not self.failed_as_expected

    @property
    def findings(self) -> list[Finding]:
        first = surprise(self.script, self.judgement)
        return [first, *self.judgement.findings] if first else self.judgement.findings

    @property
    def verdict(self) -> Verdict:
        """What it counts as: a known failure does not block while it fails as it says."""
        if not self.script.known_failure or self.judgement.verdict == "inconclusive":
            return self.judgement.verdict
        if surprise(self.script, self.judgement):
            return "fail"
        return "inconclusive" if any(each.severity == "inconclusive" for each in self.findings) else "pass"

    @property
    def status(self) -> str:
        """The verdict as people are shown it."""
        if self.not_applicable:
            return "not applicable"
        if self.checked_nothing:
            return "not checked"
        return "expected failure" if self.failed_as_expected else self.verdict


def _mutant_of(subject: Subject) -> "Mutant | None":
    if not subject.mutant:
        return None
    from acceptance.mutants import find  # slow: it imports the whole reference

    return find(subject.mutant)


def target_of(subject: Subject, *, quick_retries: bool = False) -> "Target | None":
    """None on `virtual`. `quick_retries` shortens the reference's retry budget, so that it can be waited out."""
    if subject.target and (subject.mutant or subject.stack == "virtual"):
        other = "--mutant" if subject.mutant else "--stack virtual"
        raise UserError(f"--target names another sync, but {other} runs the reference: leave one out")
    mutant = _mutant_of(subject)
    if subject.stack == "virtual":
        if mutant and mutant.needs_servers:
            raise UserError(f"{mutant.name} shows only on real servers: use --stack local")
        return None

    from simulator.target import load_target, reference_target

    if subject.target:
        return load_target(subject.target)
    if mutant is None:
        return reference_target(quick_retries=quick_retries)
    return reference_target(
        program=mutant.program,
        name=mutant.name,
        strict=mutant.strict,
        quick_retries=quick_retries,
        changes=mutant.changes,
    )


@contextmanager
def open_rigs(
    subject: Subject, logs: Path | None = None, *, quick_retries: bool = False, target: "Target | None" = None
) -> Iterator[RigFactory]:
    """`target` is the subject's, if that has been read already."""
    if target := target or target_of(subject, quick_retries=quick_retries):
        from simulator.live import open_live_rigs

        with open_live_rigs(subject.stack, target, logs) as rigs:
            yield rigs
        return

    from simulator.virtual import VirtualRigs

    if mutant := _mutant_of(subject):
        yield VirtualRigs(mutant.parts, mutant.name, strict=mutant.strict, blind=mutant.blind)
    else:
        yield VirtualRigs()


def run_and_judge(rigs: RigFactory, script: Script, *, fresh: bool = True) -> Run:
    began = time.monotonic()
    with rigs.rig(seed=script.seed, instances=script.instances, fresh=fresh, faults=script.faults) as rig:
        run = play_and_judge(script, rig)
    return replace(run, seconds=time.monotonic() - began)


def play_and_judge(script: Script, rig: Rig, after_round: Callable[[Round], None] = lambda _: None) -> Run:
    began = time.monotonic()
    fitted, reason = (script, "") if rig.setup.stack == "virtual" else _fit_to_target(script, rig)
    if reason:
        return replace(not_run(script, rig.setup, reason), not_applicable=reason)
    history = record(fitted, rig, after_round)
    return Run(script, history, judge_in_full(history, rig), time.monotonic() - began)


def _fit_to_target(script: Script, rig: Rig) -> tuple[Script, str]:
    from acceptance.harness.fitting import fit_script
    from simulator.live import LiveRig

    if not isinstance(rig, LiveRig):
        return script, ""
    rig.wire.namespace.send_words_as_uuids(but_for=script.verbatim)
    return fit_script(script, rig.wire.codec)


def not_run(script: Script, setup: Setup, reason: str) -> Run:
    finding = Finding(CHECKS["not-run"].severity(setup), "not-run", "", f"not run: {reason}")
    return Run(script, History(script.name, script.seed, setup), Judgement("inconclusive", [finding], [], {}))


def judge_in_full(history: History, rig: Rig) -> Judgement:
    """Adds late outputs to the history for as long as one that is owed may still come."""
    judgement = judge(history)
    while judgement.owed and (late := rig.late_outputs()):
        history.rounds[-1].seen.published.extend(late)
        judgement = judge(history)
    return judgement
