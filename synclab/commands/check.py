"""`synclab check`"""

from typing import Annotated

import typer

from acceptance.engine.checking import check_files
from acceptance.signoff.settings import read_waivers
from synclab.commands import flags
from synclab.commands.console import finish
from synclab.render.checked import report_checked


def command(
    files: Annotated[
        list[str], typer.Argument(metavar="FILE...", help="Scenarios, target files, or folders.")
    ],
    as_json: flags.Json = False,
) -> None:
    """Tell every mistake in scenarios and target files, with no server. A mistake exits with 2."""
    conclusion = report_checked(check_files(files, read_waivers))
    finish(conclusion, as_json, exit_code=0 if conclusion.verdict == "pass" else 2)
