"""The consuming loop: poll, commit the transaction, then commit the offsets (R10, R11).

The loops here and in the relay are generators. They yield the name of each point that they pass, or the
time until which they have nothing to do. Threads drive them in production; a seeded scheduler can drive
the same code, and stop it dead at any point.
"""

import math
from collections.abc import Iterator

from reference_sync.model import Changes, Raw
from reference_sync.pace import Pace
from reference_sync.policy import Backoff
from reference_sync.ports import BusDown, Consumer, StoreDown
from reference_sync.positions import first_lost, is_behind, never_read
from reference_sync.writer import Writer

Steps = Iterator[str | float]
POLL_SECONDS = 0.1
BATCH_SECONDS = 2.5  # other writers wait 3 s for a lock
# Cities that another instance or a command left waiting are noticed within this time.
LOOK_FOR_WAITING_SECONDS = 0.5
# A database that answers may still refuse writes. The breaker closes when the batch that failed is saved,
# or after this long if another instance has taken it.
HALF_OPEN_SECONDS = 10.0
# A batch notices at once that the database has lost its partitions' messages. This is for the quiet ones.
LOOK_FOR_LOSS_SECONDS = 2.0


class Service:
    def __init__(self, consumer: Consumer, writer: Writer) -> None:
        self.consumer, self.writer = consumer, writer
        self.clock, self.watcher = writer.clock, writer.watcher
        self._backoff = Backoff(writer.random)
        self._pace = Pace(self.clock, BATCH_SECONDS)
        self._retry_at = 0.0
        self._doubt_until = 0.0
        self._compare_at = 0.0

    def steps(self) -> Steps:
        while True:
            try:
                yield from self.turn()
            except StoreDown as trouble:
                self._compare_at = 0.0
                yield from self.sit_out(trouble)
            else:
                if self.clock() < self._doubt_until:
                    continue
                self._backoff.reset()
                self.watcher.state("database", None)

    def turn(self) -> Steps:
        if self.consumer.signed and self.clock() >= self._compare_at:
            self.go_back_for_losses()
        patience = min(POLL_SECONDS, max(0.0, self._retry_at - self.clock()))
        messages = self.consumer.poll(self.writer.policy.batch_size, patience, self._pace.size)
        if messages:
            self.watcher.consumed(messages)
            yield "polled"
            try:
                self.report_gaps()
                with self._pace.timing(messages):
                    yield from self.handle(messages)
            except StoreDown:
                self.consumer.give_back(messages)
                self._doubt_until = math.inf
                raise
            self._doubt_until = 0.0
        else:
            self.report_gaps()
            self.commit_offsets()  # those that failed earlier
        if self.clock() >= self._retry_at:
            yield from self.retry_waiting()
        if not messages:
            yield self._retry_at

    def handle(self, messages: list[Raw]) -> Steps:
        changes = self.writer.process(messages, signed=self.consumer.signed, upcoming=self.consumer.upcoming)
        self.consumer.sign(changes.positions)
        self.plan_retry(changes)
        yield "committed"
        self.commit_offsets()
        yield "offsets-committed"

    def go_back_for_losses(self) -> None:
        stored = self.writer.store.positions()
        for place, signed in list(self.consumer.signed.items()):
            if is_behind(stored.get(place), signed):
                offset = first_lost(stored.get(place), signed)
                try:
                    self.consumer.rewind(place, offset)
                except BusDown as trouble:
                    self.watcher.state("kafka", trouble)
                    return
                facts = {"topic": place[0], "partition": place[1], "from": signed.offset, "to": offset}
                self.watcher.repaired("went back for messages that the database had lost", **facts)
        self._compare_at = self.clock() + LOOK_FOR_LOSS_SECONDS

    def report_gaps(self) -> None:
        if self.consumer.gaps:
            stored = self.writer.store.positions()
            for gap in self.consumer.gaps:
                if offsets := never_read(gap, stored.get(gap.place)):
                    self.watcher.missed(gap, offsets)
            self.consumer.gaps.clear()

    def commit_offsets(self) -> None:
        try:
            self.consumer.commit(wait=False)
        except BusDown as trouble:
            self.watcher.state("kafka", trouble)

    def plan_retry(self, changes: Changes) -> None:
        if changes.new_countries:
            self._retry_at = 0.0
        elif changes.waiting:
            self._retry_at = min(self._retry_at, *(waiting.due_at for waiting in changes.waiting))

    def retry_waiting(self) -> Steps:
        now, due_at = self.clock(), self.writer.store.next_due()
        self._retry_at = now + LOOK_FOR_WAITING_SECONDS
        if due_at is None:
            return
        if due_at > now:
            self._retry_at = min(self._retry_at, due_at)
            return
        try:
            # No country can come while Kafka is down, so no city may use up its retries then.
            if due_at:
                self.consumer.check()
        except BusDown as trouble:
            self.watcher.state("kafka", trouble)
            return
        retried: list[Raw] = []
        with self._pace.timing(retried):
            retried += [entry.reading.raw for entry in self.writer.retry_due(self._pace.size).entries]
        self._retry_at = 0.0
        yield "committed"

    def sit_out(self, trouble: StoreDown) -> Steps:
        """The open circuit breaker: keep polling to stay in the group, pause what turns up, and probe."""
        while True:
            self.watcher.state("database", trouble)
            probe_at = self.clock() + self._backoff.pause()
            while self.clock() < probe_at:
                self.consumer.give_back(self.consumer.poll(1, POLL_SECONDS))
                yield probe_at
            try:
                self.writer.store.next_due()
            except StoreDown as still:
                trouble = still
            else:
                self.consumer.resume()
                self._doubt_until = min(self._doubt_until, self.clock() + HALF_OPEN_SECONDS)
                return
