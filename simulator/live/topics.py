"""A target's topics, through Kafka clients of our own. Names and bytes here are the broker's."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from threading import Lock
from typing import Any

from confluent_kafka import (
    TIMESTAMP_NOT_AVAILABLE,
    Consumer,
    IsolationLevel,
    KafkaError,
    KafkaException,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, MemberDescription, OffsetSpec

from simulator.core.errors import SetupError
from simulator.core.handbooks import OUT_TOPIC, SOURCE_TOPIC
from simulator.core.messages import Message, partition_for
from simulator.stacks.servers import CLIENT_DEFAULTS
from simulator.target import Misconfigured, ProbeError, Target, TargetLimit

Place = tuple[str, int]  # a topic and one of its partitions
Offsets = dict[Place, int]

_REQUEST_SECONDS = 5
_SEND_SECONDS = 60
_DENIALS = (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.GROUP_AUTHORIZATION_FAILED)
_PRODUCER = {
    "acks": "all",
    "linger.ms": 0,
    "max.in.flight": 1,  # keeps order without idempotence, whose set-up takes half a second
    "message.max.bytes": 100_000_000,  # the broker's limit is the one that counts
    "message.timeout.ms": _SEND_SECONDS * 1000,
}
# It never joins this group, and commits nothing by itself, whatever a target's settings say.
_BYSTANDER = {"group.id": "synclab", "enable.auto.commit": False}
_CONSUMER = {
    "isolation.level": "read_committed",
    "auto.offset.reset": "earliest",
    "enable.partition.eof": True,
    "fetch.wait.max.ms": 2,
    "fetch.error.backoff.ms": 20,
    "fetch.queue.backoff.ms": 10,
}


def message_of(record: Any) -> Message:
    """A record as a consumer got it."""
    kind, stamp = record.timestamp()
    place = record.partition(), record.offset(), None if kind == TIMESTAMP_NOT_AVAILABLE else stamp
    return Message(record.topic(), record.key(), record.value(), tuple(record.headers() or ()), *place)


class Topics:
    """Calls raise ProbeError when the broker does not answer, and Misconfigured when it denies them."""

    def __init__(self, target: Target, *, leaders_move: bool = False) -> None:
        self._target = target
        self._last_complaint = ""
        self.incoming = [target.topic(name) for name in SOURCE_TOPIC.values()]
        self.outgoing = [*map(target.topic, OUT_TOPIC.values()), *target.letter_topics]
        self.partitions: dict[str, int] = {}
        self.settings: dict[str, Any] = CLIENT_DEFAULTS | {"allow.auto.create.topics": False} | target.kafka
        self._one_at_a_time = Lock()
        try:
            self.admin = self._new_admin()
            # Without it, a message whose leader changed under it would be written twice.
            self._producer = Producer(_PRODUCER | {"enable.idempotence": leaders_move} | self.settings)
            self._consumer = Consumer(_CONSUMER | self.settings | _BYSTANDER)
            self._group = Consumer(self.settings | _BYSTANDER | {"group.id": target.group})
        except KafkaException as error:
            raise ProbeError(target.redact(f"kafka: {error.args[0].str()}")) from None

    def close(self) -> None:
        self._consumer.close()
        self._group.close()
        self._producer.purge()

    def find(self, topics: Iterable[str]) -> list[str]:
        """Learn how many partitions each has, and give those that do not exist."""
        found = {}
        with self._asking() as admin:
            known = admin.list_topics(timeout=_REQUEST_SECONDS).topics
            for name in topics:
                # The list leaves out, with no error, what may not be described.
                topic = known.get(name) or admin.list_topics(name, timeout=_REQUEST_SECONDS).topics[name]
                self._refuse_denial(topic.error, "Describe", f"the topic {name}")
                found[name] = len(topic.partitions)
        self.partitions |= {name: count for name, count in found.items() if count}
        return [name for name, count in found.items() if not count]

    def replicas(self) -> dict[str, int]:
        """Of every topic on the broker."""
        with self._asking() as admin:
            known = admin.list_topics(timeout=_REQUEST_SECONDS).topics
        return {name: len(it.partitions[0].replicas) for name, it in sorted(known.items()) if it.partitions}

    def start_group(self) -> None:
        """At the first offsets, before it has a member. A sync that starts at the latest would miss messages."""
        self._commit(dict.fromkeys(self.places(self.incoming), 0))

    def commit_at_least(self, offsets: Offsets) -> None:
        """For the group, while it has no member."""
        committed = self.committed() if offsets else {}
        if ahead := {place: offset for place, offset in offsets.items() if offset > committed[place]}:
            self._commit(ahead)

    def _commit(self, offsets: Offsets) -> None:
        places = [TopicPartition(*place, offset) for place, offset in offsets.items()]
        with self._asking(), self._one_at_a_time:
            self._group.commit(offsets=places, asynchronous=False)

    def places(self, topics: Iterable[str]) -> list[Place]:
        return [(topic, number) for topic in topics for number in range(self.partitions.get(topic, 0))]

    def send(self, messages: Sequence[Message]) -> list[Message]:
        """Partitions beyond the topic's are folded onto its own, which keeps the order of each."""
        delivered, errors = list(messages), []

        def note(index: int, timestamp: int, error: KafkaError | None, sent: Any) -> None:
            one = messages[index]
            if error:
                errors.append((one, error))
            else:
                place = sent.partition(), sent.offset()
                delivered[index] = Message(one.topic, one.key, one.value, one.headers, *place, timestamp)

        with self._asking():
            for index, message in enumerate(messages):
                count = self.partitions[message.topic]
                if message.partition >= 0:
                    partition = message.partition % count
                else:
                    partition = 0 if message.key is None else partition_for(message.key, count)
                timestamp = max(message.timestamp or 0, 0) or time.time_ns() // 1_000_000
                self._produce(message, partition, timestamp, partial(note, index, timestamp))
            while self._producer.flush(0.2):  # in slices, so that Ctrl-C is heard
                pass
        for message, error in errors[:1]:
            self._refuse_denial(error, "Write", f"the topic {message.topic}")
            if error.code() == KafkaError.MSG_SIZE_TOO_LARGE:
                size = len(message.value or b"")
                raise TargetLimit(f"a message of {size:,} bytes is more than {message.topic} takes")
            if error.code() == KafkaError.INVALID_TIMESTAMP:
                raise TargetLimit(f"{message.topic} takes no timestamp so far from now as the run needs")
            raise SetupError(self._target.redact(f"cannot write to {message.topic}: {error.str()}"))
        return delivered

    def _produce(self, message: Message, partition: int, timestamp: int, note: Any) -> None:
        headers: Any = list(message.headers)
        while True:
            try:
                return self._producer.produce(
                    message.topic,
                    message.value,
                    message.key,
                    partition,
                    on_delivery=note,
                    timestamp=timestamp,
                    headers=headers,
                )
            except BufferError:
                self._producer.poll(0.05)

    def ends(self, topics: Iterable[str]) -> Offsets:
        """Past open transactions too: one that was just committed may still lack its marker."""
        return self._offsets(topics, OffsetSpec.latest())

    def beginnings(self, topics: Iterable[str]) -> Offsets:
        return self._offsets(topics, OffsetSpec.earliest())

    def stable_ends(self, topics: Iterable[str]) -> Offsets:
        """Short of any open transaction, so that all before them can be read at once."""
        return self._offsets(topics, OffsetSpec.latest(), IsolationLevel.READ_COMMITTED)

    def first_since(self, topics: Iterable[str], milliseconds: int) -> Offsets:
        """Negative where no message is that new."""
        return self._offsets(topics, OffsetSpec.for_timestamp(milliseconds), may_lack=True)

    def _offsets(
        self,
        topics: Iterable[str],
        which: Any,
        isolation: IsolationLevel = IsolationLevel.READ_UNCOMMITTED,
        *,
        may_lack: bool = False,
    ) -> Offsets:
        asked = {TopicPartition(*place): which for place in self.places(topics)}
        if not asked:
            return {}

        def ask() -> Offsets:
            with self._asking() as admin:
                answers = admin.list_offsets(
                    asked, isolation_level=isolation, request_timeout=_REQUEST_SECONDS
                )
                found = {
                    (key.topic, key.partition): answer.result().offset for key, answer in answers.items()
                }
                # A client that knew a former leader gives -1, with no error, which would hide all that is there.
                if not may_lack and min(found.values()) < 0:
                    raise KafkaException(KafkaError(KafkaError.LEADER_NOT_AVAILABLE))
                return found

        with suppress(ProbeError):  # the first try after a change of leader fails, and renews the client
            return ask()
        return ask()

    def committed(self) -> Offsets:
        """By the sync's group; 0 where it has committed nothing.

        Asked through a consumer that never subscribes, so it does not join. An admin client
        that has lost the group's coordinator hangs, or aborts the whole process (librdkafka 2.16).
        """
        places = [TopicPartition(*place) for place in self.places(self.incoming)]
        with self._asking(), self._one_at_a_time:
            answers = self._group.committed(places, _REQUEST_SECONDS)
            for error in filter(None, (one.error for one in answers)):
                raise KafkaException(error)
        return {(one.topic, one.partition): max(one.offset, 0) for one in answers}

    def members(self, group: str) -> list[list[Place]]:
        """What each member of a group holds."""
        return list(self.assignment(group).values())

    def assignment(self, group: str | None = None) -> dict[str, list[Place]]:
        """The same by each member's id, and by default of the sync's group."""
        return {
            member.member_id: [(one.topic, one.partition) for one in member.assignment.topic_partitions]
            for member in self._members(group or self._target.group)
        }

    def hosts(self, group: str) -> list[str]:
        """Of each member, as the broker sees it."""
        return [member.host for member in self._members(group)]

    def _members(self, group: str) -> list[MemberDescription]:
        with self._asking():
            admin = self._new_admin()  # which knows no coordinator that it may have lost
            (answer,) = admin.describe_consumer_groups([group], request_timeout=_REQUEST_SECONDS).values()
            try:
                return list(answer.result().members)
            except KafkaException as error:
                if group == self._target.group:  # asking for its offsets would only time out
                    self._refuse_denial(error.args[0], "Describe", f"the group {group}")
                if error.args[0].code() != KafkaError.GROUP_ID_NOT_FOUND:
                    raise
                return []

    def read(self, start: Mapping[Place, int], end: Mapping[Place, int]) -> list[Message]:
        """The committed messages from `start` (else the beginning) up to `end`, each partition in order."""
        unread = {place for place, offset in end.items() if start.get(place, 0) < offset}
        if not unread:
            return []
        with self._asking():
            self._consumer.assign([TopicPartition(*place, start.get(place, 0)) for place in unread])
            try:
                return list(self._read_assigned(unread, end))
            finally:
                self._consumer.unassign()

    def _read_assigned(self, unread: set[Place], end: Mapping[Place, int]) -> Iterator[Message]:
        heard = time.monotonic()
        while unread:
            batch: list[Any] = self._consumer.consume(10_000, 0.002)
            for one in batch:
                place, offset = (one.topic(), one.partition()), one.offset()
                if place not in unread:
                    continue
                if error := one.error():
                    if error.code() != KafkaError._PARTITION_EOF:
                        self._refuse_denial(error, "Read", f"the topic {place[0]}")
                        raise KafkaException(error)
                    reached = offset
                else:
                    reached, heard = offset + 1, time.monotonic()
                    if offset < end[place]:
                        yield message_of(one)
                # Markers and aborted records hold offsets too, so often only the partition's end shows this.
                if reached >= end[place]:
                    unread.remove(place)
            if unread and time.monotonic() - heard > _REQUEST_SECONDS:
                raise ProbeError(
                    f"{place_name(min(unread))} cannot be read to its end: is a transaction open?"
                )

    def _refuse_denial(self, error: KafkaError | None, right: str, resource: str) -> None:
        if error and error.code() in _DENIALS:
            raise Misconfigured(
                f"Kafka denies {right} on {resource} to the user in [kafka] of {self._target.file}"
            )

    def _new_admin(self) -> AdminClient:
        listening: dict[str, Any] = {"error_cb": self._note_complaint}
        return AdminClient(self.settings | listening)

    def _note_complaint(self, error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._last_complaint = f" ({error.str()})"

    @contextmanager
    def _asking(self) -> Iterator[AdminClient]:
        admin = self.admin  # held until it has answered, though another thread may replace it
        try:
            yield admin
        except KafkaException as error:
            self._last_complaint = ""
            admin.poll(0)
            self.admin = self._new_admin()  # after a broker's restart, the old one keeps stale leader epochs
            problem = f"Kafka at {self.settings.get('bootstrap.servers')}: {error.args[0].str()}"
            raise ProbeError(self._target.redact(problem + self._last_complaint)) from None


def place_name(place: Place) -> str:
    return f"{place[0]}[{place[1]}]"
