"""The reports of `replay`: a run's, with what became of the messages, and how production compares."""

from collections import Counter
from xml.etree.ElementTree import Element, SubElement

from acceptance.checker.wording import quoted
from acceptance.engine.running import Run
from acceptance.incidents.replaying import Production, own_inputs
from scenarios.dumps import Capture
from scenarios.dumps.capture import counted
from simulator.core.envelope import read_payload
from synclab.render.differences import by_kind, group_blocks, overview
from synclab.render.folder import PAGE, Conclusion, RunFolder
from synclab.render.html import html_page
from synclab.render.junit import junit_xml
from synclab.render.keys import run_keys
from synclab.render.model import Report
from synclab.render.terminal import terminal_text
from synclab.render.text import clipped, plain
from synclab.render.ticket import Block, Part, terminal_lines

_REJECTIONS_SHOWN = 10


def _blocks(production: Production, listed: int | None) -> list[Block]:
    if (comparison := production.comparison) is None:
        return []
    differences, groups = production.differences, by_kind(production.differences)
    found = counted(len(differences), "difference") if differences else "no difference"
    title = "None of production's outputs could be compared with the rules"
    if comparison.compared or differences:
        title = f"Of production's outputs {comparison.compared:,} could be compared with the rules: {found}"
    uncompared = {
        "that rest on messages outside the capture, or older than its state": comparison.outside,
        "that may have come after the capture ended": comparison.pending,
    }
    said = [f"Not compared: {count:,} {why}" for why, count in uncompared.items() if count]
    kinds = [Part(f"{it.title}: {len(it.members):,}", list(group_blocks(it, listed))) for it in groups]
    return [Part(title, [overview(groups), *said] if kinds[1:] else said), *kinds]


def _suites(production: Production) -> list[Element]:
    if production.comparison is None and not production.alone:
        return []
    suite = Element("testsuite", name="Production", time="0")
    for group in by_kind(production.differences):
        case = SubElement(suite, "testcase", classname="production", name=group.title, time="0")
        text = "\n".join(terminal_lines(group_blocks(group, None)))
        message = clipped(f"{counted(len(group.members), 'time')}; the first: {group.members[0].title}")
        if group.is_bug:
            SubElement(case, "failure", type="fail", message=message).text = text
        else:
            SubElement(case, "system-out").text = text
    if production.verdict != "fail":
        case = SubElement(suite, "testcase", classname="production", name="Keeps the rules", time="0")
        if production.verdict == "inconclusive":
            tag = "error" if production.decides else "skipped"
            SubElement(case, tag, type="inconclusive", message=production.summary)
    return [suite]


def report_replay(capture: Capture, report: Report, production: Production, folder: RunFolder) -> Conclusion:
    run, comparison = report.cases[0].run, production.comparison
    keys = run_keys(report, len(capture.prelude)) | {
        "messages": len(capture.messages),
        "outcomes": Counter(judged.outcome for judged in own_inputs(capture, run)),
        "notes": [clipped(note) for note in capture.notes],
        "production": comparison
        and {
            "verdict": production.verdict,
            "compared": comparison.compared,
            "differences": len(production.differences),
            "bugs": len(comparison.bugs),
            "all": production.differences,
        },
    }
    verdict, ending = production.verdict_with(run), terminal_text(report)
    banner: dict[str, object] = {}
    if production.decides:
        last = f"{verdict.upper()}: {production.summary}\nReport: {plain(str(folder.path / PAGE))}"
        if production.alone:
            ending, banner = last, {"summary": production.summary, "facts": {"Dumps": capture.name}}
        else:
            replayed = f"replay on {report.sync}: {report.tally}"
            ending = f"{plain(f'The {replayed}') if run.verdict == 'pass' else ending}\n\n{last}"
            banner = {"summary": f"{production.summary.capitalize()}; the {replayed}"}
        banner["verdict"] = verdict
    blocks = [
        *_blocks(production, None),
        *([Part("Notes on the dumps", capture.notes)] if capture.notes else []),
    ]
    if production.alone:
        blocks.append(Part("For comparison", ["Below, the reference runs the same messages."]))
    page = html_page(report, "replay.html", heading="Replay report", blocks=blocks, **banner)
    text = "\n".join([_outcomes_text(capture, run), *terminal_lines(_blocks(production, 3)), "", ending])
    junit = junit_xml(report, _suites(production), own=not production.alone)
    return folder.conclude(Conclusion(verdict, keys, text), page=page, junit=junit)


def _outcomes_text(capture: Capture, run: Run) -> str:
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
    last = {(judged.kind, judged.id): judged.message for judged in judged_inputs if judged.code}
    lines = []
    for (kind, id, code), count in rejected[:_REJECTIONS_SHOWN]:
        name = read_payload(last[kind, id].value).get("Name")
        record = f"{kind} {id or '(no id)'}" + (f" ({quoted(name)})" if name else "")
        lines.append(clipped(f"  {code}  {record}{f'  {count} times' if count > 1 else ''}"))
    if len(rejected) > _REJECTIONS_SHOWN:
        lines.append(f"  ... and {len(rejected) - _REJECTIONS_SHOWN:,} more")
    return "\n".join([summary, *lines])
