"""`synclab replay`"""

from typing import Annotated

import typer

from acceptance.audit.judge import judge
from acceptance.audit.telling import production_finding
from acceptance.engine.running import Subject
from acceptance.incidents.replaying import Production, replay
from scenarios.dumps import Capture
from scenarios.dumps.dumps import every_piece
from simulator.core.errors import UserError
from synclab.commands import flags
from synclab.commands.console import again, announce_notes, announce_seed, finish
from synclab.commands.dumps import into_store, open_reader, replayable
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
    lag: flags.Lag = flags.USUAL_LAG,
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
    capture, compared = _read(context, production)
    subject = (
        Subject("virtual")
        if production
        else flags.read_subject(stack or (None if target else "virtual"), target, mutant)
    )
    seed = announce_seed(seed or 0)
    folder = open_folder(out)
    run = replay(capture, subject, seed=seed, burst=burst, logs=folder.logs)
    repeat = again(context, stack=None if production else subject.stack, seed=seed)
    finish(report_replay(capture, run, compared, folder, subject, seed, repeat), as_json)


def _read(context: typer.Context, alone: bool) -> tuple[Capture, Production]:
    reader = open_reader(context)
    pieces = every_piece(reader)
    capture = replayable(reader, pieces, strictly=not alone)
    if not (capture.outputs or (alone and capture.state)):
        return capture, Production(None, [], alone)
    audit = judge(into_store(context, reader, pieces), lambda _: True)
    announce_notes(audit.doubts)
    capture.notes += audit.doubts
    return capture, Production(
        audit, [production_finding(audit, it, judged=True) for it in audit.differences], alone
    )
