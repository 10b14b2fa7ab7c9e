"""`synclab accept`"""

import time
from typing import Annotated

import typer

from acceptance.engine.criteria import cases_of, choose_criteria, run_criteria
from synclab.commands import flags
from synclab.commands.console import Progress, again, announce_seed, finish, say
from synclab.render.folder import open_folder
from synclab.render.runs import report_criteria


def command(
    context: typer.Context,
    criteria: Annotated[
        list[str] | None, typer.Argument(metavar="[AC]...", help="Such as AC2 AC7; else all nine.")
    ] = None,
    stack: flags.Stack = None,
    target: flags.Target = None,
    mutant: flags.Mutant = None,
    jobs: flags.Jobs = None,
    seed: flags.Seed = None,
    out: flags.Out = None,
    as_json: flags.Json = False,
) -> None:
    """Judge a sync by the acceptance criteria, AC1 to AC9."""
    chosen = choose_criteria(criteria or ())
    subject = flags.read_subject(stack, target, mutant)
    seed = announce_seed(seed)
    folder = open_folder(out)
    progress = Progress(len(cases_of(chosen, seed)))
    began = time.monotonic()
    runs = run_criteria(subject, seed, chosen, logs=folder.logs, jobs=jobs, on_case=progress)
    conclusion = report_criteria(
        runs, folder, subject, seed, again(context, seed=seed), time.monotonic() - began
    )
    say("")
    finish(conclusion, as_json)
