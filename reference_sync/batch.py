"""Folds decisions over known state into the writes of one transaction, for one message or a thousand."""

from collections.abc import Callable, Iterable, Iterator

import msgspec
from msgspec.structs import replace

from reference_sync.contract import (
    ISO_FIELDS,
    OUT_TOPIC,
    OUTGOING_VERSION,
    TICKS_PER_SECOND,
    Kind,
    time_text,
)
from reference_sync.model import (
    Changes,
    Checkpoint,
    Entry,
    Event,
    Known,
    Outgoing,
    Raw,
    Reading,
    Record,
    Rejection,
    Status,
    Waiting,
    Wanted,
)
from reference_sync.outgoing import dead_letter, snapshot
from reference_sync.rules import Decision, Rules, iso_codes

_encode = msgspec.json.Encoder().encode


def wanted_by(readings: Iterable[Reading], rules: Rules) -> Wanted:
    wanted = Wanted()
    for reading in readings:
        if reading.message_id is not None:
            wanted.marks.append(rules.mark(reading.raw.kind, reading.message_id))
        event = reading.event
        if event is None:
            continue
        wanted.ids[event.kind].add(event.id)
        if event.kind != "city":
            wanted.codes.update(iso_codes(event.kind, event.fields))
            continue
        wanted.ids["country"].add(str(event.fields["CountryId"]))
        if region_id := event.fields["RegionId"]:
            wanted.ids["region"].add(region_id)
    return wanted


