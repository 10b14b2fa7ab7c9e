"""Bugs that seldom show: the second time, in one letter, below a microsecond, in a race, after a long outage."""

from collections.abc import Sequence

from msgspec.structs import replace

from acceptance.mutants.catalogue import mutant
from reference_sync.batch import Batch, wanted_by
from reference_sync.contract import Kind
from reference_sync.incoming import Json, Reader
from reference_sync.model import Changes, Event, Raw, Reading, Record, Rejection, Status, Window
from reference_sync.operations import Operations
from reference_sync.outgoing import dead_letter
from reference_sync.ports import StoreDown, Transaction
from reference_sync.rules import Rules
from reference_sync.service import Service, Steps
from reference_sync.writer import Writer


@mutant("turkish-locale", breaks="R3")
class TurkishLocale(Reader):
    """Codes are cased in the machine's locale, where `i` becomes `İ` and `I` becomes `ı`."""

    def letters(self, kind: Kind, payload: Json, field: str, length: int) -> str | None:
        if (code := super().letters(kind, payload, field, length)) is None:
            return None
        pairs = zip(str(payload[field]).strip(), code, strict=True)
        return "".join({"iI": "İ", "Ii": "ı"}.get(sent + cased, cased) for sent, cased in pairs)


@mutant("tie-below-a-microsecond", breaks="R4")
class TieBelowAMicrosecond(Rules):
    """LastEventAt is cut to the microsecond but compared with all seven digits, so a tie looks newer."""

    def overwritten(self, event: Event, current: Record | None) -> Record:
        return replace(super().overwritten(event, current), at=event.at // 10 * 10)


@mutant("replay-marks-its-message", breaks="R2")
class ReplayMarksItsMessage(Batch):
    """A message that is rejected a second time is marked as done, so a second replay does nothing."""

    def reject(self, reading: Reading, rejection: Rejection, status: Status) -> None:
        event = reading.event
        before = event and self.known.checkpoints[event.kind].get(event.id)
        if event and before and before.event_id == event.message_id:
            self.mark(event)
        super().reject(reading, rejection, status)


@mutant("dead-letter-in-latin-1", breaks="R6")
class DeadLetterInLatin1(Batch):
    """A dead letter's value is written again in Latin-1, so its replay stores question marks."""

    def reject(self, reading: Reading, rejection: Rejection, status: Status) -> None:
        super().reject(reading, rejection, status)
        if reading.event:
            letter = self.changes.outbox[-1]
            letter.value = (letter.value or b"").decode().encode("ascii", "replace")


@mutant("stale-events-unseen", breaks="AC8")
class StaleEventsUnseen(Batch):
    """Only an event that applies counts as seen, so a resync with the original times names every record."""

    def check_in(
        self, kind: Kind, record_id: str, event: Event, status: Status | None, *, rewind: bool = False
    ) -> None:
        before = self.known.checkpoints[kind].get(record_id)
        super().check_in(kind, record_id, event, status, rewind=rewind)
        if before and status is None:
            unseen = replace(self.known.checkpoints[kind][record_id], seen_window=before.seen_window)
            self.known.checkpoints[kind][record_id] = self.changes.checkpoints[kind][record_id] = unseen

    def see(self, event: Event) -> None:
        pass


@mutant("second-resync-sees-the-first", breaks="R13")
class SecondResyncSeesTheFirst(Operations):
    """The seen marks are never cleared, so a record that any earlier resync saw is never named."""

    def open_resync(self) -> Window:
        window = Window(1, self.writer.clock())
        self.store.save_window(window)
        return window


@mutant("restores-only-once", breaks="R8")
class RestoresOnlyOnce(Writer):
    """A cache of restored ids is never emptied, so a record that is archived again stays archived."""

    def fold(self, transaction: Transaction, readings: Sequence[Reading]) -> Changes:
        restored: set[tuple[Kind, str]] = vars(self).setdefault("restored", set())
        batch = self.begin(transaction, wanted_by(readings, self.rules()))

        def overwritten(event: Event, current: Record | None) -> Record:
            again = current is not None and current.archived and (event.kind, event.id) in restored
            if current and current.archived:
                restored.add((event.kind, event.id))
            return Record(event.kind, event.id, event.fields, event.at, again)

        batch.rules.overwritten = overwritten  # type: ignore[method-assign]
        for reading in readings:
            batch.take(reading)
        return batch.changes


@mutant("no-unique-index", breaks="R6")
class NoUniqueIndex(Service):
    """A code is looked up before the transaction, and no index stops another instance from taking it meanwhile."""

    def handle(self, messages: list[Raw]) -> Steps:
        writer, kinds = self.writer, {raw.kind for raw in messages}
        readings = list(map(writer.reader.read, messages))
        wanted = wanted_by(readings, writer.rules())
        with writer.store.transaction(kinds) as transaction:
            holders = writer.begin(transaction, wanted).known.holders
        yield "polled"

        def fold(transaction: Transaction) -> Changes:
            batch = writer.begin(transaction, wanted)
            batch.known.holders = dict(holders)
            for reading in readings:
                batch.take(reading)
            return batch.changes

        self.plan_retry(writer.transact(kinds, fold))
        yield "committed"
        self.commit_offsets()
        yield "offsets-committed"


@mutant("long-outage-dead-letters-cities", breaks="R11")
class LongOutageDeadLettersCities(Service):
    """Stock retries end after 90 s without the database, and the cities in hand are then dead-lettered."""

    gave_up = False

    def sit_out(self, trouble: StoreDown) -> Steps:
        began = self.clock()
        yield from super().sit_out(trouble)
        self.gave_up = self.clock() - began > 90

    def handle(self, messages: list[Raw]) -> Steps:
        if self.gave_up and (cities := [raw for raw in messages if raw.kind == "city"]):
            letters = [dead_letter(raw, Rejection("DataAccessException", "no connection")) for raw in cities]
            self.writer.transact(["city"], lambda _: Changes(self.clock(), outbox=letters))
            messages, self.gave_up = [raw for raw in messages if raw.kind != "city"], False
        yield from super().handle(messages)
