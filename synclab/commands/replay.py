"""`synclab replay`"""

from typing import Annotated

import typer

from acceptance.engine.running import Subject
from acceptance.incidents.production import compare_with_production
from acceptance.incidents.production_findings import production_finding
from acceptance.incidents.replaying import Production, replay
from scenarios.dumps import Capture
from simulator.core.errors import UserError
from synclab.commands import flags
from synclab.commands.console import again, announce_seed, finish
from synclab.commands.dumps import open_incident, read_dumps
from synclab.render.folder import open_folder
from synclab.render.replayed import report_replay


def command(
    context: typer.Context,
    files: flags.Dumps,
    topic: flags.Topic = None,
    format: flags.Format = None,
    encoding: flags.Encoding = None,
    burst: Annotated[bool, typer.Option("--burst", help="Send all at once, not one at a time.")] = False,
    production: Annotated[
        bool,
        typer.Option("--production", help="Judge only what production published."),
    ] = False,
    stack: flags.Stack = None,
    target: flags.Target = None,
    contract: flags.Contract = None,
    mutant: flags.Mutant = None,
    seed: flags.Seed = None,
    out: flags.Out = None,
    as_json: flags.Json = False,
) -> None:
    """Replay topic dumps on a sync, by default on `virtual`. It fails if that sync, or production, breaks a rule."""
    if production and (burst or mutant or stack not in (None, "virtual")):
        raise UserError(
            "--production judges the dumps and runs no other sync: drop --burst, --mutant and --stack"
        )
    capture = read_dumps(context)
    subject = (
        Subject("virtual")
        if production
        else flags.read_subject(stack or (None if target else "virtual"), target, mutant)
    )
    seed = announce_seed(seed or 0)
    folder = open_folder(out)
    compared = _compare(context, capture, production)
    run = replay(capture, subject, seed=seed, burst=burst, logs=folder.logs)
    repeat = again(context, stack=None if production else subject.stack, seed=seed)
    finish(report_replay(capture, run, compared, folder, subject, seed, repeat), as_json)


def _compare(context: typer.Context, capture: Capture, alone: bool) -> Production:
    if not capture.outputs:
        return Production(None, [], alone)
    incident = open_incident(context, capture)
    comparison = compare_with_production(incident)
    differences = comparison.differences if comparison else []
    return Production(
        comparison, [production_finding(incident, each, judged=True) for each in differences], alone
    )
