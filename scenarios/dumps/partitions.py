"""A dump of some partitions looks whole by its offsets. Its keys show that it is not."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import reduce
from zlib import crc32

from simulator.core.messages import Message, partition_for

_MOST_PARTITIONS = 128
_CHANCE = 0.001  # that the keys of a whole topic leave those partitions empty
_KEYS_KEPT = 2000  # of a topic, and then one of each further partition


class Keys:
    """A sample of each topic's, with their partitions."""

    def __init__(self) -> None:
        self._placed: defaultdict[str, dict[bytes, int]] = defaultdict(dict)
        self._seen: set[tuple[str, int]] = set()

    def add(self, messages: Iterable[Message]) -> None:
        for message in messages:
            if (
                (message.topic, message.partition) not in self._seen
                and message.key
                and message.partition >= 0
            ):
                placed = self._placed[message.topic]
                placed[message.key] = message.partition
                if len(placed) > _KEYS_KEPT:
                    self._seen.add((message.topic, message.partition))

    def partial_topics(self) -> list[str]:
        placed = self._placed
        sure = [set(partitions.values()) for partitions in placed.values() if _lacks_some(partitions)]
        # A topic with too few keys to tell was most likely cut in the same way.
        return [topic for topic, own in placed.items() if any({*own.values()} <= chosen for chosen in sure)]


def _fnv(key: bytes, count: int) -> int:
    state = reduce(lambda state, byte: (state ^ byte) * 0x01000193 & 0xFFFFFFFF, key, 0x811C9DC5)
    return min(state, 2**32 - state) % count


# The defaults of Java's client, of librdkafka, and of Go's clients.
_PARTITIONERS: tuple[Callable[[bytes, int], int], ...] = (
    partition_for,
    lambda key, count: crc32(key) % count,
    _fnv,
)


def _lacks_some(partition_of: dict[bytes, int]) -> bool:
    """The topic has a partition for the highest number seen, or as many as would put each key where it is."""
    seen = set(partition_of.values())
    least = max(seen) + 1
    return any(
        (len(seen) / count) ** len(partition_of) < _CHANCE
        and (count == least or all(place(key, count) == at for key, at in partition_of.items()))
        for count in {least, *range(least, _MOST_PARTITIONS + 1)}
        for place in _PARTITIONERS
    )
