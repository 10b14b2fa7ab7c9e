"""Three Apache Kafka brokers as child processes, and the loss of one of them.

Each has its own work, so that a fault hits the same thing in every run:

    1   is the controller, and the address that clients start from. It is never killed.
    2   coordinates groups and transactions, and shares the lead of Talent's topics with 1.
    3   leads the outgoing and dead-letter topics. Its followers fetch through a link, which can hold them back
        while the sync still reads its messages and commits its offsets.
"""

import signal
import socket
import struct
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import wait
from contextlib import suppress
from pathlib import Path
from typing import Any

from confluent_kafka import ElectionType, KafkaException
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from simulator.core.actions import Unavailable
from simulator.core.errors import SetupError
from simulator.core.handbooks import PARTITIONS
from simulator.core.waiting import MissedDeadline, wait_for
from simulator.proxy.link import Link
from simulator.stacks.local_kafka import LocalKafka, Member
from simulator.stacks.processes import LOOPBACK, Owner
from simulator.stacks.servers import CLIENT_DEFAULTS, Broker

CONTROLLER, COORDINATOR, LEADER = NODES = 1, 2, 3
_SETTINGS: dict[str, str | int] = {
    "default.replication.factor": len(NODES),
    "offsets.topic.replication.factor": len(NODES),
    "transaction.state.log.replication.factor": len(NODES),
    "min.insync.replicas": 2,
    "transaction.state.log.min.isr": 2,
    # Only a fault moves a leader or drops a follower, however busy the machine is.
    "auto.leader.rebalance.enable": "false",
    "broker.session.timeout.ms": 600_000,
    "replica.lag.time.max.ms": 600_000,
    # A broker that starts is soon back at work.
    "broker.heartbeat.interval.ms": 500,
    "replica.fetch.backoff.ms": 50,
    "replica.fetch.wait.max.ms": 250,
}
_SECONDS = 120
_QUIET_SECONDS = 1  # with no write, after which the leader has answered all that it is going to
_MOST_QUIET_WAIT = 5  # since traffic may go on
_UNREGISTER_BROKER = 64


