"""What a sync's tables and topics show of each input, since its offsets may say it later, or sooner.

A sync that commits rarely has handled a message long before its offset moves. One that has an inbox moves the
offset first. This only decides how long to wait: whether a trace is right is for the checker to say.
"""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from simulator.core.envelope import object_in, read_envelope, ticks_of
from simulator.core.handbooks import COUNTRY_NOT_FOUND, GEO_MISMATCH, ISO_CONFLICT, SOURCE_KIND
from simulator.core.history import Checkpoint, Payload
from simulator.core.messages import Message
from simulator.live.exchange import COARSEST_CLOCK, Exchange, Input, Record, read_input

_CHECKPOINTED = (COUNTRY_NOT_FOUND, GEO_MISMATCH, ISO_CONFLICT)


class Tables(NamedTuple):
    """One look. None for what the target file cannot show."""

    rows: dict[Record, Payload] | None
    checkpoints: dict[Record, Checkpoint] | None
    waiting: frozenset[str] | None


@dataclass(eq=False, slots=True)
class Pending:
    message: Message
    copies: list["Pending"]  # with its MessageId, itself among them, in the order sent
    input: Input | None  # None if it has no id or no time
    fresh: bool = False  # newer than all before it, so that only it can give its record that time
    first_to_wait: bool = False  # its city was not waiting, nor about to
    code: str | None = None  # of its dead letter
    new: bool = True  # no barrier has been passed since it was sent

    @property
    def lane(self) -> tuple[str, int]:
        return self.message.topic, self.message.partition

    @property
    def may_be_duplicate(self) -> bool:
        """A copy that was not rejected came before it, or may overtake it from another partition."""
        return any(
            copy.code is None and (copy.lane != self.lane or copy.message.offset < self.message.offset)
            for copy in self.copies
        )


