"""One decision in plain words."""

from acceptance.audit.wording import when
from acceptance.checker.inputs import CONTRACT_VERSION, NAME_LIMIT, Event
from acceptance.checker.model import RETRY_SECONDS, Decision, HeldRecord
from acceptance.checker.records import APPLIED
from acceptance.checker.timeline import far_ahead
from acceptance.checker.wording import place, quoted
from acceptance.incidents.incident import Incident

_LACKS = {
    "R5": "the time when its country came",
    "R6": "the record that holds the code",
    "R7": "the city that first brought the region, and so the region's country",
}


def named(held: HeldRecord) -> str:
    return f"{held.kind} {held.id} ({quoted(held.state.values[0])})"


def origin(held: HeldRecord) -> str:
    return place(held.source) if held.source else "the captured state"


def reasons(incident: Incident, decision: Decision) -> list[str]:
    if decision.action:
        return [_action(incident, decision)]
    event = decision.event
    if event is None:
        return []
    said = [outcome_reason(incident, decision, event), *_warnings(decision, event)]
    if decision.first and decision.first.outcome == "waiting" and decision.outcome != "dead-lettered":
        said.insert(0, _retried(decision, decision.first))
    if decision.region and decision.region.event:
        region = outcome_reason(incident, decision.region, decision.region.event)
        said.append(f"Its {incident.label('region', decision.region.id)}: {region}")
    return said


def outcome_reason(incident: Incident, decision: Decision, event: Event) -> str:
    held, other, first = decision.before, decision.other, decision.first
    if decision.believed:
        return _believed(incident, decision)
    country = incident.label("country", event.values[1]) if event.values[1:] else ""
    if decision.rule == "R2" and first and first.message:
        same = first.message.value == (decision.message and decision.message.value)
        body = "" if same else " Its body differs, which does not matter."
        return f"MessageId {event.message_id} was already processed at {place(first.message)}.{body}"
    if decision.rule == "R3":
        return f"It is invalid: {event.problem}."
    if decision.outcome == "skipped-stale" and held:
        relation = "the same as" if event.ticks == held.state.ticks else "older than"
        return (
            f"CreatedAt {when(event.ticks)} is {relation} the replica's LastEventAt "
            f"{when(held.state.ticks)}, which came from {origin(held)}. Only a newer event applies."
        )
    if decision.outcome == "waiting":
        return f"Its {country} is not in the replica yet, so it waits and is retried."
    if decision.rule == "R5":
        told = "country" in incident.capture.whole or id(decision.message) in incident.outputs.letter_for
        doubt = "" if told else " The dumps do not hold every country, though, so production may have had it."
        return f"Its {country} had not come when the retries ran out.{doubt}"
    if decision.clash and other:
        return f"{decision.clash[1]} {quoted(decision.clash[2])} is held by {named(other)}, which is active."
    if decision.rule == "R7" and other:
        return (
            f"It puts {named(other)} in {country}, but that region belongs to "
            f"{incident.label('country', other.state.values[1])}, and a region's country never changes."
        )
    return _change(incident, held, event)


def _believed(incident: Incident, decision: Decision) -> str:
    letter = incident.outputs.letter_for[id(decision.message)]
    how = f" as {decision.code}" if letter.code else ", with no code in the dumps"
    if not letter.code and decision.rule in _LACKS:
        how += f", where the rules know only {decision.code}"
    said = f"Production dead-lettered it{how}" + (
        f": {letter.words[:300].rstrip('.')}." if letter.words else "."
    )
    lacks = _LACKS.get(decision.rule)
    return f"{said} The dumps lack {lacks}, so production is believed." if lacks else said


def _change(incident: Incident, held: HeldRecord | None, event: Event) -> str:
    fields = incident.model.handbooks.stored[event.kind]
    if held is None:
        given = (
            f"{field} {incident.shown(field, value)}"
            for field, value in zip(fields, event.values, strict=True)
            if value
        )
        return f"It was new: {', '.join(given)}."
    changes = "; ".join(
        f"{field} {incident.shown(field, old)} became {incident.shown(field, new)}"
        for field, old, new in zip(fields, held.state.values, event.values, strict=True)
        if old != new
    )
    restored = " It was archived, so this restored it." if held.state.archived else ""
    return (
        f"It is newer than LastEventAt {when(held.state.ticks)}: {changes or 'no field changed'}.{restored}"
    )


def _retried(decision: Decision, wait: Decision) -> str:
    if decision.time is None or wait.time is None:
        return "It was retried."
    waited = decision.time - wait.time
    edge = " That is at the edge of the retry budget, so a sync may have given up first."
    close = RETRY_SECONDS[0] <= waited < RETRY_SECONDS[1]
    return f"It was retried after waiting {waited:.1f} s.{edge if close else ''}"


def _warnings(decision: Decision, event: Event) -> list[str]:
    warnings = []
    if event.contract != CONTRACT_VERSION and not event.problem:
        warnings.append(
            f"ContractVersion is {quoted(event.contract)}, not 2, which only gives a warning (R1)."
        )
    if decision.outcome in APPLIED and event.uncut_name:
        warnings.append(f"Its name was cut from {len(event.uncut_name)} to {NAME_LIMIT} characters (R3).")
    if decision.outcome in APPLIED and far_ahead(event.ticks, decision.time):
        warnings.append(
            "CreatedAt is far ahead of the broker's clock, so every event until then is stale (R4)."
        )
    return warnings


def _action(incident: Incident, decision: Decision) -> str:
    if decision.outcome == "overwritten" and decision.message:
        return f"An operator forced the message at {place(decision.message)} past the duplicate and stale guards."
    if decision.outcome == "unchanged":
        return "The record was in that state already."
    if decision.outcome != "refused":
        return f"An administrator {decision.outcome} it. LastEventAt did not move."
    if decision.event and decision.rule != "R12":
        return outcome_reason(incident, decision, decision.event)
    if decision.clash and decision.other:
        return f"{decision.clash[1]} {quoted(decision.clash[2])} is held by {named(decision.other)}."
    return "The capture holds no record or message for it to act on."
