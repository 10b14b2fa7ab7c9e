"""Gives each run a live sync: one of its own, or a long-lived one that runs share."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from itertools import count
from pathlib import Path
from typing import Self

from simulator.core.actions import Fault, kind_of
from simulator.live.rig import LiveRig
from simulator.live.running import RunningSync
from simulator.live.started import StartedSync
from simulator.live.surroundings import possible
from simulator.stacks import Stack, open_stack
from simulator.stacks.cache import say
from simulator.target import Namespace, RunNamespace, Target

# There are 676 codes of two letters. Past this many held codes of all sorts, a shared sync is replaced.
_MOST_HELD_CODES = 600


class LiveRigs:
    """Starts the target on `servers`, or on servers of its own where those will not do."""

    def __init__(self, servers: Stack, target: Target, logs: Path | None = None) -> None:
        self.stack = servers.name
        self._servers, self._target, self._logs = servers, target, logs
        self._sync_logs = (logs / f"sync-{number}.log" for number in count(1)) if logs else None
        self._own_servers, self._sharing = ExitStack(), ExitStack()
        self._shared: StartedSync | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._own_servers:
            self._sharing.close()

    @contextmanager
    def rig(
        self, *, seed: int, instances: int = 1, fresh: bool = True, faults: Sequence[Fault] = ()
    ) -> Iterator[LiveRig]:
        needs = {kind_of(fault.name).needs for fault in possible(faults, self._target, self.stack)} - {None}
        if needs and self._servers.kept:
            self._replace_servers()
        if "link" in needs or (fresh and self._target.isolated):
            with self._start(instances, faults) as sync:
                yield LiveRig(sync, Namespace(self._target.contract))
            return
        if self._shared and not self._shared.sound():
            self.discard_shared()
        try:
            sync = self._shared = self._shared or self._sharing.enter_context(self._start(instances))
            sync.scale(instances)
            held = sync.held_codes()
            rig = LiveRig(sync, RunNamespace(held, self._target.contract, any_code=True))
            yield rig
        except BaseException:
            self.discard_shared()
            raise
        if rig.stuck or len(held) > _MOST_HELD_CODES:
            self.discard_shared()

    def discard_shared(self) -> None:
        self._shared = None
        self._sharing.close()

    def _replace_servers(self) -> None:
        self.discard_shared()
        self._own_servers.close()
        self._servers = self._own_servers.enter_context(open_stack(self.stack, self._logs, private=True))

    @contextmanager
    def _start(self, instances: int, faults: Sequence[Fault] = ()) -> Iterator[StartedSync]:
        if not (self._target.isolated or self._servers.plain_names_free):
            self._replace_servers()
        with (
            self._servers.share() as share,
            closing(StartedSync(self._target, self._servers, share, self._sync_logs, faults)) as sync,
        ):
            sync.create_topics()
            sync.scale(instances)
            sync.surroundings.copy_database()
            try:
                yield sync
            except Exception:
                sync.surroundings.heal()  # for the next run; after Ctrl-C there is none
                raise
            sync.surroundings.heal()


class AttachedRigs:
    """Runs take turns on a sync that is already running, and tidy up after themselves."""

    stack = "target"

    def __init__(self, sync: RunningSync) -> None:
        self._sync = sync
        self._warned = False

    @contextmanager
    def rig(
        self, *, seed: int, instances: int = 1, fresh: bool = True, faults: Sequence[Fault] = ()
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
def open_live_rigs(
    stack_name: str | None, target: Target, logs: Path | None = None
) -> Iterator[LiveRigs | AttachedRigs]:
    if target.starts:
        with (
            open_stack(stack_name, logs, private=not target.isolated) as stack,
            LiveRigs(stack, target, logs) as rigs,
        ):
            yield rigs
        return
    target.require_consent()
    with closing(RunningSync(target)) as sync:
        sync.attach()
        yield AttachedRigs(sync)
