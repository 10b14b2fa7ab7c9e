"""What a batch reads, in one statement, and what it writes."""

from collections.abc import Collection, Iterator, Mapping
from datetime import datetime
from functools import cache
from typing import Any

from reference_sync.contract import HANDBOOKS, ISO_FIELDS, KINDS, PLURAL, Kind
from reference_sync.model import (
    Changes,
    Checkpoint,
    Entry,
    IsoCode,
    Known,
    Place,
    Position,
    Raw,
    Record,
    Wanted,
)
from reference_sync.postgres.database import EARLY_LOCK, FIRST_HANDBOOK_LOCK, LOCK_SPACE, Session
from reference_sync.postgres.rows import (
    COLUMNS,
    RAW_COLUMNS,
    first_rows,
    moment,
    pack_headers,
    raw_row,
    record_columns,
    record_row,
    row_raw,
    row_record,
)
from reference_sync.postgres.statements import Row, Statements, one_of, rows_of
from reference_sync.rules import iso_codes

_CHECKPOINT = {
    "external_id": "text",
    "entity_type": "text",
    "status": "text",
    "last_event_id": "text",
    "last_event_ticks": "int8",
    "seen_window": "int4",
}
_MARK = {"key": "text", "marked_at": "timestamptz"}
_OUTBOX = {"topic": "text", "key": "bytea", "value": "bytea", "headers": "bytea"}
_WAITING = {**RAW_COLUMNS, "city_id": "text", "country_id": "text", "due_at": "float8"}
_JOURNAL = {
    **RAW_COLUMNS,
    "received_at": "timestamptz",
    **dict.fromkeys(("entity_type", "external_id", "message_id", "outcome", "event_id"), "text"),
    **dict.fromkeys(("error_kind", "error_code", "error_text"), "text"),
}
# The time tells apart two messages at one offset, should a topic have been made anew.
_CLOSE_LETTERS = """
    UPDATE journal SET replayed_at = %s
    WHERE outcome IN ('conflict', 'dead-lettered') AND replayed_at IS NULL
    AND (topic, partition, "offset", coalesce(broker_time, 0))
        IN (SELECT * FROM unnest(%s::text[], %s::int4[], %s::int8[], %s::int8[]))"""
# The outer query sees the table as it was before.
_ADVANCE = """
    WITH new (topic, partition, lap, next_offset) AS (
        SELECT * FROM unnest(%s::text[], %s::int4[], %s::int8[], %s::int8[])
    ), moved AS (
        INSERT INTO positions AS old SELECT * FROM new
        ON CONFLICT (topic, partition) DO UPDATE SET lap = excluded.lap, next_offset = excluded.next_offset
        WHERE (old.lap, old.next_offset) < (excluded.lap, excluded.next_offset)
    )
    SELECT topic, partition, positions.lap, positions.next_offset FROM positions JOIN new USING (topic, partition)"""
_KEEP_MARKS = """
    INSERT INTO marks SELECT DISTINCT unnest(%s::text[]), timestamptz 'infinity'
    ON CONFLICT (key) DO UPDATE SET marked_at = excluded.marked_at"""
_WINDOW = "SELECT coalesce(max(id), 0) FROM resyncs"
_MARKS = rows_of(["key", "marked_at >= (%s::json #>> '{}')::timestamptz"], f"marks WHERE {one_of('key')}")
_CHECKPOINTS = rows_of(_CHECKPOINT, f"checkpoints WHERE {one_of('external_id')}")
_NO_ERROR = (None, None, None)


def _journal_row(entry: Entry, now: datetime) -> Row:
    reading, error = entry.reading, entry.rejection
    facts = (now, reading.raw.kind, reading.id, reading.message_id, entry.outcome, entry.event_id)
    return raw_row(reading.raw) + facts + ((error.kind, error.code, error.text) if error else _NO_ERROR)


@cache
def _records(kind: Kind) -> str:
    """By id, and the active holders of each kind of code."""
    held = [f"({one_of(COLUMNS[kind][field])} AND NOT is_archived)" for field in ISO_FIELDS[kind]]
    return rows_of(record_columns(kind), f"{PLURAL[kind]} WHERE {' OR '.join([one_of('id'), *held])}")


