"""The store as the service and the operator's commands use it."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Connection, Engine, text

from reference_sync.contract import PLURAL, Kind
from reference_sync.model import Place, Position, Record, Window
from reference_sync.ports import Contention, StoreDown, Transaction, Work
from reference_sync.postgres.database import begin, driver
from reference_sync.postgres.early_cities import EarlyCities
from reference_sync.postgres.failover import Failover
from reference_sync.postgres.rows import moment, record_columns, row_record
from reference_sync.postgres.transaction import PostgresTransaction

_SWEEP_SECONDS = 3600  # between looks at the old dead letters, for those that have been closed


class PostgresStore:
    def __init__(self, engine: Engine, failover: type[Failover] = Failover) -> None:
        self.engine, self._failover = engine, failover()
        self._swept_to, self._sweep_again_at = 0, 0.0  # up to that id, pruning has left only open letters

    @contextmanager
    def _begin(self) -> Iterator[Connection]:
        try:
            with begin(self.engine) as connection:
                yield connection
        except StoreDown as trouble:
            if not isinstance(trouble, Contention):
                self._failover.after_failure(self.engine.dispose)
            raise

    @contextmanager
    def transaction(self, kinds: Collection[Kind], rehearsal: Work | None = None) -> Iterator[Transaction]:
        with self._begin() as connection:
            transaction = PostgresTransaction(driver(connection))
            if rehearsal is None or set(kinds) != {"city"}:
                transaction.take_turn(kinds)
            elif not transaction.take_turn_if_alone():
                transaction = EarlyCities(driver(connection), rehearsal)
            yield transaction

    def _rows(self, query: str, **parameters: object) -> list[Any]:
        with self._begin() as connection:
            return list(connection.execute(text(query), parameters))

    def next_due(self) -> float | None:
        due_at: float | None = self._rows("SELECT min(due_at) FROM waiting")[0][0]
        return due_at

    def positions(self) -> dict[Place, Position]:
        rows = self._rows(
            self._failover.if_writable + "SELECT topic, partition, lap, next_offset FROM positions"
        )
        return {(topic, partition): Position(lap, offset) for topic, partition, lap, offset in rows}

    def latest_window(self) -> Window | None:
        for number, opened, closed, reread in self._rows(
            "SELECT id, opened_at, closed_at, reread FROM resyncs ORDER BY id DESC LIMIT 1"
        ):
            return Window(number, opened.timestamp(), closed.timestamp() if closed else None, reread)
        return None

    def save_window(self, window: Window) -> None:
        self._rows(
            "INSERT INTO resyncs VALUES (:id, :opened, :closed, :reread)"
            " ON CONFLICT (id) DO UPDATE SET closed_at = :closed, reread = :reread RETURNING id",
            id=window.id,
            opened=moment(window.opened_at),
            closed=None if window.closed_at is None else moment(window.closed_at),
            reread=window.reread,
        )

    def unseen(self, window: int) -> list[Record]:
        return [
            row_record(kind, row)
            for kind, table in PLURAL.items()
            for row in self._rows(
                f"SELECT {', '.join(record_columns(kind))} FROM {table} WHERE NOT is_archived AND NOT EXISTS ("
                " SELECT FROM checkpoints WHERE external_id = id AND entity_type = :kind AND seen_window >= :window"
                ") ORDER BY id",
                kind=kind,
                window=window,
            )
        ]

    def count_records(self, *, archived: bool = False) -> dict[Kind, int]:
        return {
            kind: self._rows(f"SELECT count(*) FROM {table} WHERE is_archived = :flag", flag=archived)[0][0]
            for kind, table in PLURAL.items()
        }

    def count_open_work(self) -> dict[str, int]:
        """Cheap enough to ask every few seconds."""
        (row,) = self._rows(
            "SELECT (SELECT count(*) FROM waiting) AS waiting, (SELECT count(*) FROM outbox) AS outbox,"
            " count(*) FILTER (WHERE status = 'Conflict') AS conflicts,"
            " count(*) FILTER (WHERE status = 'DeadLettered') AS dead_lettered"
            " FROM checkpoints WHERE status <> 'Synced'"
        )
        return dict(row._asdict())

    def prune(self, marks_before: float, journal_before: float, limit: int) -> bool:
        """Remove up to `limit` old rows of each, but no open dead letter; True if more may be left."""
        if journal_before >= self._sweep_again_at:
            self._swept_to, self._sweep_again_at = 0, journal_before + _SWEEP_SECONDS
        # The journal's ids rise with time, so only its oldest rows are looked at and it needs no index on age.
        ((marks, entries, last),) = self._rows(
            "WITH old_marks AS (DELETE FROM marks WHERE key IN ("
            "  SELECT key FROM marks WHERE marked_at < :marks LIMIT :limit FOR UPDATE SKIP LOCKED) RETURNING 1"
            "), oldest AS (SELECT id, received_at FROM journal WHERE id > :swept ORDER BY id LIMIT :limit"
            "), old AS (SELECT id FROM oldest WHERE received_at < :journal"
            "), removed AS (DELETE FROM journal WHERE id = ANY(ARRAY(SELECT id FROM old))"
            "  AND (outcome NOT IN ('conflict', 'dead-lettered') OR replayed_at IS NOT NULL)"
            ") SELECT (SELECT count(*) FROM old_marks), count(*), max(id) FROM old",
            marks=moment(marks_before),
            journal=moment(journal_before),
            swept=self._swept_to,
            limit=limit,
        )
        self._swept_to = last or self._swept_to
        return limit in (marks, entries)
