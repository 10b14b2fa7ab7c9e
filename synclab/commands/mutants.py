"""synclab mutants"""

from typing import Annotated

import msgspec
import typer

from acceptance.checker.verdict import worst
from acceptance.mutants import MUTANTS, VARIANTS, find
from acceptance.mutants.matrix import EXAMPLE, EXAMPLE_DESCRIPTION, Row, build_matrix
from synclab.commands.common import (
    JsonFlag,
    OutFlag,
    SeedFlag,
    StackFlag,
    StackName,
    announce_seed,
    finish,
    run_folder,
    say,
)
from synclab.reports.matrix import matrix_json, matrix_text


def command(
    names: Annotated[list[str] | None, typer.Argument(help="Mutants or variants; else all.")] = None,
    listing: Annotated[bool, typer.Option("--list", help="Only name and describe them.")] = False,
    stack: StackFlag = StackName.virtual,
    seed: SeedFlag = None,
    out: OutFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Show that every planted bug is caught, and that no correct sync is failed."""
    known = {
        each.name: Row(each.name, each.description, each.breaks, each.strict)
        for each in (*MUTANTS, *VARIANTS)
    }
    known[EXAMPLE] = Row(EXAMPLE, EXAMPLE_DESCRIPTION)
    chosen = list(dict.fromkeys(name if name == EXAMPLE else find(name).name for name in names or known))
    if listing:
        rows = [known[name] for name in chosen]
        described = [{"name": row.name, "breaks": row.breaks, "description": row.description} for row in rows]
        text = "\n".join(f"{row.name:32} {row.breaks or 'legal':5} {row.description}" for row in rows)
        finish("pass", {"catalogue": described}, text, as_json=as_json)

    seed, folder = announce_seed(seed), run_folder(out)
    for done, row in enumerate(build_matrix(chosen, str(stack), seed), 1):
        known[row.name] = row
        say(
            f"{done}/{len(chosen)} {row.name}: {('caught' if row.caught else 'MISSED') if row.breaks else row.verdict}"
        )
    rows = [known[name] for name in chosen]
    verdict, result = worst(row.verdict for row in rows), {"stack": stack, "seed": seed, **matrix_json(rows)}
    (folder / "result.json").write_bytes(msgspec.json.encode({"verdict": verdict, **result}))
    finish(verdict, result, matrix_text(rows), as_json=as_json)
