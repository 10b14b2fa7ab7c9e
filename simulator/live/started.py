"""A sync whose instances we start on our own stack, and the faults that we can do to both."""

import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from threading import RLock
from typing import Any

from simulator.core.actions import Fault
from simulator.core.errors import SetupError
from simulator.core.handbooks import CONTACTS_TOPIC, OUT_TOPIC
from simulator.core.waiting import MissedDeadline, wait_for
from simulator.faults.in_force import InForce
from simulator.faults.kinds import FAULTS, FaultName, kind_of
from simulator.faults.locking import ReplicaLock
from simulator.faults.real import CAUSES, FaultOnInstance, cause
from simulator.live.compaction import compact
from simulator.live.links import Links
from simulator.live.releases import Build, Releases
from simulator.live.sync import LiveSync
from simulator.stacks import Share, Stack
from simulator.stacks.processes import Child, Owner
from simulator.target import Launch, ProbeError, Probes, Site, Target
from simulator.target.builds import as_one_sync
from simulator.target.calls import fetch, kill_commands

# A short deadline is meant for one step, not for a cold start on a busy machine.
_LEAST_START_SECONDS = 30
_REBALANCE_SECONDS = 10


@dataclass
class Instance:
    port: int
    process: Child
    ready_url: str | None
    probes: Probes  # of its build
    frozen: bool = False
    starting: bool = True
    # A server was down while it started, so it may exit as any program would; a supervisor would retry.
    excused: bool = False


def placed(target: Target, stack: Stack, share: Share) -> Target:
    sasl = stack.kafka.sasl
    if target.wants_sasl and not sasl:
        raise SetupError(f"{target.file} asks for a SASL listener, which only --stack local has")
    registry = stack.registry_url() if target.wants_registry else ""
    return target.at(Site(stack.kafka.bootstrap_servers, share.database_url, share.prefix, sasl, registry))


