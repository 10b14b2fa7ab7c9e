"""The rules, one message at a time, keeping the reason for each decision."""

from collections import deque
from typing import Literal

from msgspec import Struct, structs

from acceptance.checker.inference.codes import Code, codes_of
from acceptance.checker.inference.marks import MARK_SECONDS
from acceptance.checker.inputs import Event, Values, read_event
from acceptance.checker.records import State
from acceptance.checker.timeline import far_ahead
from simulator.core.actions import Action
from simulator.core.handbooks import (
    COUNTRY_NOT_FOUND,
    DEFAULT_HANDBOOKS,
    GEO_MISMATCH,
    INVALID_EVENT,
    ISO_CONFLICT,
    SOURCE_KIND,
    Handbooks,
    Kind,
    Outcome,
)
from simulator.core.messages import Message

# With jitter, a waiting city's last retry falls between these.
RETRY_SECONDS = (31, 39)


class HeldRecord(Struct, frozen=True):
    """A record of the replica."""

    kind: Kind
    id: str
    state: State
    source: Message | None  # the message that set LastEventAt; None if the captured state did


class Decision(Struct):
    kind: Kind
    id: str | None
    time: float | None  # the broker's, in Unix seconds
    outcome: Outcome | Literal["archived", "restored", "overwritten", "unchanged", "refused"]
    rule: str
    message: Message | None = None
    event: Event | None = None
    action: Action | None = None
    code: str | None = None
    before: HeldRecord | None = None
    other: HeldRecord | None = None  # the holder of the code, the region, or the country
    clash: Code | None = None
    first: "Decision | None" = None  # the one that marked the MessageId, or that began the wait
    region: "Decision | None" = None  # what an applied city did to its region
    believed: bool = False  # production's dead letter decided it, as the dumps lack the cause


