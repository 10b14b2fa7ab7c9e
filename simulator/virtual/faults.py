"""How each fault is started and cured in the virtual world."""

from collections.abc import Callable

from simulator.core.actions import Fault, Unavailable, why_not_on
from simulator.faults.kinds import HEALS, FaultName
from simulator.virtual.instance import Instance
from simulator.virtual.world import LEAD_SECONDS, SESSION_SECONDS, World


def cause(world: World, fault: Fault) -> None:
    """Raises Unavailable."""
    reason, steps = why_not_on("virtual", fault), CAUSES.get(HEALS.get(fault.name, fault.name))
    if reason or not steps:
        raise Unavailable(reason or f"the `virtual` stack does not implement {fault.name}")
    steps[fault.name in HEALS](world, world.instances[fault.instance % len(world.instances)])


def _kill(world: World, instance: Instance) -> None:
    if instance.alive:
        instance.kill()
        world.timeouts.append((world.now + SESSION_SECONDS, instance, instance.consumer.close))


def _start(world: World, instance: Instance) -> None:
    if not instance.alive:
        world.instances[world.instances.index(instance)] = world.new_instance()


def _restart(world: World, instance: Instance, *, cleanly: bool) -> None:
    instance.stop() if cleanly else _kill(world, instance)
    _start(world, instance)


def _freeze(world: World, instance: Instance) -> None:
    if instance.alive and not instance.frozen:
        instance.frozen = True
        world.timeouts.append((world.now + SESSION_SECONDS, instance, instance.consumer.close))
        world.timeouts.append((world.now + LEAD_SECONDS, instance, instance.outbox.close))


def _thaw(world: World, instance: Instance) -> None:
    if instance.alive:
        instance.frozen = False
        world.timeouts = [timeout for timeout in world.timeouts if timeout[1] is not instance]


def _cut_connections(world: World, *, stays_up: bool) -> None:
    world.database.up &= stays_up
    for each in world.instances:
        each.cut_connections(during_commit=world.random.random() < 0.3)


def _remove_instance(world: World, _: Instance) -> None:
    if len(world.instances) > 1:
        world.instances.pop().stop()


# Each fault's start, then its cure.
CAUSES: dict[FaultName, list[Callable[[World, Instance], object]]] = {
    "crash": [lambda world, instance: _restart(world, instance, cleanly=False)],
    "restart": [lambda world, instance: _restart(world, instance, cleanly=True)],
    "cut-connections": [lambda world, _: _cut_connections(world, stays_up=True)],
    "kill": [_kill, _start],
    "freeze": [_freeze, _thaw],
    "stop-postgres": [
        lambda world, _: _cut_connections(world, stays_up=False),
        lambda world, _: setattr(world.database, "up", True),
    ],
    "stop-kafka": [
        lambda world, _: setattr(world.broker, "up", False),
        lambda world, _: setattr(world.broker, "up", True),
    ],
    "add-instance": [lambda world, _: world.instances.append(world.new_instance())],
    "remove-instance": [_remove_instance],
    "compact": [lambda world, _: world.broker.compact()],
}
