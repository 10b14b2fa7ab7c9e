"""What `replay` adds to a run's report: what became of the messages, and how production compares."""

from collections import Counter
from typing import Any

from acceptance.harness.running import Run
from acceptance.incidents.production import Comparison, own_inputs
from scenarios.captures import Capture
from scenarios.captures.capture import counted
from synclab.reports.text import clipped

_REJECTIONS_SHOWN = 10


def replay_keys(capture: Capture, run: Run, production: Comparison | None) -> dict[str, Any]:
    return {
        "messages": len(capture.messages),
        "outcomes": Counter(judged.outcome for judged in own_inputs(capture, run)),
        "notes": [clipped(note) for note in capture.notes],
        "production": production
        and {
            "compared": production.compared,
            "differences": len(production.differences),
            "first": next(iter(production.differences), None),
        },
    }


def replay_text(capture: Capture, run: Run, production: Comparison | None) -> str:
    judged_inputs = own_inputs(capture, run)
    outcomes = Counter(judged.outcome for judged in judged_inputs).most_common()
    summary = f"Replayed {counted(len(judged_inputs), 'message')}"
    if capture.state:
        summary += f" from a state of {counted(len(capture.state), 'record')}"
    if outcomes:
        summary += ": " + ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes)
    rejected = list(
        Counter((judged.kind, judged.id, judged.code) for judged in judged_inputs if judged.code).items()
    )
    lines = [
        clipped(f"  {code}  {kind} {id or '(no id)'}{f'  {count} times' if count > 1 else ''}")
        for (kind, id, code), count in rejected[:_REJECTIONS_SHOWN]
    ]
    if len(rejected) > _REJECTIONS_SHOWN:
        lines.append(f"  ... and {len(rejected) - _REJECTIONS_SHOWN:,} more")
    return "\n".join([summary, *lines, *(["", *_production_lines(production)] if production else [])])


def _production_lines(production: Comparison) -> list[str]:
    differences = production.differences
    found = counted(len(differences), "difference") if differences else "no difference"
    lines = [
        f"Of production's outputs {production.compared:,} could be compared with the rules: {found}"
        if production.compared or differences
        else "None of production's outputs could be compared with the rules"
    ]
    if production.outside:
        lines.append(
            f"  Not compared: {production.outside:,} that rest on messages outside the capture, or older than its state"
        )
    if production.pending:
        lines.append(f"  Not compared: {production.pending:,} that may have come after the capture ended")
    if differences:
        first = differences[0]
        lines.append(clipped(f"The first: {first.title} (rule {first.rule})"))
        lines += map(clipped, first.lines("")[1:])
        lines.append("  A capture that lacks earlier records, or an operator's actions, can explain one.")
    return lines
