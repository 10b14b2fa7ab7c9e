"""One virtual process of the sync: its consuming loop and its relay, each stepped by the scheduler."""

from collections import Counter
from collections.abc import Iterator, Sequence
from random import Random

from reference_sync.downstream import TopicKeeper
from reference_sync.model import Changes, Counted, OffsetGap, Raw
from reference_sync.parts import Parts
from reference_sync.policy import Policy
from reference_sync.service import Steps
from reference_sync.writer import Writer
from simulator.virtual.broker import MemoryBroker, MemoryConsumer, MemoryPublisher, MemoryTopics
from simulator.virtual.database import MemoryDatabase, MemoryOutbox, MemoryStore

_APPETITES = (1, 3, 10, 30, 100, 1000, 1000)


class Tally:
    """A watcher that keeps only the metrics and the state of the breaker."""

    def __init__(self, totals: Counter[Counted]) -> None:
        self._totals = totals
        self.breaker_open = False

    def consumed(self, messages: Sequence[Raw]) -> None:
        pass

    def prepare(self, changes: Changes) -> Iterator[None]:
        return iter(())

    def committed(self, changes: Changes) -> None:
        for (metric, _, _), count in changes.counts.items():
            self._totals[metric] += count

    def missed(self, gap: OffsetGap, offsets: range) -> None:
        pass

    def repaired(self, what: str, **facts: object) -> None:
        pass

    def state(self, part: str, trouble: Exception | None) -> None:
        if part == "database":
            self.breaker_open = trouble is not None


class Loop:
    __slots__ = ("passed", "steps", "wake_at")

    def __init__(self, steps: Steps) -> None:
        self.steps = steps
        self.passed: str | None = None  # the point it has just passed; None while it is idle
        self.wake_at = 0.0


class VirtualInstance:
    def __init__(
        self,
        parts: Parts,
        database: MemoryDatabase,
        broker: MemoryBroker,
        random: Random,
        totals: Counter[Counted],
    ) -> None:
        self.store, self.outbox = MemoryStore(database), MemoryOutbox(database)
        self.consumer = MemoryConsumer(broker, random.choice(_APPETITES))
        self.watcher = watcher = Tally(totals)
        writer = parts.writer(self.store, Policy(), broker.clock, random, watcher)
        self.service = Loop(parts.service(self.consumer, writer).steps())
        repairer = Writer(self.store, Policy(), broker.clock, random, watcher)
        downstream = TopicKeeper(MemoryTopics(broker), self.outbox, repairer)
        self.relay = Loop(
            parts.relay(
                self.outbox, MemoryPublisher(broker), downstream, broker.clock, random, watcher
            ).steps()
        )
        self.alive, self.frozen = True, False

    def step(self, loop: Loop) -> None:
        step = next(loop.steps)
        if not isinstance(step, str):
            loop.passed, loop.wake_at = None, step
            return
        loop.passed, loop.wake_at = step, 0.0
        if step == "committed":
            self.relay.wake_at = 0.0

    def cut_connections(self, *, during_commit: bool) -> None:
        self.store.cut, self.store.cut_at_commit = not during_commit, during_commit
        self.outbox.close()

    def stop(self) -> None:
        """As on SIGTERM: finish the batch in hand, then leave."""
        while self.alive and self.service.passed in ("polled", "committed"):
            self.step(self.service)
        self.kill()
        self.consumer.close()

    def kill(self) -> None:
        """Its sockets close at once, but the group notices only when its session times out."""
        self.alive = False
        self.outbox.close()
