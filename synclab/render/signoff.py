"""The report of a sign-off: its parts with their cases, and the requirements that these speak for."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from acceptance.compare.saved import RESULT_VERSION, SavedRun, date_now
from acceptance.engine.running import Run, Subject
from acceptance.signoff.results import RequirementResult, SignOff
from acceptance.signoff.settings import SignOffPlan
from simulator.core.history import Setup
from simulator.core.machine import describe_machine
from simulator.core.text import encodable
from synclab.render.cases import CaseWriter, held_to, remarks, score
from synclab.render.changes import beside_baseline
from synclab.render.folder import Conclusion, RunFolder
from synclab.render.strikes import flows_at_a_glance
from synclab.render.text import clipped
from synclab.render.tree import Badge, Block, Code, Grid, Panel, Rated, Report
from synclab.render.writing import write_report

_WHAT_A_PART_DOES: dict[str, str] = {
    "criteria": "The nine acceptance criteria",
    "flows": "The main flow, the alternative flows and the error table, each a second time too",
    "observability": "Counters, lag, logs and alerts",
    "durability": "Crashes and errors at each point, long outages, slow and dead links, a short soak",
    "concurrency": "Two instances racing for codes and regions",
    "search": "Random hostile traffic",
    "upgrade": "From the old build under traffic: stop and start, both at once, and back",
    "load": "Lag and loss at the agreed rate",
}
_FACT_KEYS = {
    "date": "Date",
    "sync": "Sync",
    "sync_version": "Version",
    "environment": "Environment",
    "machine": "Machine",
}


def report_signoff(
    result: SignOff,
    plan: SignOffPlan,
    baseline: SavedRun | None,
    folder: RunFolder,
    subject: Subject,
    seed: int,
    again: Callable[..., str],
) -> Conclusion:
    def its_part(run: Run) -> str:
        return again(only=[run.part], baseline=None, **({} if run.part == "flows" else {"scenarios": None}))

    runs, rows, setup = result.runs, result.rows(), result.runs[0].history.setup
    writer = CaseWriter(runs, folder, subject, its_part)
    cases = {id(run): writer.entry(run, run.part, charted=run.status != "pass") for run in runs}
    parts = []
    for part, verdict in result.parts().items():
        own, seconds = [cases[id(run)] for run in runs if run.part == part], result.seconds[part]
        columns = {"cases": score(own), "seconds": f"{seconds:.0f} s"}
        parts.append(
            Rated(part, verdict, part, "", _WHAT_A_PART_DOES[part], columns, children=own, seconds=seconds)
        )
    facts = _facts(setup, plan) | {"Took": f"{result.elapsed:.0f} s"}
    keys: dict[str, Any] = {
        "version": RESULT_VERSION,
        **{key: encodable(facts[name]) for key, name in _FACT_KEYS.items()},
        "stack": setup.stack,
        "seed": seed,
        "folder": encodable(str(folder.path)),
        **_result_keys(result, parts, rows),
    }
    changes = []
    if baseline:
        keys["baseline"], panel = beside_baseline(baseline, {"verdict": result.verdict, **keys})
        changes = [panel]
    groups = {name: list(own) for name, own in groupby(rows, lambda row: row.requirement.group)}
    requirements = {row.requirement.id: _requirement(row, cases) for row in rows}
    notes, left_out = remarks(list(cases.values()), "note"), ", ".join(result.left_out)
    unmet = (row for row in rows if row.verdict == "fail" or (row.due and row.verdict != "pass"))
    partly = Panel(
        "This is not a whole sign-off", [f"Left out, or not run to the end: {left_out}."], "inconclusive"
    )
    figures: list[Block] = [
        *([partly] if left_out else []),
        *changes,
        Panel(
            "Requirements of the use case", [_table(name, own, requirements) for name, own in groups.items()]
        ),
        *flows_at_a_glance([(run, cases[id(run)]) for run in runs]),
        *(
            [Panel("Notes, on choices that are the sync's own: they change no result", notes)]
            if notes
            else []
        ),
    ]
    report = Report(
        "Upgrade report" if plan.parts == ("upgrade",) else "Sign-off report",
        result.verdict,
        _tally(rows),
        {name: value or "not given" for name, value in facts.items()},
        again(),
        keys,
        parts,
        by_group=True,
        badge="incomplete" if result.incomplete else "",
        tone="inconclusive" if result.incomplete else "",
        figures=figures,
        remarks=[
            Code(notes),
            Grid((), [(row.verdict, clipped(f"{row.requirement.id}: {row.evidence}")) for row in unmet]),
            *changes,
            f"The whole took {facts['Took']}. A part's seconds are the sum of its cases'.",
        ],
        aside=f" ({setup.sync} on {setup.stack})"
        + (left_out and f"; not a whole sign-off: without {left_out}"),
        suites=[
            Rated(name, "", name, children=[requirements[row.requirement.id] for row in own])
            for name, own in groups.items()
        ],
        properties={name.lower(): value for name, value in facts.items()},
        seconds=result.elapsed,
    )
    return write_report(report, folder)


def _tally(rows: Sequence[RequirementResult]) -> str:
    counts = Counter(row.verdict if row.due or row.verdict == "fail" else "" for row in rows)
    words = {"fail": "failed", "inconclusive": "inconclusive", "waived": "waived", "": "not run"}
    others = (f"{counts[verdict]} {word}" for verdict, word in words.items() if counts[verdict])
    return ", ".join([f"{counts['pass']} of {len(rows)} requirements hold", *others])


def _requirement(row: RequirementResult, cases: Mapping[int, Rated]) -> Rated:
    name = row.requirement.id
    against = {id(run): replace(cases[id(run)], label=name) for run, _ in row.reasons}
    status = "not run" if row.verdict == "inconclusive" and not row.due else row.verdict
    return Rated(
        f"{name} {row.requirement.title}", status, name, reason=row.evidence, children=[*against.values()]
    )


def _table(group: str, rows: Sequence[RequirementResult], entries: Mapping[str, Rated]) -> Grid:
    return Grid(
        (group, "", "Result", "Times tested", "Evidence"),
        [
            (
                it.requirement.id,
                it.requirement.title,
                Badge(it.verdict),
                f"{it.tested.total():,}",
                clipped(it.evidence),
            )
            for it in rows
        ],
        ("mono id", "third", "verdict", "number verdict", ""),
        dict(enumerate(row.verdict for row in rows)),
        {at: case.anchor for at, row in enumerate(rows) for case in entries[row.requirement.id].children[:1]},
    )


def _facts(setup: Setup, plan: SignOffPlan) -> dict[str, str]:
    target = plan.target
    version, environment = (
        target.shown(text) if target else text for text in (plan.asked.version, plan.asked.environment)
    )
    servers = ", ".join(
        version if name in version.lower() else f"{name} {version}"
        for name, version in setup.versions.items()
    )
    ours = f"synclab's own {setup.stack} stack" + (f" ({servers})" if servers else "")
    return {
        "Date": date_now(),
        "Sync": setup.sync,
        "Version": version,
        **({"Old build": f"{target.old.name} ({target.old.file})"} if target and target.old else {}),
        "Environment": environment or ("the sync's own servers" if setup.stack == "target" else ours),
        "Machine": describe_machine(),
        "Held to": held_to(setup),
    }


def _result_keys(
    result: SignOff, parts: Sequence[Rated], rows: Sequence[RequirementResult]
) -> dict[str, Any]:
    return {
        "complete": not result.left_out,
        "seconds": round(result.elapsed, 1),
        "parts": [
            {
                "name": part.name,
                "verdict": part.status,
                "seconds": round(part.seconds or 0, 1),
                "cases": [case.keys for case in part.children],
            }
            for part in parts
        ],
        "requirements": [
            {
                "id": row.requirement.id,
                "title": row.requirement.title,
                "verdict": row.verdict,
                "evidence": encodable(row.evidence),
                "tested": row.tested.total(),
            }
            for row in rows
        ],
        "lag_ms": {},
        **{key: value for run in result.runs for key, value in run.keys.items()},
    }
