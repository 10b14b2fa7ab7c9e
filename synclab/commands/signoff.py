"""`synclab signoff`"""

from functools import partial
from pathlib import Path
from typing import Annotated, get_args

import typer

from acceptance.compare.saved import read_run
from acceptance.engine.running import Subject
from acceptance.signoff.parts import cases_of, sign_off
from acceptance.signoff.requirements import Part
from acceptance.signoff.settings import read_plan
from load.driver.case import load_case, read_trial
from simulator.core.errors import UserError
from simulator.core.words import choose
from synclab.commands import flags
from synclab.commands.console import Progress, again, announce_seed, finish, say
from synclab.render.folder import open_folder, spare
from synclab.render.signoff import report_signoff

_ALL: tuple[Part, ...] = get_args(Part)


def command(
    context: typer.Context,
    scenarios: Annotated[
        list[str] | None,
        typer.Argument(metavar="[SCENARIO]...", help="Your own, which join in through `covers`."),
    ] = None,
    only: Annotated[
        list[str] | None, typer.Option(metavar="PART", help=f"Repeatable: {', '.join(_ALL)}.")
    ] = None,
    fail_fast: Annotated[
        bool, typer.Option("--fail-fast", help="Stop at the first case that fails.")
    ] = False,
    baseline: Annotated[
        Path | None, typer.Option(metavar="DIR", help="An earlier sign-off's folder, whose lag must be held.")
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
    """Judge a sync by the whole use case, and write one report to hand in."""
    chosen, subject = _parts(only or _ALL), Subject(stack, target, mutant, old)
    spare([baseline], out)
    if scenarios and "flows" not in chosen:
        raise UserError("your own scenarios run in the part `flows`: add --only flows")
    earlier = read_run(baseline, "the baseline", "signoff") if baseline else None
    plan = read_plan(subject, scenarios or (), alerts="observability" in chosen)
    if only and "upgrade" in chosen and "upgrade" not in plan.parts:
        raise UserError("the part `upgrade` needs the target file of the old build: add --from old.toml")
    chosen, seed = [part for part in chosen if part in plan.parts], announce_seed(seed)
    trial, folder = (
        read_trial(plan.target, seed, earlier),
        open_folder(out, inputs=map(Path, scenarios or ())),
    )
    cases = [case for part in chosen for case in cases_of(part, plan, seed)]
    if "load" in chosen:
        keep = partial(folder.put, "histories/load.json")
        cases.append(load_case(trial, folder.log("locust.log"), keep))
    progress = Progress(len(cases))
    result = sign_off(
        subject, plan, cases, logs=folder.logs, jobs=jobs, fail_fast=fail_fast, on_case=progress
    )
    say("")
    finish(
        report_signoff(result, plan, earlier, folder, subject, seed, partial(again, context, seed=seed)),
        as_json,
    )


def _parts(typed: list[str] | tuple[Part, ...]) -> list[Part]:
    try:
        named = {choose(f"part {word!r}", word, _ALL) for word in ",".join(typed).replace(",", " ").split()}
    except ValueError as error:
        raise UserError(f"--only: {error}") from None
    if not named:
        raise UserError(f"--only: choose from {', '.join(_ALL)}")
    return [part for part in _ALL if part in named]
