"""A shrunk scenario: its file, and what is said about it."""

import shlex
from pathlib import Path
from typing import Any

from acceptance.engine.running import Run, Subject
from acceptance.search.goals import failures
from acceptance.search.shrink import size_of
from scenarios.script import Script
from scenarios.writing import dump_scenario
from synclab.render.cases import finding_keys
from synclab.render.terminal import FAILURES_A_CASE, finding_lines
from synclab.render.text import plain

_MOST_STEPS_SHOWN = 12


def save_shrunk(
    original: Script, shrunk: Run, file: Path, subject: Subject, before: int = 0
) -> tuple[dict[str, Any], str]:
    """Write the scenario, and return the result for a pipeline and the text for a person.

    `before` is the size of what it was shrunk from, if that was not the `original`.
    """
    again = shlex.join(["synclab", "run", str(file), *subject.flags()])
    scenario = dump_scenario(shrunk.script)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(f"# Again: {plain(again)}\n{scenario}".encode())
    before, steps, found = before or size_of(original), size_of(shrunk.script), failures(shrunk)
    result = {
        "seed": original.seed,
        "scenario": str(file),
        "steps": steps,
        "steps_before": before,
        "findings": list(map(finding_keys, found)),
        "again": again,
    }
    shown = found or [it for it in shrunk.findings if it.severity == "inconclusive"]
    findings = [line for it in shown[:FAILURES_A_CASE] for line in finding_lines(shrunk.script.name, it)]
    blocks = [
        "\n".join(findings),
        scenario.rstrip() if len(shrunk.script.steps) <= _MOST_STEPS_SHOWN else "",
        f"Shrunk from {before:,} messages, faults and actions to {steps:,}: {plain(str(file))}\n"
        f"Again: {plain(again)}",
    ]
    return result, "\n\n".join(block for block in blocks if block)
