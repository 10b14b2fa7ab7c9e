"""How each fault is started and cured on real servers, for a sync that the harness starts."""

import signal
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from simulator.core.actions import Fault, Unavailable, why_not_on
from simulator.faults.hanging import hang
from simulator.faults.kinds import FAULTS, HEALS, USUAL_RATE, FaultName, kind_of
from simulator.proxy.link import Link
from simulator.stacks.local_cluster import COORDINATOR, LEADER, LocalCluster
from simulator.stacks.local_postgres import LocalPostgres
from simulator.stacks.standby import Standby
from simulator.target import Target

if TYPE_CHECKING:
    from simulator.live.started import Instance, StartedSync


class FaultOnInstance(NamedTuple):
    sync: "StartedSync"
    instance: "Instance"
    fault: Fault

    @property
    def link(self) -> Link:
        return self.sync.links.to[kind_of(self.fault.name).hits]

    @property
    def cluster(self) -> LocalCluster:
        if not isinstance(kafka := self.sync.stack.kafka, LocalCluster):
            raise Unavailable("it needs three brokers; use --stack cluster")
        return kafka


class Cause(NamedTuple):
    start: Callable[[FaultOnInstance], object]
    cure: Callable[[FaultOnInstance], object] = lambda _: None
    # Runs once the sync has made its tables, before any message. What it gives is closed with the sync.
    prepare: Callable[["StartedSync"], Any] | None = None


def why_not(fault: Fault, target: Target, stack: str) -> str:
    start = target.settings.start
    if fault.optional and not (start and HEALS.get(fault.name, fault.name) in start.optional_faults):
        return "it is optional, and start.optional_faults of the target file does not ask for it"
    if kind_of(fault.name).hits == "build" and not target.old:
        return "it needs the old build: give `synclab run` its target file with --from"
    return why_not_on(stack, fault)


def possible(faults: Iterable[Fault], target: Target, stack: str) -> list[Fault]:
    """A world has three brokers or one, and three if any of these needs them."""
    able = [fault for fault in faults if not why_not(fault, target, stack)]
    cluster = any(kind_of(fault.name).cluster for fault in able)
    return [fault for fault in able if not (cluster and kind_of(fault.name).needs_one_broker)]


def cause(hit: FaultOnInstance) -> None:
    """Raises Unavailable."""
    sync, fault = hit.sync, hit.fault
    name, kind = HEALS.get(fault.name, fault.name), kind_of(fault.name)
    if reason := why_not(fault, sync.target, sync.stack.name):
        raise Unavailable(reason)
    how = CAUSES.get(name)
    if (
        not how
        or (kind.link and kind.hits not in sync.links.to)
        or (how.prepare and name not in sync.prepared)
    ):
        raise Unavailable(f"the `{sync.stack.name}` stack is not set up for {fault.name}")
    if kind.wire and (reason := sync.links.hidden()):
        raise Unavailable(reason)
    sync.replica_lock.await_writers(len(sync.ports()))
    if fault.name == name:
        how.start(hit)
    elif name in sync.in_force or not kind.hits_server:
        how.cure(hit)


def _restart(hit: FaultOnInstance, number: int) -> None:
    hit.sync.stop(hit.instance, number)
    hit.sync.start(hit.instance)


def _kill(hit: FaultOnInstance) -> None:
    hit.sync.stop(hit.instance, signal.SIGKILL)
    if "black-hole-kafka" in hit.sync.in_force and not hit.sync.pids():
        hit.sync.links.to["kafka"].cut()  # or the events that it was sending would still arrive


def _release(hit: FaultOnInstance) -> None:
    assert hit.sync.releases
    hit.sync.releases.begin(hit.fault.name)


def _lock_replica(hit: FaultOnInstance) -> None:
    target = hit.sync.linked_target
    hit.sync.replica_lock.take(map(target.fill, target.settings.sql.replica.values()))


def _freeze(hit: FaultOnInstance, frozen: bool) -> None:
    hit.instance.frozen = frozen and bool(hit.instance.process.pid)
    hit.instance.process.signal(signal.SIGSTOP if hit.instance.frozen else signal.SIGCONT)


def _hang(hit: FaultOnInstance) -> None:
    if hit.instance.process.pid and not hit.instance.frozen:
        hang(hit.instance.process, hit.sync.share.database_url)
        hit.instance.frozen = True


