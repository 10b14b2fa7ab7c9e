"""The reference's bus, in memory. The contract tests hold it to the Kafka one."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from random import Random

from reference_sync.model import OffsetGap, Outgoing, Position, Raw, Sent, Topic
from reference_sync.pace import MOST_BYTES, take
from reference_sync.ports import BusDown, Clock, Refused
from simulator.core.handbooks import DEAD_LETTER_TOPIC, OUT_KIND, PARTITIONS, SOURCE_KIND
from simulator.core.messages import Headers, Message, partition_for

Place = tuple[str, int]  # topic and partition
RECORD_LIMIT = 1_048_588  # Kafka's default, in bytes


def raw_of(message: Message) -> Raw:
    return Raw(
        SOURCE_KIND[message.topic],
        message.topic,
        message.partition,
        message.offset,
        message.timestamp,
        message.key,
        message.value,
        message.headers,
    )


class MemoryBroker:
    """The topics, and the sync's one consumer group."""

    def __init__(self, clock: Clock, random: Random) -> None:
        self.clock, self.random = clock, random
        self.up = True
        self.logs: defaultdict[Place, list[Message]] = defaultdict(list)
        self.published: list[Message] = []  # since an observer last emptied it
        self.committed: defaultdict[Place, int] = defaultdict(int)
        self.signatures: dict[Place, Position] = {}  # of those commits
        self.topics = dict.fromkeys(OUT_KIND, Topic("first", PARTITIONS))
        self.behind: dict[Place, None] = {}  # partitions with uncommitted messages, in a repeatable order
        self.generation = 0
        self.publisher: MemoryPublisher | None = None  # all others are fenced
        self._members: list[MemoryConsumer] = []
        self._owners: dict[Place, MemoryConsumer] = {}

    def append(
        self,
        topic: str,
        key: bytes | None,
        value: bytes | None,
        headers: Headers,
        partition: int = -1,
        timestamp: int | None = None,
    ) -> Message:
        if partition < 0:
            count = self.topics[topic].partitions if topic in self.topics else PARTITIONS
            partition = self.random.randrange(count) if key is None else partition_for(key, count)
        log = self.logs[topic, partition]
        offset = log[-1].offset + 1 if log else 0
        timestamp = int(self.clock() * 1000) if timestamp is None else timestamp
        log.append(message := Message(topic, key, value, headers, partition, offset, timestamp))
        if topic in SOURCE_KIND:
            self.behind[topic, partition] = None
            if self._members:
                self.owner((topic, partition)).unread[topic, partition] = None
        return message

    def read(self, topic: str, start: Mapping[int, int]) -> list[Message]:
        partitions = sorted(place for place in self.logs if place[0] == topic)
        return [
            one for place in partitions for one in self.logs[place] if one.offset >= start.get(place[1], 0)
        ]

    def end(self, place: Place) -> int:
        log = self.logs.get(place)
        return log[-1].offset + 1 if log else 0

    def compact(self) -> None:
        for (topic, _), log in self.logs.items():
            if topic in OUT_KIND:
                last = {message.key: message for message in log}
                log[:] = [message for message in log if last[message.key] is message]

    def backlog(self) -> int:
        return sum(len(self.logs[place]) - self.committed[place] for place in self.behind)

    def owner(self, place: Place) -> "MemoryConsumer":
        if place not in self._owners:
            self._owners[place] = self.random.choice(self._members)
        return self._owners[place]

    def set_member(self, consumer: "MemoryConsumer", member: bool) -> None:
        """A rebalance does not wait for a member that is busy, so two can hold the same messages."""
        if member == (consumer in self._members):
            return
        consumer.forget()
        self._members = (
            [*self._members, consumer] if member else [m for m in self._members if m is not consumer]
        )
        self.generation += 1
        self._owners.clear()
        for each in self._members:
            each.forget()
        for place in self.behind if self._members else ():
            self.owner(place).unread[place] = None


