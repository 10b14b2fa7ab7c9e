"""A record's story: where production and the rules part, what became of each message, and the way out."""

from collections import defaultdict

from msgspec import Struct

from acceptance.audit.findings import Audit
from acceptance.audit.problems import Divergence, Key
from acceptance.audit.telling import ProductionFinding, production_finding, title_of
from acceptance.audit.wording import dated, when
from acceptance.checker.model import Decision
from acceptance.checker.wording import gist, place
from acceptance.incidents.incident import Incident
from acceptance.incidents.reasons import named, origin, reasons
from acceptance.incidents.remedies import Remedy, remedies
from scenarios.dumps.state import one_spelling
from simulator.core.handbooks import Kind
from simulator.core.history import Payload
from simulator.core.text import encodable
from simulator.core.ticks import format_ticks

STORIES = 50


class StoryEntry(Struct):
    """One message, retry or action."""

    source: str  # such as countries[1]@8
    message_id: str | None
    created_at: str | None
    summary: str
    outcome: str
    rule: str
    code: str | None
    reasons: list[str]
    other: dict[str, str] | None  # the type and id of the other record involved
    time: str | None  # the broker's
    production: str | None  # what it did instead


class Match(Struct):
    type: Kind
    id: str
    name: str | None
    country: str | None
    production_differs: bool


class Story(Match):
    record: Payload | None  # as it ends by the rules
    published: Payload | None  # production's last event in the dumps
    production: list[ProductionFinding]
    messages: list[StoryEntry]
    way_out: list[Remedy]


def explain(incident: Incident, audit: Audit, keys: list[Key]) -> tuple[list[Match], list[Story]]:
    """Every record, and the stories of the first. Those that production got wrong come first."""
    spelled = {
        (kind, one_spelling(id)): (kind, id) for kind, id in (*incident.model.records, *incident.about)
    }
    keys = [spelled.get(key, key) for key in keys]
    differences: defaultdict[Key, list[Divergence]] = defaultdict(list)
    for difference in audit.differences:
        differences[spelled.get(difference.record, difference.record)].append(difference)
    keys = sorted(
        keys, key=lambda key: (not any(not it.allowed for it in differences[key]), not differences[key])
    )
    matches = [_match(incident, key, bool(differences[key])) for key in keys]
    pairs = zip(keys[:STORIES], matches, strict=False)
    return matches, [_story(incident, audit, key, match, differences[key]) for key, match in pairs]


def _match(incident: Incident, key: Key, differs: bool) -> Match:
    held, name = incident.model.records.get(key), incident.name(*key)
    events = (d.event for d in reversed(incident.about.get(key, [])) if d.event and d.event.values)
    values = held.state.values if held else next((event.values for event in events), ())
    country = values[1] if key[0] in ("city", "region") and values else None
    country = country and encodable(incident.name("country", country) or country)
    return Match(key[0], encodable(key[1]), name and encodable(name), country, differs)


def _story(incident: Incident, audit: Audit, key: Key, match: Match, differences: list[Divergence]) -> Story:
    decisions, held = incident.about.get(key, []), incident.model.records.get(key)
    instead = {
        id(incident.decision_of(it)): title_of(audit, it)
        for it in differences
        if it.shows_in_a_scenario or it.kind == "stopped"
    }
    # What began it may be another record's.
    with_roots = list(dict.fromkeys(each for it in differences for each in (it.root, it) if each))
    events = incident.outputs.events_of.get(key)
    return Story(
        match.type,
        match.id,
        match.name,
        match.country,
        match.production_differs,
        held.state.payload(*key, incident.model.handbooks) if held else None,
        events[-1].payload if events else None,
        [production_finding(audit, difference) for difference in with_roots],
        [_entry(incident, decision, instead.get(id(decision))) for decision in decisions],
        remedies(incident, key, differences),
    )


def _entry(incident: Incident, decision: Decision, production: str | None) -> StoryEntry:
    event, other = decision.event, decision.other
    said = reasons(incident, decision)
    waited = decision.first and decision.first.rule == "R5"
    involved = other if decision.rule in ("R6", "R7") or waited else None
    if involved:
        source = f"LastEventAt {when(involved.state.ticks)} from {origin(involved)}"
        said.append(f"The other record is {named(involved)}, with {source}.")
    return StoryEntry(
        "operator" if decision.action or decision.message is None else place(decision.message),
        encodable(event.message_id) if event and event.message_id else None,
        format_ticks(event.ticks) if event and event.ticks is not None else None,
        decision.action.name if decision.action else encodable(gist(event)) if event else "",
        decision.outcome,
        decision.rule,
        decision.code,
        [encodable(sentence) for sentence in said],
        {"type": involved.kind, "id": involved.id} if involved else None,
        dated(None if decision.time is None else round(decision.time * 1000)),
        production,
    )
