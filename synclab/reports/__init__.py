"""What a run leaves behind: text for the terminal, a JSON object, and a folder of reports."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from acceptance.checker.verdict import Verdict
from acceptance.harness.running import Run, Subject
from synclab.reports.html import html_page
from synclab.reports.junit import junit_xml
from synclab.reports.keys import accept_keys, run_keys
from synclab.reports.model import Report
from synclab.reports.saving import save_runs
from synclab.reports.terminal import terminal_text


@dataclass(frozen=True)
class Written:
    """What is left to print."""

    verdict: Verdict
    result: dict[str, Any]
    text: str


def report_runs(
    runs: Sequence[Run],
    folder: Path,
    subject: Subject,
    seed: int,
    command: Sequence[str],
    *,
    prelude_rounds: int = 0,
    more_keys: Mapping[str, Any] | None = None,
) -> Written:
    """Write the folder of `run` or `replay`. `command` is the argument list that repeats it all.

    Outputs of the first `prelude_rounds`, which only rebuild a captured state, are left out of the JSON.
    """
    report = save_runs({None: runs}, folder, subject, seed, command)
    return _write(report, {**run_keys(report, prelude_rounds), **(more_keys or {})})


def report_criteria(
    runs: Mapping[str, Sequence[Run]], folder: Path, subject: Subject, seed: int, command: Sequence[str]
) -> Written:
    """Write the folder of `accept`, from each criterion's runs."""
    report = save_runs(dict(runs.items()), folder, subject, seed, command)
    return _write(report, accept_keys(report))


def _write(report: Report, result: dict[str, Any]) -> Written:
    folder = report.folder
    (folder / "report.html").write_text(html_page(report), encoding="utf-8")
    (folder / "junit.xml").write_bytes(junit_xml(report))
    (folder / "result.json").write_bytes(msgspec.json.encode({"verdict": report.verdict, **result}))
    return Written(report.verdict, result, terminal_text(report))
