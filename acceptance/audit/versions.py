"""Each state that a record was published in needs a message that could cause it."""

from bisect import bisect_right
from functools import cached_property

from acceptance.audit.facts import Fact, Sent, Shown
from acceptance.audit.problems import Changes, Divergence
from acceptance.audit.sight import GRACE_MS, RACE_MS
from acceptance.audit.trace import Trace, Version, by_time, came_after, is_prompt
from acceptance.audit.wording import when, where
from acceptance.checker.catalogue import CHECKS
from acceptance.checker.inference.marks import MARK_SECONDS
from acceptance.checker.inputs import Event
from acceptance.checker.rules.r02_duplicate import SHORTEST_MARK_SECONDS
from acceptance.checker.rules.r03_validity import other_field, other_time
from simulator.core.ticks import TICKS_PER_MILLISECOND, format_ticks

# After these the record should have stayed as it was.
_NEVER_RIGHT = {"stale-applied", "duplicate-applied", "invalid-applied", "out-of-order"}
_LOOK_BACK = 20


class Versions:
    _previous: Shown | None = None  # the event before the one at hand

    def __init__(self, trace: Trace) -> None:
        self._trace, self._sight = trace, trace.sight
        self._slot = slot = trace.sight.slot
        self._marks: dict[str | None, Version] = {}
        self._unmended: list[Divergence] = []
        self._by_slot: dict[int, list[Sent]] = {}
        for message in trace.sent:
            self._by_slot.setdefault(message.ticks // slot, []).append(message)

    def follow_events(self) -> None:
        trace, by_slot, slot, marks = self._trace, self._by_slot, self._slot, self._marks
        states: dict[object, Version] = {}
        if self._sight.outputs.may_hold_aborted:
            trace.events = self._committed()
        for event in trace.events:
            alike, top = by_slot.get(event.ticks // slot, ()), trace.top
            cause = alike[0] if len(alike) == 1 else None
            if (version := states.get(state := (event.ticks, event.values))) is not None:
                if version is not trace.current:
                    version = self._again(version, event)
            elif (  # the usual case, in which `add` would find nothing
                cause
                and -5 <= cause.ticks - event.ticks < 10
                and cause.values == event.values
                and (top is None or top.ticks < cause.ticks)
                and not (cause.problem or event.archived or event.problem or cause.message_id in marks)
            ):
                version = states[state] = trace.top = Version(event, cause, cause.ticks)
                trace.applied[cause] = marks[cause.message_id] = version
                trace.versions.append(version)
            elif event.problem:
                version = Version(event, None, 0, fault := unreadable(trace, event))
                self._unmended.append(fault)
            else:
                version = states[state] = self.add(event, self.cause_of(event))
                trace.outside += version.cause is None
            if self._unmended and version is trace.top and not version.fault:
                for fault in self._unmended:
                    fault.mended_by = event
                self._unmended = []
            trace.current, self._previous = version, event
        trace.compared = len(trace.versions) - trace.outside

    def _committed(self) -> list[Shown]:
        """Without those that may have been aborted, as their message was soon handled anew."""
        trace, sight = self._trace, self._sight
        if not trace.letters and len({event.ticks for event in trace.events}) == len(trace.events):
            return trace.events
        redone: dict[object, Fact] = {(it.about.ticks, it.about.values, False): it for it in trace.letters}
        kept = []
        for event in reversed(trace.events):
            cause = self.cause_of(event) or event
            later = redone.get((cause.ticks, cause.values, event.archived), event)
            is_soon = 0 <= later.time - event.time < sight.terms.lag and later.time + GRACE_MS < sight.end
            # An outbox sends the same event again, and R10 allows that.
            if not is_soon or later.message_id == event.message_id or event.problem:
                kept.append(event)
            # A restore repeats the state before the archive.
            redone.pop((cause.ticks, cause.values, not event.archived), None)
            redone[cause.ticks, cause.values, event.archived] = event
        return kept[::-1]

    def cause_of(self, shown: Shown, unit: int = 0) -> Sent | None:
        """The likeliest message of its time."""
        trace, slot = self._trace, shown.ticks // self._slot
        near = (*self._by_slot.get(slot - 1, ()), *self._by_slot.get(slot, ()))
        alike = [
            message
            for message in (trace.sent if unit > self._slot else near)
            if message.ticks and self._sight.terms.is_time_of(message.ticks, shown.ticks, unit)
        ]
        if not alike:
            return None
        cause = min(alike, key=lambda message: self._distance(message, shown)) if alike[1:] else alike[0]
        if cause.values == shown.values or cause in trace.applied:
            return cause
        # It may only tie with the true one.
        is_answer = not (shown.is_row or shown.archived) and is_prompt(shown, cause)
        return cause if is_answer or self._would_be_read(shown) else None

    def _distance(self, message: Sent, shown: Shown) -> tuple[int, ...]:
        top = self._trace.top
        return (
            not message.values,
            len(self._trace.changes(message.values, shown.values)),
            bool(message.problem),
            abs(message.ticks - shown.ticks) >= (1 if shown.ticks % 10 else 10),
            bool(top and message.ticks <= top.ticks),
            message.message_id in self._marks,
        )

    def _would_be_read(self, shown: Shown) -> bool:
        """Its message. Talent's topic may be compacted too, which would have taken the older ones first."""
        sent, created = self._trace.sent, shown.ticks // TICKS_PER_MILLISECOND
        is_compacted = not self._sight.inputs.gapless and sent and sent[0].time > created + GRACE_MS
        return self._sight.would_hold(created) and not is_compacted

    def add(self, shown: Shown, cause: Sent | None) -> Version:
        """A state that it has not shown before."""
        trace, before = self._trace, len(self._trace.found)
        version = Version(shown, cause, cause.ticks if cause else shown.ticks)
        if cause is None:
            self._without_cause(version)
        elif cause.problem:
            self._invalid(cause, shown)
        else:
            self._guards(version, cause)
            self._values(cause, shown)
        faults = [it for it in trace.found[before:] if it.severity != "note"]
        self._unmended += faults
        version.fault = faults[0] if faults else None
        if not faults or (version.cause and faults[0].kind not in _NEVER_RIGHT):
            trace.top = version
        if version.cause:
            trace.applied[version.cause] = version
            self._marks.setdefault(version.cause.message_id, version)
        trace.versions.append(version)
        return version

    def _invalid(self, cause: Sent, shown: Shown) -> None:
        why, excused = f"It is invalid: {cause.problem}.", not cause.incomplete
        self._trace.differ("invalid-applied", "invalid-applied", cause, shown, why, excused=excused)

    def _guards(self, version: Version, cause: Sent) -> None:
        top, marker = self._trace.top, self._marks.get(cause.message_id)
        if version.shown.forced or (top and top.is_frozen and cause.ticks <= top.ticks):
            return  # an operator's overwrite
        if marker and marker.cause and marker.cause.ticks != cause.ticks:
            duplicate(self._trace, marker.cause, marker.time, version)
        elif top and cause.ticks <= top.ticks and top.cause is not cause:
            self._stale(version.shown, cause, top)

    def _stale(self, shown: Shown, cause: Sent, top: Version) -> None:
        trace, terms, older = self._trace, self._sight.terms, top.ticks - cause.ticks
        if top.cause is None and terms.is_time_of(cause.ticks, top.ticks) and top.ticks % 10 == 0:
            return  # the digits that would tell are gone
        fields = trace.changes((top.cause or top.shown).values, shown.values)
        if (
            top.cause
            and not came_after(cause, top.cause)
            and not (trace.row and trace.row.values == shown.values)
        ):
            why = f"Its newer state of {when(top.ticks)} was published before it."
            trace.differ("out-of-order", "published-out-of-order", cause, shown, why, fields)
        else:
            is_coarse = 0 < older < terms.step or (older > 0 and terms.is_time_of(top.ticks, shown.ticks))
            why = stale_reason(trace, cause, top.ticks, top.cause)
            trace.differ("stale-applied", "stale-applied", cause, shown, why, fields, excused=is_coarse)

    def _again(self, version: Version, event: Shown) -> Version:
        """An earlier state. R10 lets an event be sent again, if the newer one follows."""
        trace, top, before = self._trace, self._trace.top, len(self._trace.found)
        if version.fault or top is None or version is top:
            return version
        again = Version(event, version.cause, version.ticks)
        # An older state after a frozen one is taken for an overwrite, unless the frozen one follows again.
        if event.forced or top.is_frozen or (version.is_frozen and not top.shown.forced):
            trace.top = again
            return again
        if copy := self._applied_again(version, event, top):
            self._stale(event, copy, top)
        elif event is trace.events[-1]:
            why = f"Its newer state of {when(top.ticks)} was published before it, and not again."
            fields = trace.changes(top.shown.values, event.values)
            trace.differ("out-of-order", "last-event-old", version.cause, event, why, fields).owe(event.time)
        if not trace.found[before:]:
            return version
        again.fault = trace.found[-1]
        self._unmended.append(again.fault)
        return again

    def _applied_again(self, version: Version, event: Shown, top: Version) -> Sent | None:
        """A copy of its message that came after the newer one, if the event answers that."""
        copies = (
            it for it in self._by_slot.get(version.ticks // self._slot, ()) if it.ticks == version.ticks
        )
        late = [it for it in copies if top.cause and came_after(it, top.cause) and is_prompt(event, it)]
        if not late or late[-1] is version.cause or event.message_id == version.shown.message_id:
            return None
        # A sync that sends a batch again may give it new MessageIds, but the newer event then follows at once.
        rest = self._trace.events[self._trace.events.index(event) :]
        return (
            None
            if any(it.ticks == top.shown.ticks and it.time < event.time + RACE_MS for it in rest)
            else late[-1]
        )

    def _values(self, cause: Sent, shown: Shown) -> None:
        trace, previous = self._trace, self._previous
        if shown.archived and previous and previous.archived and not shown.is_row:
            why = "A newer event restores an archived record."
            trace.differ("other-values", "not-restored", cause, shown, why, (("IsArchived", False, True),))
        if cause.values != shown.values:
            check, fields = other_values(trace, cause, shown)
            why = "Each field is overwritten with the message's, and one that it leaves out becomes null."
            if shown.is_row and check == "wrong-field":
                trace.differ("row-differs", "replica-differs", cause, shown, why, fields)
            else:
                trace.differ("other-values", check, cause, shown, why, fields)

    def _without_cause(self, version: Version) -> None:
        """No message has its time. One with its values may have been given another."""
        trace, shown, previous = self._trace, version.shown, self._previous
        time = shown.ticks // TICKS_PER_MILLISECOND if shown.is_row else shown.time
        last = bisect_right(trace.sent, time + GRACE_MS, key=by_time)
        alike = [
            it for it in reversed(trace.sent[max(last - _LOOK_BACK, 0) : last]) if it.values == shown.values
        ]
        fresh = [
            it for it in alike if it not in trace.applied and it.ticks // self._slot not in self._published
        ]
        may_answer = not shown.is_row and (previous or not shown.archived)
        prompt = [it for it in fresh if may_answer and is_prompt(shown, it)]
        moved = "An archive or a restore moved its LastEventAt."
        if (
            previous
            and previous.archived != shown.archived
            and previous.values == shown.values
            and not prompt
        ):
            trace.differ("other-time", "archive-moved-time", None, shown, moved)
        elif alike and not (previous or prompt) and (shown.archived or not self._sight.shows_every_event):
            if self._would_be_read(shown):
                allowed = "an administrator's action may have moved it"
                trace.differ("other-time", "archive-moved-time", None, shown, moved, allowed=allowed)
        elif fresh and self._sight.would_hold(time) and (prompt or self._would_be_read(shown)):
            self._other_time(version, (prompt or fresh)[0])
        elif self._would_be_read(shown):
            self._uncaused(shown, time)

    @cached_property
    def _published(self) -> set[int]:
        return {
            (event.ticks - up) // self._slot for event in self._trace.events for up in (0, self._slot // 2)
        }

    def _other_time(self, version: Version, cause: Sent) -> None:
        shown, version.cause, version.ticks = version.shown, cause, cause.ticks or version.ticks
        if cause.problem:
            self._invalid(cause, shown)
            return
        check, why = (
            other_time(cause.ticks, shown.ticks)[0],
            "LastEventAt is the CreatedAt of the message that applied.",
        )
        excused = check == "time-zone" and any(oddity.field == "CreatedAt" for oddity in cause.oddities)
        self._trace.differ("other-time", check, cause, shown, why, other_times(cause, shown), excused=excused)

    def _uncaused(self, shown: Shown, time: int) -> None:
        trace, inputs = self._trace, self._sight.inputs
        # A record may be older than Talent's topic, as when it was imported by other means.
        if inputs.first - GRACE_MS <= min(shown.ticks // TICKS_PER_MILLISECOND, time):
            kind, check = (
                ("row-differs", "replica-differs") if shown.is_row else ("uncaused", "uncaused-change")
            )
            why = f"Talent sent no message about it with CreatedAt {when(shown.ticks)}."
            fields = trace.changes(trace.top.shown.values, shown.values) if trace.top else ()
            trace.differ(kind, check, None, shown, why, fields).owe(time, min(inputs.last, inputs.until))


def unreadable(trace: Trace, event: Shown) -> Divergence:
    why = "It has no payload with an id and a LastEventAt, so a subscriber cannot use it."
    return trace.differ("not-a-snapshot", event.problem, None, event, why, stands=event is trace.events[-1])


def duplicate(trace: Trace, marker: Sent, marked_at: int, version: Version) -> Divergence | None:
    """The fault, unless the mark may have expired."""
    gap = (version.time - marked_at) / 1000
    if gap >= MARK_SECONDS - GRACE_MS / 1000:
        return None
    why = f"MessageId {marker.message_id} was already processed at {where(trace.sight.kind, marker)}."
    excused = gap >= SHORTEST_MARK_SECONDS
    found = trace.differ(
        "duplicate-applied", "duplicate-applied", version.cause, version.shown, why, excused=excused
    )
    return found if found.severity == "fail" else None


def stale_reason(trace: Trace, message: Sent, ticks: int, source: Sent | None) -> str:
    relation = "the same as" if message.ticks == ticks else "older than"
    origin = f", which came from {where(trace.sight.kind, source)}" if source else ""
    return (
        f"CreatedAt {when(message.ticks)} is {relation} the replica's LastEventAt {when(ticks)}{origin}. "
        "Only a newer event applies."
    )


def other_times(right: Fact, found: Fact) -> Changes:
    return (("LastEventAt", format_ticks(right.ticks), format_ticks(found.ticks)),)


def other_values(trace: Trace, cause: Sent, shown: Shown) -> tuple[str, Changes]:
    """The gravest check that its fields fail, and those that fail one as grave."""
    event = Event(trace.sight.kind, oddities=cause.oddities, uncut_name=cause.uncut_name)
    checks = {change: other_field(event, *change)[0] for change in trace.changes(cause.values, shown.values)}
    gravest = min(checks.values(), key=lambda check: CHECKS[check].weight != "binding")
    return gravest, tuple(
        it for it, check in checks.items() if CHECKS[check].weight == CHECKS[gravest].weight
    )
