"""Errors that end a command with one message and exit code 2."""

from collections.abc import Sequence
from pathlib import Path


class UserError(Exception):
    """Something that the person running the command can put right."""


class SetupError(UserError):
    """A server, program or target cannot be had or reached."""


class InputError(UserError):
    """A file holds something wrong; the message says where."""

    def __init__(self, problem: str, file: Path | str, line: int | None = None, field: str = "") -> None:
        super().__init__(problem, file, line, field)
        self.problem, self.file, self.line, self.field = problem, file, line, field

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else str(self.file)
        return ": ".join(part for part in (place, self.field, self.problem) if part)


class InputErrors(InputError):
    """Several mistakes, to be told at once. Its own place is the first one's."""

    def __init__(self, found: Sequence[InputError]) -> None:
        super().__init__(found[0].problem, found[0].file, found[0].line, found[0].field)
        self.args, self.found = (found,), found

    def __str__(self) -> str:
        return "\nerror: ".join(map(str, self.found))


def refuse(mistakes: Sequence[InputError]) -> None:
    if mistakes:
        raise InputErrors(mistakes)
