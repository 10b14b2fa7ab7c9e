"""A member of the sync's consumer group."""

import re
import time
from collections.abc import Callable, Mapping, Sequence
from logging import getLogger

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Message, TopicPartition

from reference_sync.kafka.cluster import Cluster, bus_errors
from reference_sync.kafka.commits import Commits
from reference_sync.model import OffsetGap, Place, Position, Raw
from reference_sync.pace import MOST_BYTES, take
from reference_sync.ports import BusDown, OperatorError

_log = getLogger("handbook_sync.consumer")
_CHECK_SECONDS = 2.0
JOIN_SECONDS = 10.0  # without partitions for this long, it asks the broker whether it is a member at all
# Batches begin at least this far apart, unless messages are left over. Closer ones would only take the processor
# from the relay, whose turn is longer.
_APART_SECONDS = 0.01
_AT_ONCE = 50  # a message's size is known only once it is taken from the client
_DEFAULTS = {
    "auto.offset.reset": "earliest",
    "fetch.wait.max.ms": 100,
    # A short queue bounds the time that one topic's backlog can keep another waiting.
    "queued.min.messages": 10_000,
    "topic.metadata.refresh.interval.ms": 10_000,
}
# A commit's metadata: its own offset, so that a copy on another offset is void, and then a position.
_SIGNATURE = re.compile(r"handbook-sync/1 (\d{1,18}) (\d{1,18}) (\d{1,18}) (\d{1,18})")


