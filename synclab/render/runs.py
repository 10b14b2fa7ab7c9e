"""The reports of `accept` and `run`."""

import shlex
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

from acceptance.compare.saved import date_now
from acceptance.engine.conclusions import verdict_of_runs
from acceptance.engine.criteria import CRITERIA
from acceptance.engine.running import Run, Subject
from simulator.core.history import Setup
from simulator.core.machine import describe_machine
from simulator.core.text import encodable
from synclab.render.cases import CaseWriter, held_to, remarks, score, uncounted
from synclab.render.folder import Conclusion, RunFolder
from synclab.render.outputs import output_keys
from synclab.render.tree import Code, Grid, Panel, Rated, Report
from synclab.render.writing import write_report

_REMARKS = 25
_SAID = {"fail": "failed", "expected failure": "failed as expected"}


def report_criteria(
    runs: Mapping[str, Sequence[Run]],
    folder: RunFolder,
    subject: Subject,
    seed: int,
    command: str,
    seconds: float | None = None,
) -> Conclusion:
    def its_criterion(run: Run) -> str:
        return shlex.join(["synclab", "accept", run.part, *subject.flags(), "--seed", str(seed)])

    every = [run for own in runs.values() for run in own]
    writer, groups = CaseWriter(every, folder, subject, its_criterion), []
    for name, own in runs.items():
        (title, rules), cases = CRITERIA[name], [writer.entry(run, name) for run in own]
        columns = {"cases": score(cases), "rules": ", ".join(rules)}
        groups.append(Rated(name, verdict_of_runs(own), name, title, columns=columns, children=cases))
    report = _report(list(runs.values()), groups, folder, seed, command)
    report.keys["criteria"] = [
        {"id": it.name, "verdict": it.status, "cases": [case.keys for case in it.children]} for it in groups
    ]
    report.keys.update(_timing(seconds))
    summary = _tally(groups, "criteria")
    return write_report(replace(report, heading="Acceptance report", summary=summary, by_group=True), folder)


def report_runs(
    runs: Sequence[Run],
    folder: RunFolder,
    subject: Subject,
    seed: int,
    command: str,
    logs: Path | None = None,
    seconds: float | None = None,
) -> Conclusion:
    cases = list(map(CaseWriter(runs, folder, subject, lambda _: command, logs).entry, runs))
    report = scenarios_report(runs, cases, folder, seed, command)
    report.keys.update(_timing(seconds))
    return write_report(report, folder)


def _timing(seconds: float | None) -> dict[str, object]:
    """For `compare`. The seconds are by the clock."""
    return {"date": date_now(), "machine": describe_machine(), "seconds": seconds and round(seconds, 1)}


def scenarios_report(
    runs: Sequence[Run], cases: Sequence[Rated], folder: RunFolder, seed: int, command: str, prelude: int = 0
) -> Report:
    group = Rated("Scenarios", verdict_of_runs(runs), "scenarios", children=cases)
    report = _report([runs], [group], folder, seed, command)
    hashes = "".join(case.keys["history_sha256"] for case in cases)
    report.keys.update(
        output_keys(runs, prelude),
        history_sha256=sha256(hashes.encode()).hexdigest() if cases[1:] else hashes,
        scenarios=[case.keys for case in cases],
    )
    return report


def _report(
    runs: Sequence[Sequence[Run]], groups: Sequence[Rated], folder: RunFolder, seed: int, command: str
) -> Report:
    setups = [run.history.setup for own in runs for run in own]
    cases = [case for group in groups for case in group.children]

    def about(fact: Callable[[Setup], str]) -> str:
        return ", ".join(dict.fromkeys(map(fact, setups)))

    sync, stack = about(lambda setup: setup.sync), about(lambda setup: setup.stack)
    versions = {name: version for setup in setups for name, version in setup.versions.items()}
    blind = {view: setting for setup in setups for view, setting in setup.blind.items()}
    unseen = Panel("What could not be seen", [Grid(("View", "What would give it"), list(blind.items()))])
    return Report(
        "Scenario report",
        verdict_of_runs(*runs),
        _tally(cases, "scenarios"),
        {"Sync": sync, "Stack": stack, "Seed": seed, "Held to": about(held_to), **versions},
        command,
        {
            "stack": encodable(stack),
            "sync": encodable(sync),
            "seed": seed,
            "folder": encodable(str(folder.path)),
        },
        groups,
        appendix=[unseen] if blind else [],
        remarks=[*(_few(remarks(cases, it)) for it in ("inconclusive", "note")), Code(uncounted(cases))],
        aside=f" ({sync} on {stack})",
        properties={"sync": sync, "stack": stack, "seed": seed},
    )


def _few(lines: list[str]) -> Code:
    more = [f"... and {len(lines) - _REMARKS} more in the report"] if lines[_REMARKS:] else []
    return Code([*lines[:_REMARKS], *more])


def _tally(entries: Iterable[Rated], what: str) -> str:
    """Such as "8/9 criteria pass, 1 failed"."""
    counts = Counter(entry.status for entry in entries)
    words = ("fail", "inconclusive", "expected failure", "waived", "not applicable")
    others = (f"{counts[word]} {_SAID.get(word, word)}" for word in words if counts[word])
    return ", ".join([f"{counts['pass']}/{counts.total()} {what} pass", *others])
