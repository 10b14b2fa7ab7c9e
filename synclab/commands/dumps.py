"""The arguments and flags of the commands that read dumps."""

from pathlib import Path
from typing import Annotated

import typer

from scenarios.captures import Capture, DumpFormat, read_captures
from synclab.commands.common import say

DumpFiles = Annotated[
    list[Path],
    typer.Argument(
        metavar="FILE...",
        help="Captures, or dumps of kcat -J, rpk, the console consumer, Kafbat UI or Redpanda Console.",
    ),
]
TopicFlag = Annotated[
    list[str] | None,
    typer.Option(
        "--topic",
        help="The topic or handbook of a dump that names none. Give it once, or once for each such file.",
    ),
]
FormatFlag = Annotated[
    DumpFormat | None,
    typer.Option("--format", case_sensitive=False, help="Needed only where it is ambiguous."),
]
EncodingFlag = Annotated[str | None, typer.Option("--encoding", help="Of a dump that is not in UTF-8.")]


def read_dumps(
    files: list[Path],
    topic: list[str] | None,
    format: DumpFormat | None,
    encoding: str | None,
    target: Path | None = None,
) -> Capture:
    """Read the dumps, and tell the user what was noted on the way."""
    capture = read_captures(files, topic=topic, format=format, encoding=encoding, target=target)
    for note in capture.notes:
        say(f"note: {note}")
    return capture
