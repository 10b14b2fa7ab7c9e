"""Bugs that only three brokers show."""

from collections.abc import Sequence
from typing import Any

from confluent_kafka import Producer

from acceptance.mutants.catalogue import mutant
from reference_sync.kafka.cluster import CALL_SECONDS
from reference_sync.kafka.publisher import KafkaPublisher
from reference_sync.model import Outgoing, Place
from reference_sync.ports import BusDown
from reference_sync.relay import Relay


class _TakesTheLeadersWord(KafkaPublisher):
    def take_over(self, seconds: float = CALL_SECONDS) -> None:
        if self._producer is None:
            self._producer = self._cluster.client(Producer, {}, {"acks": 1, "partitioner": "murmur2_random"})

    def publish(self, rows: Sequence[Outgoing]) -> dict[Place, int]:
        assert self._producer is not None
        errors: list[object] = []
        for row in rows:
            self._producer.produce(
                self._cluster.prefix + row.topic,
                row.value,
                row.key,
                headers=[*row.headers] or None,
                callback=lambda error, _: errors.append(error),
            )
        if self._producer.flush(CALL_SECONDS) or any(errors):
            raise BusDown("the leader did not take every row")
        return {}


@mutant("acks-1", breaks="R10", on_servers="lost-leader")
class AcksOne(Relay):
    """The producer has acks=1, so a row is deleted when only the leader has it. Needs real servers."""

    def __init__(self, *parts: Any) -> None:
        super().__init__(*parts)
        self.publisher = _TakesTheLeadersWord(vars(self.publisher)["_cluster"])

    def look_at_topics(self) -> None:
        """The reference would see that a topic has lost its tail, and refill it."""


@mutant(
    "one-replica",
    breaks="error-infrastructure",
    on_servers="lost-leader",
    settings={"start": {"env": {"HANDBOOK_SYNC_REPLICAS": "1"}}},
)
class OneReplica(Relay):
    """A missing topic is made with one replica, as on a developer's machine. Needs real servers."""
