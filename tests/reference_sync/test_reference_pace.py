"""The relay on a link whose speed changes, in simulated time."""

from collections import Counter
from random import Random

import pytest

from reference_sync.downstream import TopicKeeper
from reference_sync.model import Changes, Outgoing
from reference_sync.policy import Policy
from reference_sync.ports import BusDown
from reference_sync.relay import Relay
from reference_sync.writer import Writer
from simulator.virtual.broker import MemoryBroker, MemoryTopics
from simulator.virtual.database import MemoryDatabase, MemoryOutbox, MemoryStore
from simulator.virtual.instance import Tally


class Wire:
    """A publisher on a link of `rate` bytes a second."""

    def __init__(self):
        self.now, self.rate, self.delay, self.flushes, self.failures = 0.0, 10**9, 0.0, [], 0
        self._database = MemoryDatabase()
        outbox, rest = MemoryOutbox(self._database), (lambda: self.now, Random(1), Tally(Counter()))
        writer = Writer(MemoryStore(self._database), Policy(), *rest)
        relay = Relay(outbox, self, TopicKeeper(MemoryTopics(MemoryBroker(*rest[:2])), outbox, writer), *rest)
        self._steps = relay.steps()

    def take_over(self, seconds):
        self.seconds = seconds

    def publish(self, rows):
        needed = self.delay + sum(row.size for row in rows) / self.rate
        self.now += min(needed, self.seconds)
        if needed > self.seconds:
            self.failures += 1
            raise BusDown("timed out")
        self.flushes.append(len(rows))
        return {}

    def resign(self):
        pass

    def carry(self, count, size):
        self.flushes, self.failures = [], 0
        self._database.commit(Changes(0, outbox=[Outgoing("t", b"", bytes(size)) for _ in range(count)]))
        while isinstance(next(self._steps), str) or self._database.outbox:
            assert self.failures < 20
        assert sum(self.flushes) == count


@pytest.fixture
def wire():
    """At full speed."""
    fast = Wire()
    fast.carry(20_000, 400)
    assert max(fast.flushes) == 5000
    return fast


@pytest.mark.parametrize("rate", [150_000, 50_000, 2000])
def test_flushes_shrink_when_the_link_slows_and_grow_again(wire, rate):
    wire.rate = rate
    wire.carry(10_000, 400)
    assert 1 <= wire.failures <= 3
    wire.rate = 10**9
    wire.carry(20_000, 400)
    assert max(wire.flushes) == 5000


def test_flushes_that_fail_at_once_shrink_only_if_that_recurs(wire):
    def cut_off_large_ones(rows, publish=wire.publish):
        sizes.append(len(rows))
        if len(rows) > 1000:
            raise BusDown("connection reset")
        return publish(rows)

    sizes, wire.publish = [], cut_off_large_ones
    wire.carry(5000, 400)
    assert sizes[:4] == [5000, 5000, 5000, 625]


def test_one_row_that_overruns_gets_longer_until_the_outbox_is_empty(wire):
    wire.rate = 20_000
    wire.carry(10, 900_000)
    assert (wire.seconds, wire.failures) == (64, 4)
    wire.carry(1, 400)
    assert wire.seconds == 8


def test_a_distant_server_does_not_shrink_flushes_to_nothing(wire):
    wire.delay = 3
    wire.carry(30_000, 400)
    assert min(wire.flushes[:-1]) > 100
