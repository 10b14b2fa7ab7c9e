"""`synclab bench`"""

import os
from typing import Annotated, Any

import msgspec
import typer

from load.bench import FORMAT_VERSION, RATIOS, Bench, Part, run_bench
from load.driver.trial import real_stack
from simulator.stacks import open_stack
from synclab.commands.common import JsonFlag, OutFlag, RealStackFlag, finish, run_folder, say


def command(
    cities: Annotated[int, typer.Option(min=100, max=10_000_000, help="The size of the backlog.")] = 100_000,
    part: Annotated[
        list[Part] | None, typer.Option(case_sensitive=False, help="Measure only this rate. Repeatable.")
    ] = None,
    repeats: Annotated[int, typer.Option(min=1, max=99, help="Each rate is the median of this many.")] = 3,
    stack: RealStackFlag = None,
    out: OutFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Measure the reference against PostgreSQL's limit, and the load generator against Java's."""
    name = real_stack(stack)
    folder = run_folder(out)
    with open_stack(name, folder / "logs") as servers:
        bench = run_bench(servers, part or list(Part), cities, repeats, say)
        versions = servers.versions
    keys: dict[str, Any] = {
        "version": FORMAT_VERSION,
        **{ratio: bench.ratio(ratio) for ratio in RATIOS},
        "parts": {
            each.value: {"rate": bench.rate(each), "peak_rss_mb": bench.peak_rss_mb(each), "samples": samples}
            for each, samples in bench.samples.items()
        },
        "failure": bench.failure or None,
        "stack": name,
        "versions": versions,
        "cores": os.cpu_count(),
    }
    (folder / "result.json").write_bytes(msgspec.json.encode({"verdict": bench.verdict, **keys}))
    finish(bench.verdict, keys, _text(bench), as_json=as_json)


def _text(bench: Bench) -> str:
    lines = []
    for part, samples in bench.samples.items():
        if rates := [sample.rate for sample in samples]:
            memory = f", sync at most {peak:.0f} MB" if (peak := bench.peak_rss_mb(part)) else ""
            spread = f"{min(rates):,.0f} to {max(rates):,.0f}; {samples[0].events:,} events{memory}"
            lines.append(f"{part:<32}{bench.rate(part):>9,.0f} events/s  ({spread})")
    for name, (_, _, least) in RATIOS.items():
        if (ratio := bench.ratio(name)) is not None:
            goal = f" {'is below' if bench.falls_short(name) else 'reaches'} {least:g}" if least else ""
            lines.append(f"{name:<32}{ratio:>9.2f}{goal}")
    return "\n".join([*lines, ": ".join(filter(None, (bench.verdict.upper(), bench.failure)))])
