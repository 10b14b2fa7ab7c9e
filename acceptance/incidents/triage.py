"""Dead letters, grouped by root cause: this missing country, this holder of a code, this region, this field."""

import re
from collections import defaultdict
from collections.abc import Hashable
from typing import NamedTuple

from msgspec import Struct

from acceptance.audit.findings import Audit
from acceptance.audit.wording import dated
from acceptance.checker.inputs import Event
from acceptance.checker.model import Decision
from acceptance.checker.wording import place, quoted
from acceptance.incidents.incident import NO_CODE, Incident
from acceptance.incidents.outputs import ProductionLetter
from acceptance.incidents.reasons import outcome_reason
from acceptance.incidents.remedies import (
    Remedy,
    archive_command,
    for_bug,
    for_missing_country,
    for_rejection,
    replay_command,
)
from simulator.core.handbooks import COUNTRY_NOT_FOUND, GEO_MISMATCH, INVALID_EVENT, ISO_CONFLICT, Kind
from simulator.core.messages import Message
from simulator.core.text import encodable

_RECORDS_NAMED = 20
_HOLDER = re.compile(r"""held by \w+ ['"]?([^'"\s]+)""")
_COUNTRY = {
    "country-late": "came after its cities' retries ran out",
    "country-rejected": "is missing, as it was rejected itself",
    "country-missing": "is missing",
}
_TOMBSTONE = re.compile(
    "tombstone|(value|message|payload|body) (is|was) null|null (value|message|payload|body)", re.IGNORECASE
)
_PARTICULARS = re.compile(r"""'[^']*'|"[^"]*"|\S*\d\S*""")


class Example(Struct):
    source: str
    time: str | None
    type: Kind | None
    id: str | None
    name: str | None
    reason: str
    production_says: str | None


class Group(Struct):
    code: str | None
    cause: str
    count: int
    records: int
    ids: list[str]  # of the first records
    mended: int  # dead letters whose record has since had this version or a newer one
    first: str | None
    last: str | None
    example: Example
    way_out: Remedy
    times: list[int]


class _Rejected(NamedTuple):
    message: Message
    time: int | None
    code: str | None
    words: str
    decision: Decision | None  # None if not even its handbook can be told
    lacks_value: bool = False  # its letter has none, and the dumps lack the message


class _Cause(NamedTuple):
    identity: Hashable
    text: str
    way_out: Remedy | None = None  # else that of the last message's record


def triage(incident: Incident, audit: Audit) -> tuple[list[Group], list[str]]:
    """The groups, the largest first, and notes. Without production's dead letters, those that the rules give."""
    rejected = [_from_letter(incident, letter) for letter in incident.outputs.letters]
    rejected, notes = (rejected, []) if rejected else _by_the_rules(incident)
    wrong = {
        id(incident.decision_of(it))
        for it in audit.differences
        if it.is_bug and it.kind == "wrongly-rejected"
    }
    groups: defaultdict[Hashable, list[tuple[_Rejected, _Cause]]] = defaultdict(list)
    for each in rejected:
        cause = _cause(incident, each, id(each.decision) in wrong)
        groups[each.code, cause.identity].append((each, cause))
    return sorted((_group(incident, members) for members in groups.values()), key=lambda it: -it.count), notes


def _from_letter(incident: Incident, letter: ProductionLetter) -> _Rejected:
    decision = incident.final.get(id(letter.original))
    code = letter.code or (decision.code if decision and decision.code != NO_CODE else None)
    lacks = not (letter.message.value or letter.inputs) and not _TOMBSTONE.search(letter.words)
    known = letter.original.topic and letter.original.offset >= 0
    message = letter.original if known else letter.message
    return _Rejected(
        message, letter.message.timestamp, code and encodable(code), letter.words, decision, lacks
    )


def _by_the_rules(incident: Incident) -> tuple[list[_Rejected], list[str]]:
    notes = ["the dumps hold no dead letter, so these are the messages that the rules reject"]
    decisions = [decision for decision in incident.final.values() if decision.code]
    if "country" not in incident.capture.whole and any(it.code == COUNTRY_NOT_FOUND for it in decisions):
        decisions = [decision for decision in decisions if decision.code != COUNTRY_NOT_FOUND]
        notes.append(
            "left out the cities whose country is not in the dumps, as it may be older than they are: add the "
            "dead letters, the countries topic from its beginning, or a CSV export of the countries"
        )
    return [_Rejected(d.message, d.message.timestamp, d.code, "", d) for d in decisions if d.message], notes


