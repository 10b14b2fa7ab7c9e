"""`synclab upgrade`"""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from acceptance.engine.running import Subject
from acceptance.signoff.parts import cases_of, sign_off
from acceptance.signoff.settings import read_plan
from simulator.core.errors import UserError
from synclab.commands import flags
from synclab.commands.console import Progress, again, announce_seed, finish, say
from synclab.render.folder import open_folder
from synclab.render.signoff import report_signoff


def command(
    context: typer.Context,
    old: flags.From = None,
    new: Annotated[
        Path | None, typer.Option("--to", help="The target file of the new build; else the reference.")
    ] = None,
    stack: flags.RealStack = None,
    mutant: flags.Mutant = None,
    jobs: flags.Jobs = None,
    seed: flags.Seed = None,
    out: flags.Out = None,
    as_json: flags.Json = False,
) -> None:
    """Upgrade a sync from its old build under traffic, and go back again."""
    if new and mutant:
        raise UserError("--to and --mutant each name the new build: leave one out")
    subject = Subject(stack, new, mutant, old)
    plan = read_plan(subject, (), alerts=False, quick_retries=False)
    if "upgrade" not in plan.parts:
        raise UserError("give the target file of the old build, as in --from old.toml --to new.toml")
    plan, seed = replace(plan, parts=("upgrade",)), announce_seed(seed)
    cases, folder = cases_of("upgrade", plan, seed), open_folder(out)
    result = sign_off(subject, plan, cases, logs=folder.logs, jobs=jobs, on_case=Progress(len(cases)))
    say("")
    repeat = partial(again, context, seed=seed)
    finish(report_signoff(result, plan, None, folder, subject, seed, repeat), as_json)
