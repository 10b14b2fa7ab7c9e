"""The report of two syncs that were given the same traffic."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from acceptance.checker.verdict import Verdict
from acceptance.compare.outputs import SIDES, OutputComparison, RecordDifference
from acceptance.compare.saved import RESULT_VERSION
from acceptance.engine.running import Subject
from simulator.core.handbooks import PLURAL
from simulator.core.text import encodable
from synclab.render.cases import CaseWriter, held_to
from synclab.render.folder import Conclusion, RunFolder
from synclab.render.text import clipped
from synclab.render.tree import Block, Code, Grid, Panel, Rated, Report
from synclab.render.writing import write_report

_WORDS: dict[Verdict, str] = {"fail": "not allowed", "inconclusive": "in doubt", "pass": "allowed"}
_TONES = {"fail": "fail", "inconclusive": "inconclusive", "pass": "note"}
# Of each reason: how many records are shown, and how many lines of each.
_IN_THE_TERMINAL, _ON_THE_PAGE = (2, 3), (25, 8)


def report_outputs(
    compared: OutputComparison,
    subjects: Sequence[Subject],
    logs: Sequence[Path],
    folder: RunFolder,
    command: str,
) -> Conclusion:
    runs, differences = compared.runs, compared.differences
    sides = [
        replace(CaseWriter(runs, folder, subject, lambda _: command, log).entry(run, side), name=side)
        for side, run, subject, log in zip(SIDES, runs, subjects, logs, strict=True)
    ]
    setups = dict(zip(SIDES, (run.history.setup for run in runs), strict=True))
    whose = {side: f"{it.sync} on {it.stack}, held to {held_to(it)}" for side, it in setups.items()}
    sides = [replace(it, title=whose[it.name], columns={}) for it in sides]
    counts = Counter(it.verdict for it in differences)
    tally = ", ".join(f"{counts[verdict]:,} {word}" for verdict, word in _WORDS.items() if verdict in counts)
    summary = f"{len(differences):,} of {compared.records:,} records differ{tally and ': '}{tally}"
    summary = summary if compared.records else "no record could be compared"
    troubles = (
        f"{it.name} {'fails' if it.status == 'fail' else 'is inconclusive'}"
        for it in sides
        if it.status != "pass"
    )
    unseen = [Panel("Not compared", [Code(compared.unseen)], "inconclusive")] if compared.unseen else []
    keys = {
        "version": RESULT_VERSION,
        "compared": "outputs",
        "folder": encodable(str(folder.path)),
        "seed": runs[0].script.seed,
        "syncs": [it.keys for it in sides],
        "records": compared.records,
        "differences": list(map(_keys, differences)),
        "not_compared": list(map(encodable, compared.unseen)),
    }
    report = Report(
        "two syncs on the same traffic",
        compared.verdict,
        "; ".join([summary, *troubles]),
        {**whose, "Traffic": f"{clipped(runs[0].script.name)}, {len(runs[0].script.messages):,} messages"},
        command,
        keys,
        [Rated("Each by the rules", compared.verdict, "syncs", children=sides)],
        figures=[
            *unseen,
            *([Panel("Where they differ", _by_reason(differences, *_ON_THE_PAGE))] if differences else []),
        ],
        remarks=[*_by_reason(differences, *_IN_THE_TERMINAL), *unseen],
    )
    return write_report(report, folder)


def _keys(difference: RecordDifference) -> dict[str, Any]:
    return {
        "type": difference.kind,
        "id": difference.id and encodable(difference.id),
        "allowed": {"pass": True, "fail": False}.get(difference.verdict),
        "check": difference.check or None,
        "why": difference.why,
        "where": [
            dict(zip(("what", "a", "b"), map(encodable, it), strict=True)) for it in difference.disagreements
        ],
    }


def _by_reason(differences: Sequence[RecordDifference], records: int, lines: int) -> list[Block]:
    reasons: dict[str, list[RecordDifference]] = {}
    for it in differences:
        reasons.setdefault(it.why, []).append(it)
    panels: list[Block] = []
    for why, own in reasons.items():
        rows = [
            ("" if number else _record(it), *(clipped(cell, 60) for cell in disagreement))
            for it in own[:records]
            for number, disagreement in enumerate(it.disagreements[:lines])
        ]
        more = [f"... and {len(own) - records:,} more in result.json"] if own[records:] else []
        grid = Grid(("Record", "Where", *SIDES), rows, ("record", "tight", "mono", "mono"))
        title = f"{_WORDS[own[0].verdict].capitalize()} ({len(own):,}). {why}"
        panels.append(Panel(title, [grid, *more], _TONES[own[0].verdict]))
    return panels


def _record(difference: RecordDifference) -> str:
    return (
        clipped(f"{difference.kind} {difference.id}", 60)
        if difference.id
        else f"{PLURAL[difference.kind]} with no id"
    )
