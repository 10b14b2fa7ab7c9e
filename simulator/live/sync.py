"""A sync on real servers, with our clients of its topics, tables and metrics."""

import math
import time
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING

from simulator.core.actions import Fault
from simulator.core.handbooks import ISO_FIELDS, OUT_TOPIC, Metric
from simulator.live.counters import Counters
from simulator.live.topics import Offsets, Topics
from simulator.proxy.striker import Striker
from simulator.stacks import Stack
from simulator.target import Codec, HeldCodes, ProbeError, Probes, RunNamespace, Target, codes_held_by
from simulator.target.contract.dead_letters import REASON_HEADERS
from simulator.target.scrapes import Scrape

if TYPE_CHECKING:
    from simulator.live.releases import Releases


@dataclass
class ObservedBehaviour:
    """What barriers have learnt of a sync, so that later ones wait no longer than it needs."""

    may_pause: bool = True  # until it is seen to commit past a waiting city
    commits_slowly: bool = False  # its offsets have trailed its work
    commits_early: bool = False  # its work has trailed its offsets
    longest_lag: float = 0  # from an offset to its message's trace, with no fault about
    drops: bool = False  # a trace has been awaited in vain
    retries_long: bool = False  # a city has outlasted the wait, and may still hold its partition
    disturbed_at: float = -math.inf  # by a fault, on the monotonic clock


class LiveSync(ABC):
    stack: Stack | None = None  # None when the servers are the sync's own
    striker: Striker | None = None  # None unless its traffic is read
    releases: "Releases | None" = None  # if the run upgrades it
    pages_lack = ""  # why its metrics may not be those of every instance

    def __init__(self, target: Target) -> None:
        self.target = target
        self.topics = Topics(target, leaders_move=bool(self.stack and self.stack.kafka.brokers > 1))
        self.probes, self.codec = Probes(target), Codec(target)
        self.operator = self.probes  # runs the target's actions
        self.handled: Offsets = {}  # committed for a sync that commits slowly, if an aimed crash comes first
        self.counters = Counters()
        self.observed = ObservedBehaviour()

    def close(self) -> None:
        self.probes.close()
        self.topics.close()

    @abstractmethod
    def ports(self) -> list[int | None]:
        """Of the instances that can answer, for the target's `{port}`."""

    @abstractmethod
    def inject(self, fault: Fault) -> None:
        """Raises Unavailable."""

    @abstractmethod
    def trouble(self, stalled_seconds: float = 0) -> str:
        """Why waiting for it is in vain; empty if it may yet get there."""

    def session_left(self, moment: float | None = None) -> float:
        """For how long from that moment, or now, a dead instance may still hold its partitions."""
        ends = self.observed.disturbed_at + self.target.session_seconds
        return max(0, ends - (moment or time.monotonic()))

    def operating(self) -> AbstractContextManager[None]:
        """Around an operator's command."""
        return nullcontext()

    def pids(self) -> list[int]:
        return []

    def log_names(self) -> tuple[str, ...]:
        return ()

    def log_tails(self) -> str:
        return ""

    def probes_of(self, port: int | None) -> Probes:
        return self.probes

    def metrics(self) -> dict[Metric, float]:
        for port in self.ports():
            self.counters.note(port, self.probes_of(port).metrics(port))
        return self.counters.totals()

    def scrape(self) -> Scrape:
        """Of its first instance. Raises ProbeError."""
        if not (ports := self.ports()) or (scrape := self.probes.scrape(ports[0])) is None:
            raise ProbeError("the sync has no page of metrics")
        return scrape

    def log(self) -> str:
        """Without the target file's secrets. Raises ProbeError."""
        if (text := self.probes.log()) is None:
            raise ProbeError("add logs.command to the target file")
        return self.target.redact(text)

    def log_lack(self) -> str:
        """Why its log may not be that of every instance. Raises ProbeError."""
        return ""

    def rival_consumers(self) -> int:
        """The most members of its group that share one of Talent's topics."""
        held = [{topic for topic, _ in member} for member in self.topics.members(self.target.group)]
        return max(sum(topic in topics for topics in held) for topic in self.topics.incoming)

    def try_probes(self) -> bool:
        """A wrong query or URL is a fault of the set-up, and must show before it can fail a run."""
        nothing = RunNamespace(set())
        self.probes.rows(nothing)
        self.probes.checkpoints(nothing)
        self.probes.waiting(nothing)
        self.probes.unfinished()
        self.probes.dead_letters()
        self.metrics()
        return True

    def letters_lack(self) -> tuple[str, ...]:
        """The parts of a dead letter that the target file says are never written."""
        lacks = self.codec.dead_letters.lacks
        if self.target.settings.sql.dead_letters:
            lacks = set(REASON_HEADERS) - set(self.probes.letter_parts())
        return tuple(part for part in REASON_HEADERS if part in lacks)

    def held_codes(self) -> HeldCodes:
        if (held := self.probes.held_codes()) is not None:
            return held
        coded = [self.target.topic(OUT_TOPIC[kind]) for kind, fields in ISO_FIELDS.items() if fields]
        events = map(self.codec.decode, self.topics.read({}, self.topics.ends(coded)))
        return codes_held_by(events, self.target.contract.handbooks)
