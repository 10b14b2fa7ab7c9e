"""The reports of `audit`: the causes with their repairs first, and then a row for each wrong record."""

import csv
import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from io import StringIO
from pathlib import Path

from acceptance.audit.findings import STANDINGS, Audit
from acceptance.audit.plan import Cause, Plan, Repair, Wrong
from acceptance.audit.problems import KINDS
from acceptance.audit.store import PUBLISHED, ROW
from acceptance.audit.wording import dated
from scenarios.dumps.capture import counted
from simulator.core.handbooks import PLURAL
from synclab.render.folder import Conclusion, RunFolder
from synclab.render.text import clipped, plain
from synclab.render.tree import Block, Code, Grid, Panel, Rated, Report
from synclab.render.writing import write_report

_COLUMNS = "type", "id", "problem", "since", "repair", "name", "cause", "detail"
_FORMULA = re.compile(r"(^|[;\t])(?=[\s\"]*[=+@-])")
_ROWS_ON_THE_PAGE, _CAUSES_TOLD, _LINES_SHOWN, _LONGEST_COMMAND = 10_000, 12, 3, 300


def report_audit(audit: Audit, plan: Plan, folder: RunFolder, command: str) -> Conclusion:
    sources, counts = audit.sources, audit.sources.store.counts
    table = folder.put("wrong.csv", _csv(plan))
    script = folder.put("plan.sh", _script(plan)) if plan.causes else None
    rows = sum(count for (_, role), count in counts.items() if role == ROW)
    keys = {
        "wrong": plan.wrong,
        "causes": plan.causes,
        "put_right": plan.put_right,
        "allowed": plan.allowed,
        "records": {name: audit.records[name] for name in (*STANDINGS, "put_right")},
        "not_checked": dict(audit.not_checked),
        "inconclusive": audit.doubts,
        "messages": counts.total() - rows,
        "rows": rows,
        "as_of": dated(audit.end),
        "notes": [clipped(note) for note in sources.notes],
        "folder": str(folder.path),
    }
    facts = {
        "Production": sources.name,
        "Read": f"{counted(counts.total() - rows, 'message')} and {counted(rows, 'row')}",
        "As of": f"{dated(audit.end)} UTC",
        "Lag allowed": f"{sources.terms.lag / 1000:g} s",
    }
    files = [f"Every wrong record: {table}", f"The plan, to read and then run: {script}"] if script else []
    notes = [Panel("Notes on the sources", sources.notes)] if sources.notes else []
    report = Report(
        "Audit",
        audit.verdict,
        _summary(audit, plan),
        facts,
        command,
        keys,
        figures=[*_overview(plan), *_causes(plan, None), *_others(audit, plan), *notes, *_wrong(plan)],
        opening=[*_overview(plan), *_causes(plan, _CAUSES_TOLD), *_others(audit, plan)],
        remarks=[Code(files)],
        suites=[Rated("Audit", audit.verdict, "audit", children=_tests(audit, plan))],
    )
    return write_report(report, folder)


def _summary(audit: Audit, plan: Plan) -> str:
    if plan.wrong:
        verb = "is" if len(plan.wrong) == 1 else "are"
        return f"{counted(len(plan.wrong), 'record')} {verb} wrong now, from {counted(len(plan.causes), 'cause')}"
    if audit.doubts:
        return clipped(audit.doubts[0])
    hidden = audit.records["not_checked"]
    checked = sum(audit.records[name] for name in STANDINGS) - hidden
    tables, counts = audit.sources.tables, audit.sources.store.counts
    unread = [PLURAL[kind] for kind in PLURAL if counts[kind, PUBLISHED] and kind not in tables]
    unseen = [f"{hidden:,} not checked"] * bool(hidden)
    if unread or not tables:
        unseen.append(
            f"the replica's {', '.join(unread)} were not read" if tables else "the replica was not read"
        )
    return "; ".join([f"none of {counted(checked, 'record')} is wrong now", *unseen])


def _overview(plan: Plan) -> list[Block]:
    rows = [
        (f"{at}.", f"{it.records:,}", it.problem, clipped(_told(it))) for at, it in enumerate(plan.causes, 1)
    ]
    table = Grid(("", "Wrong now", "Problem", "Cause"), rows, ("", "number", "tight", ""))
    return [Panel("Causes, in the order to mend them", [table])] if rows else []


def _causes(plan: Plan, most: int | None) -> Iterator[Block]:
    for at, cause in enumerate(plan.causes[:most], 1):
        span = f"at {cause.first}" if cause.first == cause.last else f"from {cause.first} to {cause.last}"
        # A table does not tell when it was changed.
        span = f"at {cause.first} or later" if "row" in cause.problem.split("-") else span
        about = f"{counted(cause.records, 'record')} wrong now." + f" It happened {span}." * bool(cause.first)
        repair = [Panel("Repair:", _repair(cause.repair), "pass")] if cause.repair else []
        yield Panel(
            clipped(f"{at}. {cause.cause}"), [about, clipped(f"For example, {cause.example}"), *repair]
        )
    if most and plan.causes[most:]:
        yield Panel(f"... {len(plan.causes) - most:,} more", ["The report has them all."])


