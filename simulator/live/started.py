"""A sync whose instances we start on our own stack, and the faults that we can do to both."""

import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from threading import RLock

from simulator.core.actions import HEALS, Fault, Unavailable, kind_of
from simulator.core.errors import SetupError
from simulator.core.handbooks import CONTACTS_TOPIC, OUT_TOPIC
from simulator.core.waiting import MissedDeadline, wait_for
from simulator.live.compaction import compact
from simulator.live.hanging import hang
from simulator.live.surroundings import Surroundings, require_possible
from simulator.live.sync import LiveSync
from simulator.stacks import Share, Stack
from simulator.stacks.processes import Child, Owner
from simulator.target import ProbeError, Site, Target
from simulator.target.calls import fetch

# A short deadline is meant for one step, not for a cold start on a busy machine.
_LEAST_START_SECONDS = 30
_REBALANCE_SECONDS = 10


@dataclass
class _Instance:
    port: int
    process: Child
    ready_url: str | None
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

    def __init__(
        self,
        target: Target,
        stack: Stack,
        share: Share,
        logs: Iterator[Path] | None,
        faults: Sequence[Fault] = (),
    ) -> None:
        """`logs` names a file for each instance's output. `faults` are those to come."""
        super().__init__(placed(target, stack, share))
        self.stack, self._share, self._logs = stack, share, logs
        self._owner = Owner()
        self._folder = self._owner.folder()
        self._instances: list[_Instance] = []
        self._kept_logs: dict[Path, Path] = {}
        self.surroundings = Surroundings(stack, share, self._owner, self.target, faults)
        self._lock = RLock()

    def close(self) -> None:
        with self._owner, closing(self.surroundings):
            super().close()
            for instance in self._instances:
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
        plain = [*self.topics.incoming, self.target.topic(CONTACTS_TOPIC), *self.target.letter_topics]
        compacted = [self.target.topic(name) for name in OUT_TOPIC.values()]
        self.stack.kafka.create_topics(plain, compacted)
        self.topics.find(plain + compacted)
        self.topics.start_group()

    def scale(self, count: int) -> None:
        """Returns once that many instances are at work. Raises SetupError."""
        if count == len(self._instances):
            return
        while len(self._instances) > count:
            self._stop(self._instances.pop(), signal.SIGTERM)
        if not self._instances:
            self._add()  # alone, as it may have to create the tables
            self._await(lambda: self._ready() and self._joined(1), "to join its consumer group")
        while len(self._instances) < count:
            self._add()
        self._await(lambda: self._ready() and self._joined(count), "to join its consumer group")
        self._await(self.try_probes, "to answer")
        if count > 1 and self.stack.kafka.real:
            # One instance may be several members. Some syncs rightly leave all the work to a leader.
            with suppress(MissedDeadline, ProbeError):
                wait_for(lambda: self.rival_consumers() > 1, "a rebalance", _REBALANCE_SECONDS)

    def sound(self) -> bool:
        """Fit for another run."""
        return not self.surroundings.in_force and all(
            one.process.pid and not one.frozen for one in self._instances
        )

    def ports(self) -> list[int | None]:
        return [one.port for one in self._instances if one.process.pid and not one.frozen]

    def pids(self) -> list[int]:
        return [pid for one in self._instances if (pid := one.process.pid)]

    def trouble(self, stalled_seconds: float = 0) -> str:
        if not self._lock.acquire(blocking=False):
            return ""  # another thread is in the middle of a fault
        try:
            for one in self._instances:
                code = one.process.exit_code
                if code is not None and not one.excused:
                    how = f"was ended by signal {-code}" if code < 0 else f"exited with code {code}"
                    return self.target.redact(
                        f"{self.target.name} {how}; its log ends:\n{one.process.tail()}"
                    )
                if code is not None and not self.surroundings.outage:
                    self._start(one)
            return ""
        finally:
            self._lock.release()

    def log(self) -> str:
        if self.target.settings.logs:
            return super().log()
        return self.target.redact(
            "\n".join(log.read_text(errors="replace") for log in self._folder.iterdir())
        )

    def log_tails(self) -> str:
        return self.target.redact(
            "".join(f"\nIts log ends:\n{one.process.tail(6)}" for one in self._instances)
        )

    def inject(self, fault: Fault) -> None:
        require_possible(fault, self.target, self.stack.name)
        with self._lock:
            instance = self._instances[fault.instance % len(self._instances)]
            match fault.name:
                case "kill":
                    self._stop(instance, signal.SIGKILL)
                case "start" if not instance.process.pid:
                    self._start(instance)
                case "crash" | "restart":
                    self._stop(instance, signal.SIGKILL if fault.name == "crash" else signal.SIGTERM)
                    self._start(instance)
                case "hang" if instance.process.pid and not instance.frozen:
                    hang(instance.process, self._share.database_url)
                    instance.frozen = True
                case "freeze" | "thaw" | "resume":
                    instance.frozen = fault.name == "freeze" and bool(instance.process.pid)
                    instance.process.signal(signal.SIGSTOP if instance.frozen else signal.SIGCONT)
                case "add-instance":
                    self._add()
                case "remove-instance" if len(self._instances) > 1:
                    self._stop(self._instances.pop(), signal.SIGTERM)
                case name if kind_of(name).hits in ("postgres", "kafka"):
                    self.surroundings.inject(fault)
                    if name not in HEALS:
                        self._excuse_starters()
                case "compact":
                    compact(self.topics, [self.target.topic(name) for name in OUT_TOPIC.values()])
                case other if other not in ("start", "hang", "remove-instance"):
                    raise Unavailable(f"the `{self.stack.name}` stack does not implement {fault.name}")
            self._let_start()

    def _let_start(self) -> None:
        """So that the next fault hits a sync at work. One that fails to start is left to the next barrier."""
        if not self.surroundings.outage and not any(one.frozen for one in self._instances):
            with suppress(SetupError):
                self._await(self._ready, "to start")

    def _add(self) -> None:
        port = self._owner.port()
        launch = self.surroundings.target.launch(port)
        log = self._folder / f"{len(list(self._folder.iterdir()))}.log"
        log.touch()
        self._kept_logs |= {log: next(self._logs)} if self._logs else {}
        process = self._owner.child(self.target.name, launch.argv, log, launch.env, cwd=launch.folder)
        self._instances.append(_Instance(port, process, launch.ready_url))
        self._start(self._instances[-1])

    def _start(self, instance: _Instance) -> None:
        instance.process.start()
        instance.frozen, instance.starting, instance.excused = False, True, bool(self.surroundings.in_force)
        self.counters.restart(instance.port)

    def _stop(self, instance: _Instance, number: int) -> None:
        if instance.process.pid and not instance.frozen:
            with suppress(ProbeError):  # its counters die with it
                self.counters.note(instance.port, self.probes.metrics(instance.port))
        instance.process.end(number, self.target.deadline)
        instance.frozen = False

    def _excuse_starters(self) -> None:
        for instance in self._instances:
            instance.excused = instance.starting

    def _ready(self) -> bool:
        for one in self._instances:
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
            for instance in self._instances:
                instance.starting = False
        return joined

    def _await(self, condition: Callable[[], bool], what: str) -> None:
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
            seconds = max(self.target.deadline, _LEAST_START_SECONDS)
            wait_for(holds, f"{self.target.name} {what}", seconds, lenient=True)
        except MissedDeadline as missed:
            raise SetupError(self.target.redact(f"{missed}{problem}") + self.log_tails()) from None
