"""The reference's store and outbox, in memory. The contract tests hold them to the PostgreSQL ones."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from heapq import heappop, heappush
from itertools import count
from types import MappingProxyType, SimpleNamespace
from typing import Any

from msgspec.structs import replace

from reference_sync.contract import ISO_FIELDS, KINDS, Kind
from reference_sync.model import (
    Changes,
    Checkpoint,
    IsoCode,
    Known,
    Outgoing,
    Place,
    Position,
    Published,
    Raw,
    Record,
    Waiting,
    Wanted,
    Window,
)
from reference_sync.pace import take
from reference_sync.ports import StoreDown
from reference_sync.positions import is_behind
from reference_sync.rules import iso_codes


class MemoryDatabase:
    """The tables. Nothing else runs during a transaction, so it needs no locks."""

    def __init__(self) -> None:
        self.up = True
        self.records: dict[Kind, dict[str, Record]] = {kind: {} for kind in KINDS}
        self.checkpoints: dict[Kind, dict[str, Checkpoint]] = {kind: {} for kind in KINDS}
        self.marks: dict[str, float] = {}
        self.outbox: dict[int, Outgoing] = {}
        self.waiting: dict[int, Waiting] = {}
        self.waiting_rows: Counter[str] = Counter()  # by city
        self.journal: list[tuple[str | None, Raw]] = []  # each message, with its record's id
        self.positions: dict[Place, Position] = {}
        self.published: dict[str, Published] = {}
        self.window: Window | None = None
        self.leader: MemoryOutbox | None = None
        # Since an observer last emptied them, so that a look costs no more than what changed.
        self.changed_records: dict[tuple[Kind, str], Record] = {}
        self.changed_checkpoints: dict[tuple[Kind, str], Checkpoint] = {}
        self.changed_waiting: list[str] = []
        self._holders: dict[IsoCode, str] = {}
        self._awaited: defaultdict[str, list[int]] = defaultdict(list)  # rows by country, ended ones too
        self._schedule: list[tuple[float, int]] = []  # a heap; entries that no longer match are skipped
        self._row_ids = count(1)

    def next_due(self) -> float | None:
        while self._schedule:
            due_at, number = self._schedule[0]
            if number in self.waiting and self.waiting[number].due_at == due_at:
                return due_at
            heappop(self._schedule)
        return None

    def due(self, now: float, limit: int, size: int) -> list[Raw]:
        found: dict[int, float] = {}
        while len(found) < limit and (due_at := self.next_due()) is not None and due_at <= now:
            found[heappop(self._schedule)[1]] = due_at
        for number, due_at in found.items():
            heappush(self._schedule, (due_at, number))
        return take((self.waiting[number].raw for number in found), limit, size)

    def records_after(self, kind: Kind, after: str, limit: int) -> list[Record]:
        return [self.records[kind][key] for key in sorted(self.records[kind]) if key > after][:limit]

    def load(self, wanted: Wanted, marked_since: float) -> Known:
        marks = self.marks
        known = Known(
            self.window.id if self.window else 0,
            {mark for mark in wanted.marks if mark in marks and marks[mark] >= marked_since},
        )
        for kind, ids in wanted.ids.items():
            records, checkpoints = self.records[kind], self.checkpoints[kind]
            known.records[kind] = {key: records[key] for key in ids if key in records}
            known.checkpoints[kind] = {key: checkpoints[key] for key in ids if key in checkpoints}
        for code in wanted.codes:
            if holder := self._holders.get(code):
                known.holders[code] = holder
                known.records[code[0]][holder] = self.records[code[0]][holder]
        return known

    def commit(self, changes: Changes) -> None:
        for kind, records in changes.records.items():
            if ISO_FIELDS[kind]:
                self._move_codes(kind, records.values())
            self.records[kind].update(records)
            for key, record in records.items():
                self.changed_records[kind, key] = record
        for kind, checkpoints in changes.checkpoints.items():
            self.checkpoints[kind].update(checkpoints)
            for key, checkpoint in checkpoints.items():
                self.changed_checkpoints[kind, key] = checkpoint
        for mark in changes.marks:
            self.marks[mark] = changes.now
        for mark in changes.kept_marks:
            self.marks[mark] = math.inf
        for row in changes.outbox:
            row.id = next(self._row_ids)
            self.outbox[row.id] = row
        self.journal.extend([(it.reading.id, it.reading.raw) for it in changes.entries if it.is_news])
        self._save_waiting(changes)

    def _move_codes(self, kind: Kind, records: Collection[Record]) -> None:
        for record in records:
            if before := self.records[kind].get(record.id):
                for code in iso_codes(kind, before.fields):
                    if self._holders.get(code) == record.id:
                        del self._holders[code]
        for record in records:
            if not record.archived:
                self._holders.update(dict.fromkeys(iso_codes(kind, record.fields), record.id))

    def _save_waiting(self, changes: Changes) -> None:
        for city in changes.waiting:
            number = city.raw.waiting_id or next(self._row_ids)
            if number not in self.waiting:
                self._count_waiting(city.city_id, 1)
                self._awaited[city.country_id].append(number)
            self.waiting[number] = replace(city, raw=replace(city.raw, waiting_id=number))
            heappush(self._schedule, (city.due_at, number))
        for number in changes.done_waiting:
            self._count_waiting(self.waiting.pop(number).city_id, -1)
        if not self.waiting:
            self.waiting.clear()  # or each look would walk the slots of all the deleted rows
        for country in changes.new_countries:
            self._awaited[country] = [number for number in self._awaited[country] if number in self.waiting]
            for number in self._awaited[country]:
                self.waiting[number].due_at = 0.0
                heappush(self._schedule, (0.0, number))

    def _count_waiting(self, city: str, rows: int) -> None:
        self.waiting_rows[city] += rows
        self.changed_waiting.append(city)


class _MemoryConnection:
    def __init__(self, database: MemoryDatabase) -> None:
        self.database = database
        self.cut = False  # its next use fails

    def use(self) -> MemoryDatabase:
        if self.cut or not self.database.up:
            self.cut = False
            raise StoreDown("the connection was lost" if self.database.up else "the database is down")
        return self.database


class MemoryStore(_MemoryConnection):
    cut_at_commit = False  # the next commit takes effect, but its answer is lost

    @contextmanager
    def transaction(self, kinds: Collection[Kind], rehearsal: object = None) -> Iterator[Any]:
        database = self.use()
        saved: list[Changes] = []
        moved: dict[Place, Position] = {}

        def advance(positions: Mapping[Place, Position]) -> dict[Place, Position]:
            stored = database.positions | moved
            for place, position in positions.items():
                if is_behind(stored.get(place), position):
                    moved[place] = Position(position.lap, position.offset)
            return {place: stored[place] for place in positions if place in stored}

        yield SimpleNamespace(
            advance=advance,
            due=database.due,
            load=database.load,
            records=database.records_after,
            save=saved.append,
            meanwhile=lambda chores: None,  # it never waits
        )
        database.positions |= moved
        for changes in saved:
            database.commit(changes)
        if self.cut_at_commit:
            self.cut_at_commit = False
            raise StoreDown("the connection was lost during a commit")

    def next_due(self) -> float | None:
        return self.use().next_due()

    def positions(self) -> dict[Place, Position]:
        return dict(self.use().positions)

    def latest_window(self) -> Window | None:
        return self.use().window

    def save_window(self, window: Window) -> None:
        self.use().window = window

    def unseen(self, window: int) -> list[Record]:
        database = self.use()
        return [
            record
            for kind, checkpoints in database.checkpoints.items()
            for key, record in sorted(database.records[kind].items())
            if not record.archived and (key not in checkpoints or checkpoints[key].seen_window < window)
        ]

    def count_records(self) -> dict[Kind, int]:
        tables = self.use().records.items()
        return {kind: sum(not record.archived for record in table.values()) for kind, table in tables}


class MemoryOutbox(_MemoryConnection):
    def lead(self) -> bool:
        database = self.use()
        database.leader = database.leader or self
        return database.leader is self

    def read(self, limit: int, size: int, skip_topics: Collection[str], seconds: int) -> list[Outgoing]:
        rows = self.use().outbox.values()
        return take((row for row in rows if row.topic not in skip_topics), limit, size)

    def delete(
        self,
        rows: Sequence[Outgoing],
        moves: Mapping[str, tuple[Published, Published]] = MappingProxyType({}),
    ) -> None:
        outbox, published = self.use().outbox, self.database.published
        published |= {
            topic: after for topic, (before, after) in moves.items() if published.get(topic) == before
        }
        for row in rows:
            outbox.pop(row.id, None)
        if not outbox:
            outbox.clear()  # or each read would walk the slots of all the deleted rows

    def rows_of(self, topic: str, keys: Sequence[bytes]) -> list[Outgoing]:
        wanted = set(keys)
        return [row for row in self.use().outbox.values() if row.topic == topic and row.key in wanted]

    def published(self) -> dict[str, Published]:
        return dict(self.use().published)

    def save_published(self, topic: str, published: Published) -> None:
        self.use().published[topic] = published

    def close(self) -> None:
        """As when the server ends the session."""
        self.cut = True
        if self.database.leader is self:
            self.database.leader = None
