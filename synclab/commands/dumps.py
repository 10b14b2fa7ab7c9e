"""The dumps that a command was given, read by its flags."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import typer

from acceptance.audit.sources import Sources, read_dumps
from acceptance.incidents.excerpts import Dumps
from acceptance.incidents.incident import require_rebuildable
from scenarios.dumps import Capture, Reader
from scenarios.dumps.capture import Piece
from scenarios.dumps.dumps import capture_from
from scenarios.dumps.prelude import add_prelude
from simulator.core.memory import within_memory
from synclab.commands.console import announce_notes
from synclab.commands.flags import USUAL_LAG


def open_reader(context: typer.Context) -> Reader:
    given = context.params
    contract = given["contract"] or given.get("target")
    if given.get("stack") in (None, "virtual") and not given.get("target"):  # else servers may be started
        context.with_resource(within_memory())
    files, options = (
        list(map(Path, given["files"])),
        {name: given[name] for name in ("topic", "format", "encoding")},
    )
    return Reader(files, target=contract and Path(contract), **options)


def replayable(reader: Reader, pieces: list[Piece], *, strictly: bool = True) -> Capture:
    """In memory, with the steps that bring a sync to its state."""
    add_prelude(capture := capture_from(reader, pieces))
    require_rebuildable(capture, strictly=strictly)
    announce_notes(capture.notes)
    return capture


def into_store(
    context: typer.Context,
    reader: Reader,
    pieces: Iterable[Piece],
    *,
    for_audit: bool = False,
    keeps_messages: bool = False,
) -> Sources:
    lag = round(context.params["lag"] * 1000)
    reading = read_dumps(
        reader,
        pieces,
        lag=lag,
        in_turn=not for_audit,
        tables_are_now=for_audit,
        keeps_messages=keeps_messages,
    )
    return context.with_resource(reading)


def open_dumps(context: typer.Context) -> Dumps:
    given = context.params | {"contract": context.params["contract"] or context.params.get("target")}
    flags = [f"--topic={topic}" for topic in given["topic"] or ()]
    flags += [f"--{name}={given[name]}" for name in ("format", "encoding", "contract") if given[name]]
    flags += [f"--lag={given['lag']:g}s"] * (given["lag"] != USUAL_LAG)
    reader, journal = open_reader(context), list[Piece]()

    def pieces() -> Iterator[Piece]:
        for piece in reader:
            journal.extend([piece._replace(messages=[], rows=[])] if piece.journal else [])
            yield piece

    sources = into_store(context, reader, pieces(), keeps_messages=True)
    return Dumps(reader, sources, journal, [*map(str, context.params["files"]), *flags])