class LocalCluster(Broker):
    brokers = len(NODES)

    def __init__(self, owner: Owner, folder: Path, logs: Path) -> None:
        """The brokers are not yet started."""
        folder.mkdir()
        self._folder, self._controller_port = folder, owner.port()
        self._nodes: dict[int, LocalKafka] = {}
        advertised, self._leaders_port = owner.port(), owner.port()
        for id in NODES:
            ports = (advertised, self._leaders_port) if id == LEADER else (port := owner.port(), port)
            first = self._nodes.get(CONTROLLER)
            member = Member(id, self._controller_port, ports, _SETTINGS, first.sasl if first else None)
            self._nodes[id] = LocalKafka(owner, folder / str(id), logs, member=member)
        first = self._nodes[CONTROLLER]
        super().__init__(first.bootstrap_servers, f"{first.version}, three brokers", first.sasl)
        self._link = Link(advertised, self._leaders_port)
        self._killed: int | None = None
        self._held_at: dict[str, int] | None = None  # the size of each topic that the leader leads
        self._events: set[str] = set()
        self._letters: set[str] = set()

    def close(self) -> None:
        self._link.close()

    def launch(self) -> None:
        for node in self._nodes.values():
            node.process.start()

    def await_start(self) -> None:
        for node in self._nodes.values():
            node.start()
        self._await(lambda seen: len(seen.brokers) == len(NODES), "three brokers to join")
        # Kafka would make these on first use, and on any broker.
        inner = dict.fromkeys(("__consumer_offsets", "__transaction_state"), "compact")
        self._create([_topic(name, policy, [COORDINATOR]) for name, policy in inner.items()])

    def stop(self) -> None:
        raise Unavailable("a scenario can stop Kafka, or lose one of three brokers, but not both")

    def create_topics(
        self, plain: Iterable[str], compacted: Iterable[str] = (), letters: Iterable[str] = ()
    ) -> None:
        events, rejected = set(compacted), set(letters)
        self._events |= events
        self._letters |= rejected
        shared = [(COORDINATOR, CONTROLLER)[number % 2] for number in range(PARTITIONS)]
        self._create(
            [
                *(_topic(name, "delete", shared) for name in plain),
                *(_topic(name, "compact", [LEADER] * PARTITIONS) for name in events),
                *(_topic(name, "delete", [LEADER] * PARTITIONS) for name in rejected),
            ]
        )

    def hold_followers(self) -> None:
        self._refuse_if(self._killed is not None)
        self._link.black_hole(True)
        self._held_at = self._held_at or self._sizes()

    def release_followers(self) -> None:
        self._link.black_hole(False)
        self._held_at = None

    def kill(self, id: int, seconds: float) -> None:
        """Returns once the others lead in its place. A held leader first gets `seconds` to be written to."""
        if id == self._killed:
            return
        self._refuse_if(self._killed is not None or (self._held_at is not None and id != LEADER))
        if self._held_at is not None:
            self._await_writes(self._held_at, seconds)
        self._nodes[id].process.end(signal.SIGKILL)
        self._killed = id
        if id == LEADER:
            self._link.lead_to(self._leaders_port)  # or what was held would still arrive
            self.release_followers()
        self._unregister(id)
        self._await(
            lambda seen: (
                all(it.leader >= 0 and it.leader != id for it in _partitions(seen) if len(it.isrs) > 1)
                and id not in seen.brokers
            ),
            "the other brokers to take over",
        )

    def revive(self, id: int) -> None:
        """Returns once it has caught up, and has its work back."""
        if id != self._killed:
            return
        self._nodes[id].start()
        self._killed = None

        def leads_again(seen: Any) -> bool:
            if id not in seen.brokers or any(len(it.isrs) < len(it.replicas) for it in _partitions(seen)):
                return False
            if all(it.leader == it.replicas[0] for it in _partitions(seen)):
                return True
            admin = self._new_admin()
            wait([admin.elect_leaders(ElectionType.PREFERRED)], _SECONDS)
            return False

        self._await(leads_again, f"broker {id} to catch up")

    def _refuse_if(self, ailing: bool) -> None:
        if ailing:
            raise Unavailable("another broker is dead or held back, and the cluster can spare only one")

    def _sizes(self) -> dict[str, int]:
        """From the leader's disk, since it tells clients only of what its followers have too."""
        data = self._folder / str(LEADER) / "data"
        return {
            name: sum(file.stat().st_size for file in data.glob(f"{name}-[0-9]*/*.log"))
            for name in self._events | self._letters
        }

    def _await_writes(self, before: Mapping[str, int], seconds: float) -> None:
        """An event at best, but the sync may be waiting for the answer to a dead letter."""
        last, since = self._sizes(), time.monotonic()

        def quiet_for() -> float:
            nonlocal last, since
            if (sizes := self._sizes()) != last:
                last, since = sizes, time.monotonic()
            return time.monotonic() - since

        def has_an_event() -> bool:
            quiet_for()
            return any(last[name] > before[name] for name in self._events)

        with suppress(MissedDeadline):
            wait_for(has_an_event, "an event", seconds, lenient=True)
        if last == before:
            raise Unavailable("the sync wrote nothing to the leader while its followers were held back")
        with suppress(MissedDeadline):
            wait_for(lambda: quiet_for() > _QUIET_SECONDS, "the writes to end", _MOST_QUIET_WAIT)

    def _unregister(self, id: int) -> None:
        """Tells the controller what it would else learn at the end of a session. librdkafka has no such call."""
        # Its key, version, correlation id, no client id and no tags; then the broker, and no tags.
        request = struct.pack(">hhihbib", _UNREGISTER_BROKER, 0, 0, -1, 0, id, 0)
        with socket.create_connection((LOOPBACK, self._controller_port), _SECONDS) as controller:
            controller.sendall(len(request).to_bytes(4) + request)
            controller.recv(1)

    def _new_admin(self) -> AdminClient:
        """An old one keeps stale leader epochs."""
        return AdminClient({**CLIENT_DEFAULTS, "bootstrap.servers": self.bootstrap_servers})

    def _await(self, condition: Callable[[Any], bool], what: str) -> None:
        def holds() -> bool:
            with suppress(KafkaException):
                return condition(self._new_admin().list_topics(timeout=2))
            return False

        try:
            wait_for(holds, what, _SECONDS)
        except MissedDeadline as missed:
            tail = self._nodes[CONTROLLER].process.tail()
            raise SetupError(f"{missed}; the controller's log ends:\n{tail}") from None


def _topic(name: str, policy: str, leaders: list[int]) -> NewTopic:
    replicas = [[leader, *(id for id in NODES if id != leader)] for leader in leaders]
    return NewTopic(name, len(leaders), replica_assignment=replicas, config={"cleanup.policy": policy})


def _partitions(seen: Any) -> list[Any]:
    return [partition for topic in seen.topics.values() for partition in topic.partitions.values()]
