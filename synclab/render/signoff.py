"""A sign-off as one page, one JUnit file, one JSON object, and text for a terminal."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import groupby
from typing import Any, get_args
from xml.etree.ElementTree import Element, SubElement

import msgspec

from acceptance.engine.remarks import remark_lines
from acceptance.engine.running import Subject
from acceptance.signoff.baseline import FORMAT_VERSION, Comparison, Summary, compare
from acceptance.signoff.requirements import Part
from acceptance.signoff.results import Row, SignOff
from acceptance.signoff.settings import Plan
from simulator.core.machine import describe_machine
from simulator.core.text import encodable
from synclab.render.folder import PAGE, Conclusion, RunFolder
from synclab.render.html import page_of_cases
from synclab.render.junit import junit_document
from synclab.render.keys import case_keys
from synclab.render.model import Case, Report, held_to
from synclab.render.runs import save_runs
from synclab.render.terminal import case_text
from synclab.render.text import clipped, plain

_FAILURES_SHOWN = 6
_WHAT_A_PART_DOES: dict[Part, str] = {
    "criteria": "The nine acceptance criteria",
    "flows": "The main flow, the alternative flows and the error table, each a second time too",
    "observability": "Counters, lag, logs and alerts",
    "durability": "Crashes, long outages, slow and dead links, a short soak",
    "concurrency": "Two instances racing for codes and regions",
    "search": "Random hostile traffic",
    "load": "Lag and loss at the agreed rate",
}


@dataclass
class _Written:
    """What every form is written from, so that they cannot disagree."""

    result: SignOff
    rows: list[Row]
    report: Report
    cases: dict[int, Case]  # by the id of each run of the result
    facts: dict[str, str]
    comparison: Comparison | None = None

    def cases_of(self, part: str) -> list[Case]:
        return [self.cases[id(run)] for run in self.result.runs if run.part == part]

    def against(self, row: Row) -> list[Case]:
        return list({id(run): self.cases[id(run)] for run, _ in row.reasons}.values())

    @property
    def left_out(self) -> list[Part]:
        return [part for part in get_args(Part) if part not in self.result.finished]

    @property
    def word(self) -> str:
        """Only a whole sign-off is called a pass."""
        return "incomplete" if self.left_out and self.result.verdict == "pass" else self.result.verdict

    @property
    def tally(self) -> str:
        counts = Counter(row.verdict if row.due or row.verdict == "fail" else "" for row in self.rows)
        words = {"fail": "failed", "inconclusive": "inconclusive", "waived": "waived", "": "not run"}
        others = (f"{counts[verdict]} {word}" for verdict, word in words.items() if counts[verdict])
        return ", ".join([f"{counts['pass']} of {len(self.rows)} requirements hold", *others])

    @property
    def notes(self) -> list[str]:
        noted = (
            (run.part, each) for run in self.result.runs for each in run.findings if each.severity == "note"
        )
        return remark_lines(noted)


def report_signoff(
    result: SignOff,
    plan: Plan,
    baseline: Summary | None,
    folder: RunFolder,
    subject: Subject,
    seed: int,
    again: Callable[..., str],
) -> Conclusion:
    report = save_runs({None: result.runs}, folder, subject, seed, again())
    cases = {
        id(run): replace(saved, again=again(only=[run.part], scenarios=None, baseline=None))
        if saved.again == report.command
        else saved
        for run, saved in zip(result.runs, report.cases, strict=True)
    }
    written = _Written(result, result.rows(), report, cases, _facts(report, plan))
    keys = _keys(written)
    if baseline:
        written.comparison = compare(baseline, msgspec.convert({"verdict": result.verdict, **keys}, Summary))
        keys["baseline"] = written.comparison
    page = page_of_cases(
        "signoff.html",
        report,
        heading="Sign-off report",
        verdict=result.verdict,
        badge=written.word,
        tone="inconclusive" if written.word == "incomplete" else result.verdict,
        summary=written.tally,
        facts={name: value or "not given" for name, value in written.facts.items()},
        written=written,
        groups=[
            (group, list(rows)) for group, rows in groupby(written.rows, lambda row: row.requirement.group)
        ],
        changes=_changes(written.comparison),
        what_a_part_does=_WHAT_A_PART_DOES,
    )
    return folder.conclude(Conclusion(result.verdict, keys, _text(written)), page=page, junit=_junit(written))


def _facts(report: Report, plan: Plan) -> dict[str, str]:
    setup, target = report.cases[0].setup, plan.target
    version, environment = (
        target.shown(text) if target else text for text in (plan.asked.version, plan.asked.environment)
    )
    servers = ", ".join(
        version if name in version.lower() else f"{name} {version}"
        for name, version in setup.versions.items()
    )
    ours = f"synclab's own {setup.stack} stack" + (f" ({servers})" if servers else "")
    return {
        "Date": datetime.now().astimezone().strftime("%Y-%m-%d %H:%M %z"),
        "Sync": setup.sync,
        "Version": version,
        "Environment": environment or ("the sync's own servers" if setup.stack == "target" else ours),
        "Machine": describe_machine(),
        "Held to": held_to(setup),
    }


def _keys(written: _Written) -> dict[str, Any]:
    report, result = written.report, written.result
    names = {
        "Date": "date",
        "Sync": "sync",
        "Version": "sync_version",
        "Environment": "environment",
        "Machine": "machine",
    }
    return {
        "version": FORMAT_VERSION,
        **{key: encodable(written.facts[name]) for name, key in names.items()},
        "stack": report.stack,
        "seed": report.seed,
        "folder": encodable(str(report.folder)),
        "complete": not written.left_out,
        "parts": [
            {
                "name": part,
                "verdict": verdict,
                "seconds": round(result.seconds[part], 1),
                "cases": list(map(case_keys, written.cases_of(part))),
            }
            for part, verdict in result.parts().items()
        ],
        "requirements": [
            {
                "id": row.requirement.id,
                "title": row.requirement.title,
                "verdict": row.verdict,
                "evidence": encodable(row.evidence),
                "tested": row.tested.total(),
            }
            for row in written.rows
        ],
        "lag_ms": {name: lag for run in result.runs for name, lag in run.lag_ms.items()},
    }


def _changes(comparison: Comparison | None) -> dict[str, list[str]]:
    if comparison is None:
        return {}
    return {
        "Warning": comparison.warnings,
        "Newly failing": comparison.newly_failing,
        "Fixed": comparison.fixed,
        "No longer judged": comparison.no_longer_judged,
        "Slower": comparison.slower,
    }


def _text(written: _Written) -> str:
    result = written.result
    failed = [(run.part, written.cases[id(run)]) for run in result.runs if run.verdict == "fail"]
    blocks = [case_text(part, case, 2) for part, case in failed[:_FAILURES_SHOWN]]
    if failed[_FAILURES_SHOWN:]:
        blocks.append(f"{len(failed)} cases failed; the report has them all")
    open_rows = (row for row in written.rows if row.verdict == "fail" or (row.due and row.verdict != "pass"))
    changes = [f"{name}: {'; '.join(found)}" for name, found in _changes(written.comparison).items() if found]
    partial = f"; not a whole sign-off: without {', '.join(written.left_out)}" if written.left_out else ""
    lines = (
        written.notes,
        [f"{row.verdict:<12}  {row.requirement.id}: {row.evidence}" for row in open_rows],
        [f"Beside {written.comparison.of}", *(changes or ["Nothing changed"])] if written.comparison else [],
        [
            f"{part:<13}  {verdict:<12}  {result.seconds[part]:4.0f} s"
            for part, verdict in result.parts().items()
        ],
        [
            f"{written.word.upper()}: {written.tally} ({written.report.sync} on {written.report.stack}){partial}",
            f"Report: {written.report.folder / PAGE}",
        ],
    )
    return "\n\n".join([*blocks, *("\n".join(map(clipped, block)) for block in lines if block)])


def _junit(written: _Written) -> bytes:
    """A test case for each requirement, and a suite for each of their groups."""
    suites = []
    for group, rows in groupby(written.rows, lambda row: row.requirement.group):
        suites.append(suite := Element("testsuite", name=group))
        properties = SubElement(suite, "properties")
        for name, value in written.facts.items():
            SubElement(properties, "property", name=name.lower(), value=plain(value))
        for row in rows:
            case = SubElement(
                suite, "testcase", classname=group, name=f"{row.requirement.id} {row.requirement.title}"
            )
            unjudged = "error" if row.due and row.verdict == "inconclusive" else "skipped"
            tag = {"pass": "system-out", "fail": "failure"}.get(row.verdict, unjudged)
            details = [
                case_text(row.requirement.id, each, 3) for each in written.against(row)[:_FAILURES_SHOWN]
            ]
            said = SubElement(
                case,
                tag,
                {} if tag == "system-out" else {"type": row.verdict, "message": clipped(row.evidence)},
            )
            said.text = "\n\n".join(details) or clipped(row.evidence)
    return junit_document(suites, sum(written.result.seconds.values()))
