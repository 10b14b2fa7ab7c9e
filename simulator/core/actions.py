"""What can be done to a sync besides sending it messages: an operator's actions, and faults."""

from typing import Literal

from msgspec import Struct

from simulator.core.handbooks import Kind

ActionName = Literal[
    "archive", "restore", "overwrite", "resync-open", "resync-reread", "resync-close", "reconcile"
]


class Action(Struct, frozen=True, omit_defaults=True, tag="action"):
    name: ActionName
    kind: Kind | None = None  # with `id`: the record of an archive, restore or overwrite
    id: str | None = None
    message_id: str | None = None  # the message that an overwrite must use; else the sync chooses


FaultName = Literal[
    "kill",  # kill -9; the instance stays down until `start`
    "start",
    "crash",  # kill -9, and start again at once
    "restart",  # a clean stop, and start again
    "freeze",
    "thaw",
    "add-instance",
    "remove-instance",  # a clean stop of the newest instance, never of the last one
    "stop-postgres",
    "start-postgres",
    "stop-kafka",
    "start-kafka",
    "cut-connections",  # to the database
    "compact",  # returns once the outgoing topics hold one event a key
]

# Faults that last, each with the one that ends it.
HEALED_BY: dict[FaultName, FaultName] = {
    "kill": "start",
    "freeze": "thaw",
    "stop-postgres": "start-postgres",
    "stop-kafka": "start-kafka",
}

Point = Literal["polled", "committed", "offsets-committed", "outbox-read", "published"]


class Fault(Struct, frozen=True, omit_defaults=True, tag="fault"):
    """A fault that makes no sense at the time, such as thawing a running sync, does nothing."""

    name: FaultName
    instance: int = 0  # modulo the number of instances
    # On `virtual` the instance first runs until it has just passed this point, if it gets there.
    # A real process is hit wherever it is.
    after: Point | None = None