class Traces:
    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self.pending: list[Pending] = []  # in the order sent
        self._copies: dict[tuple[str, str], list[Pending]] = {}
        self._letters_read = 0
        self._tables = Tables(None, None, None)

    def expect(self, messages: Iterable[Message]) -> None:
        snapshots, newest = self._exchange.snapshots(), dict[Record, int]()
        for one in filter(None, (each.input for each in self.pending)):
            newest[one.record] = max(newest.get(one.record, one.ticks), one.ticks)
        for message in messages:
            if kind := SOURCE_KIND.get(message.topic):
                given = read_input(message, snapshots)
                message_id = given.message_id if given else _message_id(message)
                copies = self._copies.setdefault((kind, message_id), []) if message_id else []
                pending = Pending(message, copies, given)
                self.pending.append(pending)
                copies.append(pending)
                if given:
                    known = newest.get(given.record), _ticks(snapshots.get(given.record))
                    latest = max((ticks for ticks in known if ticks is not None), default=None)
                    pending.fresh = latest is None or given.ticks > latest + COARSEST_CLOCK
                    listed = given.record[1] in (self._tables.waiting or ())
                    pending.first_to_wait = given.record not in newest and not listed
                    newest[given.record] = max(given.ticks, latest or given.ticks)

    def note(self, tables: Tables) -> None:
        """Call it after the topics were read."""
        self._tables, letters = tables, self._exchange.letters()
        if new := letters[self._letters_read :]:
            self._letters_read = len(letters)
            index: dict[Hashable, list[Pending]] = {}
            for pending in self.pending:
                one = pending.message
                for name in ((one.topic, str(one.partition), str(one.offset)), (one.key, one.value), one.key):
                    index.setdefault(name, []).append(pending)
            for letter in new:
                self._credit(letter, index)

    def _credit(self, letter: Message, index: dict[Hashable, list[Pending]]) -> None:
        source = tuple(map(letter.header, ("SourceTopic", "SourcePartition", "SourceOffset")))
        names = [source] if all(source) else [(letter.key, letter.value), letter.key]
        subjects = next((index[name] for name in names if name in index), [])
        if pending := next((each for each in subjects if each.code is None), None):
            pending.code = letter.header("ErrorCode") or ""

    def unhandled(self, *, may_pause: bool = False) -> list[Pending]:
        """Those that nothing shows the sync past. One that pauses a partition lists a city, and stays at it."""
        left, passed = [], set()
        for pending, traced in self._newest_first(whole=True):
            if traced or (self._listed(pending) and not may_pause):
                passed.add(pending.lane)
            elif pending.lane not in passed or self._leaves_a_trace(pending):
                left.append(pending)
        return left[::-1]

    def owed(self) -> list[Pending]:
        """Those that should have left a trace by now, if they were handled, and have not."""
        traced = dict(self._newest_first(whole=False))
        # Across partitions, any of a record's messages may be the one that its checkpoint shows.
        lanes: dict[Record, set[Hashable]] = {}
        for pending in (each for each, found in traced.items() if found):
            if pending.input:
                lanes.setdefault(pending.input.record, set()).add(pending.lane)
        return [
            pending
            for pending, found in traced.items()
            if (pending.new or self._waits_no_more(pending))
            and not found
            and self._leaves_a_trace(pending)
            and not (pending.input and lanes.get(pending.input.record, set()) - {pending.lane})
        ]

    def traceless(self) -> list[Pending]:
        """The new ones that a right sync may handle unseen, such as duplicates."""
        silent = (each for each, traced in self._newest_first(whole=False) if each.new and not traced)
        return [each for each in silent if not self._leaves_a_trace(each) and not self._listed(each)]

    def may_hold_a_city(self) -> bool:
        waiting = self._tables.waiting
        return any(map(self._may_wait, self.pending)) if waiting is None else bool(waiting)

    def stored(self, pending: Pending) -> bool | None:
        """Whether the sync's tables show it; None if they cannot."""
        rows, checkpoints, _ = self._tables
        if (one := pending.input) and checkpoints is not None:
            last = checkpoints[one.record].last_event_id if one.record in checkpoints else None
            # The retry of an older, waiting version may have moved the checkpoint on since.
            retried = any(
                it.input and it.input.early for it in self._copies.get((one.record[0], last or ""), ())
            )
            if last == one.message_id or not retried:
                return last == one.message_id
        return _as_new(rows.get(one.record), one) if one and rows is not None else None

    def close(self, held: Iterable[Pending], *, drained: bool) -> None:
        """Forget all but those that are held back, and the cities that may still be waiting."""
        kept = set(held)
        for pending in self.pending:
            pending.new = pending in kept
        if not drained:
            kept.update(
                it for it, traced in self._newest_first(whole=False) if not traced and self._may_wait(it)
            )
        self.pending = [pending for pending in self.pending if pending in kept]

    def _newest_first(self, *, whole: bool) -> Iterator[tuple[Pending, bool]]:
        """A trace also stands for the earlier messages of its record and partition, whose own it replaced."""
        replaced: set[Hashable] = set()
        for pending in reversed(self.pending):
            story = pending.lane, pending.input.record if pending.input else pending
            traced = story in replaced or (self._traced(pending) and (not whole or self._has_region(pending)))
            if traced and pending.code in (None, *_CHECKPOINTED):
                replaced.add(story)
            yield pending, traced

    def _traced(self, pending: Pending) -> bool:
        """Every view must agree, since a sync need not write them all at once."""
        one, (rows, checkpoints, _) = pending.input, self._tables
        if one is None:
            return pending.code is not None
        if pending.code is not None:
            if checkpoints is None or pending.code not in _CHECKPOINTED:
                return True
            found = checkpoints.get(one.record)
            return found is not None and (found.status != "Synced" or found.last_event_id == one.message_id)
        if pending.may_be_duplicate or not (pending.fresh or checkpoints is not None):
            return False
        event = self._exchange.snapshots().get(one.record)
        if checkpoints is None and self._overtaken(one):
            return False
        in_replica = rows is None or _as_new(rows.get(one.record), one)
        return _as_new(event, one) and in_replica and self.stored(pending) is not False

    def _has_region(self, pending: Pending) -> bool:
        """Without an outbox, a region's event may follow its city's."""
        one = pending.input
        if one is None or pending.code is not None or not pending.fresh:
            return True
        region = object_in(one.payload, "Region")
        event = self._exchange.snapshots().get(("region", str(region.get("Id"))), {})
        unchanged = event.get("Name") == region.get("Name") and not event.get("IsArchived")
        return not region or unchanged or _as_new(event, one)

    def _listed(self, pending: Pending) -> bool:
        one = pending.input
        return bool(
            one and one.early and pending.first_to_wait and one.record[1] in (self._tables.waiting or ())
        )

    def _waits_no_more(self, pending: Pending) -> bool:
        """A sync may stop listing a city a moment before it is done with it."""
        one, waiting = pending.input, self._tables.waiting
        unlisted = one and one.early and waiting is not None and one.record[1] not in waiting
        return bool(one and unlisted and pending.fresh and not self._overtaken(one))

    def _may_wait(self, pending: Pending) -> bool:
        return bool(pending.input and pending.input.early and pending.code is None)

    def _leaves_a_trace(self, pending: Pending) -> bool:
        if pending.code is not None:
            return True
        if pending.may_be_duplicate:
            return False
        one, (_, checkpoints, waiting) = pending.input, self._tables
        if one and one.early and (waiting is None or one.record[1] in waiting):
            return False
        return one is None or checkpoints is not None or (pending.fresh and not self._overtaken(one))

    def _overtaken(self, one: Input) -> bool:
        """Its record's last event is a newer message's doing."""
        return (_ticks(self._exchange.snapshots().get(one.record)) or 0) > one.ticks + COARSEST_CLOCK


def _message_id(message: Message) -> str | None:
    found = read_envelope(message.value, lenient=True)[0].get("MessageId")
    return None if found is None else str(found)


def _ticks(payload: Payload | None) -> int | None:
    return ticks_of(payload.get("LastEventAt")) if payload else None


def _as_new(payload: Payload | None, one: Input) -> bool:
    ticks = _ticks(payload)
    return ticks is not None and ticks + COARSEST_CLOCK > one.ticks
