"""The `synclab` command."""

import gc
import signal
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from importlib import import_module
from importlib.metadata import version
from typing import Annotated, Any

import typer

from synclab.home import prefer_own_packages

COMMANDS = (
    "signoff",
    "accept",
    "run",
    "check",
    "simulate",
    "explore",
    "replay",
    "capture",
    "explain",
    "triage",
    "shrink",
    "load",
    "bench",
    "mutants",
    "init",
    "doctor",
    "up",
    "down",
)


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
        callback=_about,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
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


def main() -> None:
    # Unwinding, as for Ctrl-C, is what stops the servers.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # A run's objects live until it is judged. At Python's usual 700, looking through them took a third of a replay.
    gc.set_threshold(500_000)
    try:
        sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
        prefer_own_packages()
        build_app(sys.argv[1:])(prog_name="synclab")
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
