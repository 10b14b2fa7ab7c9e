"""Gives each run a world: a sync of its own, or a long-lived one that runs take in turn.

A world has a topic prefix, a database, links and instances. It shares Kafka and PostgreSQL with the others, unless
its faults would be felt there. It then has that server alone, so an outage is real and still only its own.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path
from threading import Lock
from typing import NamedTuple, Self

from simulator.core.actions import Fault
from simulator.core.machine import Processor, free_gigabytes, usable_cores
from simulator.core.rig import Fresh, Need
from simulator.core.waiting import wait_for
from simulator.faults.kinds import kind_of
from simulator.faults.real import possible
from simulator.live.rig import LiveRig, setup_of
from simulator.live.running import RunningSync
from simulator.live.started import StartedSync
from simulator.stacks import Share, Stack, open_stack
from simulator.stacks.cache import say
from simulator.stacks.local import open_postgres
from simulator.target import Namespace, RunNamespace, Target

# There are 676 codes of two letters. Past this many held codes of all sorts, a shared sync is replaced.
_MOST_HELD_CODES = 600
_JOBS_A_CORE = 4  # since a world mostly waits
_MOST_JOBS = 16


class _Shared(NamedTuple):
    sync: StartedSync
    opened: ExitStack


class _Queue:
    """First come, first served, so that the longest cases still begin first."""

    def __init__(self) -> None:
        self.tickets: list[object] = []

    @contextmanager
    def turn(self, at_once: Callable[[], int]) -> Iterator[None]:
        self.tickets.append(ticket := object())
        try:
            wait_for(lambda: ticket in self.tickets[: at_once()], "a turn", math.inf)
            yield
        finally:
            self.tickets.remove(ticket)


class LiveWorlds:
    """Starts the target on `servers`, or on servers of its own where those will not do. Threads may share it."""

    def __init__(self, servers: Stack, target: Target, logs: Path | None = None) -> None:
        self.stack, self.setup = servers.name, setup_of(target, servers)
        self._servers, self._target, self._logs = servers, target, logs
        # Not a generator, which two threads could not ask at once.
        self._sync_logs = map(lambda number: logs / f"sync-{number}.log", count(1)) if logs else None  # noqa: C417
        self._own_servers = count(1)
        self._lock = Lock()
        self._plain_names_free = servers.plain_names_free
        self._idle: list[_Shared] = []
        self._shared = 0  # idle, in use or starting
        self._to_start, self._to_share, self._processor = _Queue(), _Queue(), Processor()
        self._has_started = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close_idle()

    def jobs(self, asked: int | None) -> int:
        """Two copies with one database would mix their records, and two with one port would not start."""
        builds = [build for build in (self._target, self._target.old) if build]
        if not all(build.takes("database_url", "database_name") for build in builds):
            return 1
        gigabytes = 1 if self._target.isolated else 2  # without a prefix, each world has a Kafka too
        suited = min(_JOBS_A_CORE * usable_cores(), _MOST_JOBS, int(free_gigabytes() / gigabytes))
        return asked or (max(1, suited) if all(build.takes("port") for build in builds) else 1)

    def lacks(self, needs: Sequence[Need], faults: Sequence[Fault], instances: int) -> str:
        if "timings" in needs and not self._servers.kafka.real:
            return f"timings on the {self.stack} stack would mean nothing; use --stack local"
        return ""

    @contextmanager
    def rig(
        self, *, seed: int, instances: int = 1, fresh: Fresh = True, faults: Sequence[Fault] = ()
    ) -> Iterator[LiveRig]:
        faults = possible(faults, self._target, self.stack)
        disturbs = any(
            kind.link or kind.alone or kind.wire for kind in (kind_of(fault.name) for fault in faults)
        )
        upgrades = any(kind_of(fault.name).hits == "build" for fault in faults)
        if disturbs or upgrades or fresh == "always" or (fresh and self._target.isolated):
            if not self._target.takes("port"):
                self.close_idle()
            with self._start(instances, faults) as sync:
                yield LiveRig(sync, Namespace(self._target.contract))
            if sync.releases and sync.releases.failed:
                with self._start(1):  # one that cannot start on an empty database either is set up wrong
                    pass
            return
        shared, fit = self._take_shared(instances), False
        try:
            shared.sync.scale(instances)
            held = shared.sync.held_codes()
            yield (rig := LiveRig(shared.sync, RunNamespace(held, self._target.contract, any_code=True)))
            fit = not rig.stuck and len(held) <= _MOST_HELD_CODES and shared.sync.sound()
        finally:
            if fit:
                self._idle.append(shared)
            else:
                self._discard(shared.opened)

    def close_idle(self) -> None:
        with self._lock:
            idle, self._idle = self._idle, []
        with ExitStack() as closed:
            for shared in idle:
                closed.callback(self._discard, shared.opened)

    def _discard(self, opened: ExitStack) -> None:
        with opened, self._lock:
            self._shared -= 1

    def _take_shared(self, instances: int) -> _Shared:
        """Another is started only for a core that would else be idle, since a start may cost more than many runs."""

        def take() -> _Shared | ExitStack | None:
            room = self._processor.has_room() and not self._to_start.tickets
            with self._lock:
                if self._idle:
                    return self._idle.pop()
                if self._shared < usable_cores() or room:
                    self._shared += 1
                    return ExitStack()
            return None

        with self._to_share.turn(lambda: 1):
            while isinstance(taken := wait_for(take, "a sync to be free", math.inf), _Shared):
                if taken.sync.sound():
                    return taken
                self._discard(taken.opened)
            self._processor = Processor()  # which has yet to see this start
        try:
            return _Shared(taken.enter_context(self._start(instances)), taken)
        except BaseException:
            self._discard(taken)
            raise

    @contextmanager
    def _start(self, instances: int, faults: Sequence[Fault] = ()) -> Iterator[StartedSync]:
        with ExitStack() as opened:
            # The very first is alone, as its command may build the sync, or show that it cannot start.
            with self._to_start.turn(lambda: usable_cores() if self._has_started else 1):
                servers, share = opened.enter_context(self._servers_for(faults))
                sync = StartedSync(self._target, servers, share, self._sync_logs, faults)
                opened.enter_context(closing(sync))
                sync.create_topics()
                sync.scale(instances)
                self._has_started = True
            sync.prepare_faults()
            yield sync

    @contextmanager
    def _servers_for(self, faults: Sequence[Fault]) -> Iterator[tuple[Stack, Share]]:
        kinds = [kind_of(fault.name) for fault in faults]
        alone = {kind.hits for kind in kinds if kind.alone}
        stack = "cluster" if any(kind.cluster for kind in kinds) else self.stack
        if stack == "cluster" and any(kind.needs_one_broker for kind in kinds):
            stack, alone = "local", alone | {"kafka"}
        if not self._target.isolated and "kafka" not in alone and not self._take_plain_names():
            alone.add("kafka")
        logs = self._logs / f"servers-{next(self._own_servers)}" if self._logs and alone else None
        with ExitStack() as opened:
            servers = self._servers
            if "kafka" in alone:
                servers = opened.enter_context(open_stack(stack, logs, private=True))
            share = opened.enter_context(servers.share())
            if alone == {"postgres"}:
                servers = replace(servers, postgres=opened.enter_context(open_postgres(logs)))
                share = replace(share, database_url=servers.postgres.create_database(share.database))
            yield servers, share

    def _take_plain_names(self) -> bool:
        with self._lock:
            free, self._plain_names_free = self._plain_names_free, False
        return free


class RunningWorld:
    """Runs take turns on a sync that is already running, and tidy up after themselves."""

    stack = "target"

    def __init__(self, sync: RunningSync) -> None:
        self._sync, self.setup = sync, setup_of(sync.target, None)
        self._warned = False

    def jobs(self, asked: int | None) -> int:
        """One run's waiting city may hold up another's messages, and its counts would be taken for the other's."""
        return 1

    def lacks(self, needs: Sequence[Need], faults: Sequence[Fault], instances: int) -> str:
        """Known before any test record is written to someone else's sync."""
        if any(kind_of(fault.name).wire for fault in faults):
            return (
                "a running sync hides its traffic, so no fault can be aimed; give the target file a [start]"
            )
        needed = dict.fromkeys(fault.name for fault in faults if not fault.optional)
        if absent := [f"faults.{name}" for name in needed if name not in self._sync.target.settings.faults]:
            return f"add {', '.join(absent)} to the target file"
        if instances > 1 and self._sync.rival_consumers() < instances:
            return f"run {instances} instances of the sync, each with partitions of Talent's topics"
        return ""

    def close_idle(self) -> None:
        """It is not ours to close."""

    @contextmanager
    def rig(
        self, *, seed: int, instances: int = 1, fresh: Fresh = True, faults: Sequence[Fault] = ()
    ) -> Iterator[LiveRig]:
        self._sync.target.require_consent()
        self._sync.attach()
        rig = LiveRig(self._sync, RunNamespace(self._sync.held_codes(), self._sync.target.contract))
        try:
            yield rig
        finally:
            self._sync.heal()
            if not rig.archive_own_records() and not self._warned:
                self._warned = True
                why = "failed" if "archive" in rig.target.settings.actions else "is not set"
                say(f"Test records stay active, and hold their ISO codes: actions.archive {why}.")


@contextmanager
def open_live_worlds(
    stack_name: str | None, target: Target, logs: Path | None = None
) -> Iterator[LiveWorlds | RunningWorld]:
    if target.starts:
        with (
            open_stack(stack_name, logs, private=not target.isolated) as stack,
            LiveWorlds(stack, target, logs) as worlds,
        ):
            yield worlds
        return
    target.require_consent()
    with closing(RunningSync(target)) as sync:
        sync.attach()
        yield RunningWorld(sync)
