"""Commits a member's offsets without keeping the next batch waiting for the broker.

A thread of its own would not do: the client lets in one caller at a time, so that thread and a rebalance could
wait for each other for ever. One commit is on its way at a time, so an older one never lands on a newer.
"""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

from confluent_kafka import Consumer, KafkaError, TopicPartition

from reference_sync.kafka.cluster import bus_errors
from reference_sync.model import Place
from reference_sync.ports import BusDown

Offsets = Mapping[Place, tuple[int, str]]  # each with its signature


def _listed(offsets: Offsets) -> list[TopicPartition]:
    return [TopicPartition(*place, *signed) for place, signed in offsets.items()]


def _refusal(results: Sequence[TopicPartition]) -> KafkaError | None:
    return next((result.error for result in results if result.error), None)


class Commits:
    consumer: Consumer  # whose `on_commit` is `answered`

    def __init__(self) -> None:
        self._due: dict[Place, tuple[int, str]] = {}
        self._on_its_way: Offsets = {}
        self._failure: KafkaError | None = None

    def add(self, offsets: Offsets) -> None:
        self._due |= offsets

    def send_soon(self) -> None:
        """Raises BusDown if the last try failed, and left anything unsent."""
        if self._due and not self._on_its_way:
            with bus_errors():
                self.consumer.commit(offsets=_listed(self._due), asynchronous=True)
            self._on_its_way = dict(self._due)
        if self._due and self._failure:
            raise BusDown(f"Commit failed: {self._failure.str()}")

    def answered(self, error: KafkaError | None, results: Sequence[TopicPartition]) -> None:
        """Called within a poll."""
        sent, self._on_its_way, self._failure = self._on_its_way, {}, error or _refusal(results)
        if not self._failure:
            self._due = dict(self._due.items() - sent.items())
            with suppress(BusDown):  # the next call tries again
                self.send_soon()

    def send(self) -> None:
        if self._due:
            with bus_errors():
                results = self.consumer.commit(offsets=_listed(self._due), asynchronous=False)
            if error := _refusal(results):
                raise BusDown(error.str())
        self._due, self._failure = {}, None

    def send_if_possible(self) -> None:
        with suppress(BusDown):  # the next owner then reads those messages again, and R2 skips them
            self.send()

    def forget(self, places: Collection[Place]) -> None:
        self._due = {place: signed for place, signed in self._due.items() if place not in places}
        if not self._due:
            self._failure = None
