"""What commands print: progress on standard error, and the conclusion on standard output."""

import os
import secrets
import shlex
import shutil
import sys
import time
from itertools import count
from pathlib import Path
from typing import NoReturn

import typer

from acceptance.checker.verdict import EXIT_CODE
from acceptance.engine.case import Case
from acceptance.engine.running import Run
from simulator.core.text import printable
from synclab.render.folder import Conclusion
from synclab.render.text import clipped

_PROGRESS_SECONDS = 2


def say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def announce_seed(seed: int | None) -> int:
    seed = secrets.randbelow(1_000_000) if seed is None else seed
    say(f"Seed: {seed}")
    return seed


def announce_notes(notes: list[str]) -> None:
    for note in notes:
        say(f"note: {note}")


def keep_earlier(file: Path) -> None:
    """Copies aside a file that is about to be replaced."""
    if file.is_file() and file.stat().st_size:
        names = (file.with_name(f"{file.name}.bak{number if number > 1 else ''}") for number in count(1))
        copy = next(name for name in names if not os.path.lexists(name))
        shutil.copy2(file, copy)
        say(f"note: the earlier {file} is kept as {copy}")


class ProgressPrinter:
    """Progress, every few seconds at most."""

    def __init__(self) -> None:
        self._last = time.monotonic()

    def say(self, template: str, *values: object) -> None:
        if time.monotonic() - self._last >= _PROGRESS_SECONDS:
            self._last = time.monotonic()
            say(template.format(*values))


class Progress:
    """A line for each run, as its case ends."""

    def __init__(self, cases: int) -> None:
        self._cases, self._ended = cases, count(1)

    def __call__(self, case: Case, runs: list[Run]) -> None:
        place = f"[{next(self._ended)}/{self._cases}] {case.part}".strip()
        for run in runs if self._cases > 1 else ():
            say(f"{place}  {run.status}  {clipped(run.history.name, 120)}")


def again(context: typer.Context, **changed: object) -> str:
    """The command that repeats this one, with the `changed` flags, such as the seed that was drawn."""
    given = {**context.params, "out": None, "as_json": False, **changed}
    words = ["synclab", context.info_name or ""]
    for parameter in context.command.params:
        value = given[parameter.name or ""]
        flag = parameter.opts[:1] if parameter.param_type_name == "option" else []
        for each in value if isinstance(value, tuple | list) else [value]:
            if each != parameter.default:
                words += flag if each is True else [*flag, str(each)]
    return shlex.join(words)


def finish(conclusion: Conclusion, as_json: bool, *, exit_code: int | None = None) -> NoReturn:
    try:
        print(conclusion.json().decode() if as_json else printable(conclusion.text), flush=True)
    except BrokenPipeError:  # as under `| head`; Python would try the pipe again on leaving
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    raise typer.Exit(EXIT_CODE[conclusion.verdict] if exit_code is None else exit_code)
