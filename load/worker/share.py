"""One locust worker's share of a run: it sends on schedule and times its own events, on its own clock."""

import gc
import time
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from operator import itemgetter

from msgspec.msgpack import encode

from load.worker.ahead import Supply, made_ahead
from load.worker.clients import connect
from load.worker.events import Events
from load.worker.ledger import Ends, Observed, Receipt, SentBatch, Tell
from load.worker.link import Order, fitting
from load.worker.plan import Shard
from load.worker.stopwatch import Stopwatch, Timing
from simulator.core.messages import Message
from simulator.core.ticks import TICKS_PER_SECOND

_PAUSE = 0.002
# The generator gives up when it is a second late and this many events behind, or very late.
_MOST_BEHIND = 50_000
_MOST_LATE = 30
_PATIENCE = 60  # for Kafka's last answers, and for the observer's last events
_TELL_SECONDS = 0.1


class Worker:
    def __init__(
        self, order: Order, shard: Shard, report: Callable[[Timing], None], tell: Tell = lambda *_: None
    ) -> None:
        self._order, self._workers, self._report, self._tell = order, shard[1], report, tell
        target, wire = order.link.open()
        self._supply = Supply(
            Events(order.plan, order.link.size, shard, fitting(target, shard), order.link.shards),
            ahead=made_ahead(order.plan, self._workers) > 0,
            clock_seconds=max(1, target.contract.step // TICKS_PER_SECOND),
        )
        self._generator, self._observer = connect(target, wire)
        self._stopwatch = Stopwatch()
        self._began = self._caught_up = self._told = self._last_arrival = 0.0
        self._batches: list[SentBatch] = []  # not yet told, as are the next
        self._timings: list[Timing] = []
        # Outgoing topics are compacted, so after a long run they no longer hold all that was published.
        self._outputs: list[Message] = []
        self._keeps_outputs = shard[0] == 0
        self.arrived = 0  # events that were seen downstream
        self.troubles: list[str] = []
        # The master sets these two.
        self.stopped = False
        self.ends: Ends | None = None

    @property
    def sent(self) -> int:
        return self._generator.sent

    @property
    def making_seconds(self) -> float | None:
        return self._supply.making_seconds

    def run_alone(self, linger: float) -> None:
        """With no barrier to go by, it watches until all has arrived, or nothing has for `linger` seconds."""
        with self._running():
            self._send()
            end = self._now()
            self._watch(
                lambda: self.arrived >= self.sent or self._now() > max(end, self._last_arrival) + linger
            )

    def run_for_driver(self) -> None:
        """It watches until it has seen the last event that the drained sync published."""
        with self._running():
            self._send()
            receipt = Receipt(self._generator.acknowledged, self._now(), self.making_seconds)
            self._tell("receipt", encode(receipt))
            self._watch(lambda: self.ends is not None)
            if not self._watch(lambda: self._observer.has_seen(self.ends or []), _PATIENCE):
                self.troubles.append("the observer did not reach the end of the outgoing topics")
        self._tell_news()
        self._tell("observed", encode(Observed(self._last_arrival, self.troubles)))

    @contextmanager
    def _running(self) -> Iterator[None]:
        # A collection over millions of events would show as lag, and the loop makes no cycles.
        gc.disable()
        self._began = time.monotonic()
        try:
            yield
            self._record(list(self._stopwatch.leftovers()))
        finally:
            gc.enable()
            self._observer.close()
            self._supply.close()

    def _now(self) -> float:
        return time.monotonic() - self._began

    def _send(self) -> None:
        """Open loop: an event is due at its time, however late the ones before it were."""
        supply = self._supply.from_second(round(time.time()))  # the master starts a run on the second
        upcoming = next(supply, [])
        while upcoming and not self.troubles and not (self.stopped and self.sent):
            now = self._now()
            due = upcoming[: bisect_right(upcoming, now, key=itemgetter(0))]
            upcoming = upcoming[len(due) :] or next(supply, [])
            if due:
                count, batch = len(due), self._generator.send(due)
                self._stopwatch.start(batch.events)
                batch.left = self._now()
                if len(batch.events) < count:
                    self.troubles.append("the generator's queue filled up, as Kafka took events too slowly")
                elif upcoming:
                    self._check_pace(now, upcoming[0][0])
            self._turn(hurry=bool(upcoming) and upcoming[0][0] <= now)
        self._watch(lambda: not self._generator.unanswered, _PATIENCE)
        self._batches += self._generator.answered_batches(or_not=True)
        self._tell_news()
        if self._generator.acknowledged < self.sent:
            self.troubles.append(
                f"Kafka did not acknowledge every event: {self._generator.refusal or 'no answer'}"
            )

    def _check_pace(self, now: float, due: float) -> None:
        late, plan = now - due, self._order.plan
        if late > 1 and not self._order.flat_out:
            behind = (plan.due_before(now) - plan.due_before(due)) / self._workers
            if behind > _MOST_BEHIND or late > _MOST_LATE:
                self.troubles.append("the generator fell too far behind its schedule and gave up")

    def _watch(self, done: Callable[[], bool], seconds: float = float("inf")) -> bool:
        deadline = self._now() + seconds
        while not done():
            if self._now() > deadline:
                return False
            self._turn()
        return True

    def _turn(self, *, hurry: bool = False) -> None:
        self._batches += self._generator.answered_batches()
        looked = self._now()
        raw, outputs = self._observer.read()
        if self._keeps_outputs:
            self._outputs += raw
        arrived = self._now()
        for output in outputs:
            self._record(self._stopwatch.stop(output, arrived, arrived - self._caught_up))
        if not self._observer.behind:
            self._caught_up = looked
        if arrived > self._told + _TELL_SECONDS:
            self._tell_news()
        time.sleep(0 if hurry or self._observer.behind else _PAUSE)  # locust's own greenlets run here

    def _tell_news(self) -> None:
        self._told = self._now()
        if self._batches:
            self._tell("batches", encode(self._batches))
        if self._timings:
            self._tell("timings", encode(self._timings))
        if self._outputs:
            self._tell("outputs", encode(self._outputs))
        self._batches, self._timings, self._outputs = [], [], []

    def _record(self, timings: list[Timing]) -> None:
        self._timings += timings
        for timing in timings:
            self._last_arrival = max(self._last_arrival, timing.arrived)
            self.arrived += timing.kind != "region"
            if timing.due >= self._order.plan.warm_up:
                self._report(timing)
