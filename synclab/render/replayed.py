"""The reports of `replay`: a run's, with what became of the messages, and how production compares."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from acceptance.checker.verdict import JudgedInput
from acceptance.checker.wording import quoted
from acceptance.engine.running import Run, Subject
from acceptance.incidents.replaying import Production, own_inputs
from scenarios.dumps import Capture
from scenarios.dumps.capture import counted
from simulator.core.envelope import read_payload
from simulator.core.handbooks import COUNTRY_NOT_FOUND, DEAD_LETTER_TOPIC
from synclab.render.cases import CaseWriter
from synclab.render.differences import by_kind, group_blocks, overview
from synclab.render.folder import Conclusion, RunFolder
from synclab.render.runs import scenarios_report
from synclab.render.text import clipped
from synclab.render.tree import Block, Code, Panel, Rated
from synclab.render.writing import write_report

_REJECTIONS_SHOWN = 10


def _blocks(production: Production, listed: int | None) -> list[Block]:
    if (audit := production.audit) is None:
        return []
    differences, groups = production.differences, by_kind(production.differences)
    found = counted(len(differences), "difference") if differences else "no difference"
    title = "None of production's outputs could be compared with the rules"
    if audit.compared or differences:
        title = f"Of production's outputs {audit.compared:,} could be compared with the rules: {found}"
    uncompared = {
        "that rest on messages outside the capture": audit.outside,
        "in flight, that may have come after the capture ended": audit.pending,
    }
    said = [f"Not compared: {count:,} {why}" for why, count in uncompared.items() if count]
    kinds = [Panel(f"{it.title}: {len(it.members):,}", list(group_blocks(it, listed))) for it in groups]
    return [Panel(title, [overview(groups), *said] if kinds[1:] else said), *kinds]


def _suites(production: Production) -> Sequence[Rated]:
    if production.audit is None and not production.alone:
        return []
    entries = [
        Rated(
            group.title,
            "fail" if group.is_bug else "pass",
            "Production",
            reason=f"{counted(len(group.members), 'time')}; the first: {group.members[0].title}",
            details=list(group_blocks(group, None)),
        )
        for group in by_kind(production.differences)
    ]
    if production.verdict != "fail":
        status = (
            "not run"
            if production.verdict == "inconclusive" and not production.decides
            else production.verdict
        )
        entries.append(Rated("Keeps the rules", status, "Production", reason=production.summary))
    return [Rated("Production", production.verdict, "production", children=entries)]


def report_replay(
    capture: Capture,
    run: Run,
    production: Production,
    folder: RunFolder,
    subject: Subject,
    seed: int,
    command: str,
) -> Conclusion:
    case = CaseWriter([run], folder, subject, lambda _: command).entry(run)
    own = scenarios_report([run], [case], folder, seed, command, len(capture.prelude))
    audit = production.audit
    keys = own.keys | {
        "messages": len(capture.messages),
        "outcomes": Counter(judged.outcome for judged in own_inputs(capture, run)),
        "notes": [clipped(note) for note in capture.notes],
        "production": audit
        and {
            "verdict": production.verdict,
            "compared": audit.compared,
            "differences": len(production.differences),
            "bugs": audit.bugs,
            "wrong": len(audit.wrong),
            "all": production.differences,
        },
    }
    notes = [Panel("Notes on the dumps", capture.notes)] if capture.notes else []
    report = replace(
        own,
        heading="Replay report",
        verdict=production.verdict_with(run),
        keys=keys,
        opening=[
            *_blocks(production, 3),
            *([] if production.alone else [Code(["", *_outcome_lines(capture, run)])]),
        ],
        figures=[*_blocks(production, None), *notes],
        suites=[*_suites(production), *(() if production.alone else own.groups)],
    )
    if production.decides:
        said = f"The replay on {own.facts['Sync']}: {own.summary}"
        if production.alone:
            report, said = (
                replace(report, facts={"Dumps": capture.name}),
                "Below, the reference runs the same messages.",
            )
        report = replace(report, summary=production.summary, aside="")
        if production.alone or run.verdict == "pass":
            appendix = [Panel("For comparison", [said]), *own.groups, *own.appendix]
            report = replace(report, groups=[], appendix=appendix, remarks=[] if production.alone else [said])
    return write_report(report, folder)


def _outcome_lines(capture: Capture, run: Run) -> list[str]:
    judged_inputs = own_inputs(capture, run)
    outcomes = Counter(judged.outcome for judged in judged_inputs).most_common()
    summary = f"Replayed {counted(len(judged_inputs), 'message')}"
    if capture.state:
        summary += f" from a state of {counted(len(capture.state), 'record')}"
    if outcomes:
        summary += ": " + ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes)
    in_vain = _waited_in_vain(capture, judged_inputs)
    rejected = list(
        Counter(
            (it.kind, it.id, it.code) for it in judged_inputs if it.code and id(it) not in in_vain
        ).items()
    )
    last = {(judged.kind, judged.id): judged.message for judged in judged_inputs if judged.code}
    lines = []
    for (kind, own_id, code), count in rejected[:_REJECTIONS_SHOWN]:
        name = read_payload(last[kind, own_id].value).get("Name")
        record = f"{kind} {own_id or '(no id)'}" + (f" ({quoted(name)})" if name else "")
        lines.append(clipped(f"  {code}  {record}{f'  {count} times' if count > 1 else ''}"))
    if len(rejected) > _REJECTIONS_SHOWN:
        lines.append(f"  ... and {len(rejected) - _REJECTIONS_SHOWN:,} more")
    if in_vain:
        lines.append(
            f"  {counted(len(in_vain), 'message')} waited in vain only in this replay, for a country that is older "
            "than the dumps: add the countries' table, or the replica's state"
        )
    return [summary, *lines]


def _waited_in_vain(capture: Capture, judged_inputs: list[JudgedInput]) -> set[int]:
    """The cities, by identity, that a cut dump leaves without their country, and that production did not reject."""
    lettered = {message.value for message in capture.outputs if message.topic == DEAD_LETTER_TOPIC}
    orphans = (it for it in judged_inputs if it.code == COUNTRY_NOT_FOUND and "country" not in capture.whole)
    return {id(it) for it in orphans if it.message.value not in lettered}
