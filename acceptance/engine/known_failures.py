"""A known failure excuses the checks and the expectations that its scenario names, and nothing else."""

from acceptance.checker.verdict import Judgement
from scenarios.script import Script
from simulator.core.findings import Finding
from simulator.core.words import fold


def surprise(script: Script, judgement: Judgement) -> Finding | None:
    """What fails a scenario in spite of its `known_failure`: that it passes, or fails in another way."""
    if not (ticket := script.known_failure):
        return None
    if judgement.verdict == "pass":
        marks = " and each `fails`" if script.failing_checks or script.failing_lines else ""
        return Finding(
            "fail", "known-failure-passes", "", f"it passes now: remove `known_failure: {ticket}`{marks}"
        )
    checks = sorted({each.check for each in judgement.findings if each.severity == "fail"} - {"expectation"})
    to_type = []
    if not set(map(fold, checks)) <= set(map(fold, script.failing_checks)):
        to_type.append(f"write `fails: [{', '.join(checks)}]` beside `known_failure`")
    if lines := sorted(judgement.unmet_lines.difference(script.failing_lines)):
        to_type.append(f"add `fails: true` to the `expect` on line {', '.join(map(str, lines))}")
    title = f"{ticket} does not name this failure; if it is that bug, {', and '.join(to_type)}"
    return Finding("fail", "known-failure-differs", "", title) if to_type else None
