"""A virtual rig that shows only what Kafka would: no tables, no metrics, and events that come late."""

from random import Random

from msgspec.structs import replace

from reference_sync.parts import STANDARD
from simulator.core.history import Acted, Round, Seen
from simulator.live.exchange import Exchange
from simulator.live.fence import Fence
from simulator.virtual.rig import VirtualRig, VirtualWorlds

BLIND = {
    "replica": "sql.replica",
    "checkpoints": "sql.checkpoints",
    "waiting": "sql.waiting",
    "outbox": "sql.unfinished",
    "metrics": "metrics.url",
    "groups": "kafka.downstream_groups",
}


class KafkaAloneRig(VirtualRig):
    def __init__(self, world, name, strict):
        super().__init__(world, name, strict)
        self.setup = replace(self.setup, blind=BLIND)
        self._exchange, self._late, self._random = Exchange(), [], Random(world.random.random())

    def send(self, messages):
        sent = super().send(messages)
        self._exchange.sent(sent)
        return sent

    def act(self, action):
        return Acted(action, self.now(), "unavailable", f"actions.{action.name}")

    def settle(self, *, drain):
        seen = super().settle(drain=drain)
        self._exchange.published(seen.published)
        self._late += seen.published
        on_time = self._random.randint(0, len(self._late))
        published, self._late = self._late[:on_time], self._late[on_time:]
        return Seen(published, consumed=seen.consumed, flushed=False, stuck=seen.stuck)

    def fence(self):
        started, done = self.now(), self.send(Fence(self._exchange).events())
        seen = self.settle(drain=True)
        seen.published += self._late
        seen.flushed = True
        return Round(started, self.now(), done, seen, drained=True, fence=True)


def kafka_alone(parts=STANDARD, name="reference"):
    return VirtualWorlds(parts, name, strict=False, rig_type=KafkaAloneRig)
