"""`synclab signoff`"""

from functools import partial
from pathlib import Path
from typing import Annotated, get_args

import typer

from acceptance.harness.running import Subject
from acceptance.signoff.baseline import read_baseline
from acceptance.signoff.parts import PARTS, sign_off
from acceptance.signoff.requirements import Part
from acceptance.signoff.results import Case
from acceptance.signoff.settings import read_wishes
from load.driver.signoff import LoadPart, read_trial
from simulator.core.errors import UserError
from simulator.core.words import choose
from synclab.commands import flags
from synclab.commands.console import again, announce_seed, finish, say
from synclab.reports.folder import open_folder
from synclab.reports.signoff import report_signoff
from synclab.reports.text import clipped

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
        Path | None, typer.Option(metavar="DIR", help="An earlier sign-off's folder, to compare with.")
    ] = None,
    stack: flags.Stack = None,
    target: flags.Target = None,
    mutant: flags.Mutant = None,
    seed: flags.Seed = None,
    out: flags.Out = None,
    as_json: flags.Json = False,
) -> None:
    """Judge a sync by the whole use case, and write one report to hand in."""
    chosen, subject = _parts(only or _ALL), Subject(stack, target, mutant)
    if baseline and out and baseline.resolve() in (out.resolve(), (out / "result.json").resolve()):
        raise UserError(f"--out {out} would replace the baseline: choose another folder")
    if scenarios and "flows" not in chosen:
        raise UserError("your own scenarios run in the part `flows`: add --only flows")
    earlier = read_baseline(baseline) if baseline else None
    wishes = read_wishes(subject, scenarios or (), alerts="observability" in chosen)
    seed = announce_seed(seed)
    trial, folder = read_trial(wishes, seed), open_folder(out, inputs=map(Path, scenarios or ()))
    load = LoadPart(trial, folder.log("locust.log"), partial(folder.put, "histories/load.json"))

    def say_verdict(case: Case) -> None:
        place = f"[{chosen.index(case.part) + 1}/{len(chosen)}] {case.part}"
        say(f"{place}  {case.run.status}  {clipped(case.run.script.name, 120)}")

    parts = {part: PARTS.get(part, load) for part in chosen}
    result = sign_off(
        subject, wishes, parts, seed, logs=folder.logs, fail_fast=fail_fast, on_case=say_verdict
    )
    say("")
    repeat = partial(again, context, seed=seed)
    finish(report_signoff(result, wishes, load.lag_ms, earlier, folder, subject, seed, repeat), as_json)


def _parts(typed: list[str] | tuple[Part, ...]) -> list[Part]:
    try:
        named = {choose(f"part {word!r}", word, _ALL) for word in ",".join(typed).replace(",", " ").split()}
    except ValueError as error:
        raise UserError(f"--only: {error}") from None
    if not named:
        raise UserError(f"--only: choose from {', '.join(_ALL)}")
    return [part for part in _ALL if part in named]