def _start_postgres(hit: FaultOnInstance) -> None:
    hit.sync.stack.postgres.start()
    while hit.sync.put_off:
        hit.sync.put_off.pop(0)()


def _cut_connections(hit: FaultOnInstance) -> None:
    if "stop-postgres" not in hit.sync.in_force:
        hit.sync.stack.postgres.cut_connections(hit.sync.share.database)


def _read_only(hit: FaultOnInstance, on: bool) -> None:
    sync = hit.sync
    sync.put_off.append(lambda: sync.stack.postgres.set_read_only(sync.share.database, on))
    if "stop-postgres" not in sync.in_force:
        sync.put_off.pop()()


def _lead_to_standby(hit: FaultOnInstance) -> None:
    standby: Standby = hit.sync.prepared[hit.fault.name]
    standby.start()
    hit.link.lead_to(standby.port)


def _slow(hit: FaultOnInstance, rate: int | None) -> None:
    hit.link.rate = rate


def _struck(hit: FaultOnInstance) -> None:
    """The strike itself is made on the wire."""
    if not (striker := hit.sync.links.striker).outcome():
        came = ", ".join(f"`{point.name}`" for point in striker.passed() if point.saves)
        raise Unavailable(f"the point `{hit.fault.at}` did not come; those that did: {came or 'none'}")


def _start_after_crash(hit: FaultOnInstance) -> None:
    _struck(hit)
    hit.sync.start_all_again()


def _loss_of(broker: int) -> Cause:
    return Cause(
        lambda hit: hit.cluster.kill(broker, hit.sync.target.deadline), lambda hit: hit.cluster.revive(broker)
    )


_SLOW = Cause(lambda hit: _slow(hit, hit.fault.rate or USUAL_RATE), lambda hit: _slow(hit, None))
_BLACK_HOLE = Cause(lambda hit: hit.link.black_hole(True), lambda hit: hit.link.black_hole(False))
CAUSES: dict[FaultName, Cause] = {
    "crash": Cause(lambda hit: _restart(hit, signal.SIGKILL)),
    "restart": Cause(lambda hit: _restart(hit, signal.SIGTERM)),
    "cut-connections": Cause(_cut_connections),
    "kill": Cause(_kill, lambda hit: hit.sync.start(hit.instance)),
    "freeze": Cause(lambda hit: _freeze(hit, True), lambda hit: _freeze(hit, False)),
    "stop-postgres": Cause(lambda hit: hit.sync.stack.postgres.stop(), _start_postgres),
    "stop-kafka": Cause(lambda hit: hit.sync.stack.kafka.stop(), lambda hit: hit.sync.stack.kafka.start()),
    "add-instance": Cause(lambda hit: hit.sync.add()),
    "remove-instance": Cause(lambda hit: hit.sync.remove(leaving=1)),
    "compact": Cause(lambda hit: hit.sync.compact_outgoing()),
    "lock-replica": Cause(_lock_replica, lambda hit: hit.sync.replica_lock.release()),
    **{name: Cause(_release) for name, kind in FAULTS.items() if kind.hits == "build"},
    "hang": Cause(_hang, lambda hit: _freeze(hit, False)),
    "slow-postgres": _SLOW,
    "slow-kafka": _SLOW,
    "black-hole-postgres": _BLACK_HOLE,
    "black-hole-kafka": _BLACK_HOLE,
    "read-only-postgres": Cause(lambda hit: _read_only(hit, True), lambda hit: _read_only(hit, False)),
    "standby-postgres": Cause(
        _lead_to_standby,
        lambda hit: hit.link.lead_to(hit.sync.stack.postgres.port),
        lambda sync: Standby(cast(LocalPostgres, sync.stack.postgres), sync.share.database),
    ),
    "crash-before": Cause(_start_after_crash),
    "crash-after": Cause(_start_after_crash),
    "lose-request": Cause(_struck),
    "lose-answer": Cause(_struck),
    "refuse": Cause(_struck),
    "hold": Cause(_struck, lambda hit: hit.sync.links.release()),
    "rebalance": Cause(lambda hit: hit.sync.rebalance()),
    "strike-each-point": Cause(lambda _: None),
    "kill-leader": _loss_of(LEADER),
    "kill-coordinator": _loss_of(COORDINATOR),
    "hold-followers": Cause(
        lambda hit: hit.cluster.hold_followers(), lambda hit: hit.cluster.release_followers()
    ),
}
