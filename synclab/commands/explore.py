"""`synclab explore`"""

from typing import Annotated

import typer

from acceptance.engine.jobs import Engine
from acceptance.engine.running import Subject, open_worlds, target_of
from acceptance.search.explore import explore, summed
from acceptance.search.live import run_live, smallest
from scenarios.dumps.capture import counted
from simulator.core.machine import usable_cores
from synclab.commands import flags
from synclab.commands.console import ProgressPrinter, again, announce_seed, finish, keep_earlier, say
from synclab.render.folder import Conclusion, open_folder
from synclab.render.shrunk import save_shrunk
from synclab.render.text import listed, tally

_DEFAULT_RUNS = 500
_DEFAULT_LIVE_RUNS = 10


def command(
    context: typer.Context,
    seed: flags.Seed = None,
    runs: Annotated[
        int | None,
        typer.Option(
            min=1,
            help=f"Stop after this many runs.  [default: {_DEFAULT_RUNS}; {_DEFAULT_LIVE_RUNS} on real servers]",
        ),
    ] = None,
    duration: Annotated[
        float | None,
        typer.Option(parser=flags.positive_seconds, metavar="TIME", help="Stop after this long."),
    ] = None,
    profile: Annotated[
        flags.ProfileName, typer.Option(case_sensitive=False, help="The rates of traffic faults.")
    ] = flags.ProfileName.hostile,
    events: Annotated[int, typer.Option(min=1, max=100_000, help="The least messages in a run.")] = 200,
    stack: flags.Stack = None,
    target: flags.Target = None,
    mutant: flags.Mutant = None,
    out: flags.Out = None,
    as_json: flags.Json = False,
) -> None:
    """Search for a failure with random traffic, and shrink it.

    The reference is searched on the virtual stack, with crashes and outages too. --target and --stack search
    a sync on real servers, with hostile traffic alone.
    """
    seed, pulse = announce_seed(seed), ProgressPrinter()
    subject = Subject(stack or (None if target else "virtual"), target, mutant)
    sync = target_of(subject, quick_retries=True)
    folder = open_folder(out) if out or sync else None  # one that cannot be made must not cost a long search
    with open_worlds(subject, folder.logs if folder and sync else None, target=sync) as worlds:
        engine = Engine(worlds)
        found = explore(
            mutant,
            seed,
            runs=runs or (None if duration else _DEFAULT_LIVE_RUNS if sync else _DEFAULT_RUNS),
            seconds=duration,
            profile=profile,
            events=events,
            workers=1 if sync else usable_cores(),
            progress=lambda so_far: pulse.say("Run {:,}, {:,} events so far", so_far.runs, so_far.events),
            play=(lambda each: summed(*run_live(engine, sync, each, profile, events))) if sync else None,
        )
        if run := found.failure:
            say(f"Run {found.runs:,} did not pass; its seed is {run.script.seed}")
            shrunk = smallest(worlds, run) if found.verdict == "fail" else run
    folder, missed = folder or open_folder(out), found.not_reached(profile, with_faults=not sync)
    reached = [tally(name.replace("_", " ").capitalize(), counts) for name, counts in found.reached.items()]
    failures, blocks = [], ["\n".join([*reached, listed("Not reached", missed)])]
    if run:
        keep_earlier(file := folder.path / f"seed-{run.script.seed}.yaml")
        failure, text = save_shrunk(run.script, shrunk, file, subject)
        failures.append(failure)
        blocks.append(f"{text}\nThe whole run: {again(context, seed=run.script.seed, runs=1, duration=None)}")
    events_sent = counted(found.events, "event")
    hours = (
        f" and {events_sent}"
        if sync
        else f", {events_sent} and {found.virtual_seconds / 3600:,.1f} virtual hours"
    )
    blocks.append(
        f"{found.verdict.upper()}: {counted(found.runs, 'run')}{hours} in {found.wall_seconds:,.1f} s"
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