class KafkaConsumer:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        required = {"group.id": cluster.group, "enable.auto.commit": False}
        self._commits = Commits()
        own = {"enable.partition.eof": True, "on_commit": self._commits.answered}
        self._consumer = self._commits.consumer = cluster.client(Consumer, _DEFAULTS, required | own)
        # It never subscribes. On the member's own connection each question would wait behind a fetch.
        self._asker: Consumer = cluster.client(Consumer, {}, required)
        self._shut_out = ""  # why the group refuses this member
        self._member, self._ask_at = True, time.monotonic() + JOIN_SECONDS
        newer = cluster.properties.get("group.protocol", "").lower() == "consumer"
        self._hint = "; group.protocol=consumer needs a broker that has it on (Kafka 4)" if newer else ""
        self._held: set[Place] = set()
        self._unreadable: dict[Place, int] = {}  # each is paused at that offset
        self._arrived: list[Message] = []  # while the group could not be asked for its commits
        self.upcoming: list[Raw] = []
        self._upcoming_size = 0
        self._next_batch_at = 0.0
        self._uncommitted: dict[Place, int] = {}  # the next offset to read
        # The offset that should be fetched next, once the group has been asked; None if it has none.
        self._expected: dict[Place, int | None] = {}
        self._ends: dict[Place, int] = {}  # reached past offsets that hold no message
        self.signed: dict[Place, Position] = {}
        self.gaps: list[OffsetGap] = []
        self._consumer.subscribe(
            list(cluster.sources), on_assign=self._assigned, on_revoke=self._revoked, on_lost=self._lost
        )

    def _assigned(self, _: Consumer, partitions: list[TopicPartition]) -> None:
        self._shut_out = ""
        self._held.update((each.topic, each.partition) for each in partitions)
        _log.info("partitions assigned", extra={"fields": {"count": len(partitions)}})

    def _revoked(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        self._commits.send_if_possible()
        self._lost(consumer, partitions)

    def _lost(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        self._commits.forget({(each.topic, each.partition) for each in partitions})
        # A pause outlives the assignment, and would still hold if the partition came back.
        consumer.resume(partitions)
        for each in partitions:
            place = (each.topic, each.partition)
            self._held.discard(place)
            for state in (self._uncommitted, self._expected, self._ends, self._unreadable, self.signed):
                state.pop(place, None)
        self._drop(lambda place: place not in self._held)
        _log.info("partitions revoked", extra={"fields": {"count": len(partitions)}})

    def poll(self, limit: int, seconds: float, size: int = MOST_BYTES) -> list[Raw]:
        if not self.upcoming:
            time.sleep(max(0, self._next_batch_at - time.monotonic()))
        # `consume` waits out its timeout unless it gets the full count, so only the first one is waited for.
        more = self._fetch(1, 0 if self.upcoming else seconds)
        while more and len(self.upcoming) < 2 * limit and self._upcoming_size < 2 * size:
            more = self._fetch(min(_AT_ONCE, 2 * limit - len(self.upcoming)), 0)
        messages = take(self.upcoming, limit, size)
        self._keep(self.upcoming[len(messages) :])
        if messages:
            self._next_batch_at = time.monotonic() + _APART_SECONDS
        self._uncommitted.update({raw.place: (raw.offset or 0) + 1 for raw in messages})
        if not self.upcoming:
            # Or a transaction's marker would look like an unread message once it has expired.
            self._uncommitted |= self._ends
            self._ends.clear()
        return messages

    def _keep(self, upcoming: list[Raw]) -> None:
        self.upcoming, self._upcoming_size = upcoming, sum([raw.size for raw in upcoming])

    def _fetch(self, count: int, seconds: float) -> bool:
        """True if the client may have more. The ends of partitions and errors count towards `count`."""
        taken = self._consumer.consume(count, seconds)
        self._arrived += taken
        if not self._know_commits():
            return False
        arrived, self._arrived = self._arrived, []
        stopped: set[Place] = set()
        for message in arrived:
            if error := message.error():
                place, offset = (message.topic() or "", message.partition() or 0), message.offset()
                if error.code() == KafkaError._PARTITION_EOF:
                    if place not in stopped:
                        self._reach_end(place, offset or 0)
                    continue
                if error.fatal() or error.code() == KafkaError._FATAL:
                    raise OperatorError(f"Kafka ended this consumer: {error.str()}{self._hint}")
                if error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
                    self._shut_out = error.str()
                _log.warning(error.str())
                if place in self._held and place not in stopped and offset is not None and offset >= 0:
                    # The client goes on past some batches that it cannot read, and so would the next commit.
                    stopped.add(place)
                    self._pause_at(place, offset)
                    self._unreadable[place] = offset
                continue
            raw = self._cluster.raw(message)
            place, offset = raw.place, raw.offset or 0
            if place in self._held and place not in stopped:  # else it is read later
                if self._expected[place] != offset:
                    self._note_gap(place, offset)
                self._expected[place] = offset + 1
                self._ends.pop(place, None)
                self.upcoming.append(raw)
                self._upcoming_size += raw.size
        return len(taken) == count

    def _know_commits(self) -> bool:
        """No message is handed on before the signature of its partition is known."""
        if len(self._expected) == len(self._held):
            return True
        asked = [TopicPartition(*place) for place in self._held - self._expected.keys()]
        try:
            commits = self._consumer.committed(asked, _CHECK_SECONDS)
        except KafkaException as error:
            _log.warning(error.args[0].str())
            return False
        for commit in commits:
            place = (commit.topic, commit.partition)
            if commit.error and commit.error.code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                return False
            self._expected[place] = commit.offset if commit.offset >= 0 else None
            if (found := _SIGNATURE.fullmatch(commit.metadata or "")) and int(found[1]) == commit.offset:
                self.signed[place] = Position(*map(int, found.groups()[1:]))
        return True

    def _note_gap(self, place: Place, offset: int) -> None:
        """Markers and compaction leave gaps too, but not before the partition's first offset."""
        first, _ = self._consumer.get_watermark_offsets(TopicPartition(*place), cached=True)
        start, end = self._expected[place], min(first, offset)
        if (start or 0) < end:
            self.gaps.append(OffsetGap(self._cluster.sources[place[0]], place, start, end))

    def _reach_end(self, place: Place, offset: int) -> None:
        if place in self._held and (self._expected[place] or 0) < offset:
            self._note_gap(place, offset)
            self._expected[place] = self._ends[place] = offset

    def sign(self, positions: Mapping[Place, Position]) -> None:
        self.signed |= positions

    def _signature(self, place: Place, offset: int) -> str:
        at = self.signed.get(place)
        return f"handbook-sync/1 {offset} {at.lap} {at.offset} {at.lap_start}" if at else ""

    def rewind(self, place: Place, offset: int) -> None:
        with bus_errors():
            self._consumer.seek(TopicPartition(*place, offset or OFFSET_BEGINNING))
        self._read_again(place, offset)
        del self.signed[place]

    def _read_again(self, place: Place, offset: int) -> None:
        self._uncommitted[place] = self._expected[place] = offset
        self._ends.pop(place, None)
        self._drop(lambda other: other == place)

    def _drop(self, unwanted: Callable[[Place], bool]) -> None:
        self._keep([raw for raw in self.upcoming if not unwanted(raw.place)])
        self._arrived = [
            each for each in self._arrived if not unwanted((str(each.topic()), each.partition() or 0))
        ]

    def commit(self, *, wait: bool = True) -> None:
        self._commits.add(
            {place: (at, self._signature(place, at)) for place, at in self._uncommitted.items()}
        )
        self._uncommitted.clear()
        if wait:
            self._commits.send()
        else:
            self._commits.send_soon()

    def give_back(self, messages: Sequence[Raw]) -> None:
        for place, first in {raw.place: raw.offset or 0 for raw in reversed(messages)}.items():
            self._read_again(place, first)
            self._pause_at(place, first)

    def _pause_at(self, place: Place, offset: int) -> None:
        try:
            self._consumer.pause([TopicPartition(*place)])
            self._consumer.seek(TopicPartition(*place, offset))
        except KafkaException as error:
            # Going on would skip messages; a restart reads them again from the committed offsets.
            raise OperatorError(f"cannot give polled messages back to Kafka: {error}") from error

    def resume(self) -> None:
        self._consumer.resume([TopicPartition(*place) for place in self._held])

    def check(self) -> None:
        if self._shut_out:
            raise BusDown(self._shut_out)
        with bus_errors():
            self._asker.poll(0)  # or its log lines would pile up
            for name in self._cluster.sources:
                if error := self._asker.list_topics(name, timeout=_CHECK_SECONDS).topics[name].error:
                    raise BusDown(f"{name}: {error.str()}")
        self._check_membership()
        self._check_unreadable()

    def _check_unreadable(self) -> None:
        """The client tells of a missing right only once, and never of its return, so a new one tries."""
        troubles = []
        for place, offset in self._unreadable.copy().items():
            try:
                with self._cluster.passive_reader() as passive_reader:
                    list(passive_reader.read({place: (offset, offset + 1)}))
            except BusDown as trouble:
                troubles.append(f"cannot read {place[0]}[{place[1]}]@{offset}: {trouble}")
            else:
                if self._unreadable.pop(place, None) is not None:
                    with bus_errors():
                        self._consumer.resume([TopicPartition(*place)])
        if troubles:
            raise BusDown(min(troubles))

    def _check_membership(self) -> None:
        """The client says nothing if it can never join. A member may have no partitions, so the broker is asked."""
        now = time.monotonic()
        if self._held:
            self._member, self._ask_at = True, now + JOIN_SECONDS
        elif now >= self._ask_at:
            self._member, self._ask_at = (
                self._consumer.memberid() in self._cluster.members(),
                now + JOIN_SECONDS,
            )
        if not self._member:
            raise BusDown(f"this instance has not joined the group {self._cluster.group}{self._hint}")

    def close(self) -> None:
        self._commits.send_if_possible()
        self._consumer.close()
        self._asker.close()
