"""A record's checkpoint tells of the last message that touched it (R2, R4, R5, R6, R7, R8)."""

from bisect import bisect_right
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from acceptance.checker.findings import Draft
from acceptance.checker.inference.facts import Facts
from acceptance.checker.inference.keys import miskeyed
from acceptance.checker.records import APPLIED, Delivery, RecordFacts
from acceptance.checker.timeline import NEVER, Span, barrier, before, by_lo, round_of
from acceptance.checker.wording import quoted
from simulator.core.findings import Difference
from simulator.core.handbooks import COUNTRY_NOT_FOUND, Status
from simulator.core.history import Checkpoint
from simulator.core.ticks import format_ticks, parse_ticks

_COLUMN = {"checkpoint-liveness": "LastEventId", "checkpoint-time": "LastEventAt"}
_WRONG = {
    "checkpoint-missing": "is missing",
    "checkpoint-status": "has the wrong status",
    "checkpoint-liveness": "does not show the last message about it",
    "checkpoint-time": "does not keep the latest time seen",
}


def check(facts: Facts) -> Iterator[Draft]:
    by_key = miskeyed(facts)
    first_invalid = {each.event.kind: each.lo for each in reversed(facts.deliveries) if each.event.problem}
    for record in facts.every_record() if "checkpoints" not in facts.setup.blind else ():
        if record.kind != "region" and record.trusted:
            keyed = by_key.get((record.kind, record.id), [])
            yield from _Follower(facts, record, keyed, first_invalid.get(record.kind, NEVER)).run()


class _Latest:
    """Of the messages that surely wrote a column, enough to tell whether another came before one of them."""

    def __init__(self) -> None:
        self.writer: Delivery | None = None
        self.orders: dict[Any, int] = {}

    def add(self, delivery: Delivery) -> None:
        if self.writer is None or delivery.lo >= self.writer.lo:
            self.writer = delivery
        self.orders[delivery.lane] = delivery.order

    def replaced(self, span: Span) -> bool:
        return self.writer is not None and (
            span.hi < self.writer.lo or (span.in_turn and span.order < self.orders.get(span.lane, -1))
        )


def _statuses(delivery: Delivery) -> list[Status]:
    found: list[Status] = ["Synced"] if delivery.outcome in APPLIED else []
    if delivery.outcome == "conflict" or any(letter.code != COUNTRY_NOT_FOUND for letter in delivery.letters):
        found += [] if delivery.event.problem else ["Conflict"]
    if delivery.rule == "R5" or any(letter.code == COUNTRY_NOT_FOUND for letter in delivery.letters):
        found.append("DeadLettered")
    return found


