"""Production's bug as a scenario of a few messages that expects the right result.

No copy of the faulty sync is at hand to try a candidate on. So this keeps what a sync's decision can rest on:
the message, what made the state that it met, and the latest of each other thing that befell the same record,
MessageId, codes or region. The model then confirms that the rules still decide as they did.
"""

from collections.abc import Hashable, Iterable, Iterator

from acceptance.audit.findings import Audit
from acceptance.audit.problems import Divergence, Key
from acceptance.audit.telling import title_of
from acceptance.checker.inference.codes import codes_of
from acceptance.checker.model import Decision, HeldRecord, Model
from acceptance.checker.records import APPLIED
from acceptance.incidents.incident import Incident, take_step
from scenarios.dumps.state import one_spelling
from scenarios.script import Drain, Script, Step
from simulator.core.actions import Action
from simulator.core.errors import UserError
from simulator.core.expectations import NO_DEAD_LETTER, ExpectRecord
from simulator.core.handbooks import COUNTRY_NOT_FOUND, FIELDS, Kind
from simulator.core.messages import Message
from simulator.talent import event as talent_event

_Cause = Decision | HeldRecord  # a message or an action, or a record of the captured state


def choose_bug(audit: Audit, keys: list[Key] | None) -> Divergence:
    """The first one, or the first that these records suffered from."""
    if not (audit.compared or audit.outside or audit.differences):
        raise UserError(
            "the dumps hold none of production's outgoing events or dead letters: add those topics"
        )
    own = [
        it for it in audit.differences if keys is None or (it.record[0], one_spelling(it.record[1])) in keys
    ]
    bugs = [it for it in own if it.is_bug] or [it.root for it in own if it.root and it.root.is_bug]
    if bug := next((it for it in bugs if it.shows_in_a_scenario), None):
        return bug
    where = "in these dumps" if keys is None else "for this record"
    if bugs:
        raise UserError(
            f"{title_of(audit, bugs[0])}, which no scenario of messages would show: see synclab audit"
        )
    if own:
        why = next((it.allowed for it in own if it.allowed), None) or own[0].why
        raise UserError(
            f"production differs {where} only as a correct sync may ({why}), so no test could fail it"
        )
    raise UserError(f"production does not differ from the rules {where}, so there is nothing to keep")


def regression(incident: Incident, bug: Divergence, title: str) -> Script:
    decision = incident.decision_of(bug)
    if decision is None or (
        bug.fields and all(name in incident.model.handbooks.own[bug.record[0]] for name, _, _ in bug.fields)
    ):
        raise UserError(f"{title}, which the reference cannot be held to: write that scenario by hand")
    picker, culprit = _Picker(incident), decision
    steps = picker.steps(picker.closure([*picker.suspects(culprit, bug), culprit]))
    if not _decided_alike(steps, culprit):
        steps = picker.steps(picker.closure([*picker.everything_about(culprit), culprit]))
    model = _run(steps)
    description = f"In {incident.capture.name}, {title} (rule {bug.rule})."
    expected = _expected(model, culprit, bug)
    return Script(title, (*steps, expected), covers=(bug.rule,), description=description)


def _claims_of(decision: Decision) -> set[Hashable]:
    """The codes and the region that a message asks for."""
    event = decision.event
    if event is None or event.problem:
        return set()
    return {*codes_of(event.kind, event.values), *([("region", event.region.id)] if event.region else ())}


def _run(steps: Iterable[Step]) -> Model:
    model = Model()
    for step in steps:
        take_step(model, step)
    return model


def _decided_alike(steps: list[Step], culprit: Decision) -> bool:
    assert culprit.message
    own = [it for it in _run(steps).decisions if it.message and it.message.value == culprit.message.value]
    found = own[-1].region if culprit.kind == "region" else own[-1]
    return found is not None and (found.rule, found.code) == (culprit.rule, culprit.code)


def _shows_in_a_field(culprit: Decision, bug: Divergence) -> bool:
    changes = culprit.event and (
        culprit.before is None or culprit.before.state.values != culprit.event.values
    )
    return bool(changes) and bug.kind != "other-time"


