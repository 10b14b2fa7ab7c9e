"""Why a correct sync may do otherwise than the model: a † ruling, a race, an operator, or a gap in the dumps.

Each method gives the reason, or nothing if no correct sync would have done this.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable
from typing import NamedTuple

from acceptance.checker.inference.codes import codes_of
from acceptance.checker.model import Decision, HeldRecord
from acceptance.checker.timeline import far_ahead
from acceptance.incidents.incident import RULE_OF, Incident
from acceptance.incidents.outputs import ProductionEvent, ProductionLetter
from simulator.core.handbooks import COUNTRY_NOT_FOUND, GEO_MISMATCH, INVALID_EVENT, ISO_CONFLICT
from simulator.core.messages import Message

GRACE_MS = 60_000  # an output that is owed for this long is missing, not late
_RACE_MS = 5_000
_RIVALS = 100
_SHORTEST_MARK_SECONDS = 86_400
_ODD = "the message is odd, and the use case leaves open how to read it"
_RACE = "messages on different partitions raced, and either may win"
_BUDGET = "how long a city is retried is the sync's own choice"
_FROZEN = "a time far in the future froze the record, which a sync or an operator may undo"


class _Move(NamedTuple):
    time: int
    claims: bool  # or lets go
    decision: Decision


def sent_at(decision: Decision) -> int:
    return (decision.message and decision.message.timestamp) or 0


def _apart(one: Message | None, other: Message | None) -> bool:
    return bool(one and other and one.partition != other.partition)


def claims_of(decision: Decision) -> set[Hashable]:
    """The codes and the region that a message asks for."""
    event = decision.event
    if event is None or event.problem:
        return set()
    return {*codes_of(event.kind, event.values), *([("region", event.region.id)] if event.region else ())}


def held_by(held: HeldRecord | None) -> set[Hashable]:
    return {*codes_of(held.kind, held.state.values)} if held and not held.state.archived else set()


class Allowances:
    def __init__(
        self, incident: Incident, answer: Callable[[Message | None], ProductionEvent | None]
    ) -> None:
        self._incident, self._answer = incident, answer
        self._moves: defaultdict[Hashable, list[_Move]] = defaultdict(list)
        for decision in incident.model.decisions:
            if decision.outcome.startswith("skipped") or decision.outcome == "waiting":
                continue
            had, wants = held_by(decision.before), claims_of(decision)
            if decision.region and decision.region.before:
                continue
            for token in had ^ wants if wants or decision.action else ():
                self._moves[token].append(_Move(round((decision.time or 0) * 1000), token in wants, decision))

    def for_applying(self, decision: Decision, output: ProductionEvent, *, backwards: bool) -> str:
        event, held, first = decision.event, decision.before, decision.first
        if id(decision.message) in self._incident.outputs.letter_for and decision.code:
            return "it was dead-lettered first, so an operator may have sent it again"
        if event and event.problem:
            return "" if event.incomplete else _ODD
        if held and far_ahead(held.state.ticks, decision.time):
            return _FROZEN
        if decision.rule == "R2" and first and not backwards:
            aged = (decision.time or 0) - (first.time or 0) > _SHORTEST_MARK_SECONDS
            if aged or first.outcome == "skipped-stale":
                return "which messages are marked as done, and for how long, is the sync's own choice"
            return _RACE if _apart(first.message, decision.message) else ""
        if decision.outcome == "skipped-stale" and held and not backwards:
            if decision.kind == "region":
                newer = self._answer(held.source)
                sure = not held.source or (newer and _time(newer) + _RACE_MS < _time(output))
                return "" if sure or (newer and not _apart(held.source, decision.message)) else _RACE
            return _BUDGET if first else _RACE if _apart(held.source, decision.message) else ""
        if decision.code == COUNTRY_NOT_FOUND and event:
            country = self._incident.about.get(("country", event.values[1]), ())
            came = any(not each.code and sent_at(each) <= _time(output) + _RACE_MS for each in country)
            return _BUDGET if came else ""
        return self._for_passing_conflict(decision, _time(output))

    def _for_passing_conflict(self, decision: Decision, time: int) -> str:
        other, outputs = decision.other, self._incident.outputs
        if not decision.code or other is None:
            return ""
        if other.kind not in self._incident.capture.whole and not outputs.shows(other):
            return f"the dumps do not show that production ever had that {other.kind}"
        if other.kind != "region" and outputs.may_hide((other.kind, other.id), sent_at(decision)):
            return "the holder may have been archived then, in an event that the dumps lack"
        return _RACE if self._raced(decision, False, decision.time, time) else ""

    def for_rejecting(self, decision: Decision, letter: ProductionLetter) -> str:
        event, time = decision.event, letter.message.timestamp or sent_at(decision)
        if event is None or (event.problem and letter.code != INVALID_EVENT):
            return _ODD
        if decision.code and letter.code not in RULE_OF:
            return "the rules reject it too, though with another code"
        if letter.code == INVALID_EVENT:
            return _ODD if event.irregular or far_ahead(event.ticks, decision.time) else ""
        if letter.code == COUNTRY_NOT_FOUND and event.kind == "city":
            return self._for_giving_up(decision, letter, time)
        if letter.code in (ISO_CONFLICT, GEO_MISMATCH):
            if decision.code == COUNTRY_NOT_FOUND or (decision.first and decision.first.outcome == "waiting"):
                return _BUDGET
            rivals = (move for token in claims_of(decision) for move in self._moves.get(token, [])[:_RIVALS])
            hide = self._incident.outputs.may_hide
            if letter.code == ISO_CONFLICT and any(
                it.decision.code and it.time <= time and hide((event.kind, it.decision.id or ""), it.time)
                for it in rivals
                if it.decision.id != decision.id and hide((event.kind, decision.id or ""), it.time)
            ):
                return "the record may have been archived and lost its code, in events that the dumps lack"
            # Another took the code or the region just after, or let go of it just before.
            later = self._raced(decision, True, decision.time, time)
            return _RACE if later or self._raced(decision, False, None, sent_at(decision)) else ""
        return ""

    def _for_giving_up(self, decision: Decision, letter: ProductionLetter, time: int) -> str:
        assert decision.event
        country = self._incident.about.get(("country", decision.event.values[1]), [])
        if any(each.action for each in country):
            return "whether an archived country counts is the sync's own choice"
        created = next((each for each in country if each.outcome == "created"), None)
        if decision.first and decision.outcome.startswith("skipped"):
            return _BUDGET
        event = created and self._answer(created.message)
        known_since = _time(event) if event else sent_at(created) + GRACE_MS if created else 0
        if decision.event.values[1] in self._incident.model.assumed or known_since + _RACE_MS < sent_at(
            decision
        ):
            return ""
        return (
            ""
            if letter.message.header("Attempts") in ("0", "1") and time - sent_at(decision) < 500
            else _BUDGET
        )

    def for_silence(self, decision: Decision) -> str:
        event = decision.event
        if decision.code == INVALID_EVENT:
            return "a sync need not dead-letter an invalid message"
        if decision.code == COUNTRY_NOT_FOUND:
            return _BUDGET
        if event is None or event.irregular:
            return _ODD
        if decision.code and (reason := self._for_passing_conflict(decision, sent_at(decision) + GRACE_MS)):
            return reason
        if decision.code and self._incident.outputs.may_hide(
            (decision.kind, decision.id or ""), sent_at(decision)
        ):
            raced = self._raced(decision, True, None, sent_at(decision))
            return _RACE if raced else ""
        return _FROZEN if far_ahead(event.ticks, decision.time) else ""

    @staticmethod
    def for_values(decision: Decision, output: ProductionEvent) -> str:
        event = decision.event
        assert event
        name, *others = output.values
        cut_elsewhere = event.uncut_name.startswith(str(name)) and tuple(others) == event.values[1:]
        return (
            "where a long name is cut is the sync's own choice" if cut_elsewhere else _ODD * event.irregular
        )

    def _raced(self, decision: Decision, claims: bool, start: float | None, end: int) -> bool:
        """Whether another record's message, on another partition, moved on what this one asks for meanwhile."""
        since = sent_at(decision) - GRACE_MS if start is None else round(start * 1000)
        for token in claims_of(decision):
            moves = self._moves.get(token, [])
            for at in range(bisect_left(moves, since, key=lambda move: move.time), len(moves)):
                time, wants, other = moves[at]
                if time > end + _RACE_MS:
                    break
                apart = other.action or _apart(other.message, decision.message)
                if wants == claims and other.id != decision.id and apart:
                    return True
        return False


def _time(output: ProductionEvent) -> int:
    return output.message.timestamp or 0
