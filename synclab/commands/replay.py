"""`synclab replay`"""

from typing import Annotated

import typer

from acceptance.harness.running import Subject
from acceptance.incidents.replaying import replay
from scenarios.captures import read_captures
from synclab.commands import flags
from synclab.commands.console import again, announce_notes, announce_seed, finish
from synclab.reports.folder import open_folder
from synclab.reports.replayed import replay_keys, replay_text
from synclab.reports.runs import report_runs


def command(
    context: typer.Context,
    files: flags.Dumps,
    topic: flags.Topic = None,
    format: flags.Format = None,
    encoding: flags.Encoding = None,
    burst: Annotated[bool, typer.Option("--burst", help="Send all at once, not one at a time.")] = False,
    stack: flags.Stack = None,
    target: flags.Target = None,
    contract: flags.Contract = None,
    mutant: flags.Mutant = None,
    seed: flags.Seed = None,
    out: flags.Out = None,
    as_json: flags.Json = False,
) -> None:
    """Replay topic dumps on a sync, by default on `virtual`. A rightly rejected message is a pass."""
    capture = announce_notes(
        read_captures(files, topic=topic, format=format, encoding=encoding, target=contract or target)
    )
    subject = Subject(stack or (None if target else "virtual"), target, mutant)
    seed = announce_seed(seed or 0)
    folder = open_folder(out)
    run, production = replay(capture, subject, seed=seed, burst=burst, logs=folder.logs)
    repeat, keys = again(context, stack=subject.stack, seed=seed), replay_keys(capture, run, production)
    conclusion = report_runs(
        [run], folder, subject, seed, repeat, prelude_rounds=len(capture.prelude), more_keys=keys
    )
    finish(conclusion._replace(text=f"{replay_text(capture, run, production)}\n\n{conclusion.text}"), as_json)
