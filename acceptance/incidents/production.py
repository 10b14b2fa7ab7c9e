"""Where production's captured outputs differ from what the rules give for the same inputs.

A capture is a window on compacted topics, so this is lenient where the checker is not: versions may be
missing in between, and outputs whose input lies outside the capture are only counted. Not all of the
administrator's actions are known, so `IsArchived` is not compared.
"""

from bisect import bisect_right
from collections import defaultdict
from itertools import takewhile

from acceptance.checker.model import Decision
from acceptance.checker.records import APPLIED
from acceptance.incidents.allowances import GRACE_MS, Allowances, sent_at
from acceptance.incidents.differences import Comparison, Divergence, link
from acceptance.incidents.incident import Incident
from acceptance.incidents.outputs import Key, ProductionEvent, ProductionLetter
from simulator.core.envelope import ticks_of
from simulator.core.findings import Difference
from simulator.core.handbooks import COUNTRY_NOT_FOUND, DEAD_LETTER_TOPIC, FIELDS, OUT_TOPIC
from simulator.core.ticks import TICKS_PER_MILLISECOND, format_ticks

_APPLYING = {"R2": "duplicate-applied", "R3": "invalid-applied", "R5": "orphan-applied"}
_APPLYING |= dict.fromkeys(("R4", "R9"), "stale-applied")
_WRITES = {*APPLIED, "overwritten"}


def compare_with_production(incident: Incident) -> Comparison | None:
    """None if the dumps hold none of production's outputs."""
    return _Comparer(incident).compare() if incident.capture.outputs else None


