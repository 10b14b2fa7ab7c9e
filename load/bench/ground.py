"""What every measurement stands on: empty topics and an empty database, laid out for the reference."""

from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct

from simulator.core.handbooks import DEAD_LETTER_TOPIC, OUT_TOPIC, SOURCE_TOPIC
from simulator.live.started import placed
from simulator.stacks import Stack
from simulator.target import Target, reference_target

SEED = 1


class Incomplete(Exception):
    """The work was not all done, so its speed means nothing."""


class Sample(Struct, frozen=True):
    events: int
    seconds: float
    peak_rss_mb: float | None = None  # of the sync

    @property
    def rate(self) -> float:
        return self.events / self.seconds


@contextmanager
def fresh_ground(stack: Stack) -> Iterator[Target]:
    with stack.share(prefixed=True) as share:
        target = placed(reference_target(), stack, share)
        plain = map(target.topic, (*SOURCE_TOPIC.values(), DEAD_LETTER_TOPIC))
        stack.kafka.create_topics(plain, map(target.topic, OUT_TOPIC.values()))
        yield target
