"""Takes a started sync from its old build to its new one and back.

A step runs in a thread of its own, so that Talent goes on sending during a migration. Whatever else a run does
first waits for the step's end. Nothing is judged here: what each step met is recorded as a `Release`.
"""

import math
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from signal import SIGTERM
from threading import Event
from typing import TYPE_CHECKING, NamedTuple

from simulator.core.actions import Unavailable
from simulator.core.errors import SetupError
from simulator.core.history import Release
from simulator.core.waiting import CALL_OFF, MissedDeadline, wait_for
from simulator.faults.kinds import FAULTS, FaultName
from simulator.target import ProbeError, Probes, Target

if TYPE_CHECKING:
    from simulator.live.started import Instance, StartedSync

_REBALANCE_SECONDS = 15


class Build(NamedTuple):
    target: Target  # with the addresses that its instances are given
    probes: Probes


class Releases:
    def __init__(self, sync: "StartedSync", old: Build, new: Build) -> None:
        """The sync begins with the old build."""
        self._sync, self._old, self._new = sync, old, new
        self._call_off = Event()
        self._pool = ThreadPoolExecutor(1, initializer=CALL_OFF.set, initargs=(self._call_off,))
        self._untold: list[Future[Release]] = []
        self.failed = False
        self._use(old)

    def close(self) -> None:
        self._call_off.set()
        self._pool.shutdown()
        self._old.probes.close()
        self._new.probes.close()

    def begin(self, step: FaultName) -> None:
        """Raises Unavailable."""
        if self.failed:
            return
        if why := self._why_not(step):
            raise Unavailable(why)
        self._untold.append(self._pool.submit(self._take, Release(step)))

    def await_step(self) -> None:
        wait_for(lambda: all(each.done() for each in self._untold), "a step of an upgrade", math.inf)

    def ended(self) -> list[Release]:
        """The steps since the last call."""
        self.await_step()
        untold, self._untold = self._untold, []
        return [each.result() for each in untold]

    def _why_not(self, step: FaultName) -> str:
        # Stopping every instance is the end of whatever ails one.
        cured = ("instance",) if step in ("upgrade", "rollback") else ()
        for fault in self._sync.in_force.faults:
            kind = FAULTS[fault.name]
            if kind.hits not in cured and (kind.outage or kind.hits == "instance"):
                return f"{fault.name} is still in force"
        if step in ("rollback", "remove-old-build") and not self._running(self._new):
            return "no earlier step has started the new build"
        if step == "remove-old-build" and not self._running(self._old):
            return "no instance of the old build is left"
        return ""

    def _take(self, release: Release) -> Release:
        steps: dict[FaultName, Callable[[Release], None]] = {
            "upgrade": self._upgrade,
            "rollback": self._roll_back,
            "add-new-build": self._add_new,
            "remove-old-build": self._remove_old,
        }
        with self._sync.lock:
            try:
                steps[release.step](release)
            except SetupError as error:
                self.failed, release.failure = True, str(error)
        self._sync.observed.disturbed_at = time.monotonic()
        return release

    def _upgrade(self, release: Release) -> None:
        count = self._stop_all(release)
        self._sync.migrate(self._new.target)
        self._start(self._new, count)

    def _roll_back(self, release: Release) -> None:
        count, new = self._stop_all(release), self._new.target
        if undo := new.settings.upgrade.migrate_back:
            self._sync.run_to_its_end("upgrade.migrate_back", undo, new)
        try:
            self._start(self._old, count)
        except SetupError as refusal:
            # As the team would, go forward again. The rest of the run shows whether the try did harm.
            release.refusal = str(refusal)
            self._stop(self._running(self._old))
            self._sync.migrate(new)
            self._start(self._new, count)

    def _add_new(self, release: Release) -> None:
        sync = self._sync
        sync.migrate(self._new.target)
        others = self._start(self._new, 1)

        def shares_every_topic() -> bool:
            release.shared = self._shared_topics(others) if self._running(self._old) else []
            return len(release.shared) == len(sync.topics.incoming)

        with suppress(MissedDeadline, ProbeError):  # some syncs rightly leave all the work to a leader
            wait_for(shares_every_topic, "a rebalance", _REBALANCE_SECONDS, lenient=True)

    def _remove_old(self, release: Release) -> None:
        self._stop(self._running(self._old)[:1])

    def _shared_topics(self, others: set[str]) -> list[str]:
        held: dict[bool, set[str]] = {True: set(), False: set()}
        for member, places in self._sync.topics.assignment().items():
            held[member in others].update(topic for topic, _ in places)
        return sorted(self._sync.target.default_topics.get(name, name) for name in held[True] & held[False])

    def _running(self, build: Build) -> list["Instance"]:
        return [one for one in self._sync.instances if one.probes is build.probes]

    def _use(self, build: Build) -> None:
        self._sync.linked_target = build.target
        self._sync.probes = self._sync.operator = build.probes

    def _stop(self, instances: list["Instance"]) -> None:
        for instance in instances:
            self._sync.stop(instance, SIGTERM)
            self._sync.instances.remove(instance)

    def _stop_all(self, release: Release) -> int:
        """How many there were."""
        count = len(self._sync.instances)
        self._stop([*self._sync.instances])
        if (
            self._sync.links.clients.members
        ):  # a link has seen them, so nobody waits for a killed one's session
            self._sync.links.leave_groups()
        with suppress(ProbeError):
            release.unsent = self._sync.probes.unfinished() or 0
        return count

    def _start(self, build: Build, count: int) -> set[str]:
        """Gives the members that the group had before, among which a killed instance lingers."""
        sync = self._sync
        others, running = set(sync.topics.assignment()), len(sync.instances)

        def at_work() -> bool:
            own = [places for member, places in sync.topics.assignment().items() if member not in others]
            return sync.ready() and len(own) >= len(sync.instances) - running and (any(own) or running > 0)

        self._use(build)
        # The new build may migrate as it starts.
        more = sync.target.session_seconds + (sync.target.migration_seconds if build is self._new else 0)
        for _ in range(count):
            sync.add()
            sync.await_start(at_work, "to start and join its consumer group", more)
            sync.instances[-1].starting = False
        return others
