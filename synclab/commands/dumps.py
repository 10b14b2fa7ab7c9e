"""The dumps that a command was given, read by its flags."""

from pathlib import Path

import typer

from acceptance.incidents.incident import Incident
from scenarios.dumps import Capture, read_captures
from simulator.core.memory import within_memory
from synclab.commands.console import announce_notes


def read_dumps(context: typer.Context) -> Capture:
    given = context.params
    contract = given["contract"] or given.get("target")
    if given.get("stack") in (None, "virtual") and not given.get("target"):  # else servers may be started
        context.with_resource(within_memory())
    capture = read_captures(
        [Path(file) for file in given["files"]],
        topic=given["topic"],
        format=given["format"],
        encoding=given["encoding"],
        target=contract and Path(contract),
    )
    return announce_notes(capture)


def open_incident(context: typer.Context, capture: Capture | None = None) -> Incident:
    given = context.params | {"contract": context.params["contract"] or context.params.get("target")}
    flags = [f"--topic={topic}" for topic in given["topic"] or ()]
    flags += [f"--{name}={given[name]}" for name in ("format", "encoding", "contract") if given[name]]
    return Incident(capture or read_dumps(context), [*map(str, context.params["files"]), *flags])
