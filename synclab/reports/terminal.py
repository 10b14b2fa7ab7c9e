"""The report for a terminal: what went wrong, then a table."""

from collections import defaultdict

from acceptance.verdict import Finding
from synclab.reports.model import Case, Report
from synclab.reports.text import clipped, plain

FAILURES_A_CASE = 2
REMARKS = 12


def terminal_text(report: Report) -> str:
    failures = [
        case_text(section.criterion or case.name, case, FAILURES_A_CASE)
        for section in report.sections
        for case in section.cases
        if case.verdict == "fail"
    ]
    outcome = f"{report.verdict.upper()}: {report.tally} ({report.setup.sync} on {report.setup.stack})"
    ending = f"{plain(outcome)}\nReport: {plain(str(report.folder / 'report.html'))}"
    blocks = [*failures, _remarks(report, "inconclusive"), _remarks(report, "note"), _table(report), ending]
    return "\n\n".join(block for block in blocks if block)


def finding_lines(label: str, finding: Finding) -> list[str]:
    return [clipped(line) for line in finding.lines(clipped(label, 120))]


def case_text(label: str, case: Case, limit: int) -> str:
    """The findings that gave a case its verdict, and the command that repeats it."""
    findings = case.findings(case.verdict)
    lines = [line for finding in findings[:limit] for line in finding_lines(label, finding)]
    if len(findings) > limit:
        lines.append(f"  ... and {len(findings) - limit} more")
    if label != case.name:
        lines.append(f"  Case: {clipped(case.name)}")
    return "\n".join([*lines, f"  Again: {plain(case.again)}"])


def _remarks(report: Report, severity: str) -> str:
    """Each remark once, as one missing setting leaves many cases open in the same words."""
    labels: dict[str, dict[str, None]] = defaultdict(dict)
    first: dict[str, Finding] = {}
    for section in report.sections:
        for case in section.cases:
            for finding in case.findings(severity):
                first.setdefault(finding.title, finding)
                labels[finding.title][section.criterion or case.name] = None
    lines = [finding_lines(", ".join(labels[title]), first[title])[0] for title in list(first)[:REMARKS]]
    if len(first) > REMARKS:
        lines.append(f"... and {len(first) - REMARKS} more in the report")
    return "\n".join(lines)


def _table(report: Report) -> str:
    width = max(len(case.verdict) for case in report.cases)
    if not report.by_criterion:
        return "\n".join(f"{case.verdict:<{width}}  {clipped(case.name, 120)}" for case in report.cases)
    return "\n".join(
        f"{section.criterion}  {section.verdict:<{width}}  {section.title:<42}"
        f"{section.passed}/{len(section.cases)} cases  {section.rules}"
        for section in report.sections
    )
