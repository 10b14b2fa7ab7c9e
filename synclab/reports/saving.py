"""Saves each run's history, and the scenario of each run that did not pass."""

import re
import shlex
from collections.abc import Mapping, Sequence
from hashlib import sha256
from pathlib import Path

from msgspec.structs import replace

from acceptance.harness.running import Run, Subject
from acceptance.harness.schemas import SCHEMA_CHECK
from scenarios.format import limits
from scenarios.script import Script
from scenarios.writing import dump_scenario
from simulator.core.text import encodable
from synclab.reports.model import Case, Report, Section

# In bytes. A larger scenario could pass a limit of the reader, so the run's own command is given instead.
_SURELY_READABLE = min(limits.FILE_BYTES, 2 * limits.VALUES)


def save_runs(
    runs: Mapping[str | None, Sequence[Run]],
    folder: Path,
    subject: Subject,
    seed: int,
    command: Sequence[str],
) -> Report:
    alone = sum(map(len, runs.values())) == 1
    taken: set[str] = set()

    def save(criterion: str | None, run: Run) -> Case:
        stem = _free_stem(f"{criterion or ''} {run.history.name}", taken)
        encoded = run.history.encode()
        history_file = _put(folder / ("history.json" if alone else f"histories/{stem}.json"), encoded)
        again = command
        if _scenario_repeats(run) and len(text := _scenario_text(run.script)) <= _SURELY_READABLE:
            scenario = _put(folder / "again" / f"{stem}.yaml", text)
            again = ["synclab", "run", str(scenario), *subject.flags(), "--seed", str(run.script.seed)]
        return Case(run, history_file, sha256(encoded).hexdigest(), shlex.join(again))

    sections = [Section(criterion, [save(criterion, run) for run in own]) for criterion, own in runs.items()]
    return Report(sections, folder, seed, shlex.join(command))


def _scenario_text(script: Script) -> bytes:
    return dump_scenario(replace(script, name=encodable(script.name))).encode()


def _scenario_repeats(run: Run) -> bool:
    """A history that was judged again has no steps, and only the suite validates against the schemas."""
    verdict = run.judgement.verdict
    reasons = {finding.check for finding in run.judgement.findings if finding.severity == verdict}
    return verdict != "pass" and bool(run.script.steps) and reasons != {SCHEMA_CHECK}


def _free_stem(name: str, taken: set[str]) -> str:
    base = stem = "-".join(re.findall("[a-z0-9]+", name.lower())[:6])[:60] or "scenario"
    number = 1
    while stem in taken:
        number += 1
        stem = f"{base}-{number}"
    taken.add(stem)
    return stem


def _put(file: Path, content: bytes) -> Path:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)
    return file
