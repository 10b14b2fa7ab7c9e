"""One locust worker's share of a run: it sends on schedule and times its own events, on its own clock."""

import gc
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from load.worker.clients import connect
from load.worker.events import Events
from load.worker.ledger import Batch, Ends, Ledger, Observed, Receipts, append_batch, collect, post
from load.worker.link import Order, fitting
from load.worker.plan import MOST_EVENTS, Shard
from load.worker.stopwatch import Stopwatch, Timing
from simulator.core.messages import Message

_PAUSE = 0.002
_EVENTS_A_TURN = 500
# The generator gives up when it is a second late and this many events behind, or very late.
_MOST_BEHIND = 50_000
_MOST_LATE = 30
_PATIENCE = 60  # for Kafka's last answers, and for the observer's last events


class Worker:
    def __init__(self, order: Order, shard: Shard, report: Callable[[Timing], None]) -> None:
        self._order, self._workers, self._report = order, shard[1], report
        target, wire = order.link.open()
        self._events = Events(order.plan, order.link.size, shard, fitting(target, shard))
        self._generator, self._observer = connect(target, wire)
        self._stopwatch = Stopwatch()
        self._began = self._caught_up = 0.0
        self.timings: list[Timing] = []
        self.arrived = 0  # events that were seen downstream
        self.troubles: list[str] = []

    @property
    def sent(self) -> int:
        return len(self._generator.offsets)

    def run_alone(self, linger: float) -> None:
        """With no barrier to go by, it watches until all has arrived, or nothing has for `linger` seconds."""
        with self._running():
            self._send(lambda _: None)
            end = self._now()

            def over() -> bool:
                latest = max(end, self.timings[-1].arrived) if self.timings else end
                return self.arrived == self.sent or self._now() > latest + linger

            self._watch(over)

    def run_for(self, ledger: Ledger) -> None:
        """It watches until it has seen the last event that the drained sync published."""
        with self._running():
            post(ledger.started, self._began)
            with ledger.batches.open("wb") as file:
                self._send(lambda batch: append_batch(file, batch))
            post(ledger.receipts, Receipts(self._generator.partitions, self._generator.offsets, self._now()))
            self._watch(ledger.ends.exists)
            ends = collect(ledger.ends, Ends)
            if not self._watch(lambda: self._observer.has_seen(ends), _PATIENCE):
                self.troubles.append("the observer did not reach the end of the outgoing topics")
        post(ledger.observed, Observed(self.timings, self.troubles))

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

    def _now(self) -> float:
        return time.monotonic() - self._began

    def _send(self, keep: Callable[[Batch], None]) -> None:
        """Open loop: an event is due at its time, however late the ones before it were."""
        events = self._events.from_epoch(time.time_ns() // 100)
        upcoming: tuple[float, Message] | None = next(events, None)
        while upcoming and not self.troubles:
            now = self._now()
            due: list[tuple[float, Message]] = []
            while upcoming and upcoming[0] <= now and len(due) < _EVENTS_A_TURN:
                due.append(upcoming)
                upcoming = next(events, None)
            if due:
                taken = due[: self._generator.send(due)]
                self._stopwatch.start(taken)
                keep(Batch(self._now(), taken))
                if len(taken) < len(due):
                    self.troubles.append("the generator's queue filled up, as Kafka took events too slowly")
                elif upcoming:
                    self._check_pace(now, upcoming[0])
            self._turn(hurry=len(due) == _EVENTS_A_TURN)
        self._watch(lambda: not self._generator.unanswered, _PATIENCE)
        if -1 in self._generator.offsets:
            self.troubles.append(
                f"Kafka did not acknowledge every event: {self._generator.refusal or 'no answer'}"
            )

    def _check_pace(self, now: float, due: float) -> None:
        late, plan = now - due, self._order.plan
        if late > 1 and not self._order.flat_out:
            behind = (plan.due_before(now) - plan.due_before(due)) / self._workers
            if behind > _MOST_BEHIND or late > _MOST_LATE:
                self.troubles.append("the generator fell too far behind its schedule and gave up")
        if self.sent * self._workers >= MOST_EVENTS < plan.scheduled():
            self.troubles.append(f"the run stopped at {MOST_EVENTS:,} events, the most that can be judged")

    def _watch(self, done: Callable[[], bool], seconds: float = float("inf")) -> bool:
        deadline = self._now() + seconds
        while not done():
            if self._now() > deadline:
                return False
            self._turn()
        return True

    def _turn(self, *, hurry: bool = False) -> None:
        self._generator.collect_answers()
        looked = self._now()
        outputs = self._observer.read()
        arrived = self._now()
        for output in outputs:
            self._record(self._stopwatch.stop(output, arrived, arrived - self._caught_up))
        if not self._observer.behind:
            self._caught_up = looked
        time.sleep(0 if hurry or self._observer.behind else _PAUSE)  # locust's own greenlets run here

    def _record(self, timings: list[Timing]) -> None:
        self.timings += timings
        for timing in timings:
            self.arrived += timing.kind != "region"
            if timing.due >= self._order.plan.warm_up:
                self._report(timing)
