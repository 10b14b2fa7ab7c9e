"""What can be done to a sync besides sending it messages: an operator's actions, and faults."""

import re
from collections.abc import Iterable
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
]  # fmt: skip


class FaultKind(NamedTuple):
    hits: Literal["instance", "postgres", "kafka", "outgoing topics"]
    cure: FaultName | None = None  # it lasts until this is done
    stacks: tuple[str, ...] = ("local", "embedded", "docker", "virtual")  # that can cause it
    stops_server: bool = False


# Random faults are drawn in this order, so a new one goes last.
FAULTS: dict[FaultName, FaultKind] = {
    "crash": FaultKind("instance"),  # kill -9, and start again at once
    "restart": FaultKind("instance"),  # a clean stop, and start again
    "cut-connections": FaultKind("postgres"),
    "kill": FaultKind("instance", "start"),
    "freeze": FaultKind("instance", "thaw"),
    "stop-postgres": FaultKind("postgres", "start-postgres", ("local", "embedded", "virtual"), True),
    "stop-kafka": FaultKind("kafka", "start-kafka", ("local", "virtual"), True),
    "add-instance": FaultKind("instance"),
    "remove-instance": FaultKind("instance"),  # a clean stop of the newest, never of the last one
    "compact": FaultKind("outgoing topics", None, ("local", "docker", "virtual")),
}
HEALED_BY = {name: kind.cure for name, kind in FAULTS.items() if kind.cure}
_KINDS = FAULTS | {cure: FAULTS[name] for name, cure in HEALED_BY.items()}

Point = Literal["polled", "committed", "offsets-committed", "outbox-read", "published"]


class Fault(Struct, frozen=True, omit_defaults=True, tag="fault"):
    """A fault that makes no sense at the time, such as thawing a running sync, does nothing."""

    name: FaultName
    instance: int = 0  # modulo the number of instances
    # On `virtual` the instance first runs until it has just passed this point, if it gets there.
    # A real process is hit wherever it is.
    after: Point | None = None

    def cure(self) -> "Fault | None":
        return Fault(HEALED_BY[self.name], self.instance) if self.name in HEALED_BY else None


class Unavailable(Exception):
    """This stack or target cannot do that; the message says why."""


def require_stack(fault: Fault, stack: str) -> None:
    if stack not in (able := _KINDS[fault.name].stacks):
        raise Unavailable(f"the `{stack}` stack cannot cause {fault.name}; use --stack {able[0]}")


def stop_servers(steps: Iterable[object]) -> bool:
    return any(isinstance(step, Fault) and _KINDS[step.name].stops_server for step in steps)


def read_fault(text: str) -> tuple[FaultName, float | None, float | None]:
    """`NAME [at TIME] [for TIME]`: which fault, when, and for how long. Raises ValueError."""
    name, *clauses = re.split(r" (at|for) ", " ".join(text.lower().split()))
    fault = choose(f"fault {name[:60]!r}", name, _KINDS)
    times = dict(zip(clauses[::2], map(duration_seconds, clauses[1::2]), strict=True))
    if len(times) * 2 < len(clauses):
        raise ValueError("give `at` and `for` once each")
    if "for" in times and fault not in HEALED_BY:
        raise ValueError(f"leave out `for`: {fault} does not last")
    return fault, times.get("at"), times.get("for")
