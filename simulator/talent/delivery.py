"""Where simulated traffic goes: into a capture, or to a broker."""

import time
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from confluent_kafka import KafkaError, KafkaException, Producer
from msgspec.structs import replace

from simulator.core.errors import SetupError
from simulator.core.handbooks import CONTACTS_TOPIC, PARTITIONS
from simulator.core.kcat import kcat_line
from simulator.core.messages import Message, partition_for
from simulator.core.ticks import TICKS_PER_MILLISECOND
from simulator.stacks.servers import CLIENT_DEFAULTS
from simulator.talent.encoding import Clock

_CONNECT_SECONDS = 5
_DELIVERY_SECONDS = 30


def write_capture(messages: Iterable[Message], now: Clock, file: Path) -> None:
    """Log each message as a broker would. No two share a millisecond, so a replay keeps their order.

    One that has a timestamp of its own keeps it.
    """
    ends: Counter[tuple[str, int]] = Counter()
    timestamp = 0
    with file.open("wb") as out:
        for message in messages:
            partition = message.partition
            if partition < 0:
                partition = partition_for(message.key or b"", PARTITIONS)
            offset = ends[message.topic, partition]
            ends[message.topic, partition] = offset + 1
            timestamp = max(now() // TICKS_PER_MILLISECOND + 1, timestamp + 1)
            logged = replace(message, partition=partition, offset=offset)
            out.write(kcat_line(logged if message.timestamp else replace(logged, timestamp=timestamp)))


def wall_clock() -> int:
    return time.time_ns() // 100


class Sender:
    """Raises SetupError, before anything is sent, if the broker or one of the topics is not there."""

    def __init__(self, servers: str, prefix: str, topics: Iterable[str]) -> None:
        self._servers, self._prefix = servers, prefix
        self._acknowledged = 0
        self._error: KafkaError | None = None
        self._producer = Producer(
            {
                **CLIENT_DEFAULTS,
                "bootstrap.servers": servers,
                "partitioner": "murmur2_random",
                "enable.idempotence": True,
                "message.timeout.ms": _DELIVERY_SECONDS * 1000,
            }
        )
        try:
            known = self._producer.list_topics(timeout=_CONNECT_SECONDS).topics
        except KafkaException as error:
            raise SetupError(f"no broker answers at {servers}: {error.args[0].str()}") from None
        self._partitions: dict[str, int] = {}
        for topic in topics:
            if prefix + topic not in known:
                way_out = ", or add --fault contacts=0" if topic == CONTACTS_TOPIC else ""
                raise SetupError(f"{servers} has no topic {prefix + topic}: create it{way_out}")
            self._partitions[topic] = len(known[prefix + topic].partitions)

    def send(self, messages: Iterable[Message], rate: float) -> None:
        """Return once the broker has them all. The schedule is fixed, so a delay is made up for."""
        started, sent = time.monotonic(), 0
        for sent, message in enumerate(messages, 1):
            self._produce(message)
            self._poll(0)
            while (early := started + sent / rate - time.monotonic()) > 0.001:
                self._poll(min(early, 0.1))
        while self._acknowledged < sent:
            self._poll(0.1)

    def _produce(self, message: Message) -> None:
        partition = message.partition % self._partitions[message.topic] if message.partition >= 0 else -1
        topic = self._prefix + message.topic
        while True:
            try:
                self._producer.produce(
                    topic,
                    message.value,
                    message.key,
                    partition,
                    self._delivered,
                    timestamp=message.timestamp or 0,
                    headers=list(message.headers),
                )
                return
            except BufferError:
                self._poll(0.1)

    def _delivered(self, error: KafkaError | None, _: object) -> None:
        self._error = self._error or error
        self._acknowledged += error is None

    def _poll(self, seconds: float) -> None:
        self._producer.poll(seconds)
        if self._error:
            self._producer.purge()
            raise SetupError(f"{self._servers} took {self._acknowledged} messages, then: {self._error.str()}")
