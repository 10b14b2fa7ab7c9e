"""A capture run through the model of the rules, which every explanation starts from.

A dump that begins in the middle of a log lacks older records. Where production's outputs show what such a
record must have done, production is believed: a city that it published had its country, and a dead letter for
a code or a region that the dump knows nothing of was right.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property
from heapq import merge

from acceptance.audit.problems import Divergence, Key
from acceptance.checker.inference.letters import RULE_OF
from acceptance.checker.inference.outputs import read_state
from acceptance.checker.inputs import Event, read_event
from acceptance.checker.model import Decision, HeldRecord, Model
from acceptance.checker.wording import quoted
from acceptance.incidents.outputs import ProductionLetter, ProductionOutputs
from scenarios.dumps import Capture
from scenarios.script import Burst, Step
from simulator.core.actions import Action
from simulator.core.envelope import read_payload
from simulator.core.errors import UserError
from simulator.core.handbooks import (
    COUNTRY_NOT_FOUND,
    DEFAULT_HANDBOOKS,
    GEO_MISMATCH,
    INVALID_EVENT,
    ISO_CONFLICT,
    SOURCE_KIND,
    SOURCE_TOPIC,
    Handbooks,
    Kind,
)
from simulator.core.messages import Message

NO_CODE = "(no code)"


class _ModelTrustingProduction(Model):
    def __init__(
        self, capture: Capture, outputs: ProductionOutputs, handbooks: Handbooks, countries: set[str]
    ) -> None:
        super().__init__(handbooks)
        self._whole, self._outputs = capture.whole, outputs
        self.assumed = set() if "country" in capture.whole else countries | _older_countries(capture, outputs)

    def has_country(self, id: str) -> bool:
        return id in self.assumed or super().has_country(id)

    def _rejects(self, decision: Decision, event: Event) -> bool:
        rejects = super()._rejects(decision, event)
        letter = self._outputs.letter_for.get(id(decision.message))
        code = letter and (letter.code or decision.code or _only_cause(event))
        if code and code != decision.code and self._cannot_tell(decision, event, code):
            _believe(decision, code)
            return True
        return rejects

    def _cannot_tell(self, decision: Decision, event: Event, code: str) -> bool:
        if decision.code:
            return decision.code == COUNTRY_NOT_FOUND and "country" not in self._whole
        if code == ISO_CONFLICT and event.kind not in self._whole:
            held = decision.before
            sure = held and not held.state.archived and self._outputs.shows(held)
            own = self.codes(held.kind, held.state.values) if held and sure else []
            return any(each not in own for each in self.codes(event.kind, event.values))
        if code == GEO_MISMATCH and event.region and "region" not in self._whole:
            return ("region", event.region.id) not in self.records
        return code == COUNTRY_NOT_FOUND and event.kind == "city" and decision.other is None

    def witness(self, letter: ProductionLetter) -> None:
        """A dead letter whose message the dumps lack. It changed nothing, and the rules may know its cause."""
        event = read_event(SOURCE_KIND[letter.original.topic], letter.original, self.handbooks)
        held = self.records.get((event.kind, event.id or ""))
        decision = Decision(
            event.kind, event.id, self.now, "dead-lettered", "R3", letter.original, event, before=held
        )
        if event.problem:
            decision.code = INVALID_EVENT
        elif super()._rejects(decision, event) and decision.outcome == "waiting":
            decision.outcome = "dead-lettered"
        if decision.code is None or letter.code not in (None, decision.code):
            _believe(decision, letter.code or _only_cause(event))
        self.decisions.append(decision)


def _only_cause(event: Event) -> str | None:
    """For a dump without headers: the one rule that rejects a valid message, if it lacks no country."""
    return ISO_CONFLICT if event.kind != "city" else GEO_MISMATCH if event.region else None


def _believe(decision: Decision, code: str | None) -> None:
    decision.code, decision.rule = code or NO_CODE, RULE_OF.get(code or "", "R11")
    decision.outcome = "conflict" if decision.rule in ("R6", "R7") else "dead-lettered"
    decision.other, decision.clash, decision.believed = None, None, True


def _older_countries(capture: Capture, outputs: ProductionOutputs) -> set[str]:
    """Those that production had before the dumps say anything about them."""
    came: dict[str, int] = {}
    for message in capture.messages:
        if message.topic == SOURCE_TOPIC["country"]:
            came.setdefault(str(read_payload(message.value).get("Id")), message.timestamp or 0)
    needed = [(event.payload, event.message.timestamp) for event in outputs.events]
    needed += [(row.record, -1) for row in capture.state]
    return {
        str(country)
        for payload, time in needed
        if (country := payload.get("CountryId")) and (time or 0) < came.get(str(country), 2**63)
    }


def take_step(model: Model, step: Step) -> None:
    if isinstance(step, Message):
        model.receive(step)
    elif isinstance(step, Action):
        model.act(step)
    else:
        model.drain()


def require_rebuildable(capture: Capture, *, strictly: bool) -> None:
    """A state is rebuilt by made-up events. A row whose event is rejected would vanish, and leave a dead letter."""
    model = Model()
    for step in capture.prelude:
        for part in step.steps if isinstance(step, Burst) else [step]:
            take_step(model, part)
    for decision in [decision for decision in model.decisions if decision.code][:1]:
        other, clash = decision.other, decision.clash
        why = decision.event.problem if decision.event else ""
        if other:
            why = f"{other.kind} {other.id} " + (
                f"is active and has its {clash[1]}" if clash else "is in another country"
            )
        problem = f"no sync can be brought to the state's {decision.kind} {decision.id}: {why}"
        if strictly:
            raise UserError(f"{problem}. Mend the row, or export what marks it as archived")
        capture.notes.append(problem)


class Incident:
    def __init__(
        self,
        capture: Capture,
        arguments: Sequence[str] = ("FILE",),
        handbooks: Handbooks = DEFAULT_HANDBOOKS,
        countries: Collection[str] = (),
    ) -> None:
        """Production has the `countries`, though the capture's state does not."""
        self.arguments = arguments  # those that give another command the same dumps
        self.capture, self.outputs = capture, ProductionOutputs(capture)
        self.model = model = _ModelTrustingProduction(capture, self.outputs, handbooks, set(countries))
        for row in capture.state:
            model.store(
                HeldRecord(row.state, row.record["Id"], read_state(row.state, row.record, handbooks), None)
            )
        alone = [
            (it.message.timestamp, it) for it in self.outputs.letters if not it.inputs and it.original.topic
        ]
        for time, step in merge(capture.timeline, alone, key=lambda timed: timed[0] or 0):
            if time is not None:
                model.advance(time / 1000)
            if isinstance(step, ProductionLetter):
                model.witness(step)
            else:
                take_step(model, step)
        model.drain()

    @cached_property
    def final(self) -> dict[int, Decision]:
        """The last decision about each message, by the message's identity."""
        return {id(d.message): d for d in self.model.decisions if d.message and not d.action}

    @cached_property
    def about(self) -> dict[Key, list[Decision]]:
        """A region's are its own where the city applied, and else the city's."""
        found: defaultdict[Key, list[Decision]] = defaultdict(list)
        for decision in self.model.decisions:
            found[decision.kind, decision.id or ""].append(decision)
            if decision.event and decision.event.region and decision.event.region.id:
                found["region", decision.event.region.id].append(decision.region or decision)
        return dict(found)

    def decision_of(self, found: Divergence) -> Decision | None:
        """What the rules made of its message."""
        sent, (kind, _) = found.message, found.record
        decisions = self.about.get(found.record, []) if sent else []
        # A city's wait is what a sync that applies it at once leaves out.
        for decision in decisions if found.kind == "orphan-applied" else reversed(decisions):
            message, event = decision.message, decision.event
            if sent and message and event and decision.kind == kind and not decision.action:
                own = message.partition, message.offset, event.ticks or 0, event.message_id
                if own == (sent.partition, sent.offset, sent.ticks, sent.message_id):
                    return decision
        return None

    def name(self, kind: Kind, id: object) -> str | None:
        if held := self.model.records.get((kind, str(id))):
            return str(held.state.values[0])
        for decision in reversed(self.about.get((kind, str(id)), ())):
            event = decision.event and (decision.event if decision.kind == kind else decision.event.region)
            if event and event.values and event.values[0]:
                return str(event.values[0])
        events = self.outputs.events_of.get((kind, str(id)))
        return str(events[-1].payload.get("Name")) if events else None

    def label(self, kind: Kind, id: object) -> str:
        """Such as: country 91aa… ("Norway")."""
        name = self.name(kind, id)
        return f"{kind} {id or '(no id)'}" + (f" ({quoted(name)})" if name else "")

    def shown(self, field: str, value: object) -> str:
        """A field's value, with the name of the record that it points to."""
        kind: Kind | None = "country" if field == "CountryId" else "region" if field == "RegionId" else None
        name = kind and value and self.name(kind, value)
        return quoted(value) + (f" ({quoted(name)})" if name else "")