def _cause(incident: Incident, rejected: _Rejected, wrongly: bool) -> _Cause:
    decision, code = rejected.decision, rejected.code
    event = decision.event if decision else None
    words = _PARTICULARS.sub("…", rejected.words.partition("\n")[0])[:200]
    says = f": {words}" if words else ""
    if rejected.lacks_value:
        advice = (
            "The letter has no value, and need not be a tombstone's. Add Talent's topic to see its message."
        )
        return _Cause(
            ("no value", words),
            f"production says{says or ' nothing of the cause'}",
            Remedy("unknown", advice),
        )
    if decision and wrongly:
        return _Cause(
            ("bug", words), f"production rejects what the rules accept{says}", for_bug(incident, decision.id)
        )
    if decision and event and event.problem and code in (INVALID_EVENT, None):
        problem = event.problem.partition(":")[0]
        field = problem if problem.startswith("the ") else problem.split()[0]
        return _Cause(field, problem, _for_invalid(problem))
    if decision and event and not event.problem:
        if code == COUNTRY_NOT_FOUND and event.kind == "city":
            return _missing_country(incident, event.values[1])
        if code == ISO_CONFLICT and event.kind != "city":
            return _held_code(incident, decision, event, rejected)
        if code == GEO_MISMATCH and event.region:
            region = incident.label("region", event.region.id)
            held = decision.other if decision.code == code else None
            home = incident.label("country", held.state.values[1]) if held else "another country"
            return _Cause(event.region.id, f"{region} belongs to {home}")
    advice = (
        "The rules do not explain this one. Look in production's log, mend the cause, and send them again."
    )
    return _Cause(
        ("other", words), f"production says{says or ' nothing of the cause'}", Remedy("unknown", advice)
    )


def _for_invalid(problem: str) -> Remedy:
    if "tombstone" in problem:
        return Remedy("tombstone", "A tombstone never deletes a record. If Talent did delete it, archive it.")
    if "BOM" in problem or "frame" in problem:
        advice = "Talent's serializer and the sync's disagree. Change one of them, and have the messages sent again."
        return Remedy("encoding", advice)
    return Remedy(
        "invalid", "These can never apply as they are. Have Talent correct them and send them again."
    )


def _missing_country(incident: Incident, id: str) -> _Cause:
    remedy = for_missing_country(incident, id, replay_command("city", code="country-not-found"), "the cities")
    return _Cause(id, f"{incident.label('country', id)} {_COUNTRY[remedy.problem]}", remedy)


def _held_code(incident: Incident, decision: Decision, event: Event, rejected: _Rejected) -> _Cause:
    if decision.other and decision.clash:
        _, field, code = decision.clash
        holder = incident.label(event.kind, decision.other.id)
        return _Cause((event.kind, decision.other.id), f"{holder} holds {field} {quoted(code)}")
    # The dumps lack the holder, but production's own words may name it, or at least the code.
    codes = incident.model.codes(event.kind, event.values)
    _, field, code = next((it for it in codes if re.search(rf"\b{it[2]}\b", rejected.words)), codes[0])
    named = _HOLDER.search(rejected.words)
    if named is None:
        wanted = f"{field} {quoted(code)}" + (
            ", or another code of the message" if code not in rejected.words else ""
        )
        return _Cause((event.kind, field, code), f"a {event.kind} that the dumps lack holds {wanted}")
    advice = (
        "If both records exist in Talent, correct the wrong one there. If Talent deleted the holder, of which it "
        "sends no word, archive it and send these again."
    )
    commands = archive_command(event.kind, named[1]), replay_command(event.kind, code="iso-conflict")
    text = f"{incident.label(event.kind, named[1])} holds {field} {quoted(code)}"
    return _Cause((event.kind, named[1]), text, Remedy("iso-held", advice, commands))


def _is_mended(incident: Incident, decision: Decision | None) -> bool:
    if not (decision and decision.event and decision.event.ticks):
        return False
    key, moment = (decision.kind, decision.id or ""), decision.event.ticks // incident.capture.step
    if incident.outputs.events:
        return any(event.moment >= moment for event in incident.outputs.events_of.get(key, [])[-1:])
    held = incident.model.records.get(key)
    return bool(
        held and held.source is not decision.message and held.state.ticks // incident.capture.step >= moment
    )


def _group(incident: Incident, members: list[tuple[_Rejected, _Cause]]) -> Group:
    rejected, cause = members[-1]
    decision, texts = rejected.decision, list(dict.fromkeys(cause.text for _, cause in members))
    times = sorted(each.time for each, _ in members if each.time)
    ids = list(dict.fromkeys(each.decision.id for each, _ in members if each.decision and each.decision.id))
    name = decision and incident.name(decision.kind, decision.id)
    example = Example(
        place(rejected.message),
        dated(rejected.time),
        decision.kind if decision else None,
        encodable(decision.id) if decision and decision.id else None,
        encodable(name) if name else None,
        encodable(outcome_reason(incident, decision, decision.event))
        if decision and decision.event and not rejected.lacks_value
        else "",
        rejected.words or None,
    )
    way_out = cause.way_out
    if way_out is None:
        assert decision
        way_out = for_rejection(incident, decision, whole_group=len(members) > 1)
    return Group(
        rejected.code,
        encodable("; ".join(texts[:3])),
        len(members),
        len(ids),
        [encodable(id) for id in ids[:_RECORDS_NAMED]],
        sum(_is_mended(incident, each.decision) for each, _ in members),
        dated(times[0] if times else None),
        dated(times[-1] if times else None),
        example,
        Remedy(way_out.problem, encodable(way_out.advice), tuple(map(encodable, way_out.commands))),
        times,
    )
