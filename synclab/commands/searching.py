"""The flags and report lines that `simulate`, `explore` and `shrink` share."""

import textwrap
import time
from collections.abc import Mapping
from enum import StrEnum

import typer

from simulator.core.durations import duration_seconds
from synclab.commands.common import say

_PROGRESS_SECONDS = 2


class ProfileName(StrEnum):
    clean = "clean"
    realistic = "realistic"
    hostile = "hostile"


def positive_seconds(text: str) -> float:
    try:
        seconds = duration_seconds(text)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None
    if not seconds:
        raise typer.BadParameter("it must be longer than 0s")
    return seconds


def tally(label: str, counts: Mapping[str, int]) -> str:
    return listed(label, [f"{name} {count:,}" for name, count in sorted(counts.items())])


def listed(label: str, entries: list[str]) -> str:
    """Wrapped between the entries only."""
    line = f"{label}: " + (", ".join(entry.replace(" ", "\0") for entry in entries) or "none")
    return textwrap.fill(line, 100, subsequent_indent="  ", break_on_hyphens=False).replace("\0", " ")


class Pulse:
    """Progress, every few seconds at most."""

    def __init__(self) -> None:
        self._last = time.monotonic()

    def say(self, template: str, *values: object) -> None:
        if time.monotonic() - self._last >= _PROGRESS_SECONDS:
            self._last = time.monotonic()
            say(template.format(*values))
