"""A worker's two Kafka clients. Once made they never block, since that would stall all of locust."""

from functools import partial

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka import Message as Record

from load.ledger import Ends
from simulator.errors import SetupError
from simulator.handbooks import OUT_TOPIC, SOURCE_TOPIC
from simulator.messages import Message
from simulator.stacks.servers import CLIENT_DEFAULTS
from simulator.target import Target, Wire

PRODUCER_SETTINGS: dict[str, object] = {
    "acks": "all",
    "enable.idempotence": True,
    "partitioner": "murmur2_random",
    "linger.ms": 5,
    "queue.buffering.max.messages": 500_000,
}
_CONNECT_SECONDS = 20
_RECORDS_A_READ = 1000


def _partition_counts(client: Producer | Consumer, target: Target, topics: list[str]) -> dict[str, int]:
    counts = {}
    for topic in map(target.topic, topics):
        try:
            found = client.list_topics(topic, timeout=_CONNECT_SECONDS).topics[topic]
        except KafkaException as error:
            raise SetupError(target.redact(f"Kafka does not answer: {error.args[0].str()}")) from None
        if found.error:
            raise SetupError(f"cannot use the topic {topic}: {found.error.str()}")
        counts[topic] = len(found.partitions)
    return counts


class Generator:
    def __init__(self, target: Target, wire: Wire) -> None:
        self._encode = wire.encode
        self._producer = Producer(CLIENT_DEFAULTS | target.kafka | PRODUCER_SETTINGS)
        self._counts = _partition_counts(self._producer, target, list(SOURCE_TOPIC.values()))
        self.partitions: list[int] = []
        self.offsets: list[int] = []  # -1 until it is acknowledged
        self.refusal = ""

    @property
    def unanswered(self) -> int:
        return len(self._producer)

    def send(self, events: list[tuple[float, Message]]) -> int:
        """How many were taken: fewer than all once the producer's queue is full."""
        encode, produce, answered = self._encode, self._producer.produce, self._answered
        first = number = len(self.offsets)
        try:
            for _, event in events:
                message = encode(event)
                topic, answer = message.topic, partial(answered, number)
                if message.headers or message.partition >= 0:
                    partition = min(message.partition, self._counts[topic] - 1)
                    produce(
                        topic, message.value, message.key, partition, answer, headers=list(message.headers)
                    )
                else:
                    produce(topic, message.value, message.key, -1, answer)
                number += 1
        except BufferError:
            pass
        unknown = [-1] * (number - first)
        self.partitions += unknown
        self.offsets += unknown
        return number - first

    def collect_answers(self) -> None:
        self._producer.poll(0)

    def _answered(self, number: int, error: KafkaError | None, record: Record) -> None:
        if error is None:
            self.partitions[number], self.offsets[number] = record.partition(), record.offset()
        else:
            self.refusal = error.str()


class Observer:
    """Reads what a downstream would: committed events only, from the topics' present end."""

    def __init__(self, target: Target, wire: Wire) -> None:
        self._decode = wire.decode
        self._consumer = Consumer(
            CLIENT_DEFAULTS
            | {"group.id": "synclab"}
            | target.kafka
            | {
                "enable.auto.commit": False,
                "isolation.level": "read_committed",
                "fetch.queue.backoff.ms": 5,
                "fetch.error.backoff.ms": 20,
            }
        )
        counts = _partition_counts(self._consumer, target, list(OUT_TOPIC.values()))
        places = [TopicPartition(topic, number) for topic, count in counts.items() for number in range(count)]
        for place in places:
            place.offset = self._consumer.get_watermark_offsets(place, timeout=_CONNECT_SECONDS)[1]
        self._consumer.assign(places)
        self._seen: dict[tuple[str, int], int] = {}
        self.behind = False  # more was waiting than the last read took

    def read(self) -> list[Message]:
        records = self._consumer.consume(_RECORDS_A_READ, 0)
        self.behind = len(records) == _RECORDS_A_READ
        events = []
        for record in records:
            if record.error():  # a broker that is away; the client reconnects by itself
                continue
            headers = tuple(record.headers() or ())
            if event := self._decode(Message(record.topic(), record.key(), record.value(), headers)):
                self._seen[event.topic, record.partition()] = record.offset()
                events.append(event)
        return events

    def has_seen(self, ends: Ends) -> bool:
        return all(self._seen.get((topic, partition), -1) >= offset for topic, partition, offset in ends)

    def close(self) -> None:
        self._consumer.close()