class PostgresTransaction:
    def __init__(self, connection: Session) -> None:
        self._connection, self._statements = connection, Statements(connection)
        self._run, self._insert, self._update = (
            self._statements.run,
            self._statements.insert,
            self._statements.update,
        )
        self._stored_holders: dict[IsoCode, str] = {}
        self._stored_records: dict[Kind, set[str]] = {kind: set() for kind in KINDS}
        self._stored_checkpoints: dict[Kind, set[str]] = {kind: set() for kind in KINDS}

    def take_turn(self, kinds: Collection[Kind]) -> None:
        """Writers of a handbook take turns, always locking in one order, so that no update is lost."""
        locks = sorted({FIRST_HANDBOOK_LOCK + number for kind in kinds for number in HANDBOOKS[kind].locks})
        self._run("SELECT " + ", ".join(f"pg_advisory_xact_lock({LOCK_SPACE}, {lock})" for lock in locks))

    def take_turn_if_alone(self) -> bool:
        """At the cities. Beside one who writes them early, a turn as long as a batch would keep them waiting."""
        (number,) = HANDBOOKS["city"].locks
        query = f"""
            SELECT CASE WHEN EXISTS (
                SELECT FROM pg_locks JOIN pg_database ON oid = database AND datname = current_database()
                WHERE locktype = 'advisory' AND classid = {LOCK_SPACE} AND objid = {EARLY_LOCK}
            ) THEN false ELSE pg_try_advisory_xact_lock({LOCK_SPACE}, {FIRST_HANDBOOK_LOCK + number}) END"""
        return bool(self._run(query).fetchall()[0][0])

    def meanwhile(self, chores: Iterator[object]) -> None:
        self._connection.chores = chores

    def due(self, now: float, limit: int, size: int) -> list[Raw]:
        query = first_rows(f"id, {', '.join(RAW_COLUMNS)}", "waiting WHERE due_at <= %s", "due_at, id")
        return [row_raw("city", row[1:], row[0]) for row in self._run(query, now, limit, size).fetchall()]

    def records(self, kind: Kind, after: str, limit: int) -> list[Record]:
        query = (
            f"SELECT {', '.join(record_columns(kind))} FROM {PLURAL[kind]} WHERE id > %s ORDER BY id LIMIT %s"
        )
        return [row_record(kind, row) for row in self._run(query, after, limit).fetchall()]

    def load(self, wanted: Wanted, marked_since: float) -> Known:
        kinds = [kind for kind in KINDS if kind in wanted.ids]
        every_id = [record_id for kind in kinds for record_id in wanted.ids[kind]]
        values: list[object] = [moment(marked_since), wanted.marks, every_id]
        for kind in kinds:
            values.append(wanted.ids[kind])
            values += (
                [code[2] for code in wanted.codes if code[:2] == (kind, field)] for field in ISO_FIELDS[kind]
            )
        questions = [_WINDOW, _MARKS, _CHECKPOINTS, *map(_records, kinds)]
        window, marks, checkpoints, *records = self._statements.read(questions, *values)
        known = Known(window)
        self._take_marks(marks, marked_since, known)
        for kind, rows in zip(kinds, records, strict=True):
            self._take_records(kind, rows, known)
        for record_id, kind, *rest in checkpoints:
            if record_id in wanted.ids.get(kind, ()):  # an id is unique only within its handbook
                known.checkpoints[kind][record_id] = Checkpoint(*rest)
                self._stored_checkpoints[kind].add(record_id)
        self._stored_holders |= known.holders
        return known

    def _take_marks(self, found: list[Any], marked_since: float, known: Known) -> None:
        known.marks = {key for key, alive in found if alive}
        if expired := [key for key, alive in found if not alive]:
            # In a rehearsal, the writer whose turn it is may just have made one anew.
            self._run(
                "DELETE FROM marks WHERE key = ANY(%b) AND marked_at < %s", expired, moment(marked_since)
            )

    def _take_records(self, kind: Kind, rows: list[Any], known: Known) -> None:
        records = {row[0]: row_record(kind, row) for row in rows}
        known.records[kind] = records
        self._stored_records[kind].update(records)
        if ISO_FIELDS[kind]:
            for record in records.values():
                if not record.archived:
                    known.holders.update(dict.fromkeys(iso_codes(kind, record.fields), record.id))

    def advance(self, positions: Mapping[Place, Position]) -> dict[Place, Position]:
        rows = [(*place, each.lap, each.offset) for place, each in positions.items()]
        before = self._run(_ADVANCE, *map(list, zip(*rows, strict=True))).fetchall()
        return {(topic, partition): Position(lap, offset) for topic, partition, lap, offset in before}

    def save(self, changes: Changes) -> None:
        for kind in KINDS:
            if kind in changes.records:
                self._save_records(kind, changes.records[kind].values())
        self._save_checkpoints(changes)
        self._save_waiting(changes)
        now = moment(changes.now)
        self._insert("marks", _MARK, ((mark, now) for mark in changes.marks))
        if changes.kept_marks:
            self._run(_KEEP_MARKS, changes.kept_marks)
        outbox = ((row.topic, row.key, row.value, pack_headers(row.headers)) for row in changes.outbox)
        self._insert("outbox", _OUTBOX, outbox)
        self._close_letters(changes.entries, now)
        self._insert(
            "journal", _JOURNAL, (_journal_row(entry, now) for entry in changes.entries if entry.is_news)
        )
        self._statements.flush()

    def _close_letters(self, entries: list[Entry], now: datetime) -> None:
        """A message that is run again is done with its old dead letters. If it is rejected, it gets a new one."""
        messages = (entry.reading.raw for entry in entries)
        again = [
            (raw.topic, raw.partition, raw.offset, raw.broker_time or 0)
            for raw in messages
            if raw.origin.startswith("Replay") and raw.attempt == 1
        ]
        if again:
            self._run(_CLOSE_LETTERS, now, *map(list, zip(*again, strict=True)))

    def _save_records(self, kind: Kind, records: Collection[Record]) -> None:
        table, columns, stored = PLURAL[kind], record_columns(kind), self._stored_records[kind]
        changed = [record_row(record) for record in records if record.id in stored]
        if ISO_FIELDS[kind] and changed and any(map(self._takes_a_code, records)):
            # A unique index is checked row by row, so codes that change hands must all be let go first.
            self._run(
                f"UPDATE {table} SET is_archived = true WHERE id = ANY(%b)", [row[0] for row in changed]
            )
        self._update(table, columns, 1, changed)
        self._insert(table, columns, (record_row(record) for record in records if record.id not in stored))

    def _takes_a_code(self, record: Record) -> bool:
        codes = iso_codes(record.kind, record.fields)
        return any(self._stored_holders.get(code, record.id) != record.id for code in codes)

    def _save_checkpoints(self, changes: Changes) -> None:
        new: list[Row] = []
        changed: list[Row] = []
        for kind, checkpoints in changes.checkpoints.items():
            stored = self._stored_checkpoints[kind]
            for record_id, point in checkpoints.items():
                row = (record_id, kind, point.status, point.event_id, point.at, point.seen_window)
                (changed if record_id in stored else new).append(row)
        self._update("checkpoints", _CHECKPOINT, 2, changed)
        self._insert("checkpoints", _CHECKPOINT, new)

    def _save_waiting(self, changes: Changes) -> None:
        new: list[Row] = []
        again: list[Row] = []
        for city in changes.waiting:
            if city.raw.waiting_id is None:
                new.append((*raw_row(city.raw), city.city_id, city.country_id, city.due_at))
            else:
                again.append((city.raw.waiting_id, city.raw.attempt, city.due_at))
        self._update("waiting", {"id": "int8", "attempts": "int4", "due_at": "float8"}, 1, again)
        self._insert("waiting", _WAITING, new)
        if changes.done_waiting:
            self._run("DELETE FROM waiting WHERE id = ANY(%b::int8[])", changes.done_waiting)
        if changes.new_countries:
            self._run("UPDATE waiting SET due_at = 0 WHERE country_id = ANY(%b)", changes.new_countries)
