"""A difference between production and the rules, in plain words."""

from msgspec import Struct

from acceptance.checker.model import Decision
from acceptance.checker.wording import place
from acceptance.incidents.differences import KINDS, Divergence
from acceptance.incidents.incident import Incident
from acceptance.incidents.reasons import dated, outcome_reason
from simulator.core.findings import Difference, Severity
from simulator.core.handbooks import DEAD_LETTER_TOPIC, OUT_TOPIC, Kind
from simulator.core.messages import Message
from simulator.core.text import encodable

_CONSEQUENCES_NAMED = 3


class ProductionFinding(Struct, kw_only=True):
    """Has the keys of a finding too."""

    kind: str
    severity: Severity
    check: str = "production"
    rule: str
    title: str
    time: str | None
    evidence: list[str]
    differences: tuple[Difference, ...]
    record: tuple[Kind, str] | None
    round: None = None
    bug: bool
    allowed: str | None  # why a correct sync may do this
    follows: str | None  # the earlier difference that led to it
    downstream: list[str]


def title_of(incident: Incident, difference: Divergence) -> str:
    decision = difference.decision
    record = incident.label(decision.kind, decision.id) if decision else ""
    did = KINDS[difference.kind][1].format(record=record, code=difference.code or "a failure with no code")
    return encodable(f"production {did}")


def production_finding(
    incident: Incident, difference: Divergence, *, judged: bool = False
) -> ProductionFinding:
    """Only where production is `judged` does its bug count as a failure."""
    decision, output, record = difference.decision, difference.output, difference.record
    evidence = []
    if decision and decision.message:
        outcome = f"{decision.outcome}, {decision.code}" if decision.code else decision.outcome
        evidence.append(f"in   {_place(decision.message)}  by the rules: {outcome}")
    if output:
        words = output.header("ErrorMessage") if output.topic == DEAD_LETTER_TOPIC else None
        evidence.append(f"out  {_place(output)}" + (f"  production says: {words}" if words else ""))
    if decision and decision.event:
        evidence.append(outcome_reason(incident, decision, decision.event))
    if difference.is_bug and difference.kind == "conflict-applied" and difference.rule == "R6":
        evidence.append(
            "Only an archive of the holder, of which production published no event, could excuse it."
        )
    return ProductionFinding(
        kind=difference.kind,
        severity="fail" if judged and difference.is_bug else "note",
        rule=difference.rule,
        title=title_of(incident, difference),
        time=dated(_time(difference)),
        evidence=[encodable(line) for line in evidence],
        differences=difference.fields,
        record=record and (record[0], encodable(record[1])),
        bug=difference.is_bug,
        allowed=difference.allowed or None,
        follows=title_of(incident, difference.root) if difference.root else None,
        downstream=[encodable(line) for line in _downstream(incident, difference, decision)]
        if decision
        else [],
    )


def _time(difference: Divergence) -> int | None:
    message = difference.output or (difference.decision and difference.decision.message)
    return message.timestamp if message else None


def _place(message: Message) -> str:
    return f"{dated(message.timestamp) or '--:--:--'}  {place(message)}"


def _downstream(incident: Incident, difference: Divergence, decision: Decision) -> list[str]:
    said, topic = [], OUT_TOPIC[decision.kind]
    if difference.kind == "no-dead-letter":
        said.append("Nobody was told that the message did not apply, and it cannot be replayed.")
    elif difference.kind != "other-code" and not (
        difference.kind == "wrongly-rejected" and _skipped(decision)
    ):
        values = ", ".join(f"{each.field} {each.found}" for each in difference.fields)
        published = difference.output and difference.output.topic != DEAD_LETTER_TOPIC
        got = (
            f"got {values or 'this version'}"
            if published and difference.kind != "region-left"
            else "missed this change"
        )
        if difference.mended_by:
            end = f"A later event put that right, at {_place(difference.mended_by.message)}."
        elif topic in incident.outputs.topics:
            end = "No later event in the dumps puts that right."
        else:
            end = "The dumps lack that topic, so they do not show whether that was put right."
        said.append(f"Subscribers of {topic} {got}. {end}")
    said += [
        f"Because of it, {title_of(incident, later)}." for later in difference.led_to[:_CONSEQUENCES_NAMED]
    ]
    if more := len(difference.led_to[_CONSEQUENCES_NAMED:]):
        said.append(f"It led to {more:,} more such differences.")
    return said


def _skipped(decision: Decision) -> bool:
    return decision.outcome.startswith("skipped")
