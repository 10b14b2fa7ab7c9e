"""Bugs in applying, restoring, reconciling and what is published: AC1, AC6, AC8 and AC9."""

from collections.abc import Callable
from typing import Any

import msgspec
from msgspec.structs import replace

from acceptance.mutants.catalogue import mutant
from reference_sync.batch import Batch
from reference_sync.contract import TICKS_PER_SECOND, Kind
from reference_sync.incoming import Json, Reader
from reference_sync.model import Entry, Event, Known, Reading, Record, Status
from reference_sync.operations import Operations, Reconciliation
from reference_sync.rules import STALE, Decision, Rules


class EditsPayloads(Batch):
    def publish_edited(self, record: Record, keep: Callable[[str, Any], bool]) -> str:
        message_id = Batch.publish(self, record)
        row = self.changes.outbox[-1]
        event = msgspec.json.decode(row.value or b"")
        event["Payload"] = {name: value for name, value in event["Payload"].items() if keep(name, value)}
        row.value = msgspec.json.encode(event)
        return message_id


@mutant("nulls-keep-old-values", breaks="AC1")
class NullsKeepOldValues(Rules):
    """An absent field keeps what the record had, as in a patch."""

    def overwritten(self, event: Event, current: Record | None) -> Record:
        old = current.fields if current else {}
        fields = {name: old.get(name) if value is None else value for name, value in event.fields.items()}
        return Record(event.kind, event.id, fields, event.at)


@mutant("codes-not-cased", breaks="AC1")
class CodesNotCased(Reader):
    """Codes are stored in the letter case that they came in."""

    def letters(self, kind: Kind, payload: Json, field: str, length: int) -> str | None:
        return super().letters(kind, payload, field, length) and str(payload[field]).strip()


@mutant("apply-time-as-last-event-at", breaks="AC1")
class ApplyTimeAsLastEventAt(Batch):
    """LastEventAt is when the event was applied, not its CreatedAt."""

    def apply(self, event: Event, record: Record, decision: Decision, entry: Entry) -> None:
        super().apply(event, replace(record, at=int(self.changes.now * TICKS_PER_SECOND)), decision, entry)


@mutant("unchanged-not-published", breaks="AC1")
class UnchangedNotPublished(Batch):
    """A newer event with the same content is applied, but not published."""

    def apply(self, event: Event, record: Record, decision: Decision, entry: Entry) -> None:
        before = self.known.records[record.kind].get(record.id)
        super().apply(event, record, decision, entry)
        if before is not None and not before.archived and before.fields == record.fields:
            self.changes.outbox.pop()


@mutant("no-restore", breaks="AC6")
class NoRestore(Rules):
    """An event updates an archived record, but leaves it archived."""

    def overwritten(self, event: Event, current: Record | None) -> Record:
        return replace(super().overwritten(event, current), archived=current is not None and current.archived)


@mutant("region-not-restored", breaks="AC6")
class RegionNotRestored(Rules):
    """A city updates its archived region, but leaves it archived."""

    def fresh_region(self, city: Event, current: Record | None) -> Record | None:
        fresh = super().fresh_region(city, current)
        return replace(fresh, archived=current.archived) if fresh and current else fresh

    def region_changed(self, current: Record | None, fresh: Record) -> bool:
        return current is None or current.fields != fresh.fields


@mutant("restore-not-counted", breaks="AC6")
class RestoreNotCounted(Batch):
    """An archived record comes back with no warning and no metric."""

    def count_restore(self, kind: Kind, entry: Entry) -> None:
        pass


@mutant("archived-records-ignored", breaks="AC6")
class ArchivedRecordsIgnored(Rules):
    """Every event for an archived record is skipped."""

    def is_stale(self, event: Event, current: Record, known: Known) -> bool:
        return current.archived or super().is_stale(event, current, known)


@mutant("stale-restores", breaks="AC6")
class StaleRestores(Rules):
    """Even a stale event restores an archived record."""

    def decide(self, reading: Reading, known: Known) -> Decision:
        decision = super().decide(reading, known)
        if decision is STALE and (current := known.records[reading.raw.kind][str(reading.id)]).archived:
            return Decision("auto-restored", record=replace(current, archived=False))
        return decision


@mutant("reconcile-archives", breaks="AC8")
class ReconcileArchives(Operations):
    """Reconciliation archives its candidates by itself."""

    def reconcile(self) -> Reconciliation:
        report = super().reconcile()
        for record in report.candidates:
            self.set_archived(record.kind, [record.id], True)
        return report


@mutant("reconcile-skips-cities", breaks="AC8")
class ReconcileSkipsCities(Operations):
    """The report never names a city."""

    def reconcile(self) -> Reconciliation:
        report = super().reconcile()
        return replace(report, candidates=[each for each in report.candidates if each.kind != "city"])


@mutant("unchanged-regions-unseen", breaks="AC8")
class UnchangedRegionsUnseen(Batch):
    """A region counts as seen only when it is renamed, so living ones are named for archiving."""

    def apply(self, event: Event, record: Record, decision: Decision, entry: Entry) -> None:
        self.unchanged_region = not decision.publish_region
        super().apply(event, record, decision, entry)

    def check_in(
        self, kind: Kind, record_id: str, event: Event, status: Status | None, *, rewind: bool = False
    ) -> None:
        if kind != "region" or not self.unchanged_region:
            super().check_in(kind, record_id, event, status, rewind=rewind)


@mutant("is-archived-false-omitted", breaks="AC9")
class IsArchivedFalseOmitted(EditsPayloads):
    """The serializer leaves out `IsArchived: false`, as it does every default value."""

    def publish(self, record: Record) -> str:
        return self.publish_edited(record, lambda _, value: value is not False)


@mutant("publishes-changes-only", breaks="AC9")
class PublishesChangesOnly(EditsPayloads):
    """An update carries only the fields that changed, which compaction then makes the whole record."""

    def store(self, record: Record) -> None:
        before = self.known.records[record.kind].get(record.id)
        self.earlier = before.fields if before else {}
        super().store(record)

    def publish(self, record: Record) -> str:
        return self.publish_edited(record, lambda name, value: self.earlier.get(name, ...) != value)


@mutant("wrong-outgoing-key", breaks="AC9")
class WrongOutgoingKey(Batch):
    """Events are keyed by their MessageId, so a record's versions scatter over the partitions."""

    def publish(self, record: Record) -> str:
        message_id = super().publish(record)
        self.changes.outbox[-1].key = message_id.encode()
        return message_id


@mutant("tombstone-on-archive", breaks="R10")
class TombstoneOnArchive(Batch):
    """Archiving publishes a tombstone in place of the snapshot."""

    def set_archived(self, current: Record, archived: bool) -> None:
        super().set_archived(current, archived)
        if archived:
            self.changes.outbox[-1].value = None
