"""`synclab explore`"""

from typing import Annotated

import typer

from acceptance.harness.running import Subject, open_rigs
from acceptance.harness.workers import usable_cores
from acceptance.search.explore import explore
from acceptance.search.goals import shrink_failure
from scenarios.captures.capture import counted
from synclab.commands import flags
from synclab.commands.console import Pulse, again, announce_seed, finish, say
from synclab.reports.folder import Conclusion, open_folder
from synclab.reports.shrunk import save_shrunk
from synclab.reports.text import listed, tally

_DEFAULT_RUNS = 500


def command(
    context: typer.Context,
    seed: flags.Seed = None,
    runs: Annotated[
        int | None, typer.Option(min=1, help=f"Stop after this many runs.  [default: {_DEFAULT_RUNS}]")
    ] = None,
    duration: Annotated[
        float | None,
        typer.Option(parser=flags.positive_seconds, metavar="TIME", help="Stop after this long."),
    ] = None,
    profile: Annotated[
        flags.ProfileName, typer.Option(case_sensitive=False, help="The rates of traffic faults.")
    ] = flags.ProfileName.hostile,
    events: Annotated[int, typer.Option(min=1, max=100_000, help="The least messages in a run.")] = 200,
    mutant: flags.Mutant = None,
    out: flags.Out = None,
    as_json: flags.Json = False,
) -> None:
    """Search for a failure with random traffic, crashes and outages on the virtual stack, and shrink it."""
    seed, pulse, subject = announce_seed(seed), Pulse(), Subject("virtual", mutant=mutant)
    if out:
        open_folder(out)  # a folder that cannot be made must not cost a long search
    found = explore(
        mutant,
        seed,
        runs=runs or (None if duration else _DEFAULT_RUNS),
        seconds=duration,
        profile=profile,
        events=events,
        workers=usable_cores(),
        progress=lambda so_far: pulse.say("Run {:,}, {:,} events so far", so_far.runs, so_far.events),
    )
    folder, missed = open_folder(out), found.not_reached(profile)
    reached = [tally(name.replace("_", " ").capitalize(), counts) for name, counts in found.reached.items()]
    failures, blocks = [], ["\n".join([*reached, listed("Not reached", missed)])]
    if run := found.failure:
        say(f"Run {found.runs:,} did not pass; its seed is {run.script.seed}")
        with open_rigs(subject) as rigs:
            shrunk = shrink_failure(rigs, run) if found.verdict == "fail" else run
        failure, text = save_shrunk(run.script, shrunk, folder.path / f"seed-{run.script.seed}.yaml", subject)
        failures.append(failure)
        blocks.append(f"{text}\nThe whole run: {again(context, seed=run.script.seed, runs=1, duration=None)}")
    blocks.append(
        f"{found.verdict.upper()}: {counted(found.runs, 'run')}, {counted(found.events, 'event')} and "
        f"{found.virtual_seconds / 3600:,.1f} virtual hours in {found.wall_seconds:,.1f} s"
    )
    result = {
        "seed": seed,
        "runs": found.runs,
        "events": found.events,
        "virtual_seconds": round(found.virtual_seconds, 3),
        "wall_seconds": round(found.wall_seconds, 3),
        "failures": failures,
        "reached": found.reached,
        "not_reached": missed,
    }
    finish(folder.conclude(Conclusion(found.verdict, result, "\n\n".join(blocks))), as_json)
