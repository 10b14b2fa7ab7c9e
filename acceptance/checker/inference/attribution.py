"""Gives each outgoing event its cause, which turns a key's events into the record's versions."""

from bisect import bisect_left

from acceptance.checker.inference.facts import FIRST_REPEATS, Facts
from acceptance.checker.inference.leftovers import Repeat
from acceptance.checker.inference.near_matches import of_its_content, of_its_time
from acceptance.checker.records import APPLIED, Delivery, OperatorAction, Output, RecordFacts, State, Version
from acceptance.checker.timeline import barrier, before, by_lo, round_of


class Attribution:
    def __init__(self, facts: Facts, record: RecordFacts) -> None:
        self.facts, self.record = facts, record
        self.by_ticks: dict[int | None, list[Delivery]] = {}
        for delivery in record.deliveries:
            self.by_ticks.setdefault(delivery.event.ticks, []).append(delivery)
        self.by_millisecond: dict[int, list[Delivery]] = {}  # filled only if an event matches no message

    def run(self) -> None:
        record = self.record
        states: set[State] = set()
        last: State | None = None
        for output in record.outputs:
            state = output.state
            timely = (d for d in self.by_ticks.get(state.ticks, ()) if d.lo < output.seen)
            equal = [d for d in timely if d.event.values == state.values and d.outcome not in APPLIED]
            fresh = last is None or state.ticks > last.ticks
            if not equal and fresh and not state.archived:
                equal = of_its_time(self.facts, record, output, self.by_millisecond)
            if equal and fresh and not state.archived and not record.overwritten:
                version = self._by_message(output, equal)
            elif found := self._by_operator(output, equal if fresh else []):
                version = found
            elif state in states:
                self.facts.repeats.append(Repeat(record, output))
                continue
            elif equal := equal or self._nearest(output):
                version = self._by_message(output, equal)
            else:
                began = record.versions[-1].lo if last else 0
                version = Version(began, output.seen, state=state, output=output)
            record.versions.append(version)
            states.add(state)
            last = state

    def _nearest(self, output: Output) -> list[Delivery]:
        timely = of_its_time(self.facts, self.record, output, self.by_millisecond)
        return timely or of_its_content(self.facts, self.record, output)

    def _by_message(self, output: Output, equal: list[Delivery]) -> Version:
        if len(equal) > 1:
            equal = self._plausible(output, equal)
        cause = equal[0]
        cause.outcome = "updated"
        span = cause.lo, min(cause.hi, output.seen), cause.lane, cause.order, cause.in_turn
        version = Version(*span, state=output.state, output=output, cause=cause)
        raced = self.record.overwritten and any(cause.lo < it.lo < cause.hi for it in self.record.actions)
        if len(equal) > 1 or cause.letters or raced:
            # A rejected message is not marked, so a redelivery may apply it at any later time.
            late = any(delivery.letters or not delivery.sure for delivery in equal)
            version.lo = min(delivery.lo for delivery in equal)
            version.hi = output.seen if late else min(max(delivery.hi for delivery in equal), output.seen)
            version.lane, version.sure = None, False
            version.in_turn = not late and all(delivery.in_turn for delivery in equal)
        return version

    def _plausible(self, output: Output, equal: list[Delivery]) -> list[Delivery]:
        """Of equal messages, those that may be the one that applied, the likeliest first."""
        barriers = self.facts.barriers
        plausible: list[Delivery] = []
        for delivery in equal:
            in_time = delivery.flush >= output.seen or not delivery.in_turn
            if delivery.letters:
                possible = not delivery.sure or (in_time and barriers.may_repeat(delivery))
                possible = possible or barriers.had_fault(delivery.lo, output.seen)
            else:
                possible = in_time and not delivery.event.problem
            if possible and not self._repeats_another(delivery, surely=True):
                plausible.append(delivery)
        firsts = (d for d in plausible if d.sure and not d.letters)
        if first := next((d for d in firsts if not self._repeats_another(d, surely=False)), None):
            return [first, *(d for d in plausible if d is not first and not before(first, d))]
        return sorted(plausible, key=lambda delivery: bool(delivery.letters)) or equal[-1:]

    def _repeats_another(self, delivery: Delivery, *, surely: bool) -> bool:
        """Whether a different message with its MessageId may have made it a duplicate."""
        event = delivery.event
        return event.kind != "region" and any(
            (other.event.ticks, other.event.id, other.event.values) != (event.ticks, event.id, event.values)
            and not other.event.problem
            and (before(other, delivery) and not other.letters if surely else not before(delivery, other))
            for other in self.facts.same_message_id(delivery)[:FIRST_REPEATS]
        )

    def _by_operator(self, output: Output, equal: list[Delivery]) -> Version | None:
        record, state = self.record, output.state
        last = record.versions[-1] if record.versions else None
        flipped = last and last.state.values == state.values and last.state.archived != state.archived
        actions = []
        if last and flipped and state.ticks >= last.state.ticks and (state.archived or not equal):
            actions = self._unused("archive" if state.archived else "restore", output, last)
        if record.overwritten and not state.archived and not any(self._expected(d, output) for d in equal):
            overwrites = self._unused("overwrite", output, last)
            first = overwrites and (not actions or overwrites[0].lo < actions[0].lo)
            if first and (forced := self._overwrite(output, overwrites)):
                return forced
        if last is None or not actions:
            return None
        # One that raced the version before may have found nothing to do, leaving it to the next.
        sure = next((it for it in actions if it.lo > last.hi and it.result == "done"), actions[-1])
        action, actions[0].used = actions[0], True
        return Version(action.lo, sure.hi, state=state, output=output, action=action, sure=sure is action)

    def _expected(self, delivery: Delivery, output: Output) -> bool:
        """Whether it would have given this event with no overwrite."""
        return (
            not delivery.letters
            and delivery.flush >= output.seen
            and not self._repeats_another(delivery, surely=True)
            and not any(other.outcome in APPLIED for other in self.facts.same_message_id(delivery))
        )

    def _unused(self, name: str, output: Output, last: Version | None) -> list[OperatorAction]:
        actions = self.record.actions
        first = bisect_left(actions, barrier(round_of(last.lo) - 1), key=by_lo) if last else 0
        return [
            action
            for action in actions[first : bisect_left(actions, output.seen, key=by_lo)]
            if action.name == name
            and action.result in ("done", "error")
            and not action.used
            and (last.lo if last else 0) <= action.hi
            and output.seen <= self.facts.barriers.flushed[round_of(action.lo) + (action.lo != action.hi)]
        ]

    def _overwrite(self, output: Output, actions: list[OperatorAction]) -> Version | None:
        first, state = actions[0], output.state
        for cause in self.record.messages:
            event = cause.event.region if self.record.kind == "region" else cause.event
            if (
                event
                and event.values == state.values
                and abs(cause.ticks - state.ticks) < self.facts.precision
            ):
                first.used = True
                return Version(
                    first.lo, actions[-1].hi, state=state, output=output, cause=cause, action=first
                )
        return None
