"""Correct syncs that differ from the reference where the rules leave it open. None may ever fail."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from acceptance.mutants.catalogue import variant
from reference_sync.batch import Batch, wanted_by
from reference_sync.contract import INVALID_EVENT, TICKS_PER_SECOND
from reference_sync.incoming import Reader
from reference_sync.model import Changes, Event, Outgoing, Raw, Reading, Record, Rejection, Status
from reference_sync.ports import Consumer, Transaction
from reference_sync.relay import Relay
from reference_sync.service import Service, Steps
from reference_sync.writer import Writer

_ONE_BY_ONE = 25  # events a second, for a sync with a transaction or two for each


@variant("per-event-transactions", rate=_ONE_BY_ONE)
class PerEventTransactions(Service):
    """Each message has a transaction of its own."""

    def handle(self, messages: list[Raw]) -> Steps:
        for message in messages:
            self.plan_retry(self.writer.process([message]))
            yield "committed"
        self.commit_offsets()
        yield "offsets-committed"


@variant("pauses-the-partition", rate=_ONE_BY_ONE)
class PausesThePartition(Service):
    """A city without its country is not stored: its partition is paused, and it is read again later."""

    def __init__(self, consumer: Consumer, writer: Writer) -> None:
        super().__init__(consumer, writer)
        self._tries: dict[tuple[int | None, int | None], tuple[int, float]] = {}  # the next one, and when
        self._resume_at: dict[int | None, float] = {}

    def turn(self) -> Steps:
        if any(moment <= self.clock() for moment in self._resume_at.values()):
            self._resume_at.clear()
            self.consumer.resume()
        for step in super().turn():
            yield step if isinstance(step, str) else min([step, *self._resume_at.values()])

    def handle(self, messages: list[Raw]) -> Steps:
        held: defaultdict[int | None, list[Raw]] = defaultdict(list)
        for message in messages:
            if message.kind != "city":
                self.writer.process([message])
            elif message.partition in held or not self._try_city(message):
                held[message.partition].append(message)
        self.consumer.give_back([message for partition in held.values() for message in partition])
        yield "committed"
        self.commit_offsets()
        yield "offsets-committed"

    def _try_city(self, city: Raw) -> bool:
        place = city.partition, city.offset
        attempt, due_at = self._tries.get(place, (1, 0.0))
        if due_at <= self.clock():
            city = replace(city, attempt=attempt)
            waiting = self.writer.process([city], dry_run=True).waiting
            if not waiting:
                self.writer.process([city])
                self._tries.pop(place, None)
                return True
            retry = Changes(self.clock())
            retry.counts["retries", "city", ""] = 1
            self.watcher.committed(retry)
            self._tries[place] = _, due_at = attempt + 1, waiting[0].due_at
        self._resume_at[city.partition] = due_at
        return False


@variant("microsecond-timestamps")
class MicrosecondTimestamps(Reader):
    """Times are kept to the microsecond, as `timestamptz` keeps them."""

    def created_at(self, value: object, raw: Raw) -> int:
        return super().created_at(value, raw) // 10 * 10


@variant("redelivering-relay")
class RedeliveringRelay(Relay):
    """The relay sends everything twice."""

    def carry(self, rows: list[Outgoing]) -> Steps:
        self.publisher.publish([row for row in rows if row.size < 100_000])
        yield from super().carry(rows)


@variant("invalid-marks-the-checkpoint")
class InvalidMarksTheCheckpoint(Writer):
    """An invalid message leaves `DeadLettered`, and the time it came, in the checkpoint of the record of its key."""

    def fold(self, transaction: Transaction, readings: Sequence[Reading]) -> Changes:
        wanted = wanted_by(readings, self.rules())
        ids = [None if reading.event else self.id_of(reading) for reading in readings]
        for reading, id in zip(readings, ids, strict=True):
            if id:  # so that a checkpoint that is there already is updated
                wanted.ids[reading.raw.kind].add(id)
        batch = self.begin(transaction, wanted)
        for reading, id in zip(readings, ids, strict=True):
            batch.take(reading)
            if id and batch.changes.entries[-1].rejection:
                kind, now = reading.raw.kind, int(batch.changes.now * TICKS_PER_SECOND)
                batch.check_in(
                    kind, id, Event(kind, reading.message_id or "unread", id, now, {}), "DeadLettered"
                )
        return batch.changes

    def id_of(self, reading: Reading) -> str | None:
        return (reading.raw.key or b"")[:100].decode(errors="replace").replace("\0", "") or reading.id


@variant("other-rulings")
class OtherRulings(Batch):
    """Invalid messages are only logged, and an administrator's archive is not published."""

    def reject(self, reading: Reading, rejection: Rejection, status: Status) -> None:
        if rejection.code != INVALID_EVENT:
            super().reject(reading, rejection, status)

    def set_archived(self, current: Record, archived: bool) -> None:
        super().set_archived(current, archived)
        self.changes.outbox.pop()
