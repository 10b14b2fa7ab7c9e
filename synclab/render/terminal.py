"""The report for a terminal: what went wrong, then a table."""

from acceptance.checker.verdict import Finding
from acceptance.engine.remarks import remark_lines
from synclab.render.folder import PAGE
from synclab.render.model import Case, Report, Section
from synclab.render.text import clipped, plain

FAILURES_A_CASE = 2
CASES_A_CRITERION = 2
REMARKS = 25


def terminal_text(report: Report) -> str:
    failures = [block for section in report.sections for block in _failures(section)]
    outcome = f"{report.verdict.upper()}: {report.tally} ({report.sync} on {report.stack})"
    ending = f"{plain(outcome)}\nReport: {plain(str(report.folder / PAGE))}"
    blocks = [
        *failures,
        _remarks(report, "inconclusive"),
        _remarks(report, "note"),
        _not_applicable(report),
        _table(report),
        ending,
    ]
    return "\n\n".join(block for block in blocks if block)


def finding_lines(label: str, finding: Finding) -> list[str]:
    return [clipped(line) for line in finding.lines(clipped(label, 120))]


def case_text(label: str, case: Case, limit: int) -> str:
    """The findings that gave a case its verdict, and the command that repeats it."""
    findings = case.findings("fail" if case.run.failed_as_expected else case.verdict)
    lines = [line for finding in findings[:limit] for line in finding_lines(label, finding)]
    if len(findings) > limit:
        lines.append(f"  ... and {len(findings) - limit} more")
    if label != case.name:
        lines.append(f"  Case: {clipped(case.name)}")
    return "\n".join([*lines, f"  Again: {plain(case.again)}"])


def _failures(section: Section) -> list[str]:
    """One bug fails many cases of a criterion in much the same way, so only the first are spelled out."""
    failed = [case for case in section.cases if case.verdict == "fail"]
    if section.criterion is None:
        return [case_text(case.name, case, FAILURES_A_CASE) for case in failed]
    blocks = [case_text(section.criterion, case, 1) for case in failed[:CASES_A_CRITERION]]
    if len(failed) > CASES_A_CRITERION:
        blocks.append(f"{section.criterion} failed in {len(failed)} cases; the report has them all")
    return blocks


def _remarks(report: Report, severity: str) -> str:
    lines = remark_lines(
        (section.criterion or clipped(case.name, 40), finding)
        for section in report.sections
        for case in section.applicable
        for finding in case.findings(severity)
    )
    if len(lines) > REMARKS:
        lines[REMARKS:] = [f"... and {len(lines) - REMARKS} more in the report"]
    return "\n".join(map(clipped, lines))


def _not_applicable(report: Report) -> str:
    return "\n".join(
        clipped(
            f"{section.criterion or 'Scenario'} {case.run.status}, as "
            f"{case.run.waiver or case.run.not_applicable}: {case.name}"
        )
        for section in report.sections
        for case in section.cases
        if not case.run.counts
    )


def _named(report: Report, case: Case) -> str:
    remarks = (
        f"  ({clipped(remark, 200)})"
        for remark in (case.run.script.known_failure, report.whose(case))
        if remark
    )
    return clipped(case.name, 120) + "".join(remarks)


def _table(report: Report) -> str:
    width = max(len(case.run.status) for case in report.cases)
    if not report.by_criterion:
        return "\n".join(f"{case.run.status:<{width}}  {_named(report, case)}" for case in report.cases)
    return "\n".join(
        f"{section.criterion}  {section.verdict:<{width}}  {section.title:<43}"
        f"{section.score}  {section.rules}"
        for section in report.sections
    )
