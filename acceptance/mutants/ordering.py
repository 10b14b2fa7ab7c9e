"""Bugs in the stale and duplicate guards: AC2 and AC3."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from acceptance.mutants.catalogue import mutant
from reference_sync.batch import Batch, wanted_by
from reference_sync.contract import TICKS_PER_SECOND, Kind
from reference_sync.incoming import Reader
from reference_sync.model import Changes, Event, Known, Raw, Reading, Record, Rejection, Status
from reference_sync.ports import Transaction
from reference_sync.rules import Rules
from reference_sync.writer import Writer


@mutant("tie-applies", breaks="AC2")
class TieApplies(Rules):
    """The guard says `<` for `<=`."""

    def is_stale(self, event: Event, current: Record, known: Known) -> bool:
        return event.at < current.at


@mutant("guards-on-broker-time", breaks="AC2")
class GuardsOnBrokerTime(Writer):
    """Whatever reached the broker later counts as newer."""

    def fold(self, transaction: Transaction, readings: Sequence[Reading]) -> Changes:
        applied: dict[tuple[Kind, str], int] = vars(self).setdefault("broker_times", {})
        batch = self.begin(transaction, wanted_by(readings, self.rules()))
        for reading in readings:
            record, sent = (reading.raw.kind, str(reading.id)), reading.raw.broker_time or 0
            older = sent < applied.get(record, 0)
            batch.rules.is_stale = lambda *_, older=older: older  # type: ignore[method-assign]
            batch.take(reading)
            applied[record] = max(sent, applied.get(record, 0))
        return batch.changes


@mutant("guards-on-checkpoint", breaks="AC2")
class GuardsOnCheckpoint(Rules):
    """The guard reads the checkpoint, which a rejected event also moves."""

    def is_stale(self, event: Event, current: Record, known: Known) -> bool:
        return event.at <= known.checkpoints[event.kind][event.id].at


@mutant("timestamp-offset-dropped", breaks="AC2")
class TimestampOffsetDropped(Reader):
    """`13:00+03:00` is read as 13:00 UTC."""

    def created_at(self, value: object, raw: Raw) -> int:
        return super().created_at(
            re.sub(r"[+-]\d\d:\d\d$", "Z", value) if isinstance(value, str) else value, raw
        )


@mutant("timestamp-offset-minutes-dropped", breaks="AC2")
class TimestampOffsetMinutesDropped(Reader):
    """`+05:30` is read as `+05:00`."""

    def created_at(self, value: object, raw: Raw) -> int:
        return super().created_at(
            re.sub(r"(?<=[+-]\d\d):\d\d$", ":00", value) if isinstance(value, str) else value, raw
        )


@mutant("compares-whole-seconds", breaks="AC2")
class ComparesWholeSeconds(Rules):
    """Two changes within a second are taken for a tie."""

    def is_stale(self, event: Event, current: Record, known: Known) -> bool:
        return event.at // TICKS_PER_SECOND <= current.at // TICKS_PER_SECOND


@mutant("compares-whole-milliseconds", breaks="AC2")
class ComparesWholeMilliseconds(Rules):
    """Times are kept in full, but two changes within a millisecond are taken for a tie."""

    def is_stale(self, event: Event, current: Record, known: Known) -> bool:
        return event.at * 1000 // TICKS_PER_SECOND <= current.at * 1000 // TICKS_PER_SECOND


@mutant("stale-republished", breaks="AC2")
class StaleRepublished(Batch):
    """A stale event changes nothing, but the record is published again."""

    def skip_stale(self, event: Event) -> None:
        super().skip_stale(event)
        self.publish(self.known.records[event.kind][event.id])


@mutant("stale-skips-liveness", breaks="AC2")
class StaleSkipsLiveness(Batch):
    """A stale event leaves no trace on the checkpoint."""

    def skip_stale(self, event: Event) -> None:
        self.mark(event)
        self.changes.counts["stale_events", event.kind, ""] += 1


@mutant("no-dedup", breaks="AC3")
class NoDedup(Rules):
    """MessageIds are never looked at."""

    def is_duplicate(self, reading: Reading, known: Known) -> bool:
        return False


@mutant("dedup-key-without-type", breaks="AC3")
class DedupKeyWithoutType(Rules):
    """A MessageId that one handbook has used is a duplicate in all the others."""

    def mark(self, kind: Kind, message_id: str) -> str:
        return f"handbook-sync:{message_id}"


@mutant("rejections-marked-done", breaks="AC3")
class RejectionsMarkedDone(Batch):
    """A dead letter is marked too, so replaying it does nothing."""

    def reject(self, reading: Reading, rejection: Rejection, status: Status) -> None:
        super().reject(reading, rejection, status)
        if reading.event is not None:
            self.mark(reading.event)


@mutant("marks-kept-in-memory", breaks="R2")
class MarksKeptInMemory(Writer):
    """MessageIds are remembered by the process, and forgotten with it."""

    def fold(self, transaction: Transaction, readings: Sequence[Reading]) -> Changes:
        batch = self.begin(transaction, wanted_by(readings, self.rules()))
        batch.known.marks = vars(self).setdefault("marks", set())
        for reading in readings:
            batch.take(reading)
        return replace(batch.changes, marks=[])


@mutant("stale-not-marked", breaks="R2", ruling=True)
class StaleNotMarked(Batch):
    """Only applied messages are marked."""

    def skip_stale(self, event: Event) -> None:
        self.check_in(event.kind, event.id, event, None)
        self.changes.counts["stale_events", event.kind, ""] += 1
