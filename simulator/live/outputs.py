"""One run's view of the outgoing topics."""

from collections.abc import Mapping

from simulator.core.messages import Message
from simulator.live.exchange import Exchange
from simulator.live.sync import LiveSync
from simulator.live.topics import Offsets
from simulator.target import TargetLimit, Wire


class Outputs:
    def __init__(self, sync: LiveSync, wire: Wire, exchange: Exchange) -> None:
        self._sync, self._topics, self._wire, self._exchange = sync, sync.topics, wire, exchange
        self._began = self._reached = self._ends()  # what is there already is not this run's
        self._new: list[Message] = []

    def read(self) -> None:
        """Up to the end offsets of this moment."""
        ends = self._ends()
        messages = self._ours(self._topics.read(self._reached, ends))
        self.refuse_overflow()
        self._reached = ends
        self._new += messages
        self._exchange.published(messages)

    def take(self) -> list[Message]:
        """What was read since the last call."""
        new, self._new = self._new, []
        return new

    def log(self, topic: str, start: Mapping[int, int]) -> list[Message]:
        name = self._sync.target.topic(topic)
        offsets = self._began | {(name, partition): offset for partition, offset in start.items()}
        return self._ours(self._topics.read(offsets, self._topics.ends([name])))

    def refuse_overflow(self) -> None:
        """librdkafka's broker silently drops a partition's oldest messages, and a sync would be blamed."""
        if self._sync.stack and not self._sync.stack.kafka.real:
            for (topic, _), offset in self._topics.beginnings(self._topics.partitions).items():
                if offset > 0:
                    raise TargetLimit(
                        f"{topic} has outgrown the 5 MiB a partition that the `embedded` broker keeps; "
                        "use --stack local"
                    )

    def _ends(self) -> Offsets:
        if unknown := [name for name in self._topics.outgoing if name not in self._topics.partitions]:
            self._topics.find(unknown)
        return self._topics.ends(self._topics.outgoing)

    def _ours(self, messages: list[Message]) -> list[Message]:
        return [own for own in map(self._wire.decode, messages) if own]
