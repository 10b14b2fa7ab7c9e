"""Every fault, declared once. The names that scenarios, flags and target files accept follow from this table."""

from typing import TYPE_CHECKING, Literal, NamedTuple

USUAL_RATE = 150_000  # of a slow link, in bytes a second
_OUR_KAFKA = ("local", "cluster")  # where the harness runs that server itself
_OUR_POSTGRES = (*_OUR_KAFKA, "embedded")
_REAL, _REAL_KAFKA = (*_OUR_POSTGRES, "docker"), (*_OUR_KAFKA, "docker")


class FaultKind(NamedTuple):
    hits: Literal["instance", "postgres", "kafka", "outgoing topics", "a request", "build", "nothing"]
    cure: str | None = None  # it lasts until this is done
    stacks: tuple[str, ...] = (*_REAL, "virtual")  # that can cause it
    link: bool = False  # it needs one between the sync and the server that it hits
    alone: bool = False  # it needs that server to itself, or other worlds would feel it
    outage: bool = True  # if not, the sync must go on working while it lasts
    cluster: bool = False  # it needs three brokers
    wire: bool = False  # it needs links to both servers, and what passes on them

    @property
    def hits_server(self) -> bool:
        return self.hits in ("postgres", "kafka", "a request")

    @property
    def disturbs(self) -> bool:
        return self.hits not in ("outgoing topics", "nothing")

    @property
    def needs_one_broker(self) -> bool:
        return self.wire or (self.hits == "kafka" and (self.link or self.alone) and not self.cluster)


FAULTS = {
    "crash": FaultKind("instance"),  # kill -9, and start again at once
    "restart": FaultKind("instance"),  # a clean stop, and start again
    "cut-connections": FaultKind("postgres"),
    "kill": FaultKind("instance", "start"),
    "freeze": FaultKind("instance", "thaw"),
    "stop-postgres": FaultKind("postgres", "start-postgres", (*_OUR_POSTGRES, "virtual"), alone=True),
    "stop-kafka": FaultKind("kafka", "start-kafka", (*_OUR_KAFKA, "virtual"), alone=True),
    "add-instance": FaultKind("instance"),
    "remove-instance": FaultKind("instance"),  # a clean stop of the newest, never of the last one
    "compact": FaultKind("outgoing topics", None, (*_OUR_KAFKA, "docker", "virtual")),
    "hang": FaultKind("instance", "resume", _REAL, outage=False),  # a freeze that the others must get past
    "slow-postgres": FaultKind("postgres", "speed-up-postgres", _OUR_POSTGRES, link=True, outage=False),
    "slow-kafka": FaultKind("kafka", "speed-up-kafka", _OUR_KAFKA, link=True, outage=False),
    "black-hole-postgres": FaultKind("postgres", "reach-postgres", _OUR_POSTGRES, link=True),
    "black-hole-kafka": FaultKind("kafka", "reach-kafka", _OUR_KAFKA, link=True),
    "read-only-postgres": FaultKind("postgres", "writable-postgres", _REAL),
    "standby-postgres": FaultKind("postgres", "primary-postgres", _OUR_POSTGRES, link=True, alone=True),
    "kill-leader": FaultKind("kafka", "start-leader", _OUR_KAFKA, alone=True, outage=False, cluster=True),
    "kill-coordinator": FaultKind(
        "kafka", "start-coordinator", _OUR_KAFKA, alone=True, outage=False, cluster=True
    ),
    "hold-followers": FaultKind("kafka", "release-followers", _OUR_KAFKA, alone=True, cluster=True),
    "crash-before": FaultKind("instance", None, _OUR_KAFKA, wire=True),
    "crash-after": FaultKind("instance", None, _OUR_KAFKA, wire=True),  # and before the answer
    "lose-request": FaultKind("a request", None, _OUR_KAFKA, wire=True),
    "lose-answer": FaultKind("a request", None, _OUR_KAFKA, wire=True),
    "refuse": FaultKind("a request", None, _OUR_KAFKA, wire=True),
    "hold": FaultKind("a request", "release", _OUR_KAFKA, wire=True),
    "rebalance": FaultKind("instance", None, _OUR_KAFKA, wire=True),  # every member is put out of its group
    "strike-each-point": FaultKind("nothing", None, _OUR_KAFKA, wire=True),  # its scenario is a flow
    "lock-replica": FaultKind("postgres", "unlock-replica", _REAL),  # writes to its tables wait
    # The steps of an upgrade. A run that has one begins with the old build.
    "upgrade": FaultKind("build", None, _REAL_KAFKA),
    "rollback": FaultKind("build", None, _REAL_KAFKA),
    "add-new-build": FaultKind("build", None, _REAL_KAFKA),
    "remove-old-build": FaultKind("build", None, _REAL_KAFKA),
}
AIMED = ("crash-before", "crash-after", "lose-request", "lose-answer", "refuse", "hold")  # each at a point
HEALED_BY = {name: kind.cure for name, kind in FAULTS.items() if kind.cure}
HEALS = {cure: name for name, cure in HEALED_BY.items()}

if TYPE_CHECKING:
    FaultName = str
else:
    FaultName = Literal[(*FAULTS, *HEALS)]


def kind_of(name: FaultName) -> FaultKind:
    """A cure is of the kind of its fault."""
    return FAULTS[HEALS.get(name, name)]
