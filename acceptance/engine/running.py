"""Run and judge: script, then rig, then history, then verdict."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import structs

from acceptance.checker import adding, judge
from acceptance.checker.verdict import Judgement, Verdict
from acceptance.engine.known_failures import surprise
from acceptance.engine.strikes import Results
from scenarios.runner import record
from scenarios.script import Script
from simulator.core.errors import UserError
from simulator.core.findings import Finding
from simulator.core.history import History, Round, Setup
from simulator.core.rig import Fresh, Rig, Worlds

if TYPE_CHECKING:
    from acceptance.mutants import Mutant
    from simulator.target import Target


@dataclass(frozen=True)
class Subject:
    """Which sync to run, and where: the flags `--stack`, `--target`, `--mutant` and `--from`."""

    stack: str | None = None
    target: Path | None = None
    mutant: str | None = None  # or a legal variant
    old: Path | None = None  # the target file of the build to upgrade from

    def flags(self) -> list[str]:
        """The flags that choose this subject again."""
        chosen = {"--stack": self.stack, "--target": self.target, "--mutant": self.mutant, "--from": self.old}
        return [word for flag, value in chosen.items() if value for word in (flag, str(value))]


@dataclass(frozen=True)
class Run:
    script: Script
    history: History
    judgement: Judgement  # of the sync, whether or not it was expected to fail
    seconds: float = field(default=0, compare=False)  # by the clock, even on `virtual`
    not_applicable: str = ""  # why the sync's contract has no room for it; it then counts for nothing
    waiver: str = ""  # why the team lets it go untested; it then counts for nothing too
    part: str = ""  # and `file`: of its case
    file: Path | None = None
    tested: Mapping[str, int] = field(default_factory=dict)  # requirements, in ways that no history shows
    keys: Mapping[str, object] = field(default_factory=dict)  # that it adds to a sign-off's result
    strikes: Results = field(default_factory=dict)  # of a flow

    @property
    def counts(self) -> bool:
        return not (self.not_applicable or self.waiver)

    @property
    def failed_as_expected(self) -> bool:
        return bool(self.script.known_failure) and self.verdict == "pass"

    @property
    def checked_nothing(self) -> bool:
        """None of its expectations could be checked."""
        expected = sum(len(round.expectations) for round in self.history.rounds)
        return (
            0 < expected <= sum(it.check == "not-checked" and it.severity != "note" for it in self.findings)
        )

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
        if self.waiver:
            return "waived"
        return "expected failure" if self.failed_as_expected else self.verdict


def _mutant_of(subject: Subject) -> "Mutant | None":
    if subject.mutant is None:
        return None
    from acceptance.mutants import find  # slow: it imports the whole reference

    return find(subject.mutant)


def target_of(subject: Subject, *, quick_retries: bool = False) -> "Target | None":
    """None on `virtual`. `quick_retries` shortens the reference's retry budget, so that it can be waited out."""
    if subject.target and (subject.mutant or subject.stack == "virtual"):
        other = "--mutant" if subject.mutant else "--stack virtual"
        raise UserError(f"--target names another sync, but {other} runs the reference: leave one out")
    if subject.old and subject.stack in ("virtual", "embedded"):
        raise UserError("an upgrade needs real servers: use --stack local")
    mutant = _mutant_of(subject)
    if subject.stack == "virtual":
        if mutant and mutant.needs_servers:
            raise UserError(f"{mutant.name} shows only on real servers: use --stack local")
        return None

    from simulator.target import load_target, reference_target
    from simulator.target.builds import with_old_build

    target = _on_servers(subject, mutant, quick_retries)
    if subject.old:
        return with_old_build(target, load_target(subject.old))
    if mutant and mutant.on_servers == "upgrade":
        return with_old_build(target, reference_target(quick_retries=quick_retries))
    return target


def _on_servers(subject: Subject, mutant: "Mutant | None", quick_retries: bool) -> "Target":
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
def open_worlds(
    subject: Subject, logs: Path | None = None, *, quick_retries: bool = False, target: "Target | None" = None
) -> Iterator[Worlds]:
    """`target` is the subject's, if that has been read already."""
    if target := target or target_of(subject, quick_retries=quick_retries):
        from simulator.live import open_live_worlds

        with open_live_worlds(subject.stack, target, logs) as worlds:
            yield worlds
        return

    from simulator.virtual import VirtualWorlds

    if mutant := _mutant_of(subject):
        yield VirtualWorlds(mutant.parts, mutant.name, strict=mutant.strict, blind=mutant.blind)
    else:
        yield VirtualWorlds()


def run_and_judge(worlds: Worlds, script: Script, *, fresh: Fresh = True) -> Run:
    with worlds.rig(seed=script.seed, instances=script.instances, fresh=fresh, faults=script.faults) as rig:
        return play_and_judge(script, rig)


def play_and_judge(script: Script, rig: Rig, after_round: Callable[[Round], None] = lambda _: None) -> Run:
    began = time.monotonic()
    fitted, reason = (script, "") if rig.setup.stack == "virtual" else _fit_to_target(script, rig)
    if reason:
        return replace(not_run(script, rig.setup, reason), not_applicable=reason)
    history = record(fitted, rig, after_round)
    run = Run(script, history, judge_in_full(history, rig), time.monotonic() - began)
    if "AC9" not in script.covers:
        return run
    from acceptance.engine.schemas import schema_findings  # slow to import

    return with_findings(run, schema_findings(history))


def with_findings(run: Run, findings: Sequence[Finding]) -> Run:
    """For what the checker cannot find in a history. It is saved there, so that judging it again gives the same."""
    if not findings:
        return run
    history = structs.replace(run.history, findings=[*(run.history.findings or ()), *findings])
    return replace(run, history=history, judgement=adding(run.judgement, findings))


def without_traffic(script: Script, setup: Setup, findings: Sequence[Finding]) -> Run:
    history = History(script.name, script.seed, setup, findings=list(findings))
    return Run(script, history, judge(history))


def _fit_to_target(script: Script, rig: Rig) -> tuple[Script, str]:
    from acceptance.engine.fitting import fit_script
    from simulator.live import LiveRig

    if not isinstance(rig, LiveRig):
        return script, ""
    rig.wire.namespace.send_words_as_uuids(but_for=script.verbatim)
    fitted, reason = fit_script(script, rig.wire.codec)
    rig.wire.fitted = set() if reason else {message.value for message in fitted.messages}
    return fitted, reason


def not_run(script: Script, setup: Setup, reason: str) -> Run:
    return without_traffic(script, setup, [Finding("inconclusive", "not-run", "", f"not run: {reason}")])


def judge_in_full(history: History, rig: Rig) -> Judgement:
    """Adds late outputs to the history for as long as one that is owed may still come."""
    judgement = judge(history)
    while judgement.owed and (late := rig.late_outputs()):
        history.rounds[-1].seen.published.extend(late)
        judgement = judge(history)
    return judgement
