"""What one worker sends: the simulator's traffic, each event stamped with the time it is due."""

from collections.abc import Callable, Iterator
from itertools import chain

from msgspec.structs import replace

from load.worker.plan import Plan, Shard, Source
from simulator.core.errors import UserError
from simulator.core.messages import Message
from simulator.core.ticks import TICKS_PER_SECOND
from simulator.talent import PROFILES, Size, Table, Traffic

# This share of the changes are new cities, each sent once, so that no later event can hide its loss.
GROWTH = 0.6
# The rate counts handbook events only, and an administrator's command takes as long as thousands of them.
_LEFT_OUT = {"archive": 0, "restore": 0, "contacts": 0}


def read_profile(text: str) -> str:
    if text.lower() not in PROFILES:
        raise UserError(f"there is no profile {text!r}: choose from {', '.join(PROFILES)}")
    return text.lower()


class Events:
    def __init__(
        self, plan: Plan, size: Size, shard: Shard, fit: Callable[[Message], Message] = lambda same: same
    ) -> None:
        self._fit = fit
        self._arrivals = plan.arrivals(shard)
        self._due_ticks = 0
        traffic = Traffic(
            plan.seed,
            plan.profile,
            rates=_LEFT_OUT,
            size=size,
            growth=GROWTH,
            shard=shard,
            clock=lambda: self._due_ticks,
        )
        self._sources: dict[Source, Iterator[object]] = {
            "changes": chain.from_iterable(_opening_then_changes(traffic)),
            "import": Table(plan.seed, replace(size, cities=plan.scheduled()), shard).initial_import(
                traffic.tick
            ),
            "resync": _passes(traffic),
        }

    def from_epoch(self, ticks: int) -> Iterator[tuple[float, Message]]:
        """Due time and event, for a run that begins at that wall-clock time."""
        sources = self._sources
        for due, source in self._arrivals:
            self._due_ticks = ticks + int(due * TICKS_PER_SECOND)
            message = next(sources[source])
            assert type(message) is Message
            yield due, self._fit(message)


def _opening_then_changes(traffic: Traffic) -> Iterator[Iterator[object]]:
    """A generator, so that the countries are stamped only once the run has begun."""
    yield iter(traffic.opening())
    yield traffic


def _passes(traffic: Traffic) -> Iterator[object]:
    while True:
        yield from traffic.talent.reemit(clock=traffic.tick, message_ids=traffic.next_message_id)
        yield next(traffic)  # Talent may hold nothing yet
