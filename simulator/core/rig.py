"""A sync with its servers, as a scenario's runner is handed it: virtual or live, ours or theirs."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Literal, Protocol

from simulator.core.actions import Action, Fault
from simulator.core.handbooks import Metric
from simulator.core.history import Acted, Injected, Readers, Round, Seen, Setup
from simulator.core.messages import Message

Fresh = bool | Literal["always"]
# A process has a log and a page of metrics. Timings need a real broker too.
Need = Literal["a process", "timings"]


class Rig(Protocol):
    """Speaks the default wire format. A sync's misbehaviour is never raised: it shows in what is returned."""

    setup: Setup

    def now(self) -> float:
        """Seconds since the run began."""

    def send(self, messages: Sequence[Message]) -> list[Message]:
        """Block until the broker has them, and return them with partition, offset and timestamp.

        Does not wait for the sync. Never called while Kafka is stopped.
        """

    def act(self, action: Action) -> Acted:
        """Run an operator's command to its end. The sync may be working meanwhile."""

    def aim(self, fault: Fault) -> None:
        """Watch for its point from now on. It is still to be injected."""

    def inject(self, fault: Fault) -> Injected:
        """Cause or end a fault. A server that is started again answers when this returns.

        One that was aimed is waited for, as long as the sync has work left.
        """

    def pass_time(self, seconds: float) -> None:
        """Let the sync run that long."""

    def settle(self, *, drain: bool) -> Seen:
        """Wait for the barriers and look. A retrying city counts as settled unless `drain` is set.

        Never called while a lasting fault is unhealed.
        """

    def await_commits(self) -> None:
        """Before a round with a fault, which would else bring back messages of rounds that are over."""

    def renew_metrics(self) -> None:
        """Before a run that limits a count, since a cached page may still lack the run before."""

    def await_metric(self, metric: Metric, at_least: float) -> dict[Metric, float]:
        """Give a page of metrics that may be cached time to show that growth. Returns what was read anew."""

    def fence(self) -> Round | None:
        """Close a run whose outbox is unseen with a newer event on each key; None if there is no need."""

    def late_outputs(self) -> list[Message]:
        """After a fence, block until more is published; empty once the target's deadline has passed."""

    def read_log(self, topic: str, start: Mapping[int, int]) -> list[Message]:
        """What a new consumer would now read from an outgoing topic, from these offsets (else its start)."""

    def talent_readers(self) -> Readers | None:
        """None if the downstream groups cannot be seen."""


class Worlds(Protocol):
    """Open servers, or none, that give each run a world: a sync with its topics and database, as a rig."""

    stack: str
    setup: Setup  # as far as it is known with no sync started

    def jobs(self, asked: int | None) -> int:
        """How many rigs may be out at once, each in a thread of its own. None asks what suits the machine."""

    def lacks(self, needs: Sequence[Need], faults: Sequence[Fault], instances: int) -> str:
        """Why a run with these should not even begin, with what to do about it; empty if it can."""

    def close_idle(self) -> None:
        """End the syncs that wait for another run, so that they take nothing from one that is timed."""

    def rig(
        self, *, seed: int, instances: int = 1, fresh: Fresh = True, faults: Sequence[Fault] = ()
    ) -> AbstractContextManager[Rig]:
        """A sync that knows none of the run's records.

        `fresh` asks for an empty sync of its own. Without it, runs take turns on a sync and are kept apart
        by unique ids and codes. So they do on one that is already running, and on one that takes no prefix,
        unless "always" pays for a Kafka of its own. `faults` are those that the run will inject, since some
        need servers or links of their own, which are made before the sync starts.
        """
