"""What can be done to a sync besides sending it messages: an operator's actions, and faults."""

import re
from typing import Literal, NamedTuple

from msgspec import Struct

from simulator.core.durations import duration_seconds
from simulator.core.handbooks import Kind
from simulator.core.words import choose
from simulator.faults.kinds import AIMED, FAULTS, HEALED_BY, HEALS, FaultName, kind_of

ActionName = Literal[
    "archive", "restore", "overwrite", "resync-open", "resync-reread", "resync-close", "reconcile"
]


class Action(Struct, frozen=True, omit_defaults=True, tag="action"):
    name: ActionName
    kind: Kind | None = None  # with `id`: the record of an archive, restore or overwrite
    id: str | None = None
    message_id: str | None = None  # the message that an overwrite must use; else the sync chooses


Point = Literal["polled", "committed", "offsets-committed", "outbox-read", "published"]


class Fault(Struct, frozen=True, omit_defaults=True, tag="fault"):
    """A fault that makes no sense at the time, such as thawing a running sync, does nothing."""

    name: FaultName
    instance: int = 0  # modulo the number of instances
    # On `virtual` the instance first runs until it has just passed this point, if it gets there.
    # A real process is hit wherever it is.
    after: Point | None = None
    rate: int | None = None  # of a slow link, in bytes a second
    optional: bool = False  # left out unless the target file asks for it
    at: str | None = None  # the point on the wire that it is aimed at, from the start of its step
    error: str | None = None  # of a refusal

    @property
    def watches(self) -> bool:
        return self.name in (*AIMED, "strike-each-point")

    @property
    def keeps_offsets(self) -> bool:
        """It brings back no message of an earlier round, even if the sync has yet to commit that."""
        return HEALS.get(self.name, self.name) in AIMED or not kind_of(self.name).disturbs

    def cure(self) -> "Fault | None":
        cure = HEALED_BY.get(self.name)
        return Fault(cure, self.instance, optional=self.optional) if cure else None


class Unavailable(Exception):
    """This stack or target cannot do that; the message says why."""


def why_not_on(stack: str, fault: Fault) -> str:
    able = kind_of(fault.name).stacks
    return "" if stack in able else f"the `{stack}` stack cannot cause {fault.name}; use --stack {able[0]}"


class FaultSpec(NamedTuple):
    """A fault as people write it: `NAME [to RATE] [at TIME] [for TIME]`."""

    name: FaultName
    rate: int | None = None
    at: float | None = None
    seconds: float | None = None


def read_fault(text: str) -> FaultSpec:
    """Raises ValueError."""
    typed, *rest = re.split(r" (to|at|for) ", " ".join(text.split()), flags=re.IGNORECASE)
    name = choose(f"fault {typed[:60]!r}", typed, [*FAULTS, *HEALS])
    clauses = dict(zip(map(str.lower, rest[::2]), rest[1::2], strict=True))
    if len(clauses) * 2 < len(rest):
        raise ValueError("give `to`, `at` and `for` once each")
    if "for" in clauses and name not in HEALED_BY:
        raise ValueError(f"leave out `for`: {name} does not last")
    if "to" in clauses and not name.startswith("slow-"):
        raise ValueError("leave out `to`: only a slow link has a rate")
    at, seconds = (duration_seconds(clauses[word]) if word in clauses else None for word in ("at", "for"))
    return FaultSpec(name, _read_rate(clauses["to"]) if "to" in clauses else None, at, seconds)


def _read_rate(text: str) -> int:
    # A small b is bits to some and bytes to others.
    found = re.fullmatch(r"(\d{1,9}(?:\.\d{1,9})?) ?([kKM]?)B/s", text)
    rate = round(float(found[1]) * 1000 ** ("", "k", "m").index(found[2].lower())) if found else 0
    if not 1000 <= rate <= 10**9:
        raise ValueError(f"{text[:60]!r} is not a rate from 1kB/s to 1000MB/s, with a capital B for bytes")
    return rate
