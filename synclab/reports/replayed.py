"""The reports of `replay`: a run's, with what became of the messages, and how production compares."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from xml.etree.ElementTree import Element, SubElement

from acceptance.checker.verdict import Verdict
from acceptance.checker.wording import quoted
from acceptance.harness.running import Run
from acceptance.incidents.differences import Comparison
from acceptance.incidents.replaying import own_inputs
from acceptance.incidents.telling import Told
from scenarios.captures import Capture
from scenarios.captures.capture import counted
from simulator.core.envelope import read_payload
from synclab.reports.differences import Alike, by_kind, group_blocks, overview
from synclab.reports.folder import PAGE, Conclusion, RunFolder
from synclab.reports.html import html_page
from synclab.reports.junit import junit_xml
from synclab.reports.keys import run_keys
from synclab.reports.model import Report
from synclab.reports.terminal import terminal_text
from synclab.reports.text import clipped, plain
from synclab.reports.ticket import Block, Part, terminal_lines

_REJECTIONS_SHOWN = 10


@dataclass(frozen=True)
class Production:
    comparison: Comparison | None
    differences: list[Told]
    judged: bool  # the verdict is about production, and not about the sync that was run

    @cached_property
    def groups(self) -> list[Alike]:
        return by_kind(self.differences)

    @property
    def verdict(self) -> Verdict:
        if any(told.bug for told in self.differences):
            return "fail"
        return "pass" if self.comparison and self.comparison.events_compared else "inconclusive"

    @property
    def summary(self) -> str:
        if bugs := sum(told.bug for told in self.differences):
            return f"production breaks the rules {counted(bugs, 'time')}"
        if self.verdict == "inconclusive":
            return "none of production's outgoing events could be compared: dump those topics with Talent's"
        return "production keeps the rules, as far as the dumps show"

    def blocks(self, listed: int | None) -> list[Block]:
        if (comparison := self.comparison) is None:
            return []
        found = counted(len(self.differences), "difference") if self.differences else "no difference"
        title = "None of production's outputs could be compared with the rules"
        if comparison.compared or self.differences:
            title = (
                f"Of production's outputs {comparison.compared:,} could be compared with the rules: {found}"
            )
        uncompared = {
            "that rest on messages outside the capture, or older than its state": comparison.outside,
            "that may have come after the capture ended": comparison.pending,
        }
        said = [f"Not compared: {count:,} {why}" for why, count in uncompared.items() if count]
        if self.verdict == "fail" and not self.judged:
            said.append(
                "The verdict is about the sync that was run. With --production it is about production."
            )
        kinds = [
            Part(f"{it.title}: {len(it.members):,}", list(group_blocks(it, listed))) for it in self.groups
        ]
        return [Part(title, [overview(self.groups), *said] if kinds[1:] else said), *kinds]

    def suites(self) -> list[Element]:
        """Unless production is judged, its bugs are skipped cases: seen, but no failure of the sync that was run."""
        if self.comparison is None and not self.judged:
            return []
        suite = Element("testsuite", name="Production", time="0")
        for group in self.groups:
            case = SubElement(suite, "testcase", classname="production", name=group.title, time="0")
            text = "\n".join(terminal_lines(group_blocks(group, None)))
            message = clipped(f"{counted(len(group.members), 'time')}; the first: {group.members[0].title}")
            if group.is_bug:
                SubElement(
                    case, "failure" if self.judged else "skipped", type="fail", message=message
                ).text = text
            else:
                SubElement(case, "system-out").text = text
        if self.verdict != "fail":
            case = SubElement(suite, "testcase", classname="production", name="Keeps the rules", time="0")
            if self.verdict == "inconclusive":
                SubElement(
                    case, "error" if self.judged else "skipped", type="inconclusive", message=self.summary
                )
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
            "first": next(iter(production.differences), None),
            "all": production.differences,
        },
    }
    verdict, ending = report.verdict, terminal_text(report)
    banner: dict[str, object] = {}
    if production.judged:
        verdict = production.verdict
        ending = f"{verdict.upper()}: {production.summary}\nReport: {plain(str(folder.path / PAGE))}"
        banner = {"verdict": verdict, "summary": production.summary, "facts": {"Dumps": capture.name}}
    elif production.verdict == "fail":
        ending = f"Beware: {production.summary}.\n\n{ending}"
        banner = {
            "summary": f"{production.summary.capitalize()}; the replay on {report.sync}: {report.tally}"
        }
        banner |= {"tone": "inconclusive"} if verdict == "pass" else {}
    blocks = [
        *production.blocks(None),
        *([Part("Notes on the dumps", capture.notes)] if capture.notes else []),
    ]
    if production.judged:
        blocks.append(Part("For comparison", ["Below, the reference runs the same messages."]))
    page = html_page(report, "replay.html", heading="Replay report", blocks=blocks, **banner)
    text = "\n".join([_outcomes_text(capture, run), *terminal_lines(production.blocks(3)), "", ending])
    junit = junit_xml(report, production.suites(), own=not production.judged)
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
