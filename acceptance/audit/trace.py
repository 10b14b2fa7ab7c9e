"""One record as the judge works through it."""

from collections.abc import Callable
from heapq import merge
from operator import attrgetter
from typing import TypeVar

from msgspec import Struct

from acceptance.audit.facts import Fact, Letter, Sent, Shown
from acceptance.audit.problems import Changes, Divergence
from acceptance.audit.sight import GRACE_MS, Log, Sight
from acceptance.audit.store import Trail
from acceptance.checker.catalogue import CHECKS
from acceptance.checker.inputs import Values
from acceptance.checker.timeline import by_ticks, far_ahead

F = TypeVar("F", bound=Fact)
by_time: Callable[[Fact], int] = attrgetter("time")

# Why a record is not checked.
NO_MESSAGE = "the message that gave their state is not among those read"
NO_ANSWER = "neither a row nor the outgoing events can show what became of a message"
NO_CAUSE = "a message may have been rejected or skipped, for a cause that was not read"
NOT_READ = "a column or a topic may not be read as production means it"


class Version(Struct, eq=False, gc=False):
    """A state that the record took, where it first shows."""

    shown: Shown
    cause: Sent | None
    ticks: int  # its cause's, which are exact
    fault: Divergence | None = None

    @property
    def time(self) -> int:
        """When it came into force. A row does not tell that."""
        return self.cause.time if self.shown.is_row and self.cause else self.shown.time

    @property
    def is_frozen(self) -> bool:
        return far_ahead(self.ticks, self.time / 1000 or None)


