"""The reference's operator commands, run against the virtual world."""

from collections import Counter

from reference_sync.operations import Declined
from reference_sync.policy import Policy
from reference_sync.ports import StoreDown
from simulator.core.actions import Action
from simulator.core.handbooks import SOURCE_TOPIC, Kind
from simulator.core.history import Acted
from simulator.virtual.broker import raw_of
from simulator.virtual.database import MemoryStore
from simulator.virtual.instance import Tally
from simulator.virtual.world import World

_CLOSE_SECONDS = 60


class VirtualOperator:
    def __init__(self, world: World) -> None:
        self._world = world
        # A command is a process of its own, so what it counts never reaches the service's metrics.
        store, watcher = MemoryStore(world.database), Tally(Counter())
        writer = world.parts.writer(store, Policy(), world.clock, world.random, watcher)
        self._operations = world.parts.operations(writer)

    def act(self, action: Action, at: float) -> Acted:
        try:
            return Acted(action, at, "done", candidates=self._run(action))
        except Declined as reason:
            return Acted(action, at, "refused", str(reason))
        except StoreDown as trouble:
            return Acted(action, at, "error", str(trouble))
        finally:
            self._world.wake()

    def _run(self, action: Action) -> tuple[tuple[Kind, str], ...]:
        operations, world = self._operations, self._world
        match action:
            case Action(name="archive" | "restore", kind=str() as kind, id=str() as record_id):
                operations.set_archived(kind, [record_id], action.name == "archive")
            case Action(name="overwrite", kind=str() as kind, id=str() as record_id):
                sent = map(raw_of, world.broker.read(SOURCE_TOPIC.get(kind, ""), {}))
                messages = [*(raw for id, raw in world.database.journal if id == record_id), *sent]
                chosen = operations.choose_overwrite(kind, record_id, messages, action.message_id)
                operations.overwrite([chosen], messages)
            case Action(name="resync-open"):
                operations.open_resync()
            case Action(name="resync-reread"):
                operations.reread(
                    [raw_of(one) for topic in SOURCE_TOPIC.values() for one in world.broker.read(topic, {})]
                )
            case Action(name="resync-close"):
                operations.open_window()
                self._await_the_group()
                operations.close_resync()
            case Action(name="reconcile"):
                return tuple((record.kind, record.id) for record in operations.reconcile().candidates)
            case _:
                raise Declined(f"{action.name} needs a record")
        return ()

    def _await_the_group(self) -> None:
        world, deadline = self._world, self._world.now + _CLOSE_SECONDS
        world.run_until_idle()
        while world.broker.behind:
            if world.now >= deadline:
                raise Declined(f"{world.broker.backlog()} messages are not consumed yet")
            world.advance(deadline)
            world.run_until_idle()
