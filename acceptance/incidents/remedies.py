"""The way out for a record that is not as Talent last described it."""

import shlex

from msgspec import Struct

from acceptance.audit.plan import repair_of
from acceptance.audit.problems import Divergence, Key, gravest
from acceptance.audit.wording import when
from acceptance.checker.model import Decision, HeldRecord, Model
from acceptance.checker.records import APPLIED
from acceptance.checker.timeline import far_ahead
from acceptance.checker.wording import place, quoted
from acceptance.incidents.incident import Incident
from acceptance.incidents.reasons import named, origin, outcome_reason
from simulator.core.handbooks import Kind


class Remedy(Struct, frozen=True):
    problem: str  # a stable name, such as "iso-swap"
    advice: str
    commands: tuple[str, ...] = ()


def archive_command(kind: Kind, id: str) -> str:
    return shlex.join(["handbook-sync", "archive", kind, *(["--"] if id.startswith("-") else []), id])


def replay_command(kind: Kind, **chosen: str | None) -> str:
    flags = (f"--{name.replace('_', '-')}={value}" for name, value in chosen.items())
    return shlex.join(["handbook-sync", "dlq", "replay", f"--type={kind}", *flags])


def _replay(decision: Decision) -> str:
    return replay_command(decision.kind, message_id=decision.event.message_id if decision.event else None)


def _overwrite(decision: Decision) -> str:
    return shlex.join(
        ["handbook-sync", "replay", "overwrite", f"--type={decision.kind}", f"--id={decision.id}"]
    )


def _ticks(decision: Decision) -> int:
    return (decision.event.ticks or 0) if decision.event else 0


def _unheeded(model: Model, kind: Kind, id: str, decisions: list[Decision]) -> Decision | None:
    """The newest rejected message that would still change the record."""
    held = model.records.get((kind, id))
    rejected = [d for d in decisions if d.code and d.rule != "R3" and d.outcome != "waiting"]
    newest = max(reversed(rejected), key=_ticks, default=None)
    return newest if newest and (held is None or _ticks(newest) > held.state.ticks) else None


def remedies(incident: Incident, key: Key, differences: list[Divergence]) -> list[Remedy]:
    (kind, id), model, decisions = key, incident.model, incident.about.get(key, [])
    held = model.records.get(key)
    found = _for_production(incident, differences)
    if held and far_ahead(held.state.ticks, model.now):
        found.append(_frozen(model, held, decisions))
    if rejected := _unheeded(model, kind, id, decisions):
        found.append(for_rejection(incident, rejected))
    last = decisions[-1] if decisions else None
    if last and last.rule == "R3" and last.event:
        found.append(_invalid(last, held))
    elif last and last.event and held and not found and _tells_otherwise(last, held):
        advice = (
            "The last message says something other than the replica, but the guards skip it. If it is right, "
            "have Talent send the record again with a new MessageId and a new CreatedAt."
        )
        found.append(Remedy("skipped-change", advice))
    if held and not held.state.archived and not found:
        found += _in_the_way(incident, held) or [_deleted()]
    return found


def _in_the_way(incident: Incident, held: HeldRecord) -> list[Remedy]:
    """A record that is sound itself may keep another out, by its code or as its region."""
    model = incident.model
    kept_out = (
        (d.kind, d.id or "")
        for d in reversed(model.decisions)
        if d.outcome == "conflict" and d.other and (d.other.kind, d.other.id) == (held.kind, held.id)
    )
    for key in dict.fromkeys(kept_out):
        rejected = _unheeded(model, *key, incident.about[key])
        if rejected and rejected.other and rejected.other.id == held.id:
            remedy = for_rejection(incident, rejected)
            if remedy.problem != "code-free":
                advice = f"It keeps out {incident.label(*key)}. For that one: {remedy.advice}"
                return [Remedy("in-the-way", advice, remedy.commands)]
    return []


