"""`synclab load`"""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from acceptance.compare.saved import place_conditions
from acceptance.engine.running import Subject, target_of
from load.driver.capacity import find_capacity, needed_rate
from load.driver.faults import read_faults
from load.driver.gates import Gates, read_baseline, read_lag_limits, usual_lag_limits
from load.driver.result import Result
from load.driver.swarm import MOST_WORKERS, join, read_address
from load.driver.trial import Trial, open_servers, real_stack, run_trial
from load.worker.events import read_profile
from load.worker.plan import LoadShape, Plan, read_plan
from simulator.core.errors import UserError
from simulator.core.machine import describe_machine
from synclab.commands import flags
from synclab.commands.console import again, announce_seed, finish, say
from synclab.render.folder import HISTORY, open_folder, spare
from synclab.render.load import report_load, summary_of

_USUAL_OBJECTIVE = "p99=250ms"


def command(
    context: typer.Context,
    rate: Annotated[float, typer.Option(help="Events a second; where --find-capacity starts.")] = 1000,
    duration: Annotated[str, typer.Option(help="How long to send.")] = "30s",
    profile: Annotated[str, typer.Option(help="The traffic: clean, realistic or hostile.")] = "realistic",
    shape: Annotated[
        LoadShape, typer.Option(case_sensitive=False, help="The rate over time.")
    ] = LoadShape.steady,
    warm_up: Annotated[
        str | None,
        typer.Option(help="The first part of the run, left out of the lag; else a tenth, up to 10s."),
    ] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, max=MOST_WORKERS, help="Run a locust master and this many workers.")
    ] = None,
    listen: Annotated[
        str | None, typer.Option(help="HOST:PORT at which to wait for --workers on other machines.")
    ] = None,
    master: Annotated[
        str | None, typer.Option("--join", help="Be a worker of the run that listens at HOST:PORT.")
    ] = None,
    web: Annotated[bool, typer.Option("--web", help="Serve locust's web UI during the run.")] = False,
    max_lag: Annotated[
        list[str] | None,
        typer.Option(
            help="A gate such as p99=250ms, on p50, p95, p99 or max; else a sign-off's. Repeatable."
        ),
    ] = None,
    max_lost: Annotated[int, typer.Option(min=0, help="How many events may be lost.")] = 0,
    baseline: Annotated[
        Path | None,
        typer.Option(help="An earlier run's result.json or folder, whose lag or capacity must be held."),
    ] = None,
    fault: Annotated[
        list[str] | None, typer.Option(help="Such as 'freeze at 10s for 5s'. Repeatable.")
    ] = None,
    capacity: Annotated[
        bool,
        typer.Option(
            "--find-capacity", help=f"Search for the top rate that holds --max-lag ({_USUAL_OBJECTIVE})."
        ),
    ] = False,
    min_capacity: Annotated[
        float | None, typer.Option(min=1, help="Fail a search unless this many events a second hold.")
    ] = None,
    stack: flags.RealStack = None,
    target: flags.Target = None,
    mutant: flags.Mutant = None,
    seed: flags.Seed = None,
    out: flags.Out = None,
    as_json: flags.Json = False,
) -> None:
    """Measure how late changes reach downstream at a given rate, and whether any is lost."""
    stack_name = real_stack(stack)
    if master:
        say("Working for the run at that address, which gives the verdict ...")
        join(read_address("--join", master), target)
        return
    if min_capacity and not capacity:
        raise UserError("--min-capacity is a gate of --find-capacity: add that")
    if listen and capacity:
        raise UserError("workers that --join serve one run, and --find-capacity makes many: leave one out")
    spare([baseline], out)
    plan = read_plan(rate, duration, warm_up, shape, read_profile(profile), announce_seed(seed))
    limits = max_lag or ([_USUAL_OBJECTIVE] if capacity else [])
    faults, address = (
        read_faults(fault or (), plan.duration),
        read_address("--listen", listen) if listen else None,
    )
    subject = Subject(stack, target, mutant)
    sync = target_of(subject, quick_retries=True)
    assert sync  # the stack is real
    lag_ms = read_lag_limits(limits) or usual_lag_limits(sync, faults)
    place = place_conditions(sync.name, stack_name if sync.starts else "target", describe_machine())
    earlier = read_baseline(baseline, plan, place, faults, lag_ms if capacity else None) if baseline else None
    gates = Gates(lag_ms, max_lost, earlier)
    # A search is held to the baseline's capacity, and no trial to its lag.
    trial = Trial(
        plan,
        replace(gates, baseline=None) if capacity else gates,
        workers,
        faults,
        web,
        address,
        stoppable=not capacity,
    )
    folder = open_folder(out)
    keep_history = partial(folder.put, HISTORY)
    with open_servers(subject, folder.logs, sync) as worlds:

        def run_at(other: Plan) -> Result:
            result = run_trial(
                worlds, replace(trial, plan=other), folder.log("locust.log"), say, keep_history
            )
            if capacity:
                say(f"{other.rate:,.10g} events/s: {result.verdict}; {summary_of(result)}")
            return result

        search = find_capacity(run_at, plan, needed_rate(min_capacity, earlier)) if capacity else None
        result = search.shown if search else run_at(plan)

    finish(report_load(result, gates, search, folder, again(context, seed=plan.seed)), as_json)
