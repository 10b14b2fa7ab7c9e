"""Where Kafka is, and the questions that need no place in the group."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from logging import getLogger
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from reference_sync.contract import DEAD_LETTER_TOPIC, GROUP, OUT_TOPIC, SOURCE_TOPIC, Kind
from reference_sync.model import Headers, Place, Raw
from reference_sync.ports import BusDown, OperatorError

CALL_SECONDS = 5.0
OWN_TOPICS = {
    **{topic: {"cleanup.policy": "compact"} for topic in OUT_TOPIC.values()},
    DEAD_LETTER_TOPIC: {"cleanup.policy": "delete", "retention.ms": "-1"},
}
_log = getLogger("handbook_sync.kafka")
# The newer group protocol leaves these to the broker, and refuses them.
_CLASSIC_DEFAULTS = {"session.timeout.ms": 10_000, "heartbeat.interval.ms": 1000}
# The client unpacks a whole fetch at once, whatever its queue's limit, and zstd can pack 7,000 to one. A small
# fetch also ends in time on a slow link. The broker sends a larger batch all the same, one at a time.
_FETCH_DEFAULTS = {
    "fetch.max.bytes": 32_768,
    "queued.max.messages.kbytes": 16_384,
    "fetch.queue.backoff.ms": 10,
    "check.crcs": True,  # else a damaged batch gives wrong text, or stalls with no error
}


@contextmanager
def bus_errors() -> Iterator[None]:
    try:
        yield
    except KafkaException as error:
        reason = error.args[0]
        raise BusDown(reason.str() if isinstance(reason, KafkaError) else str(reason)) from error


def headers_of(message: Message) -> Headers:
    try:
        return tuple(message.headers() or ())  # type: ignore[arg-type]
    except (UnicodeDecodeError, SystemError):
        return ()  # the client cannot hand over a header whose name is not UTF-8


class Cluster:
    def __init__(self, servers: str, prefix: str, properties: Mapping[str, str]) -> None:
        self.servers, self.prefix, self.properties = servers, prefix, properties
        self.group = prefix + GROUP
        self.sources: dict[str, Kind] = {prefix + topic: kind for kind, topic in SOURCE_TOPIC.items()}

    def client(self, client_type: Any, defaults: Mapping[str, object], required: Mapping[str, object]) -> Any:
        """The operator's properties replace `defaults`, but not what the guarantees require."""
        base = {
            "bootstrap.servers": self.servers,
            "client.id": "handbook-sync",
            "reconnect.backoff.max.ms": 1000,
            "socket.nagle.disable": True,
            "log_level": 3,
            "logger": _log,
        }
        # Also for one that never joins: the client holds `max.poll.interval.ms` against the session's length.
        if client_type is Consumer and self.properties.get("group.protocol", "classic") == "classic":
            base |= _CLASSIC_DEFAULTS
        if client_type is Consumer:
            # The client refuses a fetch below this, which otherwise matters only to a producer.
            base, required = base | _FETCH_DEFAULTS, {**required, "message.max.bytes": 1000}
        # A topic that the broker makes by itself is not compacted.
        required = {**required, "allow.auto.create.topics": False}
        try:
            return client_type({**base, **defaults, **self.properties, **required})
        except KafkaException as error:
            raise OperatorError(f"a Kafka property is wrong: {error.args[0].str()}") from None

    @contextmanager
    def _visit(
        self, client_type: Any, defaults: Mapping[str, object], required: Mapping[str, object]
    ) -> Iterator[Any]:
        """A client for a short while. It keeps no log: its failure names the cause, such as a refused password."""
        causes: list[KafkaError] = []
        client = self.client(
            client_type, {**defaults, "log_level": 0}, {**required, "error_cb": causes.append}
        )
        try:
            with bus_errors():
                yield client
        except BusDown as trouble:
            client.poll(0)
            told = [cause.str() for cause in causes if cause.code() != KafkaError._ALL_BROKERS_DOWN]
            raise BusDown(": ".join([str(trouble), *told[-1:]])) from trouble
        finally:
            if isinstance(client, Consumer):
                client.close()

    def raw(self, message: Message) -> Raw:
        topic, (has_time, broker_time) = str(message.topic()), message.timestamp()
        return Raw(
            self.sources[topic],
            topic,
            message.partition(),
            message.offset(),
            broker_time if has_time else None,
            message.key(),
            message.value(),
            headers_of(message),
        )

    def new_topic(self, name: str, partitions: int, replicas: int) -> NewTopic:
        return NewTopic(self.prefix + name, partitions, replicas, config=OWN_TOPICS[name])

    def create_topics(self, partitions: int, replicas: int) -> None:
        """The missing ones of our own, never Talent's."""
        with self._visit(AdminClient, {}, {}) as admin:
            cluster = admin.list_topics(timeout=CALL_SECONDS)
        missing = [
            self.new_topic(topic, partitions, replicas)
            for topic in OWN_TOPICS
            if self.prefix + topic not in cluster.topics
        ]
        if not missing:
            return
        for topic, creation in admin.create_topics(missing, request_timeout=4 * CALL_SECONDS).items():
            try:
                creation.result()
            except KafkaException as error:
                if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:  # another instance was first
                    raise OperatorError(f"cannot create the topic {topic}: {error.args[0].str()}") from None

    def members(self) -> set[str]:
        with self._visit(AdminClient, {}, {}) as admin:
            asked = admin.describe_consumer_groups([self.group], request_timeout=CALL_SECONDS)
            return {member.member_id for member in asked[self.group].result().members}

    @contextmanager
    def passive_reader(self) -> Iterator["PassiveReader"]:
        required = {"group.id": self.group, "enable.auto.commit": False, "enable.partition.eof": True}
        defaults = {"fetch.wait.max.ms": 20, "auto.offset.reset": "earliest"}
        with self._visit(Consumer, defaults, required) as consumer:
            yield PassiveReader(self, consumer)


