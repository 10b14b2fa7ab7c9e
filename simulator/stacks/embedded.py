"""The `embedded` stack: PostgreSQL, and the broker built into librdkafka, which needs no Java."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from confluent_kafka import Producer, libversion

from simulator.stacks.local import open_postgres
from simulator.stacks.servers import CLIENT_DEFAULTS, Broker
from simulator.stacks.stack import Stack


class MockKafka(Broker):
    real = False

    def __init__(self, host: Producer) -> None:
        """The broker lives as long as the client that hosts it."""
        self._host = host
        (broker,) = host.list_topics(timeout=30).brokers.values()
        super().__init__(f"{broker.host}:{broker.port}", f"librdkafka {libversion()[0]} (built-in broker)")

    def create_topics(
        self, plain: Iterable[str], compacted: Iterable[str] = (), letters: Iterable[str] = ()
    ) -> None:
        """Asking about a topic is what creates it here."""
        for topic in (*plain, *compacted, *letters):
            self._host.list_topics(topic, timeout=30)


@contextmanager
def open_embedded(logs: Path | None) -> Iterator[Stack]:
    with open_postgres(logs) as postgres, Producer({**CLIENT_DEFAULTS, "test.mock.num.brokers": 1}) as host:
        yield Stack("embedded", MockKafka(host), postgres)
