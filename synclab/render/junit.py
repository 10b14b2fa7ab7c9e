"""JUnit XML. An inconclusive case is an error, because CI servers show a skipped one as green."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from synclab.render.model import Case, Report
from synclab.render.terminal import case_text, finding_lines
from synclab.render.text import clipped, plain

FINDINGS_A_CASE = 20
_COUNTED = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def junit_xml(report: Report, first: Sequence[Element] = (), *, own: bool = True) -> bytes:
    """The `first` suites, then the report's own."""
    suites = list(first)
    about = {"sync": report.sync, "stack": report.stack, "seed": str(report.seed)}
    for section in report.sections if own else ():
        name = f"{section.criterion or ''} {section.title}".strip()
        suites.append(suite := Element("testsuite", name=name, time=f"{_seconds(section.cases):.3f}"))
        properties = SubElement(suite, "properties")
        for key, value in about.items():
            SubElement(properties, "property", name=key, value=plain(value))
        suite.extend([_test_case(section.criterion, case, report.whose(case)) for case in section.cases])
    return junit_document(suites, _seconds(report.cases))


def _seconds(cases: Sequence[Case]) -> float:
    return sum(case.run.seconds for case in cases)


def junit_document(suites: Sequence[Element], seconds: float) -> bytes:
    root = Element("testsuites", name="synclab", time=f"{seconds:.3f}")
    root.extend(suites)
    _number_namesakes(root)
    for element in (root, *suites):
        for count, tag in _COUNTED.items():
            element.set(count, str(len(element.findall(f".//{tag}"))))
    indent(root)
    document: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return document


def _number_namesakes(root: Element) -> None:
    """GitLab shows only the first test case of a name."""
    taken: set[tuple[str, str]] = set()
    for case in root.iter("testcase"):
        name, number = case.attrib["name"], 1
        while (key := (case.attrib["classname"], case.attrib["name"])) in taken:
            number += 1
            case.set("name", f"{name} ({number})")
        taken.add(key)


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
    elif case.run.waiver:
        SubElement(element, "skipped", type="waived", message=clipped(case.run.waiver))
    elif case.run.not_applicable:
        SubElement(element, "skipped", type="not-applicable", message=clipped(case.run.not_applicable))
    elif case.verdict != "pass":
        reason = next((finding.title for finding in case.findings(case.verdict)), "nothing was judged")
        tag = "failure" if case.verdict == "fail" else "error"
        problem = SubElement(element, tag, type=case.verdict, message=clipped(reason))
        problem.text = case_text(label, case, FINDINGS_A_CASE)
    if notes := case.findings("note")[:FINDINGS_A_CASE]:
        lines = [line for note in notes for line in finding_lines(label, note)]
        SubElement(element, "system-out").text = "\n".join(lines)
    return element
