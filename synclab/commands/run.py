"""`synclab run`"""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import typer

from acceptance.engine.selection import ScenarioFilter, play, read_files
from scenarios import library
from simulator.core.errors import UserError
from simulator.core.history import History
from synclab.commands import flags
from synclab.commands.console import Progress, again, finish, say
from synclab.render.folder import open_folder
from synclab.render.listing import report_listing
from synclab.render.runs import report_runs


def command(
    context: typer.Context,
    scenarios: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SCENARIO]...", help="Files, folders, bundled names, or a saved history to judge again."
        ),
    ] = None,
    list_only: Annotated[bool, typer.Option("--list", help="Name the scenarios, and run none.")] = False,
    tag: Annotated[list[str] | None, typer.Option(help="Only those with this tag. Repeatable.")] = None,
    skip_tag: Annotated[list[str] | None, typer.Option(help="None with this tag. Repeatable.")] = None,
    covers: Annotated[list[str] | None, typer.Option(help="Only those that cover this, such as AC4.")] = None,
    name: Annotated[
        list[str] | None, typer.Option(help="Only those with this in their or their file's name.")
    ] = None,
    stack: flags.Stack = None,
    target: flags.Target = None,
    old: flags.From = None,
    mutant: flags.Mutant = None,
    jobs: flags.Jobs = None,
    seed: flags.Seed = None,
    out: flags.Out = None,
    as_json: flags.Json = False,
) -> None:
    """Run scenarios, each on a fresh sync, and judge them. With none named or chosen, list the bundled ones."""
    choice = ScenarioFilter(tag or (), skip_tag or (), covers or (), name or ())
    names = scenarios or [str(library.path(each)) for each in library.names()]
    of_a_sync = {"--stack": stack, "--target": target, "--from": old, "--mutant": mutant, "--seed": seed}
    if not (list_only or scenarios or any(choice)):
        _refuse_flags(of_a_sync | {"--out": out}, "no scenario is named; name one, or list them with --list")
        list_only = True
    if list_only:
        finish(report_listing(read_files(names, seed, choice, steps=False)), as_json)

    if not (scenarios or old or "upgrade" in choice.tags):  # those of the library need two builds
        choice = choice._replace(skipped_tags=[*choice.skipped_tags, "upgrade"])
    selection = read_files(names, seed, choice)
    if all(isinstance(item, History) for _, item in selection):
        _refuse_flags(of_a_sync, "a saved history is only judged again; to test a sync, name a scenario")
    subject = flags.read_subject(stack, target, mutant, old)
    seeds = list(dict.fromkeys(item.seed for _, item in selection))
    say(f"Seed: {', '.join(map(str, seeds))}")
    folder = open_folder(out, inputs=map(Path, names))
    began = time.monotonic()
    runs = play(selection, subject, folder.logs, jobs, Progress(len(selection)))
    conclusion = report_runs(
        runs, folder, subject, seeds[0], again(context), seconds=time.monotonic() - began
    )
    say("")
    finish(conclusion, as_json)


def _refuse_flags(values: Mapping[str, object], why: str) -> None:
    if given := [flag for flag, value in values.items() if value is not None]:
        raise UserError(f"{' and '.join(given)} cannot apply: {why}")