class Model:
    def __init__(self, handbooks: Handbooks = DEFAULT_HANDBOOKS) -> None:
        self.handbooks = handbooks
        self.now: float | None = None
        self.records: dict[tuple[Kind, str], HeldRecord] = {}
        self.decisions: list[Decision] = []
        self._holders: dict[Code, HeldRecord] = {}
        self._marks: dict[tuple[Kind, str | None], Decision] = {}
        self._waiting: dict[str, deque[Decision]] = {}  # by country, in order of arrival
        self._deadlines: deque[Decision] = deque()
        self._valid: dict[tuple[Kind, str | None], list[Decision]] = {}

    def codes(self, kind: Kind, values: Values) -> list[Code]:
        return codes_of(kind, values, self.handbooks)

    def store(self, held: HeldRecord) -> None:
        old = self.records.get((held.kind, held.id))
        for code in self.codes(old.kind, old.state.values) if old and not old.state.archived else ():
            self._holders.pop(code, None)
        self.records[held.kind, held.id] = held
        for code in self.codes(held.kind, held.state.values) if not held.state.archived else ():
            self._holders[code] = held

    def has_country(self, id: str) -> bool:
        return ("country", id) in self.records

    def holders(self, codes: list[Code], besides: str | None) -> list[HeldRecord]:
        found = (self._holders.get(code) for code in codes)
        return list({held.id: held for held in found if held and held.id != besides}.values())

    def advance(self, now: float) -> None:
        """Move the clock, which ends the wait of cities whose retries have run out."""
        while self._deadlines and (since := self._deadlines[0].time or now) + RETRY_SECONDS[1] <= now:
            self._last_retry(since + RETRY_SECONDS[1])
        self.now = now if self.now is None else max(self.now, now)

    def drain(self) -> None:
        while self._deadlines:
            since = self._deadlines[0].time
            self._last_retry(since and since + RETRY_SECONDS[1])

    def _last_retry(self, time: float | None) -> None:
        wait = self._deadlines.popleft()
        queue = self._waiting.get(wait.event.values[1]) if wait.event else None
        if queue and wait.message and wait.event:
            queue.popleft()
            retry = self._decide(wait.message, wait.event)
            retry.time, retry.first = time, retry.first or wait
            if retry.outcome == "waiting":
                retry.outcome = "dead-lettered"
            self.decisions.append(retry)

    def receive(self, message: Message) -> None:
        kind = SOURCE_KIND.get(message.topic)
        if kind is None:
            return
        event = read_event(kind, message, self.handbooks)
        decision = self._decide(message, event)
        self.decisions.append(decision)
        if not event.problem:
            self._valid.setdefault((kind, event.id), []).append(decision)
        if decision.outcome == "waiting":
            self._waiting.setdefault(event.values[1], deque()).append(decision)
            self._deadlines.append(decision)
        elif decision.outcome == "created" and kind == "country":
            self._release(event.id or "")

    def _release(self, country: str) -> None:
        for wait in self._waiting.pop(country, ()):
            if wait.message and wait.event:
                retry = self._decide(wait.message, wait.event)
                retry.first = retry.first or wait
                self.decisions.append(retry)

    def _decide(self, message: Message, event: Event) -> Decision:
        held = self.records.get((event.kind, event.id or ""))
        decision = Decision(
            event.kind, event.id, self.now, "dead-lettered", "R3", message, event, before=held
        )
        mark = self._marks.get((event.kind, event.message_id))
        if mark and (mark.time is None or self.now is None or self.now - mark.time < MARK_SECONDS):
            decision.outcome, decision.rule, decision.first = "skipped-duplicate", "R2", mark
        elif event.problem or event.ticks is None:
            decision.code = INVALID_EVENT
        elif held and event.ticks <= held.state.ticks:
            decision.outcome, decision.rule = "skipped-stale", "R4"
            self._marks[event.kind, event.message_id] = decision
        elif not self._rejects(decision, event):
            self._apply(decision, message, event, forced=False)
        return decision

    def _rejects(self, decision: Decision, event: Event) -> bool:
        if event.kind != "city":
            return self._clashes(decision, event.values)
        decision.other = self.records.get(("country", event.values[1]))
        region = self.records.get(("region", event.values[2]))
        if not self.has_country(event.values[1]):
            decision.outcome, decision.rule, decision.code = "waiting", "R5", COUNTRY_NOT_FOUND
        elif region and region.state.values[1] != event.values[1]:
            decision.outcome, decision.rule, decision.code = "conflict", "R7", GEO_MISMATCH
            decision.other = region
        return decision.code is not None

    def _clashes(self, decision: Decision, values: tuple[str, ...]) -> bool:
        for code in self.codes(decision.kind, values):
            holder = self._holders.get(code)
            if holder and holder.id != decision.id:
                decision.outcome, decision.rule, decision.code = "conflict", "R6", ISO_CONFLICT
                decision.other, decision.clash = holder, code
                return True
        return False

    def _apply(self, decision: Decision, message: Message, event: Event, *, forced: bool) -> None:
        held, ticks = decision.before, event.ticks or 0
        decision.outcome = (
            "created" if held is None else "auto-restored" if held.state.archived else "updated"
        )
        decision.rule = "R9" if event.kind == "region" else "R8"
        self.store(HeldRecord(event.kind, event.id or "", State(event.values, ticks, False), message))
        if event.kind != "region":
            self._marks[event.kind, event.message_id] = decision
        if part := event.region:
            old = self.records.get(("region", part.id or ""))
            decision.region = Decision(
                "region", part.id, self.now, "skipped-stale", "R9", message, part, before=old
            )
            if old is None or ticks > old.state.ticks or (forced and far_ahead(old.state.ticks, self.now)):
                self._apply(decision.region, message, part, forced=False)

    def act(self, action: Action) -> None:
        if action.kind is None or action.id is None:
            return
        held = self.records.get((action.kind, action.id))
        decision = Decision(action.kind, action.id, self.now, "refused", "R12", action=action, before=held)
        self.decisions.append(decision)
        archived = action.name == "archive"
        if action.name == "overwrite":
            self._overwrite(decision, action)
        elif held and held.state.archived == archived:
            decision.outcome = "unchanged"
        elif held and (archived or not self._clashes(decision, held.state.values)):
            decision.outcome = "archived" if archived else "restored"
            self.store(structs.replace(held, state=held.state.with_archived(archived)))
        else:
            decision.outcome, decision.code = "refused", None

    def _overwrite(self, decision: Decision, action: Action) -> None:
        choices = [
            (earlier.event, earlier.message)
            for earlier in self._valid.get((decision.kind, decision.id), ())
            if earlier.event
            and earlier.message
            and (
                earlier.event.message_id == action.message_id
                if action.message_id
                else not far_ahead(earlier.event.ticks, self.now)
            )
        ]
        if not choices:
            return
        event, message = max(choices, key=lambda choice: choice[0].ticks or 0)
        decision.event, decision.message = event, message
        if self._rejects(decision, event):
            decision.outcome, decision.code = "refused", None
        else:
            self._apply(decision, message, event, forced=True)
            decision.outcome, decision.rule = "overwritten", "R12"
            if event.kind == "country":
                self._release(event.id or "")