def _told(cause: Cause) -> str:
    return cause.cause if cause.problem == "stalled" else f"{cause.cause}: {counted(cause.times, 'time')}"


def _repair(repair: Repair) -> list[Block]:
    lines = [*repair.commands, *(f"# resend {it.type} {it.id}" for it in repair.resend)]
    shown = [line for line in lines[:_LINES_SHOWN] if len(line) <= _LONGEST_COMMAND]
    # A command that is cut short could still be run.
    more = [f"# {counted(len(lines) - len(shown), 'line')}{' more' * bool(shown)} in plan.sh"] * (
        len(lines) > len(shown)
    )
    return [repair.advice, *([Code(shown + more)] if lines else [])]


def _wrong(plan: Plan) -> Iterator[Block]:
    rows = [
        (it.type, clipped(it.id, 40), it.problem, it.since or "", str(it.cause), clipped(_named(it)))
        for it in plan.wrong[:_ROWS_ON_THE_PAGE]
    ]
    more = [f"... {len(plan.wrong) - len(rows):,} more; wrong.csv has them all"] * (
        len(plan.wrong) > len(rows)
    )
    if rows:
        head = "Type", "Id", "Problem", "Since", "Cause", "What is wrong"
        yield Panel(
            "Wrong now", [Grid(head, rows, ("tight", "mono tight", "tight", "tight", "number", "")), *more]
        )


def _named(wrong: Wrong) -> str:
    return f"{clipped(wrong.name, 60)}: {wrong.detail}" if wrong.name else wrong.detail


def _others(audit: Audit, plan: Plan) -> Iterator[Block]:
    if audit.doubts:
        yield Panel("Inconclusive", list(map(clipped, audit.doubts[:_CAUSES_TOLD])))
    for title, causes in (
        ("Went wrong, and leaves no record wrong now", plan.put_right),
        ("As a correct sync may", plan.allowed),
    ):
        if causes:
            rows = [
                (f"{it.times:,}", it.last or "", clipped(it.cause), clipped(it.allowed or ""))
                for it in causes[:_CAUSES_TOLD]
            ]
            yield Panel(title, [Grid(("Times", "Last", "Cause", ""), rows, ("number", "tight", "", ""))])
    counts = [(audit.records[name], said) for name, said in STANDINGS.items() if name != "not_checked"]
    counts += [(count, f"not checked: {why}") for why, count in audit.not_checked.items()]
    counts.append((audit.records["put_right"], "of all these went wrong earlier, and were put right"))
    yield Panel(
        "Records", [Grid((), [(f"{count:,}", said) for count, said in counts if count], ("number", ""))]
    )


def _tests(audit: Audit, plan: Plan) -> Sequence[Rated]:
    failed = [
        Rated(it.cause, "fail", "Audit", reason=f"{counted(it.records, 'record')} wrong now; {it.example}")
        for it in plan.causes
    ]
    return failed or [Rated("No record is wrong", audit.verdict, "Audit", reason=_summary(audit, plan))]


def _csv(plan: Plan) -> Iterator[bytes]:
    yield "\ufeff".encode()  # or Excel takes it for a local code page
    for row in (_COLUMNS, *([getattr(it, name) or "" for name in _COLUMNS] for it in plan.wrong)):
        cells = (plain(str(cell)) for cell in row)
        # A spreadsheet would run a cell that starts like a formula, even behind spaces, or behind a semicolon.
        safe = [_FORMULA.sub(r"\1'", cell) for cell in cells]
        csv.writer(line := StringIO()).writerow(safe)
        yield line.getvalue().encode()


def _script(plan: Plan) -> Iterator[bytes]:
    yield b"#!/bin/sh\n# The commands are the reference's. Mend each cause in the sync first, or it will come again.\n"
    done: set[str] = set()
    for at, cause in enumerate(plan.causes, 1):
        assert cause.repair
        resend = (f"resend {it.type} {it.id}" for it in cause.repair.resend)
        remarks = (f"# {plain(line)}" for line in (f"{at}. {cause.cause}", cause.repair.advice, *resend))
        yield "\n".join(["", *remarks, *(it for it in cause.repair.commands if it not in done), ""]).encode()
        done.update(cause.repair.commands)


def write_metrics(audit: Audit, plan: Plan, file: Path) -> None:
    from prometheus_client import CollectorRegistry, Gauge, write_to_textfile

    registry, problems = CollectorRegistry(), Counter(it.problem for it in plan.wrong)
    labelled: dict[tuple[str, str, str], dict[str, int]] = {
        ("verdict", "verdict", "1 for the audit's verdict"): {
            it: it == audit.verdict for it in ("pass", "fail", "inconclusive")
        },
        ("records", "state", "Records by what the audit found"): {
            name: audit.records[name] for name in STANDINGS
        },
        ("wrong_records", "problem", "Records that are wrong now"): {
            it.problem: problems[it.problem] for it in KINDS.values() if it.problem
        },
    }
    for (name, label, meaning), values in labelled.items():
        gauge = Gauge(f"synclab_audit_{name}", meaning, [label], registry=registry)
        for word, value in values.items():
            gauge.labels(word).set(value)
    Gauge("synclab_audit_timestamp_seconds", "When the audit ended", registry=registry).set(time.time())
    write_to_textfile(str(file), registry)
