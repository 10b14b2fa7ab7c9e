"""The virtual world as a rig."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import get_args

from msgspec.structs import replace

from reference_sync.contract import time_text
from reference_sync.incoming import Reader
from reference_sync.model import Event
from reference_sync.outgoing import snapshot
from reference_sync.parts import STANDARD, Parts
from simulator.core.actions import Action, Fault, Unavailable
from simulator.core.handbooks import CONTACTS_TOPIC, SOURCE_KIND, Metric
from simulator.core.history import MOST_LISTED, Acted, Checkpoint, Injected, Readers, Round, Seen, Setup, View
from simulator.core.messages import Message
from simulator.core.rig import Fresh, Need
from simulator.virtual.broker import Place, raw_of
from simulator.virtual.operator import VirtualOperator
from simulator.virtual.world import Livelock, World

RETRY_SECONDS = (31.0, 39.0)
DEADLINE_SECONDS = 120  # of virtual time without progress
_METRICS: tuple[Metric, ...] = get_args(Metric)
_LACKS: dict[Need, str] = {"a process": "log and no page of metrics", "timings": "real time"}


class VirtualRig:
    def __init__(self, world: World, name: str, strict: bool) -> None:
        self.world = world
        self.setup = Setup(name, "virtual", strict, RETRY_SECONDS, {}, world.now)
        self._read_by_subscribers: set[str] = set()
        self._clock_is_set = False
        self._held: list[str] = []  # at the last look
        self._metrics: dict[Metric, float] = {}

    @cached_property
    def _operator(self) -> VirtualOperator:
        return VirtualOperator(self.world)

    def now(self) -> float:
        return round(self.world.now - self.setup.epoch, 6)

    def send(self, messages: Sequence[Message]) -> list[Message]:
        if not self._clock_is_set and messages and messages[0].timestamp is not None:
            self._set_clock(messages[0].timestamp / 1000)
        append = self.world.broker.append
        return [append(m.topic, m.key, m.value, m.headers, m.partition, m.timestamp) for m in messages]

    def _set_clock(self, moment: float) -> None:
        """A replay happens when its capture did, which decides what is far in the future."""
        world, self._clock_is_set = self.world, True
        if moment > world.now == self.setup.epoch and not world.work_left():
            world.now, self.setup = moment, replace(self.setup, epoch=moment)

    def act(self, action: Action) -> Acted:
        self.world.run_a_little()
        try:
            return self._operator.act(action, self.now())
        except Livelock:
            return Acted(action, self.now(), "error", "the sync never came to rest")

    def aim(self, fault: Fault) -> None:
        """There is no wire here, which injecting it will say."""

    def inject(self, fault: Fault) -> Injected:
        world, reached = self.world, False
        with suppress(Livelock):  # the next barrier reports it
            if fault.after is None:
                world.run_a_little()
            else:
                reached = world.run_to(world.instances[fault.instance % len(world.instances)], fault.after)
        try:
            world.inject(fault)
        except Unavailable as reason:
            return Injected(fault, self.now(), str(reason))
        return Injected(fault if reached else replace(fault, after=None), self.now())

    def pass_time(self, seconds: float) -> None:
        with suppress(Livelock):
            self.world.pass_time(seconds)

    def settle(self, *, drain: bool) -> Seen:
        world, stuck = self.world, ""
        least_left, deadline = math.inf, math.inf
        try:
            world.run_until_idle()
            while barrier := self._unreached(drain):
                if (left := world.work_left()) < least_left:
                    least_left, deadline = left, world.now + DEADLINE_SECONDS
                elif world.now >= deadline:
                    stuck = f"waited {DEADLINE_SECONDS} s for {barrier}"
                    break
                world.advance(deadline)
                world.run_until_idle()
        except Livelock:
            stuck = f"the sync never came to rest, with {world.work_left()} messages and rows left"
        return self._look(stuck)

    def _unreached(self, drain: bool) -> str:
        database, broker = self.world.database, self.world.broker
        if broker.behind:
            held = {} if drain else self._held_cities()
            for topic, partition in broker.behind:
                if (topic, partition) not in held:
                    at, end = broker.committed[topic, partition], len(broker.logs[topic, partition])
                    return f"the group to commit its offsets: {topic}[{partition}] is at {at} of {end}"
        if database.outbox:
            return f"the outbox to empty: {len(database.outbox)} rows are left"
        if database.waiting and (drain or database.next_due() == 0):
            return f"waiting cities to be applied or dead-lettered: {len(database.waiting)} are left"
        return ""

    def _held_cities(self) -> dict[Place, Event]:
        """Where a sync retries by pausing a partition: the city at its head, whose country is unknown."""
        broker, countries = self.world.broker, self.world.database.records["country"]
        heads = {
            place: Reader().read(raw_of(broker.logs[place][broker.committed[place]])).event
            for instance in self.world.instances
            for place in instance.consumer.paused
            if place in broker.behind and not instance.watcher.breaker_open
        }
        return {
            place: city
            for place, city in heads.items()
            if city is not None and city.kind == "city" and city.fields["CountryId"] not in countries
        }

    def _look(self, stuck: str) -> Seen:
        database, broker, totals = self.world.database, self.world.broker, self.world.totals
        held = self._held_cities() if broker.behind else {}
        metrics: dict[Metric, float] = {metric: totals.get(metric, 0) for metric in _METRICS}
        if metrics != self._metrics:
            self._metrics = metrics  # else the looks share one
        seen = Seen(
            published=broker.published,
            rows=[(kind, key, snapshot(record)) for (kind, key), record in database.changed_records.items()],
            checkpoints=[
                (kind, key, Checkpoint(point.status, point.event_id, time_text(point.at)))
                for (kind, key), point in database.changed_checkpoints.items()
            ],
            metrics=self._metrics,
            consumed=broker.backlog() == len(held),
            stuck=stuck,
        )
        broker.published, database.changed_records, database.changed_checkpoints = [], {}, {}
        if "waiting" not in self.setup.blind:
            self._note_waiting(seen, [city.id for city in held.values()])
        return seen

    def _note_waiting(self, seen: Seen, held: list[str]) -> None:
        database = self.world.database
        if len(database.waiting) <= MOST_LISTED:
            seen.waiting = [*(city.city_id for city in database.waiting.values()), *held]
        else:
            touched = (*database.changed_waiting, *self._held, *held)
            seen.waiting_changes = {id: database.waiting_rows[id] > 0 or id in held for id in touched}
        database.changed_waiting, self._held = [], held

    def await_commits(self) -> None:
        """Every barrier here has."""

    def renew_metrics(self) -> None:
        """Nothing is cached here."""

    def await_metric(self, metric: Metric, at_least: float) -> dict[Metric, float]:
        return {}

    def fence(self) -> Round | None:
        return None

    def late_outputs(self) -> list[Message]:
        return []

    def read_log(self, topic: str, start: Mapping[int, int]) -> list[Message]:
        self._read_by_subscribers.add(topic)
        return self.world.broker.read(topic, start)

    def talent_readers(self) -> Readers | None:
        """The only downstream here is the simulated one."""
        talent: list[str] = sorted(self._read_by_subscribers & {*SOURCE_KIND, CONTACTS_TOPIC})
        return None if "groups" in self.setup.blind else {"subscribers": talent}


class VirtualWorlds:
    stack = "virtual"

    def __init__(
        self,
        parts: Parts = STANDARD,
        name: str = "reference",
        *,
        strict: bool = True,
        blind: Mapping[View, str] | None = None,
        rig_type: type[VirtualRig] = VirtualRig,
    ) -> None:
        self._blind = dict(blind or {})
        self._parts, self._name, self._strict, self._rig_type = parts, name, strict, rig_type
        self.setup = Setup(name, "virtual", strict, RETRY_SECONDS, self._blind)

    def jobs(self, asked: int | None) -> int:
        """Nothing waits here."""
        return 1

    def lacks(self, needs: Sequence[Need], faults: Sequence[Fault], instances: int) -> str:
        return f"the `virtual` stack has no {_LACKS[needs[0]]}; use --stack local" if needs else ""

    def close_idle(self) -> None:
        """None outlives its run."""

    @contextmanager
    def rig(
        self, *, seed: int, instances: int = 1, fresh: Fresh = True, faults: Sequence[Fault] = ()
    ) -> Iterator[VirtualRig]:
        """Every rig is a new world."""
        rig = self._rig_type(World(self._parts, seed, instances), self._name, self._strict)
        rig.setup = replace(rig.setup, blind=rig.setup.blind | self._blind)
        yield rig
        rig.world.close()
