"""What an operator can do to the replica: archive and restore (R12), resync (R13), replay and overwrite."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from reference_sync.batch import wanted_by
from reference_sync.contract import PLURAL, Kind
from reference_sync.model import Changes, Entry, Origin, Raw, Reading, Record, Wanted, Window
from reference_sync.outgoing import note_overruled
from reference_sync.pace import MOST_BYTES, Pace, take
from reference_sync.ports import Transaction
from reference_sync.rules import iso_codes
from reference_sync.service import BATCH_SECONDS
from reference_sync.writer import Writer

REPUBLISH_SLICE = 500  # live events of the handbook wait for one slice at most
REREAD_WARNING = (
    "the topics were reread: that finds a deleted record only when the log no longer holds it;"
    " ask Talent to re-emit its records to find them all"
)


class Declined(Exception):
    """The request would break a rule, or names what does not exist. Nothing was changed."""


class Reconciliation(Struct, frozen=True):
    window: Window
    candidates: list[Record]
    warnings: list[str]


def _anew(raw: Raw, origin: Origin) -> Raw:
    return replace(raw, origin=origin, attempt=1, waiting_id=None)


class Operations:
    def __init__(self, writer: Writer) -> None:
        self.writer, self.store = writer, writer.store

    def set_archived(self, kind: Kind, ids: Collection[str], archived: bool) -> list[str]:
        """All or none. Returns the ids that were not in that state already."""

        def change(transaction: Transaction) -> Changes:
            wanted = Wanted()
            wanted.ids[kind].update(ids)
            records = self.writer.begin(transaction, wanted).known.records[kind]
            wanted.codes.update(code for found in records.values() for code in iso_codes(kind, found.fields))
            batch = self.writer.begin(transaction, wanted)
            for record_id in dict.fromkeys(ids):
                record = records.get(record_id)
                if record is None:
                    raise Declined(f"there is no {kind} {record_id!r}")
                if record.archived == archived:
                    continue
                if not archived and (
                    clash := batch.rules.iso_clash(kind, record_id, record.fields, batch.known)
                ):
                    raise Declined(f"{kind} {record_id!r} cannot be restored: {clash.text} ({clash.code})")
                batch.set_archived(record, archived)
            return batch.changes

        return list(self.writer.transact((kind,), change).records[kind])

    def open_resync(self) -> Window:
        """A window that was left open is abandoned."""
        latest = self.store.latest_window()
        window = Window(latest.id + 1 if latest else 1, self.writer.clock())
        self.store.save_window(window)
        return window

    def open_window(self) -> Window:
        window = self.store.latest_window()
        if window is None or window.closed_at is not None:
            raise Declined("no resync is open: run `handbook-sync resync open` first")
        return window

    def reread(self, log: Iterable[Raw]) -> Counter[str]:
        self.store.save_window(replace(self.open_window(), reread=True))
        return Counter(entry.outcome for entry in self.replay(log, "ReplayNetwork"))

    def close_resync(self) -> Window:
        """The caller has seen the pass drained."""
        window = replace(self.open_window(), closed_at=self.writer.clock())
        self.store.save_window(window)
        return window

    def reconcile(self) -> Reconciliation:
        """Names archive candidates. Archiving them is a person's decision."""
        window = self.store.latest_window()
        if window is None:
            raise Declined("there has been no resync: run `handbook-sync resync open` first")
        if window.closed_at is None:  # records that are yet to come would be listed
            raise Declined(f"resync {window.id} is still open: run `handbook-sync resync close` first")
        candidates, active = self.store.unseen(window.id), self.store.count_records()
        warnings = [
            f"none of the {count} active {PLURAL[kind]} was seen: the pass probably left that handbook out"
            for kind, count in Counter(record.kind for record in candidates).items()
            if count == active[kind]
        ]
        if window.reread:
            warnings.append(REREAD_WARNING)
        return Reconciliation(window, candidates, warnings)

    def replay(self, messages: Iterable[Raw], origin: Origin, *, dry_run: bool = False) -> Iterator[Entry]:
        """Run messages through the rules again. Nothing is written to Talent's topics."""
        again = (_anew(raw, origin) for raw in messages)
        pace, limit = Pace(self.writer.clock, BATCH_SECONDS), self.writer.policy.batch_size
        # In a dry run a batch does not see those before it, so there are as few as can be.
        while chunk := take(again, limit, MOST_BYTES if dry_run else pace.size):
            with pace.timing(chunk):
                changes = self.writer.process(chunk, dry_run=dry_run)
            yield from changes.entries

    def republish(self, kind: Kind, choose: Callable[[list[Record]], Iterable[Record]] = iter) -> int:
        """Publish every record as it stands, or those chosen from each slice, and return how many.

        Each slice is read and put in the outbox under the writers' lock, so it never follows a newer event.
        """
        count, last_id = 0, ""
        records: list[Record] = []

        def publish_slice(transaction: Transaction) -> Changes:
            batch = self.writer.begin(transaction, Wanted())
            records[:] = transaction.records(kind, last_id, REPUBLISH_SLICE)
            for record in choose(records):
                batch.publish(record)
            return batch.changes

        while True:
            count += len(self.writer.transact((kind,), publish_slice).outbox)
            if not records:
                return count
            last_id = records[-1].id

    def choose_overwrite(
        self, kind: Kind, record_id: str, messages: Iterable[Raw], message_id: str | None = None
    ) -> Reading:
        """The record's newest valid message that is not stamped far in the future; the first of a tie."""
        far_future = self.writer.rules().far_future
        usable = [
            (reading.event.at, reading)
            for reading in map(self.writer.reader.read, messages)
            if reading.event
            and (reading.event.kind, reading.event.id) == (kind, record_id)
            and reading.event.at <= far_future
            and message_id in (None, reading.message_id)
        ]
        if not usable:
            raise Declined(
                f"found no valid message for {kind} {record_id!r} that is not stamped in the future"
            )
        return max(usable, key=lambda timed: timed[0])[1]

    def overwrite(
        self, chosen: Sequence[Reading], messages: Iterable[Raw], *, dry_run: bool = False
    ) -> Changes:
        """Apply past R2 and R4, all or none. The other rules still hold.

        Those of `messages` that R4 stops today, and would let through afterwards, stay marked for ever.
        """
        wanted = wanted_by(chosen, self.writer.rules())
        readings = map(self.writer.reader.read, messages)
        rivals = [
            event for each in readings if (event := each.event) and event.id in wanted.ids.get(event.kind, ())
        ]
        forced = [replace(reading, raw=_anew(reading.raw, "ReplayOverwrite")) for reading in chosen]

        def force(transaction: Transaction) -> Changes:
            before = self.writer.begin(transaction, wanted)
            changes = self.writer.fold(transaction, forced)
            for entry in changes.entries:
                if entry.rejection:
                    record = f"{entry.reading.raw.kind} {entry.reading.id!r}"
                    raise Declined(f"{record} cannot be overwritten: {entry.rejection.text}")
            overruled = [
                event
                for event in rivals
                if (old := before.known.records[event.kind].get(event.id))
                and changes.records[event.kind].get(event.id, old).at < event.at <= old.at
            ]
            changes.kept_marks = [before.rules.mark(event.kind, event.message_id) for event in overruled]
            for row in changes.outbox:
                key = (row.key or b"").decode()
                if own := [each for each in overruled if key in (each.id, each.fields.get("RegionId"))]:
                    note_overruled(row, {each.message_id: each.at for each in own})
            return changes

        return self.writer.transact({reading.raw.kind for reading in forced}, force, dry_run=dry_run)
