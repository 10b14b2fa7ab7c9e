"""The reports of `accept`, `run` and `replay`, with each history, and each scenario that did not pass."""

import re
import shlex
from collections.abc import Mapping, Sequence
from hashlib import file_digest
from typing import Any

from msgspec.structs import replace

from acceptance.engine.running import Run, Subject
from acceptance.engine.schemas import SCHEMA_CHECK
from scenarios.format import limits
from scenarios.script import Script
from scenarios.writing import dump_scenario
from simulator.core.text import encodable
from synclab.render.folder import HISTORY, Conclusion, RunFolder
from synclab.render.html import html_page
from synclab.render.junit import junit_xml
from synclab.render.keys import accept_keys, run_keys
from synclab.render.model import Case, Report, Section
from synclab.render.terminal import terminal_text

# In bytes. A larger scenario could pass a limit of the reader, so the run's own command is given instead.
_SURELY_READABLE = min(limits.FILE_BYTES, 2 * limits.VALUES)


def report_runs(
    runs: Sequence[Run], folder: RunFolder, subject: Subject, seed: int, command: str
) -> Conclusion:
    report = save_runs({None: runs}, folder, subject, seed, command)
    return _conclude(report, folder, run_keys(report, 0))


def report_criteria(
    runs: Mapping[str, Sequence[Run]], folder: RunFolder, subject: Subject, seed: int, command: str
) -> Conclusion:
    report = save_runs(dict(runs.items()), folder, subject, seed, command)
    return _conclude(report, folder, accept_keys(report))


def _conclude(report: Report, folder: RunFolder, keys: dict[str, Any]) -> Conclusion:
    conclusion = Conclusion(report.verdict, keys, terminal_text(report))
    return folder.conclude(conclusion, page=html_page(report), junit=junit_xml(report))


def save_runs(
    runs: Mapping[str | None, Sequence[Run]], folder: RunFolder, subject: Subject, seed: int, command: str
) -> Report:
    alone = sum(map(len, runs.values())) == 1
    taken = {file.stem for file in folder.path.glob("again/*.yaml")}  # this run's own input

    def save(criterion: str | None, run: Run) -> Case:
        stem = _free_stem(f"{criterion or ''} {run.history.name}", taken)
        history_file = folder.put(HISTORY if alone else f"histories/{stem}.json", run.history.pieces())
        with history_file.open("rb") as written:
            digest = file_digest(written, "sha256").hexdigest()
        again = command
        if _scenario_repeats(run) and len(text := _scenario_text(run.script)) <= _SURELY_READABLE:
            scenario = folder.put(f"again/{stem}.yaml", text)
            again = shlex.join(
                ["synclab", "run", str(scenario), *subject.flags(), "--seed", str(run.script.seed)]
            )
        return Case(run, history_file, digest, again)

    sections = [Section(criterion, [save(criterion, run) for run in own]) for criterion, own in runs.items()]
    return Report(sections, folder.path, seed, command)


def _scenario_text(script: Script) -> bytes:
    return dump_scenario(replace(script, name=encodable(script.name))).encode()


def _scenario_repeats(run: Run) -> bool:
    """A history that was judged again has no steps, and `run` reads no log and no page of metrics."""
    watched = any(finding.check != SCHEMA_CHECK for finding in run.history.findings or ())
    return run.judgement.verdict != "pass" and run.counts and bool(run.script.steps) and not watched


def _free_stem(name: str, taken: set[str]) -> str:
    base = stem = "-".join(re.findall("[a-z0-9]+", name.lower())[:6])[:60] or "scenario"
    number = 1
    while stem in taken:
        number += 1
        stem = f"{base}-{number}"
    taken.add(stem)
    return stem
