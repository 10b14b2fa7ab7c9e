"""What one worker sends: the simulator's traffic, each event stamped with the time it is due."""

from collections.abc import Callable, Iterator
from itertools import chain, cycle
from typing import Any

from msgspec.structs import replace

from load.worker.plan import Plan, Shard, Source
from simulator.core.errors import UserError
from simulator.core.messages import Message
from simulator.core.ticks import TICKS_PER_SECOND
from simulator.talent import PROFILES, Size, TalentTables, Traffic

# This share of the changes are new cities, each sent once, so that no later event can hide its loss.
GROWTH = 0.6
# A longer run spreads this many over its length, since each record takes memory when the run is judged.
MOST_NEW_CITIES = 100_000
# The rate counts handbook events only, and an administrator's command takes as long as thousands of them.
_LEFT_OUT = {"archive": 0, "restore": 0, "contacts": 0}


def read_profile(text: str) -> str:
    if text.lower() not in PROFILES:
        raise UserError(f"there is no profile {text!r}: choose from {', '.join(PROFILES)}")
    return text.lower()


class Events:
    """The worker's shards take turns, an event each."""

    def __init__(
        self,
        plan: Plan,
        size: Size,
        worker: Shard,
        fit: Callable[[Message], Message] | None = None,
        shards: int = 0,
    ) -> None:
        """`shards` counts those of all workers, if they have more than one each."""
        self._plan, self._size, self._worker, self._fit = plan, size, worker, fit
        self._due_ticks = 0
        shards = shards or worker[1]
        self._shards = [self._sources((number, shards)) for number in range(worker[0], shards, worker[1])]

    def _sources(self, shard: Shard) -> dict[Source, Iterator[Any]]:
        plan, size = self._plan, self._size
        traffic = Traffic(
            plan.seed,
            plan.profile,
            rates=_LEFT_OUT,
            size=size,
            growth=min(GROWTH, MOST_NEW_CITIES / plan.scheduled()),
            shard=shard,
            clock=lambda: self._due_ticks,
        )
        everything = TalentTables(plan.seed, replace(size, cities=plan.scheduled()), shard)
        return {
            "changes": chain.from_iterable(_opening_then_changes(traffic)),
            "import": everything.initial_import(traffic.tick),
            "resync": _passes(traffic),
        }

    def from_epoch(self, ticks: int) -> Iterator[tuple[float, Message]]:
        """Due time and event, for a run that begins at that wall-clock time."""
        fit = self._fit
        for (due, source), sources in zip(self._plan.arrivals(self._worker), cycle(self._shards)):
            self._due_ticks = ticks + int(due * TICKS_PER_SECOND)
            message = next(sources[source])
            yield due, fit(message) if fit else message


def _opening_then_changes(traffic: Traffic) -> Iterator[Iterator[object]]:
    """A generator, so that the countries are stamped only once the run has begun."""
    yield iter(traffic.opening())
    yield traffic


def _passes(traffic: Traffic) -> Iterator[object]:
    while True:
        yield from traffic.talent.reemit(clock=traffic.tick, message_ids=traffic.next_message_id)
        yield next(traffic)  # Talent may hold nothing yet
