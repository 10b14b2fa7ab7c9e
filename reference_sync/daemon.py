"""The running service: a thread each for consuming, relaying, housekeeping and ending stalls, until a signal comes."""

import gc
import logging
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from random import Random
from threading import Event, Lock, Thread

from reference_sync.downstream import TopicKeeper
from reference_sync.kafka.cluster import Cluster
from reference_sync.kafka.consumer import KafkaConsumer
from reference_sync.kafka.publisher import KafkaPublisher
from reference_sync.parts import Parts
from reference_sync.policy import DAY
from reference_sync.ports import BusDown, OperatorError, StoreDown, Topics
from reference_sync.postgres.outbox import PostgresOutbox
from reference_sync.postgres.stalls import Stalls
from reference_sync.postgres.store import PostgresStore
from reference_sync.telemetry import Telemetry
from reference_sync.writer import Writer

HOUSEKEEPING_SECONDS = 2.0
STALL_LOOK_SECONDS = 0.5
PRUNE_SECONDS, PRUNE_SLICE = 60, 5000
# Past this a stop is a crash, which is just as safe: a server that is down must not hold up a deployment.
STOP_SECONDS = 10.0
_log = logging.getLogger("handbook_sync")


class Daemon:
    def __init__(
        self,
        parts: Parts,
        writer: Writer,
        store: PostgresStore,
        outbox: PostgresOutbox,
        cluster: Cluster,
        topics: Topics,
        telemetry: Telemetry,
    ) -> None:
        self._writer, self._store, self._telemetry = writer, store, telemetry
        self._consumer = KafkaConsumer(cluster)
        self._outbox, self._publisher = outbox, KafkaPublisher(cluster)
        self._service = parts.service(self._consumer, writer)
        # A writer serves one thread.
        downstream = TopicKeeper(topics, outbox, Writer(store, writer.policy, time.time, Random(), telemetry))
        self._relay = parts.relay(self._outbox, self._publisher, downstream, time.time, Random(), telemetry)
        self._stopping, self._consumer_done, self._outbox_grew = Event(), Event(), Event()
        self._consumer_in_use = Lock()  # closing it under another thread's call would crash
        self._exit_code = 0

    def run(self) -> int:
        gc.freeze()  # a batch's many small objects would make the collector walk every imported module
        gc.set_threshold(50_000)
        sys.setswitchinterval(0.001)  # else an answer from a server waits 5 ms for another thread to pause
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: self._stopping.set())
        threads = [
            Thread(target=self._guard, args=(work,), daemon=True)
            for work in (self._consume, self._carry, self._keep_house, self._end_stalls)
        ]
        for thread in threads:
            thread.start()
        _log.info("started")
        self._stopping.wait()
        deadline = time.monotonic() + STOP_SECONDS
        for thread in threads:
            thread.join(max(0.0, deadline - time.monotonic()))
        _log.info("stopped")
        return self._exit_code

    def _guard(self, work: Callable[[], None]) -> None:
        """If one thread dies the service ends, so that it is restarted and not left half alive."""
        try:
            work()
        except OperatorError as error:
            _log.error(str(error))
            self._exit_code = 2
        except Exception:
            _log.exception("crashed")
            self._exit_code = 1
        self._stopping.set()

    def _consume(self) -> None:
        try:
            for step in self._service.steps():
                if step == "committed":
                    self._outbox_grew.set()
                elif step != "polled" and self._stopping.is_set():
                    break
        finally:
            self._consumer_done.set()
            self._outbox_grew.set()
            with self._consumer_in_use:
                self._consumer.close()

    def _carry(self) -> None:
        last_round = False
        for step in self._relay.steps():
            if isinstance(step, str):
                continue
            if last_round:
                break
            last_round = self._consumer_done.is_set()  # one more look finds what its last batch wrote
            if not last_round:
                self._outbox_grew.wait(step - time.time())
                self._outbox_grew.clear()
        self._publisher.resign()
        self._outbox.close()

    def _end_stalls(self) -> None:
        stalls = Stalls(self._store.engine, time.monotonic)
        while not self._stopping.wait(STALL_LOOK_SECONDS):
            with suppress(StoreDown):
                for pid in stalls.end():
                    _log.warning("ended a stalled session that held a lock", extra={"fields": {"pid": pid}})

    def _keep_house(self) -> None:
        policy, pruned_at = self._writer.policy, 0.0
        while not self._stopping.wait(HOUSEKEEPING_SECONDS):
            try:
                with self._consumer_in_use:
                    if not self._consumer_done.is_set():
                        self._consumer.check()
            except BusDown as trouble:
                self._telemetry.state("kafka", trouble)
            else:
                self._telemetry.state("kafka", None)
            with suppress(StoreDown):  # the consuming loop reports it
                self._telemetry.open_work(self._store.count_open_work())
                if (now := time.time()) < pruned_at + PRUNE_SECONDS:
                    continue
                limits = (now - policy.mark_days * DAY, now - policy.journal_days * DAY, PRUNE_SLICE)
                while self._store.prune(*limits) and not self._stopping.is_set():
                    pass
                pruned_at = now