class StartedSync(LiveSync):
    stack: Stack
    share: Share
    links: Links

    def __init__(
        self,
        target: Target,
        stack: Stack,
        share: Share,
        logs: Iterator[Path] | None,
        faults: Sequence[Fault] = (),
    ) -> None:
        """`logs` names a file for each instance's output. `faults` are those to come, all of them possible."""
        self.stack, self.share, self._logs = stack, share, logs
        old = None
        if target.old and any(kind_of(fault.name).hits == "build" for fault in faults):
            old, target = as_one_sync(target.old, target)
        super().__init__(placed(target, stack, share))
        self._owner = Owner()
        self._folder = self._owner.folder()
        self.instances: list[Instance] = []
        self._kept_logs: dict[Path, Path] = {}
        self.lock, self._opened = RLock(), ExitStack()
        self._coming = {fault.name for fault in faults}
        self.in_force = InForce()
        self.prepared: dict[FaultName, Any] = {}
        self.put_off: list[Callable[[], None]] = []  # until PostgreSQL is started again
        links = Links(self.target, stack, share, map(kind_of, self._coming), self._kill_all)
        self.links = self._opened.enter_context(closing(links))
        # With the addresses that the sync is given. The harness keeps the direct ones.
        self.linked_target = links.open(self._owner)
        if links.on_the_wire:  # so that an operator's command has points too
            self.operator, self.striker = Probes(self.linked_target), links.striker
        self.replica_lock: ReplicaLock = self._opened.enter_context(closing(ReplicaLock(share.database_url)))
        if old and (site := self.linked_target.site):
            earlier = Build(old.at(site), Probes(placed(old, stack, share)))
            self.releases = Releases(self, earlier, Build(self.linked_target, self.probes))

    def prepare_faults(self) -> None:
        self.links.learn_functions()
        for name in self._coming & CAUSES.keys():
            if prepare := CAUSES[name].prepare:
                self.prepared[name] = self._opened.enter_context(closing(prepare(self)))

    def close(self) -> None:
        with self._owner, self._opened:
            if self.releases:
                self.releases.close()
            super().close()
            for instance in self.instances:
                instance.process.end()
            for log, kept in self._kept_logs.items():
                self._keep(log, kept)

    def _keep(self, log: Path, file: Path) -> None:
        """A sync may well print its connection string, so its output is kept only without the secrets."""
        with log.open(errors="replace") as raw, file.open("w") as kept:
            while lines := raw.readlines(1 << 20):
                kept.write(self.target.redact("".join(lines)))

    def log_names(self) -> tuple[str, ...]:
        return tuple(file.name for file in self._kept_logs.values())

    def create_topics(self) -> None:
        plain = [*self.topics.incoming, self.target.topic(CONTACTS_TOPIC)]
        compacted = [self.target.topic(name) for name in OUT_TOPIC.values()]
        self.stack.kafka.create_topics(plain, compacted, self.target.letter_topics)
        self.topics.find(plain + self.topics.outgoing)
        # The broker names a new partition's leader a moment before that leader knows of it.
        self.await_start(lambda: bool(self.topics.ends(plain + self.topics.outgoing)), "to have its topics")
        self.topics.start_group()

    def compact_outgoing(self) -> None:
        compact(self.topics, [self.target.topic(name) for name in OUT_TOPIC.values()])

    def scale(self, count: int) -> None:
        """Returns once that many instances are at work. Raises SetupError."""
        self.in_force.instances = count
        if count == len(self.instances):
            return
        while len(self.instances) > count:
            self.remove(leaving=count)
        if not self.instances:
            self.migrate(self.linked_target)
            self.add()  # alone, as it may have to create the tables
            self.await_start(lambda: self.ready() and self._joined(1), "to join its consumer group")
        while len(self.instances) < count:
            self.add()
        self.await_start(lambda: self.ready() and self._joined(count), "to join its consumer group")
        self.await_start(self.try_probes, "to answer")
        if count > 1 and self.stack.kafka.real:
            # One instance may be several members. Some syncs rightly leave all the work to a leader.
            with suppress(MissedDeadline, ProbeError):
                wait_for(lambda: self.rival_consumers() > 1, "a rebalance", _REBALANCE_SECONDS)

    def sound(self) -> bool:
        """Fit for another run."""
        return not self.in_force.faults and len(self.ports()) == len(self.instances)

    def ports(self) -> list[int | None]:
        """Those of the build that was started last come first, as actions go there."""
        instances = sorted(self.instances, key=lambda one: one.probes is not self.probes)
        return [one.port for one in instances if one.process.pid and not one.frozen]

    def probes_of(self, port: int | None) -> Probes:
        return next((one.probes for one in self.instances if one.port == port), self.probes)

    def pids(self) -> list[int]:
        return [pid for one in self.instances if (pid := one.process.pid)]

    def trouble(self, stalled_seconds: float = 0) -> str:
        if not self.lock.acquire(blocking=False):
            return ""  # another thread is in the middle of a fault
        try:
            for one in self.instances:
                code = one.process.exit_code
                if code is not None and not one.excused:
                    how = f"was ended by signal {-code}" if code < 0 else f"exited with code {code}"
                    return self.target.redact(
                        f"{one.process.name} {how}; its log ends:\n{one.process.tail()}"
                    )
                if code is not None and not self._server_is_out():
                    self.start(one)
            return ""
        finally:
            self.lock.release()

    def log(self) -> str:
        if self.target.settings.logs:
            return super().log()
        return self.target.redact(
            "\n".join(log.read_text(errors="replace") for log in self._folder.iterdir())
        )

    def log_tails(self) -> str:
        return self.target.redact(
            "".join(f"\nIts log ends:\n{one.process.tail(6)}" for one in self.instances)
        )

    def inject(self, fault: Fault) -> None:
        with self.lock:
            cause(FaultOnInstance(self, self.instances[fault.instance % len(self.instances)], fault))
            self.in_force.note(fault)
            if fault.name in FAULTS and FAULTS[fault.name].hits_server:
                for instance in self.instances:
                    instance.excused = instance.starting
            self._let_start()

    def _server_is_out(self) -> bool:
        return any(FAULTS[name].outage for name in self.in_force.on_servers())

    def _let_start(self) -> None:
        """So that the next fault hits a sync at work. One that fails to start is left to the next barrier."""
        if not self._server_is_out() and not any(one.frozen for one in self.instances):
            with suppress(SetupError):
                self.await_start(self.ready, "to start")

    def add(self) -> None:
        port, build = self._owner.port(), self.linked_target
        launch = build.launch(port)
        self.instances.append(Instance(port, self._child(build.name, launch), launch.ready_url, self.probes))
        self.start(self.instances[-1])

    def migrate(self, build: Target) -> None:
        if build.settings.start and build.settings.start.migrate:
            self.run_to_its_end("start.migrate", build.settings.start.migrate, build)

    def run_to_its_end(self, setting: str, command: Sequence[str], build: Target) -> None:
        """With the build's variables, in its folder. Raises SetupError."""
        port = self._owner.port()
        launch = replace(build.launch(port), argv=[build.fill(word, port=str(port)) for word in command])
        try:
            self._child(f"{setting} of {build.name}", launch).finish(build.migration_seconds)
        except SetupError as error:
            raise SetupError(self.target.redact(str(error))) from None

    def _child(self, name: str, launch: Launch) -> Child:
        log = self._folder / f"{len(list(self._folder.iterdir()))}.log"
        log.touch()
        self._kept_logs |= {log: next(self._logs)} if self._logs else {}
        return self._owner.child(name, launch.argv, log, launch.env, cwd=launch.folder)

    def remove(self, *, leaving: int) -> None:
        """The newest instance, unless fewer would be left."""
        if len(self.instances) > leaving:
            self.stop(self.instances.pop(), signal.SIGTERM)

    def start(self, instance: Instance) -> None:
        if instance.process.pid:
            return
        instance.process.start()
        instance.frozen, instance.starting, instance.excused = False, True, bool(self.in_force.on_servers())
        self.counters.restart(instance.port)

    def stop(self, instance: Instance, number: int) -> None:
        if instance.process.pid and not instance.frozen:
            with suppress(ProbeError):  # its counters die with it
                self.counters.note(instance.port, instance.probes.metrics(instance.port))
        instance.process.end(number, self.target.deadline)
        instance.frozen = False

    def operating(self) -> AbstractContextManager[None]:
        return self.links.letting_go_for_a_lock() if "hold" in self.in_force else super().operating()

    def _kill_all(self) -> None:
        kill_commands(self.linked_target)
        for instance in self.instances:
            instance.process.signal(signal.SIGKILL)

    def start_all_again(self) -> None:
        """After an aimed crash. Nobody waits for the dead members' sessions, or for a timer's commit."""
        for instance in self.instances:
            instance.process.end()
        self.links.leave_groups()
        with suppress(ProbeError):
            self.topics.commit_at_least(self.handled)
        for instance in self.instances:
            self.start(instance)
        with suppress(SetupError):  # the next barrier tells of it
            self.await_start(lambda: bool(self.links.clients.members), "to join its consumer group")

    def rebalance(self) -> None:
        """As when sessions run out. An instance that is held up cannot join again, so the others get its work."""
        self.links.leave_groups()
        with suppress(MissedDeadline, ProbeError):
            wait_for(lambda: any(self.topics.members(self.target.group)), "a rebalance", _REBALANCE_SECONDS)

    def ready(self) -> bool:
        for one in self.instances:
            if one.starting and one.process.pid and one.ready_url:
                status, _ = fetch(one.ready_url, {}, 5)
                if status != 200:
                    raise ProbeError(f"{one.ready_url} answers with HTTP {status}")
                one.starting = one.excused = False
        return True

    def _joined(self, count: int) -> bool:
        """So that a run's first step meets a sync at work, and a wrong name of its group shows at once."""
        if not self.stack.kafka.real:
            return True
        members = self.topics.members(self.target.group)
        if joined := len(members) >= count and any(members):
            for instance in self.instances:
                instance.starting = False
        return joined

    def await_start(self, condition: Callable[[], bool], what: str, more_seconds: float = 0) -> None:
        problem = ""

        def holds() -> bool:
            nonlocal problem
            if trouble := self.trouble():
                raise SetupError(trouble)
            try:
                problem = ""
                return condition()
            except ProbeError as error:
                problem = f": {error}"
                return False

        try:
            seconds = max(self.target.deadline, _LEAST_START_SECONDS) + more_seconds
            wait_for(holds, f"{self.linked_target.name} {what}", seconds, lenient=True)
        except MissedDeadline as missed:
            raise SetupError(self.target.redact(f"{missed}{problem}") + self.log_tails()) from None
