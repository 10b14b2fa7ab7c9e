"""`synclab accept`"""

from typing import Annotated

import typer

from acceptance.harness.criteria import choose_criteria
from acceptance.harness.running import Run
from acceptance.harness.suite import run_suite
from synclab.commands import flags
from synclab.commands.console import again, announce_seed, finish, say
from synclab.reports.folder import open_folder
from synclab.reports.runs import report_criteria


def command(
    context: typer.Context,
    criteria: Annotated[
        list[str] | None, typer.Argument(metavar="[AC]...", help="Such as AC2 AC7; else all nine.")
    ] = None,
    stack: flags.Stack = None,
    target: flags.Target = None,
    mutant: flags.Mutant = None,
    seed: flags.Seed = None,
    out: flags.Out = None,
    as_json: flags.Json = False,
) -> None:
    """Judge a sync by the acceptance criteria, AC1 to AC9."""
    chosen = choose_criteria(criteria or ())
    subject = flags.read_subject(stack, target, mutant)
    seed = announce_seed(seed)
    folder = open_folder(out)
    runs = run_suite(subject, seed, chosen, logs=folder.logs, on_run=_say_verdict)
    conclusion = report_criteria(runs, folder, subject, seed, again(context, seed=seed))
    say("")
    finish(conclusion, as_json)


def _say_verdict(criterion: str, run: Run) -> None:
    say(f"{criterion}  {run.status}  {run.script.name}")
