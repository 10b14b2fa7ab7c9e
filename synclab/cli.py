"""The `synclab` command."""

import ast
import gc
import re
import signal
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from importlib import import_module
from importlib.metadata import version
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from synclab.home import prefer_own_packages

_BY_USER = {
    "For QA": ("accept", "run", "check", "simulate", "explore", "mutants"),
    "For developers with an incident": ("audit", "capture", "explain", "triage", "replay", "shrink"),
    "For release engineers": ("signoff", "upgrade", "load", "compare", "bench"),
    "Set-up": ("init", "doctor", "up", "down"),
}
COMMANDS = tuple(name for names in _BY_USER.values() for name in names)


class _CommandsByUser(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for users, names in _BY_USER.items():
            with formatter.section(users):
                formatter.write_dl([(name.ljust(max(map(len, COMMANDS))), _purpose(name)) for name in names])


def _purpose(name: str) -> str:
    """The first sentence of a command's help, read without importing it."""
    module = ast.parse((Path(__file__).parent / "commands" / f"{name}.py").read_bytes())
    (command,) = (it for it in module.body if isinstance(it, ast.FunctionDef) and it.name == "command")
    return re.split(r"(?<=\.)\s", ast.get_docstring(command) or "")[0]


def _print_version(asked: bool) -> None:
    if asked:
        print(f"synclab {version('synclab')}")
        raise typer.Exit


def _about(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Show whether a handbook sync is correct and fast enough.

    Exit codes: 0 pass, 1 fail, 2 wrong input or set-up or a crash of synclab, 3 inconclusive.
    """


def build_app(arguments: list[str]) -> typer.Typer:
    app = typer.Typer(
        cls=_CommandsByUser,
        callback=_about,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    if arguments[:1] in (["--help"], ["--version"]):
        return app
    # Importing every command's libraries would add seconds to each start.
    for name in [name for name in (*COMMANDS, "pytest_child") if name in arguments[:1]] or COMMANDS:
        app.command(name)(_never_exiting_with_1(_command(name)))
    return app


def _command(name: str) -> Callable[..., None]:
    command: Callable[..., None] = import_module(f"synclab.commands.{name}").command
    return command


def _never_exiting_with_1(command: Callable[..., None]) -> Callable[..., None]:
    """Typer would end these two errors with 1, which says that the sync failed."""

    @wraps(command)
    def guarded(**flags: Any) -> None:
        try:
            command(**flags)
        except (EOFError, BrokenPipeError) as error:
            raise RuntimeError(str(error)) from error

    return guarded


def _refuse_empty(words: list[str]) -> None:
    """A pipeline's unset variable must not choose the default, such as the reference."""
    given = {*pairwise(words), *(word.partition("=")[::2] for word in words if "=" in word)}
    for flag in (
        "--target",
        "--from",
        "--to",
        "--mutant",
        "--contract",
        "--baseline",
        "--broker",
        "--database-url",
    ):
        if (flag, "") in given:
            from simulator.core.errors import UserError

            raise UserError(f"{flag} is empty: give it a value, or leave it out")


def main() -> None:
    # Unwinding, as for Ctrl-C, is what stops the servers.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # A run's objects live until it is judged. At Python's usual 700, looking through them took a third of a replay.
    gc.set_threshold(500_000)
    try:
        sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
        prefer_own_packages()
        _refuse_empty(sys.argv[1:])
        build_app(sys.argv[1:] or ["--help"])(prog_name="synclab")
    except Exception as error:
        with suppress(Exception):  # not even a closed pipe or a lack of memory may change the exit code
            _tell(error)
    sys.exit(2)


def _tell(error: Exception) -> None:
    from simulator.core.errors import UserError
    from simulator.core.memory import ADVICE
    from simulator.core.text import printable

    if isinstance(error, UserError | OSError):
        problem = (
            f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else error
        )
        print(printable(f"error: {problem}"), file=sys.stderr)
    elif isinstance(error, MemoryError):
        error.__traceback__ = error.__context__ = None  # its frames hold what filled the memory
        print(f"error: out of memory, which says nothing of the sync. {ADVICE}", file=sys.stderr)
    else:
        print(printable("".join(traceback.format_exception(error))), file=sys.stderr)
        print("error: synclab crashed, which says nothing of the sync", file=sys.stderr)
