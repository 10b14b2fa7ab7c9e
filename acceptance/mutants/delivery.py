"""Bugs that lose or disorder events, most of them only in a crash or an outage: R10 and R11."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from threading import Lock
from typing import Any

from msgspec.structs import replace

from acceptance.mutants.catalogue import mutant
from reference_sync.model import Changes, Outgoing, Raw, Reading
from reference_sync.ports import BusDown, StoreDown, Transaction
from reference_sync.postgres.failover import Failover
from reference_sync.relay import IDLE_SECONDS, Relay
from reference_sync.service import Service, Steps
from reference_sync.writer import Writer


@mutant("offset-before-commit", breaks="R10")
class OffsetBeforeCommit(Service):
    """Offsets are committed as soon as a batch is polled."""

    def handle(self, messages: list[Raw]) -> Steps:
        with suppress(BusDown):
            self.consumer.commit()
        yield "offsets-committed"
        self.plan_retry(self.writer.process(messages))
        yield "committed"


class _NeverLooks(Relay):
    """The reference compares its topics with the database, which would stop or mend these bugs."""

    def look_at_topics(self) -> None:
        pass


class _LendsItsPublisher(_NeverLooks):
    def __init__(self, *parts: Any) -> None:
        super().__init__(*parts)
        self._in_use = Lock()
        vars(self.watcher)["relay"] = self  # the one thing that all parts of a process share

    def steps(self) -> Steps:
        steps = super().steps()
        while True:
            with self._in_use:
                step = next(steps)
            yield step

    def carry(self, rows: list[Outgoing]) -> Steps:
        self.publisher.take_over()  # a failure of `send` has made it resign
        yield from super().carry(rows)

    def send(self, events: list[Outgoing]) -> bool:
        """Tries twice, since another instance may have fenced this one."""
        with self._in_use:
            for _ in range(2):
                try:
                    self.publisher.take_over()
                    self.publisher.publish(events)
                except BusDown:
                    self.publisher.resign()
                else:
                    return True
        return False


@mutant("no-outbox", breaks="R10", also=(_LendsItsPublisher,))
class NoOutbox(Service):
    """Events are published straight after the commit. A crash loses them, and a race reorders them."""

    def handle(self, messages: list[Raw]) -> Steps:
        readings = list(map(self.writer.reader.read, messages))
        events: list[Outgoing] = []

        def all_but_the_outbox(transaction: Transaction) -> Changes:
            changes = self.writer.fold(transaction, readings)
            events[:] = changes.outbox
            return replace(changes, outbox=[])

        self.plan_retry(self.writer.transact({raw.kind for raw in messages}, all_but_the_outbox))
        yield "committed"
        while events and not vars(self.watcher)["relay"].send(events):
            yield self.clock() + IDLE_SECONDS
        self.commit_offsets()
        yield "offsets-committed"


@mutant("relay-reorders", breaks="R10")
class RelayReorders(Relay):
    """The relay reads the outbox with no ORDER BY."""

    def carry(self, rows: list[Outgoing]) -> Steps:
        yield from super().carry(rows[::-1])


@mutant("relay-skips", breaks="R10")
class RelaySkips(_NeverLooks):
    """Rows are deleted when they are handed to the producer, not when the broker has them."""

    def carry(self, rows: list[Outgoing]) -> Steps:
        self.outbox.delete(rows)
        yield "published"
        self.publisher.publish(rows)


@mutant("outage-skips-messages", breaks="R10")
class OutageSkipsMessages(Service):
    """A batch that fails in a database outage is logged, and the consumer moves on."""

    def handle(self, messages: list[Raw]) -> Steps:
        try:
            yield from super().handle(messages)
        except StoreDown:
            self.commit_offsets()


@mutant("publishes-from-standby", breaks="R10", also=(_NeverLooks,), on_servers="standby")
class PublishesFromStandby(Failover):
    """The relay trusts the outbox of whatever server answers, even a lagging standby. Needs real servers."""

    session, if_writable = "any", ""


@mutant("keeps-read-only-connection", breaks="R11", on_servers="read-only-database")
class KeepsReadOnlyConnection(Failover):
    """A connection that was opened while the database was read-only stays in the pool. Needs real servers."""

    session = "any"

    def after_failure(self, close_connections: Callable[[], None]) -> None:
        pass


@mutant("drops-rare-city", breaks="R10")
class DropsRareCity(Writer):
    """Every 10,000th new city is lost without a trace. Only volume shows it."""

    new_cities = 0

    def fold(self, transaction: Transaction, readings: Sequence[Reading]) -> Changes:
        changes = super().fold(transaction, readings)
        dropped = []
        for entry in changes.entries:
            if entry.outcome == "created" and entry.reading.raw.kind == "city":
                self.new_cities += 1
                if self.new_cities % 10_000 == 0:
                    dropped.append(entry.reading)
        if dropped:
            changes = super().fold(transaction, [each for each in readings if each not in dropped])
            changes.done_waiting += [each.raw.waiting_id for each in dropped if each.raw.waiting_id]
        return changes
