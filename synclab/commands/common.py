"""Flags and habits that the commands share."""

import secrets
import sys
from datetime import datetime
from enum import StrEnum
from itertools import count
from pathlib import Path
from typing import Annotated, Any, NoReturn

import msgspec
import typer

from acceptance.checker.verdict import EXIT_CODE, Verdict
from simulator.core.text import printable


class StackName(StrEnum):
    local = "local"
    docker = "docker"
    embedded = "embedded"
    virtual = "virtual"


StackFlag = Annotated[StackName | None, typer.Option("--stack", case_sensitive=False, help="Where to run.")]
RealStackFlag = Annotated[
    StackName | None,
    typer.Option("--stack", case_sensitive=False, metavar="local|docker", help="Where to run; else local."),
]
TargetFlag = Annotated[
    Path | None, typer.Option("--target", help="A target file that describes the sync; else the reference.")
]
MutantFlag = Annotated[
    str | None, typer.Option("--mutant", help="Run a planted bug or a legal variant from `synclab mutants`.")
]
SeedFlag = Annotated[int | None, typer.Option("--seed", min=0, help="Repeat an earlier run.")]
OutFlag = Annotated[Path | None, typer.Option("--out", help="The run's folder; else a new one in runs/.")]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]


def say(text: str) -> None:
    """Progress goes to standard error, which leaves standard output to the result."""
    print(printable(text), file=sys.stderr, flush=True)


def announce_seed(seed: int | None) -> int:
    seed = secrets.randbelow(1_000_000) if seed is None else seed
    say(f"Seed: {seed}")
    return seed


def run_folder(out: Path | None, *, keep_verdict: bool = False) -> Path:
    """An earlier verdict goes at once: if this run breaks off, a pipeline would take it for this one's."""
    if out is not None:
        out.mkdir(parents=True, exist_ok=True)
        for name in () if keep_verdict else ("report.html", "junit.xml", "result.json"):
            (out / name).unlink(missing_ok=True)
        return out
    stamp = datetime.now().strftime("%Y-%m-%dT%H%M%S")
    for attempt in count(1):
        folder = Path("runs", stamp if attempt == 1 else f"{stamp}-{attempt}")
        try:
            folder.mkdir(parents=True)
            break
        except FileExistsError:
            continue
    return folder


def finish(verdict: Verdict, result: dict[str, Any], text: str, *, as_json: bool) -> NoReturn:
    """Print the result for a person or a pipeline, and exit with the verdict's code."""
    print(msgspec.json.encode({"verdict": verdict, **result}).decode() if as_json else printable(text))
    raise typer.Exit(EXIT_CODE[verdict])
