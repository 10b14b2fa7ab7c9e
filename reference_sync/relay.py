"""Carries the outbox to Kafka, in order, and deletes a row only once the broker has it (R10).

One relay leads at a time. That alone would not keep a key's last event the latest: a leader that froze
could wake and send old rows. So a new leader first fences the old one at the broker, and only then reads.
"""

from random import Random

from reference_sync.contract import DEAD_LETTER_TOPIC
from reference_sync.downstream import TopicKeeper
from reference_sync.model import Outgoing
from reference_sync.outgoing import without_value
from reference_sync.pace import Pace
from reference_sync.policy import Backoff
from reference_sync.ports import BusDown, Clock, Outage, Outbox, Publisher, Refused, StoreDown, Watcher
from reference_sync.service import Steps

ROWS_AT_ONCE = 5000
IDLE_SECONDS = 0.05  # this instance's own commits wake the relay sooner
FOLLOWER_SECONDS = 0.25
HOLD_SECONDS = 2.0
LOOK_SECONDS = 1.0  # between looks at the topics
FLUSH_SECONDS = 2.0
# How long a flush may take. One row cannot be split, so if it overruns that, it gets twice as long.
LEAST_PATIENCE, MOST_PATIENCE = 8, 128


class Relay:
    def __init__(
        self,
        outbox: Outbox,
        publisher: Publisher,
        downstream: TopicKeeper,
        clock: Clock,
        random: Random,
        watcher: Watcher,
    ) -> None:
        self.outbox, self.publisher, self.clock, self.watcher = outbox, publisher, clock, watcher
        self._backoff = Backoff(random)
        self._pace, self._patience = Pace(clock, FLUSH_SECONDS), LEAST_PATIENCE
        self._held_until: dict[str, float] = {}
        self._oversized: set[int] = set()
        self._downstream, self._look_at = downstream, 0.0
        self._unfit: dict[str, str] = {}  # topics, with the reason

    def steps(self) -> Steps:
        while True:
            try:
                yield from self.turn()
            except Outage as trouble:
                self.resign()
                self.watcher.state("relay", trouble)
                yield self.clock() + self._backoff.pause()
            else:
                self._backoff.reset()

    def resign(self) -> None:
        self.publisher.resign()
        self._downstream.forget()
        self._look_at = 0.0

    def look_at_topics(self) -> None:
        self._unfit = self._downstream.look(self.publisher)
        self._look_at = self.clock() + LOOK_SECONDS
        self.publisher.take_over(self._patience)  # the look may have made it resign
        if self._unfit:
            self.watcher.state("relay", BusDown("; ".join(self._unfit.values())))

    def turn(self) -> Steps:
        if not self.outbox.lead():
            self.resign()
            self.watcher.state("relay", None)
            yield self.clock() + FOLLOWER_SECONDS
            return
        self.publisher.take_over(self._patience)
        if self.clock() >= self._look_at:
            self.look_at_topics()
        held = [*self._unfit, *(topic for topic, until in self._held_until.items() if until > self.clock())]
        began = self.clock()
        rows: list[Outgoing] = []
        try:
            with self._pace.timing(rows):
                rows += self.outbox.read(ROWS_AT_ONCE, self._pace.size, held, self._patience)
                if rows and self._downstream.database_went_back():
                    raise StoreDown("the database lacks events that it had published")
                if rows:
                    yield "outbox-read"
                    yield from self.carry(rows)
        except Outage:
            # With no row, the read itself may have overrun.
            if len(rows) <= 1 and self.clock() - began >= self._patience:
                self._patience = min(2 * self._patience, MOST_PATIENCE)
            raise
        if not held:
            self.watcher.state("relay", None)
        if not rows:
            self._patience = LEAST_PATIENCE
            yield self.clock() + IDLE_SECONDS

    def carry(self, rows: list[Outgoing]) -> Steps:
        if self._oversized:
            rows = [without_value(row) if row.id in self._oversized else row for row in rows]
        try:
            ends = self.publisher.publish(rows)
        except Refused as refusal:
            self._backoff.reset()  # the broker is up
            self.work_around(refusal)
            raise
        yield "published"
        self.outbox.delete(rows, self._downstream.moved(ends))
        if self._oversized:
            self._oversized.difference_update(row.id for row in rows)

    def work_around(self, refusal: Refused) -> None:
        """A refused row stays. Its whole topic waits with it, which keeps each key's order; the others flow."""
        row = refusal.row
        if refusal.too_large and row.topic == DEAD_LETTER_TOPIC and row.id not in self._oversized:
            self._oversized.add(row.id)
        else:
            self._held_until[row.topic] = self.clock() + HOLD_SECONDS
