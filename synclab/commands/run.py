"""`synclab run`"""

from typing import Annotated

import msgspec
import typer

from acceptance.harness.running import Subject
from acceptance.harness.selection import play, read_selection
from scenarios import library
from synclab.commands.common import (
    JsonFlag,
    MutantFlag,
    OutFlag,
    SeedFlag,
    StackFlag,
    TargetFlag,
    finish,
    run_folder,
    say,
)
from synclab.reports import report_runs
from synclab.reports.text import clipped


def command(
    scenarios: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SCENARIO]...", help="Files, folders, bundled names, or a saved history to judge again."
        ),
    ] = None,
    list_only: Annotated[bool, typer.Option("--list", help="Name the bundled scenarios.")] = False,
    stack: StackFlag = None,
    target: TargetFlag = None,
    mutant: MutantFlag = None,
    seed: SeedFlag = None,
    out: OutFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Run scenarios, each on a fresh sync, and judge them. With none named, list the bundled ones."""
    if list_only or not scenarios:
        _list_library(as_json=as_json)
        return
    selection = read_selection(scenarios, seed)
    subject = Subject(stack and stack.value, target, mutant)
    seeds = list(dict.fromkeys(item.seed for item in selection))
    say(f"Seed: {', '.join(map(str, seeds))}")
    folder = run_folder(out)
    runs = []
    for run in play(selection, subject, folder / "logs"):
        runs.append(run)
        if len(selection) > 1:
            say(f"[{len(runs)}/{len(selection)}] {run.judgement.verdict}  {clipped(run.history.name, 120)}")
    again = ["synclab", "run", *scenarios, *subject.flags(), *([] if seed is None else ["--seed", str(seed)])]
    written = report_runs(runs, folder, subject, seeds[0], again)
    say("")
    finish(written.verdict, written.result, written.text, as_json=as_json)


def _list_library(*, as_json: bool) -> None:
    summaries = library.summaries()
    if as_json:
        listed = [{"name": name, "title": title, "covers": covers} for name, title, covers in summaries]
        print(msgspec.json.encode({"scenarios": listed}).decode())
        return
    width = max(len(name) for name, _, _ in summaries)
    for name, title, covers in summaries:
        print(f"{name:<{width}}  {title}" + (f" ({', '.join(covers)})" if covers else ""))
