"""JUnit XML. An inconclusive case is an error, because CI servers show a skipped one as green."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from synclab.reports.model import Case, Report
from synclab.reports.terminal import case_text, finding_lines
from synclab.reports.text import clipped, plain

FINDINGS_A_CASE = 20


def junit_xml(report: Report) -> bytes:
    root = Element("testsuites", _counts(report.cases), name="synclab")
    about = {"sync": report.sync, "stack": report.stack, "seed": str(report.seed)}
    for section in report.sections:
        name = f"{section.criterion or ''} {section.title}".strip()
        suite = SubElement(root, "testsuite", _counts(section.cases), name=name)
        properties = SubElement(suite, "properties")
        for key, value in about.items():
            SubElement(properties, "property", name=key, value=plain(value))
        suite.extend([_test_case(section.criterion, case, report.whose(case)) for case in section.cases])
    indent(root)
    document: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return document


def _counts(cases: Sequence[Case]) -> dict[str, str]:
    verdicts = [case.verdict for case in cases]
    return {
        "tests": str(len(cases)),
        "failures": str(verdicts.count("fail")),
        "errors": str(verdicts.count("inconclusive")),
        "skipped": str(sum(case.run.failed_as_expected for case in cases)),
        "time": f"{sum(case.run.seconds for case in cases):.3f}",
    }


def _test_case(criterion: str | None, case: Case, whose: str) -> Element:
    label = criterion or case.name
    element = Element(
        "testcase",
        classname=criterion or "scenarios",
        name=clipped(case.name),
        time=f"{case.run.seconds:.3f}",
    )
    if whose:
        SubElement(SubElement(element, "properties"), "property", name="sync", value=plain(whose))
    if case.run.failed_as_expected:
        reason = f"expected failure: {case.run.script.known_failure}"
        SubElement(element, "skipped", type="xfail", message=clipped(reason)).text = case_text(
            label, case, FINDINGS_A_CASE
        )
    elif case.verdict != "pass":
        reason = next((finding.title for finding in case.findings(case.verdict)), "nothing was judged")
        tag = "failure" if case.verdict == "fail" else "error"
        problem = SubElement(element, tag, type=case.verdict, message=clipped(reason))
        problem.text = case_text(label, case, FINDINGS_A_CASE)
    if notes := case.findings("note")[:FINDINGS_A_CASE]:
        lines = [line for note in notes for line in finding_lines(label, note)]
        SubElement(element, "system-out").text = "\n".join(lines)
    return element
