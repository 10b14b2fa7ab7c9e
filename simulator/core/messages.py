"""A Kafka record, and the partition that a Java client would give it."""

from functools import lru_cache
from struct import unpack_from

from msgspec import Struct

Headers = tuple[tuple[str, bytes | None], ...]


class Message(Struct, frozen=True, gc=False, omit_defaults=True, tag="message"):
    topic: str
    key: bytes | None
    value: bytes | None
    headers: Headers = ()
    partition: int = -1  # before sending, -1 leaves the choice to the key
    offset: int = -1
    timestamp: int | None = None  # the broker's, in milliseconds

    def header(self, name: str) -> str | None:
        """The last header of that name, as text."""
        for key, value in reversed(self.headers):
            if key == name and value is not None:
                return value.decode(errors="replace")
        return None


@lru_cache(maxsize=16384)
def partition_for(key: bytes, partitions: int) -> int:
    """MurmurHash2 with Kafka's seed, as librdkafka's `murmur2_random` applies it."""
    multiplier, mask = 0x5BD1E995, 0xFFFFFFFF
    words, tail = divmod(len(key), 4)
    state = 0x9747B28C ^ len(key)
    for word in unpack_from(f"<{words}I", key):
        word = word * multiplier & mask
        state = (state * multiplier ^ (word ^ word >> 24) * multiplier) & mask
    if tail:
        state = (state ^ int.from_bytes(key[-tail:], "little")) * multiplier & mask
    state = (state ^ state >> 13) * multiplier & mask
    return ((state ^ state >> 15) & 0x7FFFFFFF) % partitions
