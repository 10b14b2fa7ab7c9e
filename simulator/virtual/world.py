"""The seeded scheduler and the virtual clock. Work takes no time; time moves only when all are idle."""

import math
from collections import Counter
from collections.abc import Callable
from functools import partial
from random import Random

from reference_sync.model import Counted
from reference_sync.parts import Parts
from simulator.core.actions import Fault, Point, Unavailable, why_not_on
from simulator.core.ticks import ORIGIN_SECONDS
from simulator.faults.kinds import HEALS, FaultName
from simulator.virtual.broker import MemoryBroker
from simulator.virtual.database import MemoryDatabase
from simulator.virtual.instance import Loop, VirtualInstance

SESSION_SECONDS = 3.0  # then the group drops a silent member
LEAD_SECONDS = 8.0  # then the database drops a silent relay
_STEPS_PER_MESSAGE, _SPARE_STEPS = 50, 20_000


class Livelock(Exception):
    """The sync keeps busy without time passing or work getting done."""


class World:
    def __init__(self, parts: Parts, seed: int, instances: int) -> None:
        self.parts, self.random = parts, Random(seed)
        self.now = float(ORIGIN_SECONDS)
        self.database, self.broker = MemoryDatabase(), MemoryBroker(self.clock, self.random)
        self.totals: Counter[Counted] = Counter()
        self.instances = [self._new_instance() for _ in range(instances)]
        self._timeouts: list[tuple[float, VirtualInstance, Callable[[], None]]] = []

    def clock(self) -> float:
        return self.now

    def close(self) -> None:
        """Its parts refer to each other, so without this their memory would wait for the garbage collector."""
        vars(self.database).clear()
        self.broker.logs.clear()

    def _new_instance(self) -> VirtualInstance:
        return VirtualInstance(self.parts, self.database, self.broker, self.random, self.totals)

    def step(self) -> Loop | None:
        """Let one loop, of those that have work, run to its next point. None if all are idle."""
        now, ready = self.now, []
        may_relay = self.database.outbox or self.broker.behind  # else a relay's look finds nothing
        for instance in self.instances:
            if instance.alive and not instance.frozen:
                if instance.service.wake_at <= now or instance.consumer.has_input():
                    ready.append((instance, instance.service))
                if instance.relay.wake_at <= now and (may_relay or instance.relay.passed):
                    ready.append((instance, instance.relay))
        if not ready:
            return None
        instance, loop = ready[int(self.random.random() * len(ready))]
        instance.step(loop)
        return loop

    def run_until_idle(self, stop: Callable[[Loop], bool] | None = None) -> bool:
        """True if `stop` ended it early."""
        steps, limit = 0, _SPARE_STEPS
        while (loop := self.step()) is not None:
            if stop is not None and stop(loop):
                return True
            steps += 1
            if steps == _SPARE_STEPS:
                limit += _STEPS_PER_MESSAGE * self.work_left()
            if steps > limit:
                raise Livelock
        return False

    def run_a_little(self) -> None:
        """What happens next meets the sync at some point of its work."""
        for _ in range(int(self.random.expovariate(1 / 8))):
            if self.step() is None:
                return

    def wake(self) -> None:
        """An operator's command left work that the loops would find at their next look."""
        for instance in self.instances:
            instance.service.wake_at = instance.relay.wake_at = 0.0

    def work_left(self) -> int:
        return self.broker.backlog() + len(self.database.outbox) + len(self.database.waiting)

    def advance(self, limit: float, least: float = 0.001) -> None:
        """Jump to the next moment at which something can happen, but not past `limit`."""
        running = [instance for instance in self.instances if instance.alive and not instance.frozen]
        moment = math.inf
        if self.database.outbox:
            moment = min((min(each.service.wake_at, each.relay.wake_at) for each in running), default=moment)
        elif self.broker.behind:
            moment = min((each.service.wake_at for each in running), default=moment)
        elif running and (due_at := self.database.next_due()) is not None:
            moment = max(due_at, min(each.service.wake_at for each in running))
        moment = min([moment, *(timeout[0] for timeout in self._timeouts)])
        self.now = min(limit, max(moment, self.now + least))
        expired = [timeout for timeout in self._timeouts if timeout[0] <= self.now]
        for timeout in expired:
            self._timeouts.remove(timeout)
            timeout[2]()

    def pass_time(self, seconds: float) -> None:
        end = self.now + seconds
        self.run_until_idle()
        while self.now < end:
            # Nothing but retries can happen in a long outage, and a thousand of them show enough.
            outage = not (self.database.up and self.broker.up and self._all_running())
            self.advance(end, max(0.001, seconds / 1000) if outage else 0.001)
            if self.now < end or self.work_left():
                self.run_until_idle()

    def _all_running(self) -> bool:
        return all(instance.alive and not instance.frozen for instance in self.instances)

    def run_to(self, instance: VirtualInstance, point: Point) -> bool:
        """False if the work in hand was done, or held up for longer than a session, without passing the point."""
        loops = (instance.service, instance.relay)
        if any(loop.passed == point for loop in loops):
            return True
        deadline = self.now + SESSION_SECONDS
        while not self.run_until_idle(lambda loop: loop.passed == point and loop in loops):
            if self.now >= deadline or not (self.broker.behind or self.database.outbox):
                return False
            self.advance(deadline)
        return True

    def inject(self, fault: Fault) -> None:
        reason, steps = why_not_on("virtual", fault), CAUSES.get(HEALS.get(fault.name, fault.name))
        if reason or not steps:
            raise Unavailable(reason or f"the `virtual` stack does not implement {fault.name}")
        steps[fault.name in HEALS](self, self.instances[fault.instance % len(self.instances)])

    def _kill(self, instance: VirtualInstance) -> None:
        if instance.alive:
            instance.kill()
            self._timeouts.append((self.now + SESSION_SECONDS, instance, instance.consumer.close))

    def _start(self, instance: VirtualInstance) -> None:
        if not instance.alive:
            self.instances[self.instances.index(instance)] = self._new_instance()

    def _restart(self, instance: VirtualInstance, *, cleanly: bool) -> None:
        instance.stop() if cleanly else self._kill(instance)
        self._start(instance)

    def _freeze(self, instance: VirtualInstance) -> None:
        if instance.alive and not instance.frozen:
            instance.frozen = True
            self._timeouts.append((self.now + SESSION_SECONDS, instance, instance.consumer.close))
            self._timeouts.append((self.now + LEAD_SECONDS, instance, instance.outbox.close))

    def _thaw(self, instance: VirtualInstance) -> None:
        if instance.alive:
            instance.frozen = False
            self._timeouts = [timeout for timeout in self._timeouts if timeout[1] is not instance]

    def _cut_connections(self, _: VirtualInstance, *, stop: bool = False) -> None:
        self.database.up &= not stop
        for each in self.instances:
            each.cut_connections(during_commit=self.random.random() < 0.3)


_Step = Callable[[World, VirtualInstance], object]


def _set_up(server: str, up: bool) -> _Step:
    return lambda world, _: setattr(getattr(world, server), "up", up)


CAUSES: dict[FaultName, list[_Step]] = {  # each fault's start, then its cure
    "crash": [partial(World._restart, cleanly=False)],
    "restart": [partial(World._restart, cleanly=True)],
    "cut-connections": [World._cut_connections],
    "kill": [World._kill, World._start],
    "freeze": [World._freeze, World._thaw],
    "stop-postgres": [partial(World._cut_connections, stop=True), _set_up("database", True)],
    "stop-kafka": [_set_up("broker", False), _set_up("broker", True)],
    "add-instance": [lambda world, _: world.instances.append(world._new_instance())],
    "remove-instance": [lambda world, _: world.instances.pop().stop() if world.instances[1:] else None],
    "compact": [lambda world, _: world.broker.compact()],
}