def for_bug(incident: Incident, id: str | None) -> Remedy:
    advice = "Production has a bug. Keep it as a scenario, which fails on the faulty sync and passes once it is mended."
    shrink = [
        "synclab",
        "shrink",
        *incident.arguments,
        "--production",
        f"--id={id}",
        "--to=regression.yaml",
    ]
    return Remedy("production-bug", advice, (shlex.join(shrink),))


def _for_production(incident: Incident, differences: list[Divergence]) -> list[Remedy]:
    bug = next(
        (it for it in differences if (it.root or it).is_bug and (it.root or it).shows_in_a_scenario), None
    )
    found = [for_bug(incident, bug.record[1])] if bug else []
    if wrong := gravest(differences):
        repair = repair_of([wrong])
        resend = "".join(f" Resend {it.type} {it.id}." for it in repair.resend)
        found.append(
            Remedy("production-differs", f"It is wrong now. {repair.advice}{resend}", tuple(repair.commands))
        )
    return found


def _tells_otherwise(last: Decision, held: HeldRecord) -> bool:
    skipped = last.outcome.startswith("skipped") and last.kind == held.kind
    return (
        skipped
        and _ticks(last) >= held.state.ticks
        and bool(last.event and last.event.values != held.state.values)
    )


def _frozen(model: Model, held: HeldRecord, decisions: list[Decision]) -> Remedy:
    problem = f"It is frozen until {when(held.state.ticks)} by {origin(held)}: every earlier event is stale."
    # A region is repaired through the city that froze it.
    subject = next((d for d in model.decisions if d.message is held.source and d.outcome in APPLIED), None)
    subject = subject or Decision(held.kind, held.id, None, "updated", "R8")
    if subject.kind == "region":
        return Remedy(
            "frozen", f"{problem} Overwrite any of its cities with `handbook-sync replay overwrite`."
        )
    sound = any(
        d.event and not d.event.problem and not far_ahead(d.event.ticks, model.now) for d in decisions
    )
    first = "" if sound else "Have Talent send it with a right CreatedAt. Then "
    advice = (
        f"{first}{'force' if first else 'Force'} the newest message that has a sound time past the guards."
    )
    if neighbour := _newest_in_frozen_region(model, subject):
        advice += (
            f" Then force city {neighbour.id}, which brought the newest sound name of the frozen region."
        )
        return Remedy("frozen", f"{problem} {advice}", (_overwrite(subject), _overwrite(neighbour)))
    return Remedy("frozen", f"{problem} {advice}", (_overwrite(subject),))


def _newest_in_frozen_region(model: Model, city: Decision) -> Decision | None:
    """An overwrite gives a frozen region the name in that one city's message, and another may have a newer."""
    region = model.records.get(("region", city.region.id or "")) if city.region else None
    if region is None or not far_ahead(region.state.ticks, model.now):
        return None
    sound = (
        d
        for d in model.decisions
        if d.event and d.event.region and d.event.region.id == region.id and not d.event.problem
        if not far_ahead(d.event.ticks, model.now)
        and (d.id == city.id or (d.region and model.records["city", d.id or ""].source is d.message))
    )
    newest = max(sound, key=_ticks, default=None)
    return newest if newest and newest.id != city.id else None


def for_rejection(incident: Incident, rejected: Decision, *, whole_group: bool = False) -> Remedy:
    """With `whole_group`, every dead letter of its handbook and code is sent again, not only this one."""
    remedy = _for_rejection(incident, rejected)
    if not whole_group:
        return remedy
    every = replay_command(
        rejected.kind, code=(rejected.code or "").removeprefix("HANDBOOK_SYNC_").lower().replace("_", "-")
    )
    commands = (every if command == _replay(rejected) else command for command in remedy.commands)
    return Remedy(remedy.problem, remedy.advice, tuple(commands))


