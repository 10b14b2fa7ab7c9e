"""A dump of some partitions looks whole by its offsets. Its keys show that it is not."""

from collections import defaultdict
from collections.abc import Iterable

from simulator.core.messages import Message, partition_for

_MOST_PARTITIONS = 128
_CHANCE = 0.001  # that the keys of a whole topic leave those partitions empty


def partial_topics(messages: Iterable[Message], notes: list[str]) -> frozenset[str]:
    placed: defaultdict[str, dict[bytes, int]] = defaultdict(dict)
    for message in messages:
        if message.key and message.partition >= 0:
            placed[message.topic][message.key] = message.partition
    sure = [set(partitions.values()) for partitions in placed.values() if _lacks_some(partitions)]
    # A topic with too few keys to tell was most likely cut in the same way.
    partial = [topic for topic, own in placed.items() if any({*own.values()} <= chosen for chosen in sure)]
    if partial:
        notes.append(
            f"by their keys, the dumps hold only some partitions of {', '.join(partial)}: "
            "what they lack is not held against production"
        )
    return frozenset(partial)


def _lacks_some(partition_of: dict[bytes, int]) -> bool:
    """The topic has a partition for the highest number seen, or as many as would put each key where it is."""
    seen = set(partition_of.values())
    least = max(seen) + 1
    return any(
        (len(seen) / count) ** len(partition_of) < _CHANCE
        and (count == least or all(partition_for(key, count) == at for key, at in partition_of.items()))
        for count in {least, *range(least, _MOST_PARTITIONS + 1)}
    )
