"""What a shrunk script must still show: the same failure, or a chosen dead letter."""

from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from acceptance.checker.verdict import JudgedInput
from acceptance.engine.running import Run, run_and_judge
from acceptance.search.shrink import related_to, shrink
from scenarios.loading import parse_scenario
from scenarios.script import Drain, Script
from scenarios.writing import dump_scenario
from simulator.core.errors import UserError
from simulator.core.expectations import Expectation, ExpectRecord
from simulator.core.findings import Finding
from simulator.core.handbooks import COUNTRY_NOT_FOUND
from simulator.core.rig import Worlds
from simulator.virtual import VirtualWorlds

SECONDS = 60
Play = Callable[[Script], Run]


def failures(run: Run) -> list[Finding]:
    return [finding for finding in run.judgement.findings if finding.severity == "fail"]


def shrink_failure(worlds: Worlds, run: Run, seconds: float = SECONDS, *, fresh: bool = True) -> Run:
    """The run of the smallest script found that fails the same check as `run` first did."""
    if not failures(run):
        raise UserError(
            f"{run.script.name} does not fail (its verdict is {run.judgement.verdict}), so there is nothing "
            "to keep: name the sync that fails it with --mutant or --target, or a dead letter with --id"
        )
    play = partial(run_and_judge, worlds, fresh=fresh)
    script = _without_expectations(run.script)
    bare = run if script == run.script else play(script)
    if not failures(bare):
        return _shrink_unmet_expectation(play, run, seconds)
    first = failures(bare)[0]

    def fails(script: Script) -> bool:
        return any(finding.check == first.check for finding in failures(play(script)))

    return as_saved(play, shrink(bare.script, fails, record=first.record, seconds=seconds))


def _shrink_unmet_expectation(play: Play, run: Run, seconds: float) -> Run:
    """Without its messages any expectation is unmet, so more than the check must stay the same.

    The words of the finding do. And if the reference meets the expectation, it must go on meeting it.
    """
    first, reference = failures(run)[0], VirtualWorlds()
    reference_passes = run_and_judge(reference, run.script).judgement.verdict == "pass"

    def fails(script: Script) -> bool:
        return any(
            (finding.title, finding.differences) == (first.title, first.differences)
            for finding in failures(play(script))
        ) and not (reference_passes and failures(run_and_judge(reference, script)))

    return as_saved(play, shrink(run.script, fails, record=first.record, seconds=seconds))


def shrink_dead_letter(
    worlds: Worlds, script: Script, id: str | None, code: str | None, seconds: float = SECONDS
) -> Run:
    """Keep the last dead letter with this id and code. The script ends by expecting it."""
    script = _without_expectations(script)
    run = run_and_judge(worlds, related_to(script, id)) if id else None
    # A wrong sync may reject a record because of one that the rules do not relate to it.
    if run is None or not _dead_letters(run, id, code):
        run = run_and_judge(worlds, script)
    if not (letters := _dead_letters(run, id, code)):
        raise UserError(_why_none(run, id, code))
    culprit = letters[-1]
    assert culprit.kind is not None
    same = (culprit.message.key, culprit.message.value, culprit.code)

    def rejects(script: Script) -> bool:
        # The very message: without its earlier messages, a record could lose a code that it rightly held.
        judged_inputs = run_and_judge(worlds, script).judgement.judged_inputs
        return any(
            (judged.message.key, judged.message.value, judged.code) == same for judged in judged_inputs
        )

    record = (culprit.kind, culprit.id or "")
    script = shrink(run.script, rejects, record=record, seconds=seconds)
    drain = [Drain()] if culprit.code == COUNTRY_NOT_FOUND else []
    expected = ExpectRecord(*record, dead_letter=culprit.code, rule=culprit.rule)
    name = f"{culprit.kind} {culprit.id} is dead-lettered with {culprit.code}"
    return as_saved(
        partial(run_and_judge, worlds), replace(script, name=name, steps=(*script.steps, *drain, expected))
    )


def _dead_letters(run: Run, id: str | None, code: str | None) -> list[JudgedInput]:
    letters = [judged for judged in run.judgement.judged_inputs if judged.code and judged.kind and judged.id]
    return [judged for judged in letters if id in (None, judged.id) and code in (None, judged.code)]


def _why_none(run: Run, id: str | None, code: str | None) -> str:
    if id and not any(judged.id == id for judged in run.judgement.judged_inputs):
        return f"no message in {run.script.name} is about a record with the id {id!r}"
    others = ", ".join(sorted({judged.code or "" for judged in _dead_letters(run, id, None)}))
    wanted = f"{id!r} is never dead-lettered" if id else "nothing is dead-lettered"
    return f"in {run.script.name}, {wanted}" + (f" with {code}, only with {others}" if others else "")


def _without_expectations(script: Script) -> Script:
    return replace(script, steps=tuple(step for step in script.steps if not isinstance(step, Expectation)))


def as_saved(play: Play, script: Script) -> Run:
    """Run what a reader of the saved file will get, so that the report is true of the file."""
    return play(parse_scenario(dump_scenario(script), "the shrunk scenario"))
