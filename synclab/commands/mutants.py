"""synclab mutants"""

from typing import Annotated

import typer

from acceptance.proof import build_matrix, choose_rows
from synclab.commands import flags
from synclab.commands.console import announce_seed, finish, say
from synclab.render.folder import Conclusion, open_folder
from synclab.render.matrix import report_matrix


def command(
    names: Annotated[list[str] | None, typer.Argument(help="Mutants or variants; else all.")] = None,
    listing: Annotated[bool, typer.Option("--list", help="Only name and describe them.")] = False,
    slow: Annotated[bool, typer.Option("--slow", help="Also those that only real servers show.")] = False,
    stack: flags.Stack = flags.StackName.virtual,
    seed: flags.Seed = None,
    out: flags.Out = None,
    as_json: flags.Json = False,
) -> None:
    """Show that every planted bug is caught, and that no correct sync is failed."""
    rows = choose_rows(names or (), slow=slow or listing)
    if listing:
        described = [
            {"name": row.name, "breaks": row.breaks, "description": row.description} for row in rows.values()
        ]
        text = "\n".join(
            f"{row.name:32} {row.breaks or 'legal':5} {row.description}" for row in rows.values()
        )
        finish(Conclusion("pass", {"catalogue": described}, text), as_json)

    seed, folder = announce_seed(seed), open_folder(out)
    for done, row in enumerate(build_matrix(list(rows), str(stack), seed), 1):
        rows[row.name] = row
        outcome = ("caught" if row.caught else "MISSED") if row.breaks else row.verdict
        say(f"{done}/{len(rows)} {row.name}: {outcome}")
    finish(folder.conclude(report_matrix(list(rows.values()), str(stack), seed)), as_json)
