"""`synclab bench`"""

from typing import Annotated

import typer

from load.bench import BenchPart, run_bench
from load.driver.trial import real_stack
from simulator.stacks import open_stack
from synclab.commands import flags
from synclab.commands.console import finish, say
from synclab.render.bench import report_bench
from synclab.render.folder import open_folder


def command(
    cities: Annotated[
        int | None,
        typer.Option(min=100, max=10_000_000, help="The backlog; else 100,000, or 300,000 with jdbc-sink."),
    ] = None,
    part: Annotated[
        list[BenchPart] | None, typer.Option(case_sensitive=False, help="Measure only this rate. Repeatable.")
    ] = None,
    repeats: Annotated[int, typer.Option(min=1, max=99, help="Each rate is the median of this many.")] = 3,
    stack: flags.RealStack = None,
    out: flags.Out = None,
    as_json: flags.Json = False,
) -> None:
    """Measure the reference against PostgreSQL and a JDBC sink, and the load generator against Java's."""
    name = real_stack(stack)
    folder = open_folder(out)
    with open_stack(name, folder.logs) as servers:
        bench = run_bench(servers, part or (), cities, repeats, say)
        conclusion = report_bench(bench, name, servers.versions)
    finish(folder.conclude(conclusion), as_json)
