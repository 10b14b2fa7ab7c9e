"""`synclab audit`"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from acceptance.audit.judge import judge, with_blind_spots
from acceptance.audit.plan import plan
from acceptance.audit.sources import Progress, Sources
from scenarios.dumps import Reader
from scenarios.dumps.capture import Piece
from simulator.core.errors import UserError
from synclab.commands import flags
from synclab.commands.console import again, announce_notes, finish
from synclab.commands.dumps import into_store, open_reader
from synclab.render.audited import report_audit, write_metrics
from synclab.render.folder import open_folder


def command(
    context: typer.Context,
    files: Annotated[list[Path] | None, typer.Argument(metavar="[FILE]...", help=flags.DUMPS)] = None,
    target: Annotated[
        Path | None, typer.Option(help="The target file of a running sync, which is only read.")
    ] = None,
    lag: flags.Lag = flags.USUAL_LAG,
    metrics: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the counts for Prometheus's textfile collector."),
    ] = None,
    topic: flags.Topic = None,
    format: flags.Format = None,
    encoding: flags.Encoding = None,
    contract: flags.Contract = None,
    out: flags.Out = None,
    as_json: flags.Json = False,
) -> None:
    """Name the records that are wrong in production now, with their causes and a plan to mend them.

    It compares Talent's topics, the replica and the outgoing topics, and changes nothing. With no files and no
    --target it reads the servers that the HANDBOOK_SYNC_ variables name, or else the stack of `synclab up`.
    """
    if files and target:
        raise UserError("give dumps or --target, not both; --contract says how dumps are encoded")
    if not files and (topic or format or encoding or contract):
        raise UserError("--topic, --format, --encoding and --contract are about dumps: name the files")
    if metrics and (metrics.is_dir() or not metrics.parent.is_dir()):
        raise UserError(f"--metrics {metrics}: name a file in a folder that exists")
    if metrics and any(
        file and metrics.resolve() == file.resolve() for file in (*(files or ()), target, contract)
    ):
        raise UserError(f"--metrics {metrics} would overwrite the input: choose another file")
    with _progress_bar() as progress:
        if files:
            reader = open_reader(context)
            sources = into_store(context, reader, _counted(reader, progress), for_audit=True)
        else:
            sources = _read_running(context, target, lag, progress)
        audit = with_blind_spots(judge(sources, lambda _: False, progress))
    announce_notes(sources.notes)
    made = plan(audit)
    conclusion = report_audit(audit, made, open_folder(out, inputs=files or ()), again(context))
    if metrics:
        write_metrics(audit, made, metrics)
    finish(conclusion, as_json)


def _read_running(context: typer.Context, file: Path | None, lag: float, progress: Progress) -> Sources:
    from acceptance.audit.running import read_running  # Kafka's and PostgreSQL's clients are slow to import
    from scenarios.dumps.source import find_source

    target = find_source(file, None, None, None, kafka=True, database=True, ways="dumps, or --target FILE")
    return context.with_resource(read_running(target, round(lag * 1000), progress))


def _counted(reader: Reader, progress: Progress) -> Iterator[Piece]:
    total = sum(dump.file.stat().st_size for dump in reader.dumps)
    for piece in reader:
        yield piece
        progress("Reading", sum(dump.position for dump in reader.dumps), total)


@contextmanager
def _progress_bar() -> Iterator[Progress]:
    """Only on a terminal: cron would mail it."""
    if not sys.stderr.isatty():
        yield lambda *_: None
        return
    import rich.console
    import rich.progress

    with rich.progress.Progress(console=rich.console.Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Reading", total=None)
        yield lambda what, done, total: bar.update(task, description=what, completed=done, total=total + 1)
