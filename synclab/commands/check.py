"""`synclab check`"""

from typing import Annotated

import typer

from acceptance.harness.checking import check_files
from synclab.commands import flags
from synclab.commands.console import finish
from synclab.reports.checked import report_checked


def command(
    files: Annotated[
        list[str], typer.Argument(metavar="FILE...", help="Scenarios, target files, or folders.")
    ],
    strict: Annotated[bool, typer.Option("--strict", help="Take a warning for a mistake.")] = False,
    as_json: flags.Json = False,
) -> None:
    """Tell every mistake and likely slip in scenarios and target files, with no server. A mistake exits with 2."""
    conclusion = report_checked(check_files(files), strict=strict)
    finish(conclusion, as_json, exit_code=0 if conclusion.verdict == "pass" else 2)
