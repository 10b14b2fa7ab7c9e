"""What the service needs from a store, a bus, a clock and whoever watches it.

No call may block without a time limit. The type of an error selects what happens next: `Contention` is
tried again at once, and an `Outage` is waited out. Neither ever causes a dead letter (R11).
Where a call takes a `limit` and a `size`, it gives at most `limit` rows and stops once they reach `size` bytes.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Protocol

from reference_sync.contract import Kind
from reference_sync.model import (
    Changes,
    Known,
    OffsetGap,
    Outgoing,
    Place,
    Position,
    Published,
    Raw,
    Record,
    Sent,
    Topic,
    Wanted,
    Window,
)

Clock = Callable[[], float]  # Unix seconds


class OperatorError(Exception):
    """A wrong setting or command, or a server that cannot be reached at the start."""


class Outage(Exception):
    """A server cannot be used now. The failed call may or may not have taken effect."""


class StoreDown(Outage):
    pass


class BusDown(Outage):
    pass


class Contention(StoreDown):
    """Another writer got in the way and the transaction was rolled back; a fresh read may succeed."""


class Refused(BusDown):
    """The broker is up, but would not take this record."""

    def __init__(self, row: Outgoing, reason: str, *, too_large: bool) -> None:
        super().__init__(f"{row.topic}: {reason}")
        self.row, self.too_large = row, too_large


class Transaction(Protocol):
    def due(self, now: float, limit: int, size: int) -> list[Raw]:
        """Waiting cities to try again: those whose country came, in arrival order, then by due time."""

    def load(self, wanted: Wanted, marked_since: float) -> Known:
        """All that is wanted and exists. Older marks count as gone. `save` may write only what was asked for."""

    def records(self, kind: Kind, after: str, limit: int) -> list[Record]:
        """The next ones by id, archived ones too."""

    def advance(self, positions: Mapping[Place, Position]) -> dict[Place, Position]:
        """Store each that is further than the stored one. Returns those that were stored before."""

    def save(self, changes: Changes) -> None: ...

    def meanwhile(self, chores: Iterator[object]) -> None:
        """Short steps to take while waiting for the server, up to the commit. Any may be left undone."""


Work = Callable[[Transaction], Changes]


class Outbox(Protocol):
    """One relay's view of the outbox. Every method may raise StoreDown, which also ends the lead."""

    def lead(self) -> bool:
        """Become or stay the one relay, without waiting. A dead or frozen leader loses the lead."""

    def read(self, limit: int, size: int, skip_topics: Collection[str], seconds: int) -> list[Outgoing]:
        """The oldest committed rows. There is no cursor: a row that commits late is still found.

        Only from a database that takes writes: a standby may hold rows that newer events have followed.
        The lead then lasts through `seconds` of silence.
        """

    def delete(
        self, rows: Sequence[Outgoing], moves: Mapping[str, tuple[Published, Published]] = ...
    ) -> None:
        """In the same commit, each topic that is stored as the first of its pair becomes the second."""

    def rows_of(self, topic: str, keys: Sequence[bytes]) -> list[Outgoing]: ...

    def published(self) -> dict[str, Published]: ...

    def save_published(self, topic: str, published: Published) -> None: ...


class Store(Protocol):
    """Every method may raise StoreDown."""

    def transaction(
        self, kinds: Collection[Kind], rehearsal: Work | None = None
    ) -> AbstractContextManager[Transaction]:
        """Commits on a clean exit. No other writer commits to these handbooks meanwhile.

        While it waits for its turn, a store may run `rehearsal` and write some of those changes early.
        `save` then raises Contention unless it is given them again.
        """

    def next_due(self) -> float | None:
        """When the first waiting city is due. Also the cheapest way to see that the store answers."""

    def positions(self) -> dict[Place, Position]:
        """Only from a database that takes writes: a standby that lags has lost nothing."""

    def latest_window(self) -> Window | None: ...

    def save_window(self, window: Window) -> None: ...

    def unseen(self, window: int) -> list[Record]:
        """Active records that no message has shown since that window opened, by handbook and id."""

    def count_records(self) -> dict[Kind, int]:
        """The active ones."""


class Consumer(Protocol):
    """A member of the group. Offsets move only through `commit`."""

    # For its partitions, what the group's last commit was signed with, or `sign` was given since.
    signed: dict[Place, Position]
    gaps: list[OffsetGap]  # that polls have found; whoever reports them empties it
    upcoming: list[Raw]  # what the next polls will probably give

    def poll(self, limit: int, seconds: float, size: int = ...) -> list[Raw]:
        """What has arrived, waiting that long at most for the first message. Never raises for an outage."""

    def commit(self, *, wait: bool = True) -> None:
        """Commit past all that was polled and not given back. On BusDown, call it again later.

        Without `wait` the commit follows at once, and before its partitions go to another member. It covers
        nothing that is polled meanwhile. If it fails, a later call raises BusDown.
        """

    def sign(self, positions: Mapping[Place, Position]) -> None:
        """The database has committed these. Commits carry them from now on."""

    def rewind(self, place: Place, offset: int) -> None:
        """Read on from there, unsigned. On BusDown nothing has changed."""

    def give_back(self, messages: Sequence[Raw]) -> None:
        """Rewind their partitions to the first of them, and fetch nothing from those until `resume`."""

    def resume(self) -> None: ...

    def check(self) -> None:
        """Raise BusDown unless the broker answers and has Talent's topics, and the group has this member."""


class Publisher(Protocol):
    def take_over(self, seconds: float = ...) -> None:
        """Shut out every earlier publisher, unless that is already done. Raises BusDown.

        From then on, a flush may take `seconds`.
        """

    def publish(self, rows: Sequence[Outgoing]) -> dict[Place, int]:
        """In order, and all or none. Raises BusDown or Refused, and never makes the broker create a topic.

        Returns only when readers can see them, with the new ends of their partitions.
        """

    def resign(self) -> None:
        """Drop whatever is unsent. `take_over` must come before the next `publish`."""


class Topics(Protocol):
    """The outgoing ones. Every method may raise BusDown."""

    def describe(self, partitions: Mapping[str, int]) -> dict[str, Topic]:
        """All of them. One that is missing has a problem for now, and is created, with its former `partitions`."""

    def ends(self, topic: str, partitions: int) -> tuple[int, ...]: ...

    def read(self, topic: str, starts: Sequence[int], ends: Sequence[int]) -> Iterator[Sent]:
        """Committed events. A partition that has no start is read from its first."""


class Watcher(Protocol):
    """Logs, metrics and health. Must be quick, and never raise."""

    def consumed(self, messages: Sequence[Raw]) -> None: ...

    def prepare(self, changes: Changes) -> Iterator[object]:
        """Short steps that leave `committed` less to do. They tell nobody, since the commit may yet fail."""

    def committed(self, changes: Changes) -> None: ...

    def missed(self, gap: OffsetGap, offsets: range) -> None:
        """The broker dropped these before they were read."""

    def repaired(self, what: str, **facts: object) -> None: ...

    def state(self, part: str, trouble: Exception | None) -> None:
        """Told again and again how a part is doing: "database" (the breaker), "kafka" or "relay"."""
