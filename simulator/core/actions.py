"""What can be done to a sync besides sending it messages: an operator's actions, and faults."""

import re
from typing import Literal, NamedTuple

from msgspec import Struct

from simulator.core.durations import duration_seconds
from simulator.core.handbooks import Kind
from simulator.core.words import choose

ActionName = Literal[
    "archive", "restore", "overwrite", "resync-open", "resync-reread", "resync-close", "reconcile"
]


class Action(Struct, frozen=True, omit_defaults=True, tag="action"):
    name: ActionName
    kind: Kind | None = None  # with `id`: the record of an archive, restore or overwrite
    id: str | None = None
    message_id: str | None = None  # the message that an overwrite must use; else the sync chooses


FaultName = Literal[
    "kill", "start", "crash", "restart", "freeze", "thaw", "add-instance", "remove-instance",
    "stop-postgres", "start-postgres", "stop-kafka", "start-kafka", "cut-connections", "compact",
    "hang", "resume", "slow-postgres", "speed-up-postgres", "slow-kafka", "speed-up-kafka",
    "black-hole-postgres", "reach-postgres", "black-hole-kafka", "reach-kafka",
    "read-only-postgres", "writable-postgres", "standby-postgres", "primary-postgres",
]  # fmt: skip
USUAL_RATE = 150_000  # of a slow link, in bytes a second
_REAL = ("local", "embedded", "docker")


class FaultKind(NamedTuple):
    hits: Literal["instance", "postgres", "kafka", "outgoing topics"]
    cure: FaultName | None = None  # it lasts until this is done
    stacks: tuple[str, ...] = (*_REAL, "virtual")  # that can cause it
    # Servers that no other run uses; or those, and a link between them and the sync.
    needs: Literal["own servers", "link"] | None = None
    outage: bool = True  # if not, the sync must go on working while it lasts


FAULTS: dict[FaultName, FaultKind] = {
    "crash": FaultKind("instance"),  # kill -9, and start again at once
    "restart": FaultKind("instance"),  # a clean stop, and start again
    "cut-connections": FaultKind("postgres"),
    "kill": FaultKind("instance", "start"),
    "freeze": FaultKind("instance", "thaw"),
    "stop-postgres": FaultKind("postgres", "start-postgres", ("local", "embedded", "virtual"), "own servers"),
    "stop-kafka": FaultKind("kafka", "start-kafka", ("local", "virtual"), "own servers"),
    "add-instance": FaultKind("instance"),
    "remove-instance": FaultKind("instance"),  # a clean stop of the newest, never of the last one
    "compact": FaultKind("outgoing topics", None, ("local", "docker", "virtual")),
    "hang": FaultKind("instance", "resume", _REAL, outage=False),  # a freeze that the others must get past
    "slow-postgres": FaultKind("postgres", "speed-up-postgres", ("local", "embedded"), "link", outage=False),
    "slow-kafka": FaultKind("kafka", "speed-up-kafka", ("local",), "link", outage=False),
    "black-hole-postgres": FaultKind("postgres", "reach-postgres", ("local", "embedded"), "link"),
    "black-hole-kafka": FaultKind("kafka", "reach-kafka", ("local",), "link"),
    "read-only-postgres": FaultKind("postgres", "writable-postgres", _REAL),
    "standby-postgres": FaultKind("postgres", "primary-postgres", ("local", "embedded"), "link"),
}
HEALED_BY = {name: kind.cure for name, kind in FAULTS.items() if kind.cure}
HEALS = {cure: name for name, cure in HEALED_BY.items()}


def kind_of(name: FaultName) -> FaultKind:
    """A cure is of the kind of its fault."""
    return FAULTS[HEALS.get(name, name)]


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

    def cure(self) -> "Fault | None":
        cure = HEALED_BY.get(self.name)
        return cure and Fault(cure, self.instance, optional=self.optional)


class Unavailable(Exception):
    """This stack or target cannot do that; the message says why."""


def require_stack(fault: Fault, stack: str) -> None:
    if stack not in (able := kind_of(fault.name).stacks):
        raise Unavailable(f"the `{stack}` stack cannot cause {fault.name}; use --stack {able[0]}")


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