class _Comparer:
    def __init__(self, incident: Incident) -> None:
        self._incident, self._outputs, capture = incident, incident.outputs, incident.capture
        self._result, self._step = Comparison(), capture.step
        # These three go by the identity of a decision, and the last by that of a message.
        self._found: dict[int, Divergence] = {}
        self._agreed: dict[int, ProductionEvent] = {}
        self._answered: set[int] = set()
        self._events: dict[int, ProductionEvent] = {}
        self._allowances = Allowances(incident, lambda message: self._events.get(id(message)))
        self._start = min((m.timestamp for m in capture.messages if m.timestamp), default=0)
        self._ended = max(message.timestamp or 0 for message in capture.outputs)
        self._state = {(row.state, row.record["Id"]): row.record for row in capture.state}

        # Production met the messages older than the state in another state.
        since, own = capture.state[0].ts if capture.state else 0, set(map(id, capture.messages))
        self._decisions = [
            decision
            for decision in incident.model.decisions
            if id(decision.message) in own and decision.outcome not in ("waiting", "refused")
            if (sent_at(decision) or since) >= since
            # Production may have had a country that the dumps lack.
            if decision.code != COUNTRY_NOT_FOUND or "country" in capture.whole or self._letter_of(decision)
        ]
        self._position = {id(decision): at for at, decision in enumerate(self._decisions)}
        self._by_record: defaultdict[Key, list[Decision]] = defaultdict(list)
        self._by_version: defaultdict[tuple[Key, int], list[Decision]] = defaultdict(list)
        for at, whole in enumerate(self._decisions):
            for decision in (whole, whole.region):
                if decision and decision.id:
                    self._position[id(decision)] = at
                    self._by_record[decision.kind, decision.id].append(decision)
                    self._by_version[(decision.kind, decision.id), self._moment(decision)].append(decision)

    def _moment(self, decision: Decision) -> int:
        return (decision.event.ticks or 0) // self._step if decision.event else 0

    def _letter_of(self, decision: Decision) -> ProductionLetter | None:
        return self._outputs.letter_for.get(id(decision.message))

    def compare(self) -> Comparison:
        # Which of its cities production had applied tells what it knew of a region.
        for record, events in sorted(
            self._outputs.events_of.items(), key=lambda item: item[0][0] == "region"
        ):
            self._record(record, events)
        self._result.events_compared = self._result.compared
        for letter in self._outputs.letters:
            self._dead_letter(letter)
        self._missing()
        unreadable = [Divergence("not-a-snapshot", None, output, "R8") for output in self._outputs.unreadable]
        self._result.differences = unreadable + link(self._decisions, self._found, self._agreed)
        return self._result

    def _record(self, record: Key, events: list[ProductionEvent]) -> None:
        newest: ProductionEvent | None = None
        for event in events:
            rounded_up = self._by_version.get((record, event.moment - 1))
            causes = self._by_version.get((record, event.moment)) or rounded_up
            backwards = newest is not None and event.moment < newest.moment
            if causes and not self._is_state(event):
                self._result.compared += 1
                self._event(event, causes, newest if backwards else None, last=event is events[-1])
            elif cause := self._with_other_time(event):
                self._result.compared += 1
                self._answered.add(id(cause))
                assert cause.event and cause.event.ticks is not None
                wrong = Difference(
                    "LastEventAt", format_ticks(cause.event.ticks), event.payload["LastEventAt"]
                )
                allowed = self._allowances.for_values(cause, event)
                self._differ(Divergence("other-time", cause, event.message, "R8", allowed, (wrong,)))
            else:
                self._result.outside += 1
                self._answered.update(map(id, causes or ()))
            if not backwards or any(each.outcome == "overwritten" for each in causes or ()):
                newest = event
        if record[0] == "region":
            self._region(record, events[-1])

    def _is_state(self, event: ProductionEvent) -> bool:
        row = self._state.get(event.record, {})
        same_time = row and abs((ticks_of(row["LastEventAt"]) or 0) // self._step - event.moment) <= 1
        return bool(same_time) and not self._wrong(tuple(map(row.get, FIELDS[event.record[0]])), event)

    def _with_other_time(self, event: ProductionEvent) -> Decision | None:
        """The message just before it, if that has these very values and no event of its own."""
        time, own = event.message.timestamp or 0, self._by_record.get(event.record, [])
        if event.record[0] == "region" or event.payload.get("IsArchived") or self._is_state(event):
            return None
        if self._outputs.complete_since.get(event.message.topic, time + 1) > time:
            return None
        published = self._outputs.events_of[event.record]
        for cause in reversed(own[: bisect_right(own, time, key=sent_at)][-3:]):
            if self._says(cause, event) and cause.event and cause.event.ticks is not None:
                fresh = time - sent_at(cause) < GRACE_MS and id(cause) not in self._answered
                if fresh and all(other.moment != self._moment(cause) for other in published[-1000:]):
                    return cause
        return None

    def _event(
        self, event: ProductionEvent, causes: list[Decision], newer: ProductionEvent | None, *, last: bool
    ) -> None:
        for cause in causes:
            self._answered.add(id(cause))
            if cause.kind != "region":
                self._events.setdefault(id(cause.message), event)
        same = [cause for cause in causes if self._says(cause, event)]
        right = next((cause for cause in reversed(same) if cause.outcome in _WRITES), None)
        if right and self._left_archived(right, event):
            still = Difference("IsArchived", "false", "true")
            self._differ(Divergence("other-values", right, event.message, "R8", "", (still,), True))
            return
        if right and (newer is None or right.outcome == "overwritten"):
            self._agreed.setdefault(id(right), event)
            return
        time = event.message.timestamp or 0
        skipped = [cause for cause in same if cause.outcome not in _WRITES]
        if right and newer:
            # An old message that came again and was applied, or an old event that was only sent late.
            skipped = [it for it in skipped if 0 <= time - sent_at(it) < GRACE_MS and it.before]
            skipped = [
                it for it in skipped if it.before and it.before.state.ticks // self._step > event.moment
            ]
            if not skipped:
                again = not last and id(right) in self._agreed
                allowed = "an event may be sent again, if the newer one follows" * again
                self._differ(Divergence("out-of-order", right, event.message, "R10", allowed))
                return
        applied = next((cause for cause in reversed(causes) if cause.outcome in _WRITES), None)
        if applied and not skipped:
            assert applied.event
            allowed, wrong = (
                self._allowances.for_values(applied, event),
                self._wrong(applied.event.values, event),
            )
            alone = event.record[0] != "region"
            self._differ(Divergence("other-values", applied, event.message, "R8", allowed, wrong, alone))
            return
        choices = skipped or causes
        cause = next((it for it in reversed(choices) if sent_at(it) <= time + 1000), choices[0])
        allowed = self._allowances.for_applying(cause, event, backwards=newer is not None)
        wrong = self._wrong(cause.before.state.values, event) if cause.before else ()
        kind = _APPLYING.get(cause.rule, "conflict-applied")
        self._differ(Divergence(kind, cause, event.message, cause.rule, allowed, wrong))

    def _left_archived(self, cause: Decision, event: ProductionEvent) -> bool:
        """Only a run tells every action. In a dump, an administrator may have archived it again."""
        if not (self._incident.capture.from_run and cause.outcome == "auto-restored"):
            return False
        later = takewhile(lambda it: it is not cause, reversed(self._incident.about[event.record]))
        return event.payload.get("IsArchived") is True and all(it.outcome != "archived" for it in later)

    def _dead_letter(self, letter: ProductionLetter) -> None:
        final = self._incident.final
        causes = [final[id(each)] for each in letter.inputs if id(final.get(id(each))) in self._position]
        if not causes or causes[0].believed:
            self._result.outside += 1
            self._answered.update(map(id, causes))
            return
        self._result.compared += 1
        self._answered.update(id(cause) for cause in causes if cause.code or cause is causes[0])
        codes = {cause.code for cause in causes} - {None}
        if not codes or (letter.code and letter.code not in codes):
            cause, allowed = causes[0], self._allowances.for_rejecting(causes[0], letter)
            kind = "other-code" if cause.code else "wrongly-rejected"
            self._differ(Divergence(kind, cause, letter.message, cause.rule, allowed))

    def _region(self, record: Key, last: ProductionEvent) -> None:
        """Cities on several partitions race for a region, so a name that is missing shows only at the end."""
        held, own = self._incident.model.records.get(record), self._by_record.get(record, [])
        cause = next((decision for decision in reversed(own) if decision.outcome in APPLIED), None)
        if not held or not cause or last.moment >= held.state.ticks // self._step:
            return
        if wrong := self._wrong(held.state.values, last):
            if id(cause.message) in self._events:
                allowed = self._allowances.for_values(cause, last)
                self._differ(Divergence("region-left", cause, last.message, "R9", allowed, wrong))
            else:
                self._result.pending += 1

    def _missing(self) -> None:
        outputs, capture = self._outputs, self._incident.capture
        times = [message.timestamp for message in capture.outputs if message.timestamp]
        began = (
            min(times, default=0) if any(outputs.complete_since.get(it, 1) for it in outputs.topics) else 0
        )
        answered = (d.message for d in self._decisions if id(d) in self._answered and d.message)
        reached = {(message.topic, message.partition): message.offset for message in answered}
        for decision in self._owed():
            message = decision.message
            assert message
            # A city may still be waiting while its partition moves on.
            passed = (
                decision.kind != "city"
                and reached.get((message.topic, message.partition), -1) > message.offset
            )
            if (message.timestamp or began) + GRACE_MS < began or self._maybe_stale(decision):
                continue
            if passed or (message.timestamp or self._ended) + GRACE_MS < self._ended:
                kind = "no-dead-letter" if decision.code else "no-event"
                self._differ(
                    Divergence(kind, decision, None, decision.rule, self._allowances.for_silence(decision))
                )
            else:
                self._result.pending += 1

    def _owed(self) -> list[Decision]:
        outputs = self._outputs
        owed = [it for it in self._decisions if it.code and DEAD_LETTER_TOPIC in outputs.topics]
        for (kind, id_), own in self._by_record.items():
            if kind == "region" or OUT_TOPIC[kind] not in outputs.topics:
                continue
            newest = max((event.moment for event in outputs.events_of.get((kind, id_), ())), default=None)
            following = None  # when the next message came that production published
            for decision in reversed(own):
                if id(decision.message) in self._events:
                    following = sent_at(decision)
                elif decision.outcome not in APPLIED:
                    continue
                elif following is None:
                    owed += [decision] * (newest is None or newest < self._moment(decision))
                elif (
                    outputs.complete_since.get(OUT_TOPIC[kind], following)
                    <= sent_at(decision)
                    < following - GRACE_MS
                ):
                    owed.append(decision)  # neither compaction nor a batch took its event
        return [decision for decision in owed if id(decision) not in self._answered]

    def _maybe_stale(self, decision: Decision) -> bool:
        """Whether an event older than the dumps may have made it stale."""
        if decision.kind in self._incident.capture.whole or decision.rule == "R3":
            return False
        older = self._moment(decision) * self._step < self._start * TICKS_PER_MILLISECOND
        known = decision.before and (not decision.before.source or id(decision.before.source) in self._events)
        return older and not known

    def _says(self, cause: Decision, event: ProductionEvent) -> bool:
        return bool(cause.event and cause.event.values and not self._wrong(cause.event.values, event))

    def _wrong(self, right: tuple[object, ...], event: ProductionEvent) -> tuple[Difference, ...]:
        shown, fields = self._incident.shown, FIELDS[event.record[0]]
        return tuple(
            Difference(field, shown(field, ours), shown(field, theirs))
            for field, ours, theirs in zip(fields, right, event.values, strict=True)
            if ours != theirs and field not in self._incident.capture.unjudged.get(event.record[0], ())
        )

    def _differ(self, difference: Divergence) -> None:
        self._found.setdefault(id(difference.decision), difference)