def _for_rejection(incident: Incident, rejected: Decision) -> Remedy:
    values = rejected.event.values if rejected.event else ()
    if rejected.believed or rejected.rule not in ("R5", "R6", "R7"):
        advice = (
            "The cause lies outside these dumps. Add a CSV export of the handbook's table, or the replica's state, "
            "to see the other record and the way out."
        )
        return Remedy("dump-lacks-cause", advice, ("synclab capture --state --since now --to state.jsonl",))
    if rejected.rule == "R6":
        return _for_clash(incident, rejected)
    if rejected.rule == "R7" and rejected.other:
        region = rejected.other
        advice = (
            f"No event or command moves {named(region)} out of {incident.label('country', region.state.values[1])}. "
            "If the city "
            "is wrong, correct it in Talent. If the region was first seen under the wrong country, have Talent "
            "give it a new id and send its cities again, then archive the old one."
        )
        return Remedy("region-country", advice, (archive_command("region", region.id),))
    return for_missing_country(incident, values[1], _replay(rejected), "the city")


def for_missing_country(incident: Incident, id: str, replay: str, cities: str) -> Remedy:
    country, own = incident.label("country", id), incident.about.get(("country", id), [])
    then = f"then send {cities} again."
    if incident.model.has_country(id):
        return Remedy("country-late", f"C{country[1:]} has come since. Send {cities} again.", (replay,))
    for decision in reversed(own):
        if decision.code and decision.event:
            reason = outcome_reason(incident, decision, decision.event)
            advice = f"C{country[1:]} was rejected itself. {reason} Mend that first, {then}"
            return Remedy("country-rejected", advice, (replay,))
    advice = f"The dumps do not hold {country}. Add the countries topic, or have Talent send it, {then}"
    if "country" in incident.capture.whole:
        advice = f"Talent never sent {country}. Have Talent send it, {then}"
    return Remedy("country-missing", advice, (replay,))


def _for_clash(incident: Incident, rejected: Decision) -> Remedy:
    model = incident.model
    wanted = model.codes(rejected.kind, rejected.event.values if rejected.event else ())
    holders = model.holders(wanted, besides=rejected.id)
    if not holders:
        return Remedy("code-free", "Its codes are free now. Send it again.", (_replay(rejected),))
    archives = tuple(archive_command(holder.kind, holder.id) for holder in holders)
    for holder in holders:
        theirs = _unheeded(model, holder.kind, holder.id, incident.about.get((holder.kind, holder.id), []))
        if theirs and theirs.message and theirs.other and theirs.other.id == rejected.id:
            advice = (
                f"It is swapping codes with {named(holder)}, whose update at {place(theirs.message)} was "
                "rejected in turn, so neither can ever apply. Archive the other to free its codes, then send "
                "both again; its own update restores it."
            )
            return Remedy("iso-swap", advice, (*archives, _replay(rejected), _replay(theirs)))
    shared = [code for code in model.codes(rejected.kind, holders[0].state.values) if code in wanted]
    advice = (
        f"{shared[0][1]} {quoted(shared[0][2])} is still held by {named(holders[0])}. If both records exist in "
        "Talent, correct the wrong one there. If Talent deleted the holder, of which it sends no word, "
        "archive it and send this one again."
    )
    return Remedy("iso-held", advice, (*archives, _replay(rejected)))


def _invalid(last: Decision, held: HeldRecord | None) -> Remedy:
    if last.message and last.message.value is None and held:
        advice = "A tombstone never deletes a record. If Talent did delete it, archive it."
        return Remedy("tombstone", advice, (archive_command(held.kind, held.id),))
    return Remedy(
        "invalid", "The last message can never apply as it is. Have Talent correct it and send it again."
    )


def _deleted() -> Remedy:
    advice = (
        "Nothing here needs repair. If Talent has deleted the record, neither an event nor a reread of the log "
        "shows it: open a resync, have Talent re-emit all its records, close it, and archive what the report names."
    )
    steps = ("handbook-sync resync open", "handbook-sync resync close", "handbook-sync reconcile")
    return Remedy("none", advice, steps)
