"""The values that pass between the rules, the store and the bus."""

from collections import defaultdict
from functools import partial
from typing import Any, Literal

from msgspec import Struct, field

from reference_sync.contract import COUNTRY_NOT_FOUND, Kind

Headers = tuple[tuple[str, bytes | None], ...]
Fields = dict[str, str | None]  # by their outgoing names, in the order of the table's columns
Origin = Literal["ThirdParty", "ReplayNetwork", "ReplaySchema", "ReplayOverwrite", "Administrator"]
Status = Literal["Synced", "Conflict", "DeadLettered"]
Outcome = Literal[
    "created",
    "updated",
    "auto-restored",
    "skipped-duplicate",
    "skipped-stale",
    "waiting",
    "conflict",
    "dead-lettered",
    "archived",
    "restored",
]
REJECTED: tuple[Outcome, ...] = ("conflict", "dead-lettered")
Counted = Literal["stale_events", "dlq", "auto_restores", "contract_mismatch", "retries"]
IsoCode = tuple[Kind, str, str]  # handbook, field, value
Place = tuple[str, int]  # topic and partition

_by_kind: partial[defaultdict[Kind, Any]] = partial(defaultdict, dict)
ROW_OVERHEAD = 64  # so that empty messages and headers count too


def _size(message: "Raw | Outgoing") -> int:
    """Roughly, in bytes."""
    size = ROW_OVERHEAD + len(message.key or b"") + len(message.value or b"")
    for name, value in message.headers:
        size += ROW_OVERHEAD + len(name) + len(value or b"")
    return size


class Raw(Struct, gc=False):
    """A message as it was received."""

    kind: Kind
    topic: str | None = None  # None for an administrator's action
    partition: int | None = None
    offset: int | None = None
    broker_time: int | None = None
    key: bytes | None = None
    value: bytes | None = None
    headers: Headers = ()
    origin: Origin = "ThirdParty"
    attempt: int = 1
    waiting_id: int | None = None  # its place in the queue, once it has waited

    @property
    def place(self) -> Place:
        return self.topic or "", self.partition or 0

    @property
    def size(self) -> int:
        return _size(self)


class Event(Struct, gc=False):
    """A valid, normalised message."""

    kind: Kind
    message_id: str
    id: str
    at: int
    fields: Fields
    region_name: str | None = None


class Reading(Struct, gc=False):
    """All that could be read from a message: an event, or the problem with it."""

    raw: Raw
    message_id: str | None = None
    id: str | None = None
    event: Event | None = None
    problem: str = ""
    other_contract: bool = False
    warnings: tuple[str, ...] = ()


class Record(Struct, frozen=True, gc=False):
    kind: Kind
    id: str
    fields: Fields
    at: int
    archived: bool = False


class Checkpoint(Struct, frozen=True, gc=False):
    status: Status
    event_id: str
    at: int
    seen_window: int


class Rejection(Struct, frozen=True, gc=False):
    code: str
    text: str

    @property
    def kind(self) -> Literal["Network", "Schema"]:
        """Network errors are retried by the sync itself; Schema errors need a person."""
        return "Network" if self.code == COUNTRY_NOT_FOUND else "Schema"


class Outgoing(Struct, gc=False):
    """An event or a dead letter, in the outbox."""

    topic: str
    key: bytes | None
    value: bytes | None
    headers: Headers = ()
    id: int = 0  # given by the store

    @property
    def size(self) -> int:
        return _size(self)


class Sent(Struct, gc=False):
    """An event as its topic holds it."""

    row: Outgoing
    partition: int
    time: int


class Topic(Struct, frozen=True):
    """An outgoing topic as the broker describes it."""

    id: str = ""  # a topic that is made again has another
    partitions: int = 0
    problem: str = ""  # why nothing may be published to it
    expires: bool = False  # it is not compacted, so it may have lost records


class Published(Struct, frozen=True):
    """An outgoing topic as the database knows it."""

    topic_id: str
    ends: tuple[int, ...]  # by partition

    def is_of(self, topic: Topic) -> bool:
        return (self.topic_id, len(self.ends)) == (topic.id, topic.partitions)


class Position(Struct, frozen=True, gc=False):
    """How far a partition of Talent's is stored; see positions.py."""

    lap: int
    offset: int  # the next to read
    lap_start: int = 0  # kept only in the group's signature


class OffsetGap(Struct, frozen=True):
    """Offsets that had left a partition when the consumer came to them."""

    kind: Kind
    place: Place
    start: int | None  # None if the group had no offset
    end: int


class Waiting(Struct, gc=False):
    raw: Raw  # as it will be tried next
    city_id: str
    country_id: str
    due_at: float  # Unix seconds


class Entry(Struct, gc=False):
    """What became of a message: a line of the journal and of the log."""

    reading: Reading
    outcome: Outcome
    rejection: Rejection | None = None
    event_id: str | None = None  # the MessageId of the event it caused
    last_event_at: int | None = None  # the record's, afterwards
    warnings: tuple[str, ...] = ()

    @property
    def is_news(self) -> bool:
        """A retry that goes on waiting is logged, but not journalled."""
        return self.outcome != "waiting" or self.reading.raw.attempt == 1


class Window(Struct, frozen=True):
    """A resync. Times are Unix seconds."""

    id: int
    opened_at: float
    closed_at: float | None = None
    reread: bool = False


class Wanted(Struct):
    """The part of the state that a batch can depend on."""

    marks: list[str] = []
    ids: defaultdict[Kind, set[str]] = field(default_factory=partial(defaultdict, set))
    codes: set[IsoCode] = set()


class Known(Struct):
    """The answer to `Wanted`. A batch keeps it up to date as it goes."""

    window: int = 0  # the latest resync
    marks: set[str] = set()
    records: defaultdict[Kind, dict[str, Record]] = field(default_factory=_by_kind)
    checkpoints: defaultdict[Kind, dict[str, Checkpoint]] = field(default_factory=_by_kind)
    holders: dict[IsoCode, str] = {}  # the active record that holds each code


class Changes(Struct):
    """All that one transaction writes. Each record and checkpoint is here once, as it ends up."""

    now: float
    records: defaultdict[Kind, dict[str, Record]] = field(default_factory=_by_kind)
    checkpoints: defaultdict[Kind, dict[str, Checkpoint]] = field(default_factory=_by_kind)
    marks: list[str] = []
    kept_marks: list[str] = []  # never expire: their messages would undo an overwrite
    positions: dict[Place, Position] = {}
    outbox: list[Outgoing] = []
    waiting: list[Waiting] = []
    done_waiting: list[int] = []
    new_countries: list[str] = []  # their waiting cities become due at once
    entries: list[Entry] = []
    # By metric, type and code.
    counts: defaultdict[tuple[Counted, Kind, str], int] = field(default_factory=partial(defaultdict, int))