class _Follower:
    """Follows one record from barrier to barrier, up to the first checkpoint that fails it."""

    def __init__(self, facts: Facts, record: RecordFacts, keyed: list[Delivery], first_invalid: int) -> None:
        self.facts, self.record = facts, record
        self.keyed = keyed  # invalid messages that have only its key
        self.first_invalid = first_invalid  # when its handbook first got one
        self.last_id, self.last_status = _Latest(), _Latest()
        self.newest = -NEVER
        # One of several equal messages applied, and which one is not known.
        self.unsure = {v.state.ticks // facts.precision for v in record.versions if not v.sure and v.cause}

    def run(self) -> Iterator[Draft]:
        record, barriers = self.record, self.facts.barriers
        seen = dict(record.checkpoints)
        due: dict[int, list[Delivery]] = {}
        for delivery in record.deliveries:
            # What a message that was taken for invalid leaves in the checkpoint is the sync's own choice.
            invalid = delivery.event.problem or (delivery.letters and delivery.rule == "R3")
            if delivery.sure and delivery.outcome != "skipped-duplicate" and not invalid:
                due.setdefault(round_of(delivery.hi), []).append(delivery)
        forced = (action.lo for action in record.actions if action.name == "overwrite")
        until = next(forced, NEVER) if record.overwritten else NEVER
        found: Checkpoint | None = None
        for index in sorted(seen.keys() | due.keys()):
            if index > barriers.last_look or barrier(index) > until:
                return
            found = seen.get(index, found)
            for delivery in due.get(index, ()):
                if delivery.outcome in ("lost", "unknown"):
                    return
                self._settle(delivery)
            if draft := self._compare(found, barrier(index)):
                yield draft
                if self.facts.setup.strict or not (draft.excused or draft.check == "checkpoint-time"):
                    return

    def _settle(self, delivery: Delivery) -> None:
        self.newest = max(self.newest, delivery.ticks)
        if self.unsure and delivery.ticks // self.facts.precision in self.unsure:
            return
        self.last_id.add(delivery)
        if delivery.rule != "R4":
            self.last_status.add(delivery)

    def _may_be_last(self, delivery: Delivery, latest: _Latest) -> bool:
        if not delivery.letters and (delivery.outcome in APPLIED or self.facts.setup.strict):
            return not latest.replaced(delivery)
        # What is not marked may be processed again, and after a fault even past its barrier.
        hi = max(delivery.hi, delivery.letters[-1].seen) if len(delivery.letters) > 1 else delivery.hi
        in_fault = self.facts.barriers.had_fault(delivery.lo, delivery.hi)
        return in_fault or not latest.replaced(Span(delivery.lo, hi))

    def _compare(self, found: Checkpoint | None, moment: int) -> Draft | None:
        writer = self.last_status.writer
        if found is None and writer:
            return self._draft("checkpoint-missing", writer, moment, _statuses(writer)[0], None)
        if found is None:
            return None
        deliveries = self.record.deliveries
        status, message_id = writer is not None and self._may_set(writer, found.status), False
        for position in range(bisect_right(deliveries, moment, key=by_lo) - 1, -1, -1):
            delivery = deliveries[position]
            if delivery.event.problem and delivery.outcome not in APPLIED:
                continue
            if not message_id and delivery.event.message_id == found.last_event_id:
                repeat = delivery.outcome == "skipped-duplicate" and delivery.sure
                message_id = not repeat and self._may_be_last(delivery, self.last_id)
            if not status and self._may_set(delivery, found.status):
                status = self._may_be_last(delivery, self.last_status)
            if status and message_id:
                return self._compare_time(found, moment)
        return self._mismatch(found, moment, status_holds=status)

    def _may_set(self, delivery: Delivery, status: Status) -> bool:
        if status == "Synced":
            return delivery.outcome in APPLIED or delivery.ticks // self.facts.precision in self.unsure
        alike = [] if delivery.sure else self.facts.same_message_id(delivery)
        return any(status in _statuses(each) for each in (delivery, *alike))

    def _compare_time(self, found: Checkpoint, moment: int) -> Draft | None:
        writer = self.last_id.writer
        if writer is None or found.last_event_at is None:
            return None
        ticks = parse_ticks(found.last_event_at)
        if ticks == self.newest or (
            ticks > self.newest and any(d.event.ticks == ticks for d in reversed(self.record.deliveries))
        ):
            return None
        draft = self._draft("checkpoint-time", writer, moment, format_ticks(self.newest), found.last_event_at)
        # A habit: it belongs to no one rule, and excuses none of a scenario's expectations.
        return replace(draft, record=None, rule="")

    def _mismatch(self, found: Checkpoint, moment: int, *, status_holds: bool) -> Draft:
        writer = (self.last_id if status_holds else self.last_status).writer
        sent = [delivery for delivery in (*self.keyed, *self.record.deliveries) if delivery.lo < moment]
        later = [d for d in sent if d is not writer and (writer is None or not before(d, writer))]
        # What an invalid, waiting or rejected message leaves in the checkpoint is the sync's own choice.
        free = any(d.event.problem or d.letters or not d.in_turn or not d.sure for d in later)
        # An invalid message is not marked, so it may have come again after the last valid one.
        latest = self.last_id if status_holds else self.last_status
        if status_holds or found.status == "DeadLettered":
            free |= any(d.event.problem and self._may_be_last(d, latest) for d in sent)
        # An id that cannot be stored as it came is kept in some other form.
        free |= not sent and self.first_invalid < moment and found.status == "DeadLettered"
        if status_holds:
            repeat = next((d for d in later if d.event.message_id == found.last_event_id), None)
            unmarked = repeat and all(d.outcome not in APPLIED for d in self.facts.same_message_id(repeat))
            wanted = writer.event.message_id if writer else None
            draft = self._draft("checkpoint-liveness", repeat or writer, moment, wanted, found.last_event_id)
            return replace(draft, excused=free or writer is None or bool(writer.letters or unmarked))
        wanted, shown = _statuses(writer)[0] if writer else None, writer or next(reversed(sent), None)
        draft = self._draft("checkpoint-status", shown, moment, wanted, found.status)
        return replace(draft, excused=free or (bool(later) and found.status == "Synced"))

    def _draft(self, check: str, writer: Delivery | None, moment: int, wanted: Any, found: Any) -> Draft:
        title = f"the checkpoint of {self.record} {_WRONG[check]}"
        wrong = Difference(_COLUMN.get(check, "checkpoint"), quoted(wanted), quoted(found))
        rule = writer.rule if writer else ""
        return Draft(check, title, moment, self.record, [writer], "", (wrong,), rule=rule)
