"""The `synclab` command."""

import signal
import sys
from importlib import import_module
from importlib.metadata import version
from typing import Annotated

import typer

from simulator.core.errors import UserError
from simulator.core.text import printable

COMMANDS = (
    "accept",
    "run",
    "check",
    "simulate",
    "explore",
    "replay",
    "capture",
    "explain",
    "shrink",
    "load",
    "bench",
    "mutants",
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

    Exit codes: 0 pass, 1 fail, 2 wrong input or set-up, 3 inconclusive.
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
    for name in [name for name in COMMANDS if name in arguments[:1]] or COMMANDS:
        app.command(name)(import_module(f"synclab.commands.{name}").command)
    return app


def main() -> None:
    # Unwinding, as for Ctrl-C, is what stops the servers.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    try:
        build_app(sys.argv[1:])(prog_name="synclab")
    except (UserError, OSError) as error:
        problem = (
            f"{error.filename}: {error.strerror}"
            if isinstance(error, OSError) and error.filename
            else str(error)
        )
        print(f"error: {printable(problem)}", file=sys.stderr)
        sys.exit(2)
