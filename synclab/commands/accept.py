"""`synclab accept`"""

from typing import Annotated

import typer

from acceptance.harness.criteria import choose_criteria
from acceptance.harness.running import Run, Subject
from acceptance.harness.suite import run_suite
from synclab.commands.common import (
    JsonFlag,
    MutantFlag,
    OutFlag,
    SeedFlag,
    StackFlag,
    TargetFlag,
    announce_seed,
    finish,
    run_folder,
    say,
)
from synclab.reports import report_criteria


def command(
    criteria: Annotated[
        list[str] | None, typer.Argument(metavar="[AC]...", help="Such as AC2 AC7; else all nine.")
    ] = None,
    stack: StackFlag = None,
    target: TargetFlag = None,
    mutant: MutantFlag = None,
    seed: SeedFlag = None,
    out: OutFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Judge a sync by the acceptance criteria, AC1 to AC9."""
    chosen = choose_criteria(criteria or ())
    subject = Subject(stack and stack.value, target, mutant)
    seed = announce_seed(seed)
    folder = run_folder(out)
    runs = run_suite(subject, seed, chosen, logs=folder / "logs", on_run=_say_verdict)
    again = ["synclab", "accept", *(chosen if criteria else ()), *subject.flags(), "--seed", str(seed)]
    written = report_criteria(runs, folder, subject, seed, again)
    say("")
    finish(written.verdict, written.result, written.text, as_json=as_json)


def _say_verdict(criterion: str, run: Run) -> None:
    say(f"{criterion}  {run.judgement.verdict}  {run.script.name}")
