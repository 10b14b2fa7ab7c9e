"""`synclab run`"""

from typing import Annotated

import typer

from acceptance.harness.running import Subject
from acceptance.harness.selection import play, read_selection
from scenarios import library
from synclab.commands import flags
from synclab.commands.console import again, finish, say
from synclab.reports.folder import Conclusion, open_folder
from synclab.reports.runs import report_runs
from synclab.reports.text import clipped


def command(
    context: typer.Context,
    scenarios: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SCENARIO]...", help="Files, folders, bundled names, or a saved history to judge again."
        ),
    ] = None,
    list_only: Annotated[bool, typer.Option("--list", help="Name the bundled scenarios.")] = False,
    stack: flags.Stack = None,
    target: flags.Target = None,
    mutant: flags.Mutant = None,
    seed: flags.Seed = None,
    out: flags.Out = None,
    as_json: flags.Json = False,
) -> None:
    """Run scenarios, each on a fresh sync, and judge them. With none named, list the bundled ones."""
    if list_only or not scenarios:
        finish(_library(), as_json)
    selection = read_selection(scenarios, seed)
    subject = Subject(stack, target, mutant)
    seeds = list(dict.fromkeys(item.seed for item in selection))
    say(f"Seed: {', '.join(map(str, seeds))}")
    folder = open_folder(out)
    runs = []
    for run in play(selection, subject, folder.logs):
        runs.append(run)
        if len(selection) > 1:
            say(f"[{len(runs)}/{len(selection)}] {run.judgement.verdict}  {clipped(run.history.name, 120)}")
    conclusion = report_runs(runs, folder, subject, seeds[0], again(context))
    say("")
    finish(conclusion, as_json)


def _library() -> Conclusion:
    summaries = library.summaries()
    width = max(len(name) for name, _, _ in summaries)
    lines = [
        f"{name:<{width}}  {title}" + (f" ({', '.join(covers)})" if covers else "")
        for name, title, covers in summaries
    ]
    keys = [{"name": name, "title": title, "covers": covers} for name, title, covers in summaries]
    return Conclusion("pass", {"scenarios": keys}, "\n".join(lines))