class MemoryConsumer:
    def __init__(self, broker: MemoryBroker, appetite: int = 1_000_000) -> None:
        """`appetite` caps what one poll takes from a partition, which makes batches of different shapes."""
        self._broker, self._appetite = broker, appetite
        self.unread: dict[Place, None] = {}
        self.paused: dict[Place, None] = {}
        self._positions: dict[Place, int] = {}
        self._uncommitted: dict[Place, int] = {}
        self._generation = -1
        self.signed: dict[Place, Position] = {}
        self.gaps: list[OffsetGap] = []  # nothing expires here
        self.upcoming: list[Raw] = []  # nor is anything fetched ahead

    def forget(self) -> None:
        for state in (self.unread, self.paused, self._positions, self._uncommitted):
            state.clear()

    def has_input(self) -> bool:
        if not self._broker.up:
            return False
        can_fetch = self.unread and not self.unread.keys() <= self.paused.keys()
        return bool(can_fetch) or self._generation != self._broker.generation

    def poll(self, limit: int, seconds: float, size: int = MOST_BYTES) -> list[Raw]:
        broker = self._broker
        if not broker.up:
            return []
        if self._generation != broker.generation:
            broker.set_member(self, True)
            self._generation = broker.generation
            self.signed = dict(broker.signatures)  # of all, since owners are drawn only when needed
        places = [place for place in self.unread if place not in self.paused]
        if len(places) > 1:
            broker.random.shuffle(places)
            del places[1 + int(broker.random.random() * len(places)) :]
        messages: list[Raw] = []
        for place in places:
            if size <= 0 or len(messages) == limit:
                break
            log, start = broker.logs[place], self._positions.get(place, broker.committed[place])
            taken = take(map(raw_of, log[start : start + self._appetite]), limit - len(messages), size)
            messages += taken
            size -= sum(raw.size for raw in taken)
            self._positions[place] = self._uncommitted[place] = end = start + len(taken)
            if end == len(log):
                del self.unread[place]
        return messages

    def commit(self, *, wait: bool = True) -> None:
        if not self._uncommitted:
            return
        self.check()
        broker = self._broker
        for place, offset in self._uncommitted.items():
            broker.committed[place] = offset
            if place in self.signed:
                broker.signatures[place] = self.signed[place]
            else:
                broker.signatures.pop(place, None)
            if offset < len(broker.logs[place]):
                broker.behind[place] = None
            else:
                broker.behind.pop(place, None)
        self._uncommitted.clear()

    def sign(self, positions: Mapping[Place, Position]) -> None:
        self.signed |= positions

    def rewind(self, place: Place, offset: int) -> None:
        if self._generation == self._broker.generation and self._broker.owner(place) is self:
            self._positions[place] = self._uncommitted[place] = offset
            self.unread[place] = self._broker.behind[place] = None
        del self.signed[place]

    def give_back(self, messages: Sequence[Raw]) -> None:
        if self._generation != self._broker.generation:
            return  # the rebalance has rewound everything
        for raw in reversed(messages):
            place = raw.place
            self._positions[place] = self._uncommitted[place] = raw.offset or 0
            self.unread[place] = self.paused[place] = None

    def resume(self) -> None:
        self.paused.clear()

    def check(self) -> None:
        if not self._broker.up:
            raise BusDown("the broker is down")

    def close(self) -> None:
        self._broker.set_member(self, False)


class MemoryTopics:
    def __init__(self, broker: MemoryBroker) -> None:
        self._broker = broker

    def describe(self, partitions: Mapping[str, int]) -> dict[str, Topic]:
        if not self._broker.up:
            raise BusDown("the broker is down")
        return dict(self._broker.topics)

    def ends(self, topic: str, partitions: int) -> tuple[int, ...]:
        return tuple(self._broker.end((topic, number)) for number in range(partitions))

    def read(self, topic: str, starts: Sequence[int], ends: Sequence[int]) -> Iterator[Sent]:
        for one in self._broker.read(topic, dict(enumerate(starts))) if starts != ends else ():
            if one.offset < ends[one.partition]:
                yield Sent(
                    Outgoing(topic, one.key, one.value, one.headers), one.partition, one.timestamp or 0
                )


class MemoryPublisher:
    def __init__(self, broker: MemoryBroker) -> None:
        self._broker = broker
        self._active = False

    def take_over(self, seconds: float = 0) -> None:
        if self._active:
            return
        if not self._broker.up:
            raise BusDown("the broker is down")
        self._broker.publisher, self._active = self, True

    def publish(self, rows: Sequence[Outgoing]) -> dict[Place, int]:
        broker = self._broker
        if not broker.up or broker.publisher is not self:
            raise BusDown("fenced by a newer publisher" if broker.up else "the broker is down")
        for row in rows:
            if row.topic == DEAD_LETTER_TOPIC and row.size > RECORD_LIMIT:
                raise Refused(row, "too large", too_large=True)
        sent = [broker.append(row.topic, row.key, row.value, row.headers) for row in rows]
        broker.published += sent
        return {(message.topic, message.partition): message.offset + 1 for message in sent}

    def resign(self) -> None:
        self._active = False