def _expected(model: Model, culprit: Decision, bug: Divergence) -> ExpectRecord:
    kind, id = culprit.kind, culprit.id or ""
    held = model.records.get((kind, id))
    # Another sync may keep less of a time, so it is expected only where no field shows the bug.
    timed = held and kind != "region" and held.state.ticks % 10 == 0 and not _shows_in_a_field(culprit, bug)
    names = (*FIELDS[kind], *["LastEventAt"] * bool(timed))
    fields = {name: held.state.payload(kind, id)[name] for name in names} if held else None
    # Another sync may only log an invalid message, and may retry a city for longer.
    letter = culprit.code if culprit.rule in ("R6", "R7") or bug.kind == "other-code" else None
    if bug.kind == "wrongly-rejected" and not any(
        it.code and it.outcome != "waiting" for it in model.decisions
    ):
        letter = NO_DEAD_LETTER
    return ExpectRecord(
        kind, id, exists=None if held else False, fields=fields, dead_letter=letter, rule=bug.rule
    )


class _Picker:
    def __init__(self, incident: Incident) -> None:
        self._incident, self._decisions = incident, incident.model.decisions
        self._at = {id(each): at for at, d in enumerate(self._decisions) for each in (d, d.region) if each}

    def _arrival(self, decision: Decision) -> int:
        waited = decision.first and decision.first.outcome == "waiting"
        return self._at[id(decision.first if waited else decision)]

    def _earlier(self, key: Key, than: Decision) -> list[Decision]:
        own = self._incident.about.get(key, [])
        return [it for it in own if self._at[id(it)] < self._at[id(than)] and it.outcome != "waiting"]

    def suspects(self, culprit: Decision, bug: Divergence) -> Iterator[_Cause]:
        """What the rules do not look at, but a faulty sync may have."""
        assert culprit.event
        own = self._earlier((culprit.kind, culprit.id or ""), culprit)
        if culprit.before:
            yield from self._made(culprit.before, culprit)
        if culprit.kind == "region":
            # The last that gave it another name, and the one that changed that.
            applied = [it for it in own if it.outcome in APPLIED]
            named = [
                at for at, it in enumerate(applied) if it.event and it.event.values != culprit.event.values
            ]
            yield from applied[named[-1] : named[-1] + 2] if named else ()
        if bug.kind == "out-of-order":
            yield from [
                it
                for it in self._incident.about[culprit.kind, culprit.id or ""]
                if it.outcome in APPLIED and self._at[id(it)] > self._at[id(culprit)]
            ][:1]
        if bug.kind in ("no-event", "no-dead-letter", "wrongly-rejected", "other-code"):
            yield from self._hindrances(culprit, own)

    def _hindrances(self, culprit: Decision, own: list[Decision]) -> Iterator[Decision]:
        """What a faulty sync may have remembered, to skip or reject a good message for it."""
        assert culprit.event
        if rejected := [it for it in own if it.code and it.event and it.event.ticks]:
            yield max(rejected, key=lambda it: (it.event and it.event.ticks) or 0)
        codes = (
            {code[1:] for code in codes_of(culprit.kind, culprit.event.values)}
            if culprit.event.values
            else set()
        )
        latest: dict[Hashable, Decision] = {}
        for other in self._decisions[: self._at[id(culprit)]]:
            if other.event is None or other.outcome == "waiting":
                continue
            if other.event.message_id == culprit.event.message_id:
                latest["MessageId", other.kind] = other
            if codes and other.outcome in APPLIED and (other.kind, other.id) != (culprit.kind, culprit.id):
                for code in codes & {code[1:] for code in codes_of(other.kind, other.event.values)}:
                    latest[other.kind, code] = other
        for other in latest.values():
            yield other
            # It has let go of the code since, or else the rules would have rejected the message too.
            after = [it for it in self._earlier((other.kind, other.id or ""), culprit) if not it.code]
            yield from [
                it for it in after if not it.outcome.startswith("skipped") and other.kind == culprit.kind
            ][-1:]

    def everything_about(self, culprit: Decision) -> list[Decision]:
        whole, claims = (
            self._decisions[self._at[id(culprit)]],
            _claims_of(self._decisions[self._at[id(culprit)]]),
        )
        records = {(whole.kind, whole.id), (culprit.kind, culprit.id)}
        earlier = self._decisions[: self._at[id(culprit)]]
        records |= {(it.kind, it.id) for it in earlier if claims & _claims_of(it)}
        return [it for it in earlier if (it.kind, it.id) in records and it.outcome != "waiting"]

    def _made(self, held: HeldRecord, than: Decision) -> list[_Cause]:
        """The message that a record had its state from, and the action that archived it since."""
        own = self._earlier((held.kind, held.id), than)
        setter = next(
            (
                it
                for it in reversed(own)
                if it.message is held.source and not it.code and not it.outcome.startswith("skipped")
            ),
            None,
        )
        archive = [it for it in own if it.outcome == "archived"][-1:] if held.state.archived else []
        return [setter if setter and held.source else held, *archive]

    def closure(self, causes: list[_Cause]) -> list[_Cause]:
        """With all that the rules need to decide each of them alike."""
        found: dict[int, _Cause] = {}
        while causes:
            cause = causes.pop()
            if isinstance(cause, Decision):
                cause = self._decisions[self._at[id(cause)]]
            if id(cause) in found:
                continue
            found[id(cause)] = cause
            if isinstance(cause, Decision):
                causes += self._grounds(cause)
        return list(found.values())

    def _grounds(self, decision: Decision) -> list[_Cause]:
        grounds: list[_Cause] = []
        if decision.rule == "R2" and decision.first:
            grounds.append(decision.first)
        if decision.before and (decision.rule in ("R4", "R12") or decision.outcome == "auto-restored"):
            grounds += self._made(decision.before, decision)
        if decision.other and decision.code:
            grounds += self._made(decision.other, decision)
        # A city that a faulty sync may apply needs its country, even where the rules stop short of that.
        if decision.kind == "city" and decision.event and decision.event.values:
            own = self._earlier(("country", decision.event.values[1]), decision)
            created = next((it for it in own if it.outcome in APPLIED), None)
            archived = decision.other and decision.other.kind == "country" and decision.other.state.archived
            grounds += (
                self._made(decision.other, decision)
                if archived and decision.other
                else [created]
                if created
                else []
            )
        return grounds

    def steps(self, causes: list[_Cause]) -> list[Step]:
        decisions = sorted((it for it in causes if isinstance(it, Decision)), key=self._arrival)
        rows = {(it.kind, it.id): it for it in causes if isinstance(it, HeldRecord)}
        sent = {it.id for it in decisions if it.kind == "country" and it.outcome in APPLIED}
        needed = [held.state.values[1] for held in rows.values() if held.kind in ("city", "region")]
        cities = (it for it in decisions if it.kind == "city" and it.code != COUNTRY_NOT_FOUND)
        needed += [it.event.values[1] for it in cities if it.event and it.event.values and it.event.values[1]]
        steps: list[Step] = []
        older = [
            id
            for id in dict.fromkeys(needed)
            if ("country", id) not in rows and self._incident.model.has_country(id)
        ]
        for number, id_ in enumerate(
            id_ for id_ in older if id_ not in sent or needed.index(id_) < len(rows)
        ):
            # A country that is older than the dumps: only its being there matters.
            payload = {
                "Id": id_,
                "Name": self._incident.name("country", id_) or id_,
                "Alpha2": f"X{chr(65 + number % 26)}",
            }
            steps.append(_sent("country", payload, 0))
        for held in sorted(rows.values(), key=lambda held: (held.kind != "country", held.kind != "region")):
            steps += self._rebuilt(held)
        for decision in decisions:
            if decision.action:
                steps.append(decision.action)
            elif decision.message:
                steps.append(Message(decision.message.topic, decision.message.key, decision.message.value))
                steps += [Drain()] * (decision.code == COUNTRY_NOT_FOUND)
        return steps

    def _rebuilt(self, held: HeldRecord) -> list[Step]:
        payload = {"Id": held.id, **dict(zip(FIELDS[held.kind], held.state.values, strict=False))}
        if held.kind == "region":
            region = {"Id": held.id, "Name": payload["Name"]}
            payload |= {"Id": f"city-of-{held.id}", "Region": region}
        elif region_id := payload.pop("RegionId", None):
            payload["Region"] = {
                "Id": region_id,
                "Name": self._incident.name("region", region_id) or region_id,
            }
        message = _sent("city" if held.kind == "region" else held.kind, payload, held.state.ticks)
        return [message, *[Action("archive", held.kind, held.id)] * held.state.archived]


def _sent(kind: Kind, payload: dict[str, object], ticks: int) -> Message:
    return talent_event(kind, payload, f"state-{payload['Id']}"[:200], ticks)
