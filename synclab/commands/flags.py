"""The arguments and flags that commands share."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

from scenarios.dumps import DumpFormat
from simulator.core.durations import duration_seconds

if TYPE_CHECKING:
    from acceptance.engine.running import Subject


class StackName(StrEnum):
    local = "local"
    cluster = "cluster"
    docker = "docker"
    embedded = "embedded"
    virtual = "virtual"


class ProfileName(StrEnum):
    clean = "clean"
    realistic = "realistic"
    hostile = "hostile"


Stack = Annotated[StackName | None, Option(case_sensitive=False, help="Where to run.")]
RealStack = Annotated[
    StackName | None,
    Option(case_sensitive=False, metavar="local|cluster|docker", help="Where to run; else local."),
]
Target = Annotated[Path | None, Option(help="A target file that describes the sync; else the reference.")]
From = Annotated[
    Path | None, Option("--from", help="The target file of the old build, which an upgrade begins with.")
]
Contract = Annotated[
    Path | None, Option(help="A target file of which only the topics and the form of the messages are used.")
]
Mutant = Annotated[str | None, Option(help="Run a planted bug or a legal variant from `synclab mutants`.")]
Jobs = Annotated[
    int | None,
    Option(
        min=1,
        max=64,
        help="How many cases may run side by side on real servers; else what suits the machine.",
    ),
]
Seed = Annotated[int | None, Option(min=0, help="Repeat an earlier run.")]
Out = Annotated[Path | None, Option(help="The run's folder; else a new one in runs/.")]
TicketOut = Annotated[Path | None, Option("--out", help="Write report.html and report.md to this folder.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]

DUMPS = "Captures, or dumps of kcat -J, rpk, the console consumer, Kafbat UI, Redpanda Console or AKHQ; tables as CSV."
_TOPIC = "The topic or handbook of a dump that names none. Give it once, or once for each such file."
Dumps = Annotated[list[Path], Argument(metavar="FILE...", help=DUMPS)]
Topic = Annotated[list[str] | None, Option(help=_TOPIC)]
Format = Annotated[DumpFormat | None, Option(case_sensitive=False, help="Needed only where it is ambiguous.")]
Encoding = Annotated[str | None, Option(help="Of a dump that is not in UTF-8.")]


def read_subject(
    stack: str | None, target: Path | None, mutant: str | None, old: Path | None = None
) -> "Subject":
    """Raises UserError at once if these are wrong, so before the run's folder is touched."""
    from acceptance.engine.running import Subject, target_of  # too slow for the commands that run no sync

    target_of(subject := Subject(stack, target, mutant, old))
    return subject


def positive_seconds(text: str) -> float:
    if not (seconds := _seconds(text)):
        raise BadParameter("it must be longer than 0s")
    return seconds


def _seconds(text: str) -> float:
    try:
        return duration_seconds(str(text))
    except ValueError as error:
        raise BadParameter(str(error)) from None


USUAL_LAG = 15 * 60.0  # as the use case's alert
Lag = Annotated[
    float,
    Option(
        parser=_seconds, metavar="TIME", show_default="15m", help="What is younger than this is in flight."
    ),
]
