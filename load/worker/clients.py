"""A worker's two Kafka clients. Once made they never block, since that would stall all of locust."""

from collections import deque
from contextlib import closing, suppress
from functools import partial
from typing import Any

from confluent_kafka import Consumer, KafkaError, Producer, TopicPartition

from load.worker.ledger import REFUSED, UNANSWERED, Ends, SentBatch
from simulator.core.errors import SetupError
from simulator.core.handbooks import OUT_TOPIC
from simulator.core.messages import Message
from simulator.core.waiting import wait_for
from simulator.live.topics import Offsets, Topics, message_of
from simulator.target import ProbeError, Target, Wire

PRODUCER_SETTINGS: dict[str, object] = {
    "acks": "all",
    "enable.idempotence": True,
    "partitioner": "murmur2_random",
    "linger.ms": 5,
    "queue.buffering.max.messages": 500_000,
}
_CONSUMER_SETTINGS: dict[str, object] = {
    "group.id": "synclab",  # which it never joins
    "enable.auto.commit": False,
    "auto.offset.reset": "earliest",
    "isolation.level": "read_committed",
    "fetch.wait.max.ms": 200,  # a fetch returns as soon as there is an event
    "fetch.queue.backoff.ms": 5,
    "fetch.error.backoff.ms": 20,
}
_CONNECT_SECONDS = 20
_RECORDS_A_READ = 1000


def connect(target: Target, wire: Wire) -> tuple["Generator", "Observer"]:
    wire.codec.warm_up()
    outgoing = [target.topic(name) for name in OUT_TOPIC.values()]
    with closing(Topics(target)) as topics:
        if missing := topics.find([*topics.incoming, *outgoing]):
            raise SetupError(f"Kafka has no topic {missing[0]}")

        def ends() -> Offsets | None:
            with suppress(ProbeError):  # a new topic's leaders take a moment
                return topics.ends(outgoing)
            return None

        start = wait_for(ends, "the end offsets of the outgoing topics", _CONNECT_SECONDS)
    return Generator(topics, wire), Observer(topics, wire, start)


class Generator:
    def __init__(self, topics: Topics, wire: Wire) -> None:
        self._encode, self._counts = wire.encoder(), topics.partitions
        self._names = wire.codec.target.topics
        self._producer = Producer(topics.settings | PRODUCER_SETTINGS)
        for topic in topics.incoming:  # else the first events would wait for it
            self._producer.list_topics(topic, timeout=_CONNECT_SECONDS)
        self._open: deque[SentBatch] = deque()
        self.sent = self.acknowledged = 0
        self.refusal = ""

    @property
    def unanswered(self) -> int:
        return len(self._producer)

    def send(self, events: list[tuple[float, Message]]) -> SentBatch:
        """Of those that were taken: fewer than all once the producer's queue is full."""
        encode, produce, answered = self._encode, self._producer.produce, self._answered
        names = self._names
        batch, number = SentBatch(0, events, [-1] * len(events), [UNANSWERED] * len(events)), 0
        try:
            for _, event in events:
                message = encode(event) if encode else event
                topic, answer = names[event.topic], partial(answered, batch, number)
                if message.headers or message.timestamp or message.partition >= 0:
                    partition = message.partition % self._counts[topic] if message.partition >= 0 else -1
                    more: Any = {"headers": list(message.headers), "timestamp": message.timestamp or 0}
                    produce(topic, message.value, message.key, partition, answer, **more)
                else:
                    produce(topic, message.value, message.key, -1, answer)
                number += 1
        except BufferError:
            del batch.events[number:], batch.partitions[number:], batch.offsets[number:]
        self._open.append(batch)
        self.sent += number
        return batch

    def answered_batches(self, *, or_not: bool = False) -> list[SentBatch]:
        """Each once, in the order sent."""
        self._producer.poll(0)
        batches = []
        while self._open and (or_not or UNANSWERED not in self._open[0].offsets):
            batches.append(self._open.popleft())
        self.acknowledged += sum(
            len(b.offsets) - b.offsets.count(UNANSWERED) - b.offsets.count(REFUSED) for b in batches
        )
        return batches

    def _answered(self, batch: SentBatch, number: int, error: KafkaError | None, record: Any) -> None:
        if error is None:
            batch.partitions[number], batch.offsets[number] = record.partition(), record.offset()
        else:
            batch.offsets[number], self.refusal = REFUSED, error.str()


class Observer:
    """Reads what a downstream would: committed events only."""

    def __init__(self, topics: Topics, wire: Wire, start: Offsets) -> None:
        self._decode = wire.decode
        self._consumer = Consumer(_CONSUMER_SETTINGS | topics.settings)
        self._consumer.assign([TopicPartition(*place, offset) for place, offset in start.items()])
        self._seen: dict[tuple[str, int], int] = {}
        self.behind = False  # more was waiting than the last read took

    def read(self) -> tuple[list[Message], list[Message]]:
        """The records as the broker has them, and this run's events among them."""
        records: list[Any] = self._consumer.consume(_RECORDS_A_READ, 0)
        self.behind = len(records) == _RECORDS_A_READ
        # An error is a broker that is away; the client reconnects by itself.
        raw = [message_of(record) for record in records if not record.error()]
        self._seen |= {(one.topic, one.partition): one.offset for one in raw}
        return raw, list(filter(None, map(self._decode, raw)))

    def has_seen(self, ends: Ends) -> bool:
        return all(self._seen.get((topic, partition), -1) >= offset for topic, partition, offset in ends)

    def close(self) -> None:
        self._consumer.close()