class Trace:
    # Most records keep some of these as they are.
    top: Version | None = None  # the newest state that it was right to take
    current: Version | None = None  # that of the last event
    stored: Version | None = None  # that of the row
    hidden = ""  # why it is not checked
    rejected = False  # its newest message rightly is
    compared = 0  # events and dead letters
    outside = 0  # those whose message was not read
    reach = 0  # no older message could change it now
    unanswered = 0  # messages, of which `owed` has the first and the last few
    _newest: Sent | None = None  # the message that an overwrite would choose
    _unrejected: Sent | None = None  # the newest that is no duplicate and has no dead letter
    _repeated: frozenset[str | None] = frozenset()  # MessageIds that do not tell one message

    def __init__(self, trail: Trail, sight: Sight) -> None:
        self.sight, self.id, self.letters = sight, trail.id, trail.letters
        self.sent, self.events = _in_order(trail.sent, sight.inputs), _in_order(trail.events, sight.outputs)
        self.row: Shown | None = None
        for row in trail.rows:
            if sight.table and row.time in (0, sight.table.time):  # of several captures, the last
                self.row, row.time = row, sight.table.time
        self.versions: list[Version] = []
        self.applied: dict[Sent, Version] = {}
        self.lettered: dict[Sent, Letter] = {}
        self.found: list[Divergence] = []
        # What only the other records can decide.
        self.rejections: dict[Sent, Letter] = {}
        self.owed: list[Sent] = []  # messages newer than all that it shows
        self.skipped: list[tuple[Sent, Version]] = []  # those that should have applied before a later one did
        self.repeats: list[tuple[Sent, Version]] = []  # those whose MessageId a later version used again

    @property
    def is_archived(self) -> bool:
        shown = self.row or (self.events[-1] if self.events else None)
        return bool(shown and shown.archived)

    def shows(self, version: Version) -> bool:
        return version is self.current or version is self.stored

    def changes(self, right: Values, found: Values) -> Changes:
        return tuple(it for it in zip(self.sight.fields, right, found, strict=False) if it[1] != it[2])

    def differ(
        self,
        kind: str,
        check: str,
        message: Sent | None,
        shown: Fact | None,
        why: str,
        fields: Changes = (),
        *,
        excused: bool = False,
        allowed: str = "",
        stands: bool = False,
    ) -> Divergence:
        """`excused` if the check's `unless` holds. `allowed` says why any sync may do it, strict or not."""
        named = (
            fact for fact in (self.top and self.top.shown, message, shown, self.row) if fact and fact.values
        )
        name = next((str(fact.values[0]) for fact in named if fact.values[0]), None)
        messages = () if self.sight.kind == "region" else (message, self._newest, *self.sent[-1:])
        record = self.sight.kind, next((it.spelled for it in messages if it and it.spelled), self.id)
        severity = CHECKS[check].severity(self.sight.terms.setup, excused=excused, optional=bool(allowed))
        if severity == "note" and not allowed:
            allowed = CHECKS[check].unless if excused else "the use case leaves it open"
        found = Divergence(kind, check, record, name, message, shown, why, severity, allowed, fields, stands)
        self.found.append(found)
        return found

    def slim(self) -> None:
        """Forgets its messages and events, but for what the other records and a repair need."""
        if not self.sent:
            return
        now = self.sight.end / 1000
        usable = [it for it in self.sent if not it.problem and not far_ahead(it.ticks, now)]
        first = {it.message_id: it.ticks for it in reversed(usable)}
        self._newest = max(usable, key=by_ticks, default=None)
        self._repeated = frozenset(it.message_id for it in usable if first[it.message_id] != it.ticks)
        unrejected = (it for it in usable if first[it.message_id] == it.ticks and it not in self.lettered)
        self._unrejected = max(unrejected, key=by_ticks, default=None)
        marks = {it.message_id for it in self.rejections}
        marked = (it for it in self.versions[1:] if it.cause and it.cause.message_id in marks)
        self.versions, self.events = [*self.versions[:1], *marked, *self.versions[-1:]], self.events[-1:]
        self.sent, self.letters, self.applied, self.lettered = [], [], {}, {}

    def settle(self) -> None:
        """Which faults of its states still stand, and what a repair has to bring back."""
        self.slim()
        top = self.top
        top = None if top and top.fault and top.fault.kind == "duplicate-applied" else top
        right = top.cause if top else self._unrejected
        for fault in (version.fault for version in (self.current, self.stored) if version):
            if fault and fault.kind not in ("orphan-applied", "conflict-applied"):
                fault.is_spurious = not (top or right) and (self.sight.inputs.whole or not fault.message)
                # No row is ever deleted, so an archive is what ends a record that should never have been.
                fault.stands = self.is_archived if fault.check == "not-restored" else True
                fault.stands &= not (fault.is_spurious and self.is_archived)
        for found in self.found:
            found.archived = self.is_archived and found.shown is not None and found.check != "not-restored"
            found.right = found.right or right
            found.overwrite = self._overwrite_with(found.right) if found.right else None

    def _overwrite_with(self, message: Sent) -> str | None:
        newest = self._newest
        if newest and (far_ahead(message.ticks, self.sight.end / 1000) or message.ticks == newest.ticks):
            return (
                "" if message.ticks != newest.ticks or message.values == newest.values else message.message_id
            )
        return None if not newest or message.message_id in self._repeated else message.message_id


def came_after(one: Sent, other: Sent) -> bool:
    if one.partition == other.partition and min(one.offset, other.offset) >= 0:
        return one.offset > other.offset
    return one.time >= other.time


def is_prompt(answer: Fact, message: Sent) -> bool:
    return abs(answer.time - message.time) < GRACE_MS


def is_odd(message: Sent) -> bool:
    """Whether a sync may take it for invalid."""
    return bool(message.oddities) or far_ahead(message.ticks, message.time / 1000)


def _in_order(facts: list[F], log: Log) -> list[F]:
    """Each once. Within a partition by offset, and else by time."""
    if len(facts) < 2:
        return facts
    partition, offset = facts[0].partition, -1
    for fact in facts:
        if fact.partition != partition or fact.offset <= offset:
            break
        offset = fact.offset
    else:
        if not log.by_time:
            return facts
    places = (((it.partition, it.offset, it.ticks, it.message_id), it) for it in facts)
    facts = list({place if it.offset >= 0 else it: it for place, it in places}.values())
    if log.by_time:
        return sorted(facts, key=by_time)
    partitions: dict[int, list[F]] = {}
    for fact in sorted(facts, key=attrgetter("offset")):
        partitions.setdefault(fact.partition, []).append(fact)
    return list(merge(*partitions.values(), key=by_time))
