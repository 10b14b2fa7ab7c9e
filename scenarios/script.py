"""A scenario ready to run. Files, captures and the search all come down to this, and it can be saved again.

Talent has already spoken: generated traffic, deletions and re-emissions are plain messages here.
Any step can be left out and the rest still runs, which shrinking relies on.
"""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from simulator.core.actions import Action, Fault
from simulator.core.expectations import Expectation
from simulator.core.handbooks import Kind
from simulator.core.messages import Message


class Wait(Struct, frozen=True):
    seconds: float


class Drain(Struct, frozen=True):
    """Wait until no city is waiting: retries run to their end."""


class ReplayDeadLetters(Struct, frozen=True):
    """Send matching dead letters that were not yet replayed to their source topics, one at a time."""

    kind: Kind | None = None
    id: str | None = None
    code: str | None = None


Move = Literal["register", "replace", "edit", "receive", "fail", "crash", "resume", "cancel"]


class Subscription(Struct, frozen=True):
    """One move of a simulated downstream."""

    name: str
    move: Move
    topics: tuple[str, ...] = ()  # to register for
    every: float | None = None  # seconds between packets; None for one on each change
    after: int = 0  # deltas applied before a `fail` or `crash`


class Burst(Struct, frozen=True):
    """Steps with no barrier between them."""

    steps: tuple[Message | Action | Fault | Wait, ...]


Step = Message | Action | Fault | Wait | Burst | Drain | ReplayDeadLetters | Subscription | Expectation


class Script(Struct, frozen=True):
    """A barrier follows each step, unless a lasting fault is unhealed. A run ends healed and drained."""

    name: str
    steps: tuple[Step, ...]
    seed: int = 0  # for the virtual scheduler
    instances: int = 1
    covers: tuple[str, ...] = ()
    description: str = ""
    tags: tuple[str, ...] = ()
    known_failure: str = ""  # the ticket of the bug for which it is expected to fail
    failing_checks: tuple[str, ...] = ()  # that this bug fails
    failing_lines: tuple[int, ...] = ()  # of the expectations that it fails
    verbatim: tuple[Message, ...] = ()  # of `raw` steps and dumps: their ids are not just words for ids

    @property
    def faults(self) -> list[Fault]:
        return [part for part in self.parts() if isinstance(part, Fault)]

    @property
    def messages(self) -> list[Message]:
        return [part for part in self.parts() if isinstance(part, Message)]

    def parts(self) -> Iterator[Step]:
        return (part for step in self.steps for part in (step.steps if isinstance(step, Burst) else (step,)))