class PassiveReader:
    """Reads topics and the group's offsets without joining the group or moving them."""

    def __init__(self, cluster: Cluster, consumer: Consumer) -> None:
        self._cluster, self._consumer = cluster, consumer

    def ranges(self) -> dict[Place, tuple[int, int]]:
        """The first offset that each partition still holds, and the one after its last."""
        topics = self._consumer.list_topics(timeout=CALL_SECONDS).topics
        return {
            (topic, number): self._consumer.get_watermark_offsets(TopicPartition(topic, number), CALL_SECONDS)
            for topic in self._cluster.sources
            if topic in topics
            for number in sorted(topics[topic].partitions)
        }

    def committed(self, places: Iterable[Place]) -> dict[Place, int]:
        asked = [TopicPartition(*place) for place in places]
        found = self._consumer.committed(asked, CALL_SECONDS) if asked else []
        return {(each.topic, each.partition): max(each.offset, 0) for each in found}

    def backlog(self, ranges: Mapping[Place, tuple[int, int]]) -> int:
        """In offsets. If Talent writes in transactions, the last ones may be markers that no commit passes."""
        committed = self.committed(ranges)
        left = {place: (max(first, committed[place]), end) for place, (first, end) in ranges.items()}
        return sum(
            end - start for place, (start, end) in left.items() if any(self.read({place: (start, end)}))
        )

    def read(self, ranges: Mapping[Place, tuple[int, int]], since: int | None = None) -> Iterator[Raw]:
        """Topic by topic, countries first, so that cities find them."""
        for topic in self._cluster.sources:
            ends = {
                number: end
                for (name, number), (first, end) in ranges.items()
                if name == topic and first < end
            }
            starts = [TopicPartition(topic, number, ranges[topic, number][0]) for number in ends]
            if since is not None and ends:
                times = [TopicPartition(topic, number, since) for number in ends]
                starts = [
                    each for each in self._consumer.offsets_for_times(times, CALL_SECONDS) if each.offset >= 0
                ]
            if starts:
                ends = {each.partition: ends[each.partition] for each in starts}
                yield from map(self._cluster.raw, self.read_to(ends, starts))

    def read_to(self, ends: dict[int, int], starts: list[TopicPartition]) -> Iterator[Message]:
        self._consumer.assign(starts)
        while ends:
            message = self._consumer.poll(3 * CALL_SECONDS)
            if message is None:
                raise BusDown(f"{starts[0].topic} stopped answering")
            error, number, offset = message.error(), message.partition() or 0, message.offset() or 0
            if error is not None and error.code() != KafkaError._PARTITION_EOF:
                raise BusDown(error.str())
            if error is None and offset < ends.get(number, 0):
                yield message
            if error is not None or offset + 1 >= ends.get(number, 0):
                ends.pop(number, None)
