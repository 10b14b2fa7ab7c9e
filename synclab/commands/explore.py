"""`synclab explore`"""

import shlex
from typing import Annotated, Any

import msgspec
import typer

from acceptance.harness.running import Run, Subject, open_rigs
from acceptance.harness.workers import usable_cores
from acceptance.search.explore import Exploration, explore
from acceptance.search.goals import shrink_failure
from scenarios.captures.capture import counted
from synclab.commands.common import (
    JsonFlag,
    MutantFlag,
    OutFlag,
    SeedFlag,
    announce_seed,
    finish,
    run_folder,
    say,
)
from synclab.commands.searching import ProfileName, Pulse, listed, positive_seconds, tally
from synclab.reports.shrunk import save_shrunk

_DEFAULT_RUNS = 500


def command(
    seed: SeedFlag = None,
    runs: Annotated[
        int | None, typer.Option(min=1, help=f"Stop after this many runs.  [default: {_DEFAULT_RUNS}]")
    ] = None,
    duration: Annotated[
        float | None, typer.Option(parser=positive_seconds, metavar="TIME", help="Stop after this long.")
    ] = None,
    profile: Annotated[
        ProfileName, typer.Option(case_sensitive=False, help="The rates of traffic faults.")
    ] = ProfileName.hostile,
    events: Annotated[int, typer.Option(min=1, max=100_000, help="The least messages in a run.")] = 200,
    mutant: MutantFlag = None,
    out: OutFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Search for a failure with random traffic, crashes and outages on the virtual stack, and shrink it."""
    seed, pulse, subject = announce_seed(seed), Pulse(), Subject("virtual", mutant=mutant)
    if out:
        run_folder(out)  # a folder that cannot be made must not cost a long search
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
    folder, missed = run_folder(out), found.not_reached(profile)
    failures, blocks = [], [_reached_text(found, missed)]
    if run := found.failure:
        say(f"Run {found.runs:,} did not pass; its seed is {run.script.seed}")
        with open_rigs(subject) as rigs:
            shrunk = shrink_failure(rigs, run) if found.verdict == "fail" else run
        failure, text = save_shrunk(run.script, shrunk, folder / f"seed-{run.script.seed}.yaml", subject)
        failures.append(failure)
        blocks.append(f"{text}\nThe whole run: {_whole_run_command(run, profile, events, mutant)}")
    blocks.append(
        f"{found.verdict.upper()}: {counted(found.runs, 'run')}, {counted(found.events, 'event')} and "
        f"{found.virtual_seconds / 3600:,.1f} virtual hours in {found.wall_seconds:,.1f} s"
    )
    result: dict[str, Any] = {
        "seed": seed,
        "runs": found.runs,
        "events": found.events,
        "virtual_seconds": round(found.virtual_seconds, 3),
        "wall_seconds": round(found.wall_seconds, 3),
        "failures": failures,
        "reached": found.reached,
        "not_reached": missed,
    }
    (folder / "result.json").write_bytes(msgspec.json.encode({"verdict": found.verdict, **result}))
    finish(found.verdict, result, "\n\n".join(blocks), as_json=as_json)


def _reached_text(found: Exploration, missed: list[str]) -> str:
    lines = [tally(name.replace("_", " ").capitalize(), counts) for name, counts in found.reached.items()]
    return "\n".join([*lines, listed("Not reached", missed)])


def _whole_run_command(run: Run, profile: str, events: int, mutant: str | None) -> str:
    flags = ["--seed", str(run.script.seed), "--runs", "1", "--profile", profile, "--events", str(events)]
    return shlex.join(["synclab", "explore", *flags, *Subject(mutant=mutant).flags()])
