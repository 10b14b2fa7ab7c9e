"""Commits a member's offsets from a thread of its own, so that the next batch does not wait for the broker.

One commit is on its way at a time, so an older one never lands on a newer.
"""

from collections.abc import Collection, Mapping
from contextlib import suppress
from threading import Event, Lock, Thread

from confluent_kafka import Consumer, TopicPartition

from reference_sync.kafka.cluster import bus_errors
from reference_sync.model import Place
from reference_sync.ports import BusDown

_REST_SECONDS = 0.025  # after a commit, so that under steady traffic one serves several batches
Offsets = Mapping[Place, tuple[int, str]]  # each with its signature


class Commits:
    def __init__(self, consumer: Consumer) -> None:
        self._consumer = consumer
        self._due: dict[Place, tuple[int, str]] = {}
        self._failure: Exception | None = None
        self._changing, self._sending = Lock(), Lock()
        self._wanted, self._closed = Event(), Event()
        self._thread = Thread(target=self._keep_sending, daemon=True)
        self._thread.start()

    def add(self, offsets: Offsets) -> None:
        with self._changing:
            self._due |= offsets

    def send_soon(self) -> None:
        """Raises what the last try raised, if it left anything unsent."""
        if self._due:
            self._wanted.set()
            if failure := self._failure:
                raise failure.with_traceback(None)

    def send(self) -> None:
        with self._sending:
            with self._changing:
                due = dict(self._due)
            try:
                self._commit(due)
            except Exception as failure:
                self._failure = failure
                raise
            self._failure = None
            with self._changing:
                self._due = dict(self._due.items() - due.items())

    def send_if_possible(self) -> None:
        with suppress(BusDown):  # the next owner then reads those messages again, and R2 skips them
            self.send()

    def _commit(self, due: Offsets) -> None:
        if due:
            offsets = [TopicPartition(*place, *signed) for place, signed in due.items()]
            with bus_errors():
                for result in self._consumer.commit(offsets=offsets, asynchronous=False):
                    if result.error:
                        raise BusDown(result.error.str())

    def forget(self, places: Collection[Place]) -> None:
        """Afterwards no commit of theirs is on its way."""
        with self._sending, self._changing:
            self._due = {place: signed for place, signed in self._due.items() if place not in places}
            if not self._due:
                self._failure = None

    def _keep_sending(self) -> None:
        while self._wanted.wait() and not self._closed.is_set():
            self._wanted.clear()
            with suppress(Exception):  # `send_soon` raises it
                self.send()
            if self._closed.wait(_REST_SECONDS):
                return

    def close(self) -> None:
        self._closed.set()
        self._wanted.set()
        self._thread.join()
        self.send_if_possible()
