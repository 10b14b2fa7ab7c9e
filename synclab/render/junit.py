"""Writes a report as JUnit XML. An inconclusive case is an error, because CI servers show a skipped one as green."""

from io import BytesIO

from junitparser import Error, Failure, JUnitXml, Properties, Property, Skipped, TestCase, TestSuite

from synclab.render.terminal import account, finding_lines, terminal_lines
from synclab.render.text import clipped, plain
from synclab.render.tree import Rated, Report

_FINDINGS, _CASES_AGAINST, _FINDINGS_OF_THOSE = 20, 6, 3
_MARKS = {
    "fail": (Failure, "fail"),
    "inconclusive": (Error, "inconclusive"),
    "not run": (Skipped, "inconclusive"),
    "expected failure": (Skipped, "xfail"),
    "waived": (Skipped, "waived"),
    "not applicable": (Skipped, "not-applicable"),
}


def junit_xml(report: Report) -> bytes:
    root, groups = JUnitXml("synclab"), report.suites or report.groups
    for group in groups:
        root.append(suite := TestSuite(f"{group.name} {group.title}".strip()))
        for key, value in report.properties.items():
            suite.add_property(plain(key), plain(str(value)))
        taken: set[str] = set()
        suite.extend([_test_case(entry, group.label, taken) for entry in group.children])
    root.update_statistics()
    for suite, group in zip(root, groups, strict=True):
        suite.time = round(group.seconds or suite.time, 3)
    root.time = round(report.seconds or sum(suite.time for suite in root), 3)
    root.write(written := BytesIO(), pretty=True)
    return written.getvalue()


def _test_case(entry: Rated, classname: str, taken: set[str]) -> TestCase:
    name, number = clipped(entry.name), 1
    while name in taken:  # GitLab shows only the first test case of a name
        number += 1
        name = f"{clipped(entry.name)} ({number})"
    taken.add(name)
    case = TestCase(name, classname, entry.seconds and round(entry.seconds, 3))
    if entry.columns:
        case.append(properties := Properties())
        properties.extend([Property(key, plain(value)) for key, value in entry.columns.items()])
    against = (account(each, _FINDINGS_OF_THOSE) for each in entry.children[:_CASES_AGAINST])
    texts = ["\n".join(terminal_lines(entry.details)), account(entry, _FINDINGS), *against]
    text = "\n\n".join(filter(None, texts)) or clipped(entry.reason)
    output = [line for note in entry.found("note")[:_FINDINGS] for line in finding_lines(entry.label, note)]
    if entry.status == "pass":
        output.insert(0, text)
    else:
        kind, word = _MARKS[entry.status]
        case.append(mark := kind(clipped(entry.reason), word))
        mark.text = text
    if any(output):
        case.system_out = "\n".join(filter(None, output))
    return case
