"""Bugs that lose or disorder events, most of them only in a crash or an outage: R10 and R11."""

from collections import deque
from collections.abc import Sequence

from msgspec.structs import replace

from acceptance.mutants.catalogue import mutant
from reference_sync.model import Changes, Outgoing, Raw, Reading
from reference_sync.ports import StoreDown, Transaction, Watcher
from reference_sync.relay import IDLE_SECONDS, Relay
from reference_sync.service import Service, Steps
from reference_sync.writer import Writer


@mutant("offset-before-commit", breaks="R10")
class OffsetBeforeCommit(Service):
    """Offsets are committed as soon as a batch is polled."""

    def handle(self, messages: list[Raw]) -> Steps:
        self.commit_offsets()
        yield "offsets-committed"
        self.plan_retry(self.writer.process(messages))
        yield "committed"


def _in_flight(watcher: Watcher) -> deque[list[Outgoing]]:
    """Events that only this process knows of. Its watcher is the one thing that all its parts share."""
    queue: deque[list[Outgoing]] = vars(watcher).setdefault("in_flight", deque())
    return queue


class _SendsFromMemory(Relay):
    def turn(self) -> Steps:
        queue = _in_flight(self.watcher)
        for step in super().turn():
            while queue and not isinstance(step, str):
                self.publisher.take_over()
                self.publisher.publish(queue[0])
                queue.popleft()
            yield step


@mutant("no-outbox", breaks="R10", also=(_SendsFromMemory,))
class NoOutbox(Service):
    """Events are published straight after the commit. A crash between the two loses them for good."""

    def handle(self, messages: list[Raw]) -> Steps:
        readings = list(map(self.writer.reader.read, messages))
        events: list[Outgoing] = []

        def all_but_the_outbox(transaction: Transaction) -> Changes:
            changes = self.writer.fold(transaction, readings)
            events[:] = changes.outbox
            return replace(changes, outbox=[])

        self.plan_retry(self.writer.transact({raw.kind for raw in messages}, all_but_the_outbox))
        if events:
            _in_flight(self.watcher).append(events)
        yield "committed"
        while _in_flight(self.watcher):
            yield self.clock() + IDLE_SECONDS
        self.commit_offsets()
        yield "offsets-committed"


@mutant("relay-reorders", breaks="R10")
class RelayReorders(Relay):
    """The relay reads the outbox with no ORDER BY."""

    def carry(self, rows: list[Outgoing]) -> Steps:
        yield from super().carry(rows[::-1])


@mutant("relay-skips", breaks="R10")
class RelaySkips(Relay):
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