class Batch:
    """Time, new MessageIds and retry delays are handed in, so a batch is as pure as the rules."""

    def __init__(
        self, rules: Rules, known: Known, now: float, new_ids: Iterator[str], delay: Callable[[int], float]
    ) -> None:
        self.rules = rules
        self.known = known
        self.changes = Changes(now)
        self._new_ids = new_ids
        self._delay = delay
        self._now_text = time_text(int(now * TICKS_PER_SECOND))

    def take(self, reading: Reading) -> None:
        raw, event, changes = reading.raw, reading.event, self.changes
        decision = self.rules.decide(reading, self.known)
        entry = Entry(reading, decision.outcome, decision.rejection, None, None, reading.warnings)
        changes.entries.append(entry)
        if reading.other_contract and raw.attempt == 1:  # R1
            changes.counts["contract_mismatch", raw.kind, ""] += 1
            entry.warnings += ("ContractVersion is not 2",)
        if raw.waiting_id is not None and decision.outcome != "waiting":
            changes.done_waiting.append(raw.waiting_id)

        if event is not None and decision.record is not None:
            self.apply(event, decision.record, decision, entry)
            return
        if event is not None and decision.outcome == "skipped-stale":
            self.skip_stale(event)
        elif event is not None and decision.outcome == "waiting":
            self.wait(event, raw)
        elif decision.rejection is not None:
            self.reject(
                reading, decision.rejection, "Conflict" if decision.outcome == "conflict" else "DeadLettered"
            )
        if event is not None:
            self.see(event)
            current = self.known.records[event.kind].get(event.id)
            entry.last_event_at = current.at if current else None

    def apply(self, event: Event, record: Record, decision: Decision, entry: Entry) -> None:
        """R8, R9"""
        if decision.region is not None:
            before = self.known.records["region"].get(decision.region.id)
            if before is not None and before.archived:
                self.count_restore("region", entry)
            self.store(decision.region)
            self.check_in("region", decision.region.id, event, "Synced")
            if decision.publish_region:
                self.publish(decision.region)
        elif region_id := event.fields.get("RegionId"):
            self.check_in("region", region_id, event, None)

        if decision.outcome == "auto-restored":
            self.count_restore(event.kind, entry)
        elif decision.outcome == "created" and event.kind == "country":
            self.changes.new_countries.append(event.id)
        if event.at > self.rules.far_future:
            entry.warnings += ("CreatedAt is far in the future: the record is frozen until then",)
        self.store(record)
        self.check_in(
            event.kind, event.id, event, "Synced", rewind=entry.reading.raw.origin == "ReplayOverwrite"
        )
        self.mark(event)
        entry.event_id, entry.last_event_at = self.publish(record), record.at

    def skip_stale(self, event: Event) -> None:
        """R4"""
        self.check_in(event.kind, event.id, event, None)
        self.mark(event)
        self.changes.counts["stale_events", event.kind, ""] += 1

    def wait(self, city: Event, raw: Raw) -> None:
        """R5"""
        due_at = self.changes.now + self._delay(raw.attempt)
        again = replace(raw, attempt=raw.attempt + 1)
        self.changes.waiting.append(Waiting(again, city.id, str(city.fields["CountryId"]), due_at))
        self.changes.counts["retries", "city", ""] += 1

    def reject(self, reading: Reading, rejection: Rejection, status: Status) -> None:
        """The message is not marked, so that it can be replayed (R2)."""
        self.changes.outbox.append(dead_letter(reading.raw, rejection))
        self.changes.counts["dlq", reading.raw.kind, rejection.code] += 1
        if reading.event is not None:
            self.check_in(reading.event.kind, reading.event.id, reading.event, status)

    def set_archived(self, current: Record, archived: bool) -> None:
        """R12. LastEventAt stays as it is."""
        record = replace(current, archived=archived)
        self.store(record)
        action = Reading(Raw(record.kind, origin="Administrator"), id=record.id)
        self.changes.entries.append(
            Entry(action, "archived" if archived else "restored", None, self.publish(record), record.at)
        )

    def count_restore(self, kind: Kind, entry: Entry) -> None:
        self.changes.counts["auto_restores", kind, ""] += 1
        entry.warnings += (f"an archived {kind} was restored",)

    def store(self, record: Record) -> None:
        records = self.known.records[record.kind]
        if ISO_FIELDS[record.kind]:
            self.move_codes(records.get(record.id), record)
        records[record.id] = self.changes.records[record.kind][record.id] = record

    def move_codes(self, before: Record | None, after: Record) -> None:
        holders = self.known.holders
        if before is not None and not before.archived:
            for code in iso_codes(before.kind, before.fields):
                holders.pop(code, None)
        if not after.archived:
            holders.update(dict.fromkeys(iso_codes(after.kind, after.fields), after.id))

    def mark(self, event: Event) -> None:
        mark = self.rules.mark(event.kind, event.message_id)
        if mark not in self.known.marks:  # an overwrite may repeat one
            self.known.marks.add(mark)
            self.changes.marks.append(mark)

    def check_in(
        self, kind: Kind, record_id: str, event: Event, status: Status | None, *, rewind: bool = False
    ) -> None:
        """Move a checkpoint's liveness, which keeps its maximum, and its status if one is given."""
        checkpoints = self.known.checkpoints[kind]
        before, at = checkpoints.get(record_id), event.at
        if before is not None:
            status = status or before.status
            if before.at > at and not rewind:
                at = before.at
        checkpoints[record_id] = self.changes.checkpoints[kind][record_id] = Checkpoint(
            status or "Synced", event.message_id, at, self.known.window
        )

    def see(self, event: Event) -> None:
        """R13. Whatever its outcome, a valid message shows that Talent still has the record and its region."""
        self._see(event.kind, event.id)
        if region_id := event.fields.get("RegionId"):
            self._see("region", region_id)

    def _see(self, kind: Kind, record_id: str) -> None:
        checkpoints = self.known.checkpoints[kind]
        before = checkpoints.get(record_id)
        if before is not None and before.seen_window != self.known.window:
            seen = replace(before, seen_window=self.known.window)
            checkpoints[record_id] = self.changes.checkpoints[kind][record_id] = seen

    def publish(self, record: Record) -> str:
        """Returns the event's MessageId, which is fixed here so that a redelivery repeats it (R10)."""
        message_id = next(self._new_ids)
        envelope = {
            "MessageId": message_id,
            "CreatedAt": self._now_text,
            "ContractVersion": OUTGOING_VERSION,
            "EventType": f"{record.kind}-upserted",
            "Payload": snapshot(record),
        }
        self.changes.outbox.append(Outgoing(OUT_TOPIC[record.kind], record.id.encode(), _encode(envelope)))
        return message_id
