"""What every measurement stands on: empty topics and an empty database, laid out for the reference."""

from collections.abc import Iterator
from contextlib import contextmanager

from confluent_kafka.cimpl import NewPartitions
from msgspec import Struct

from simulator.core.handbooks import DEAD_LETTER_TOPIC, OUT_TOPIC, PARTITIONS, SOURCE_TOPIC
from simulator.live.started import placed
from simulator.stacks import Stack
from simulator.target import Target, reference_target

SEED = 1


class Incomplete(Exception):
    """The work was not all done, so its speed means nothing."""


class Measurement(Struct, frozen=True):
    events: int
    seconds: float
    peak_rss_mb: float | None = None  # of the sync
    making_seconds: float | None = None  # of the generator's events, which is not in `seconds`

    @property
    def rate(self) -> float:
        return self.events / self.seconds


@contextmanager
def fresh_target(stack: Stack, partitions: int = PARTITIONS) -> Iterator[Target]:
    """`partitions` are those of the incoming cities."""
    with stack.share(prefixed=True) as share:
        target = placed(reference_target(), stack, share)
        plain = map(target.topic, (*SOURCE_TOPIC.values(), DEAD_LETTER_TOPIC))
        stack.kafka.create_topics(plain, map(target.topic, OUT_TOPIC.values()))
        if partitions > PARTITIONS:
            more = NewPartitions(target.topic(SOURCE_TOPIC["city"]), partitions)
            for answer in stack.kafka.admin.create_partitions([more]).values():
                answer.result()
        yield target
