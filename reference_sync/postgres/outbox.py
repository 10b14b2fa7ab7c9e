"""A relay's connection to the outbox. The lead is a session lock, so it ends with the connection."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

from sqlalchemy import Connection, Engine

from reference_sync.model import Outgoing
from reference_sync.ports import StoreDown
from reference_sync.postgres.database import LOCK_SPACE, RELAY_LOCK, driver, store_errors
from reference_sync.postgres.rows import unpack_headers

# The server ends a leader's session once it is silent for this long.
LEAD_TIMEOUT_SECONDS = 8
# A flush must end within its time limit, also when it is all large dead letters.
FLUSH_BYTES = 4_000_000


class PostgresOutbox:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._connection: Connection | None = None
        self._leading = False

    def _run(self, query: str, *parameters: object) -> list[Any]:
        try:
            with store_errors():
                if self._connection is None:
                    self._connection = self._engine.connect().execution_options(isolation_level="AUTOCOMMIT")
                    # A lost delete only repeats an event, so it need not wait for the disk.
                    driver(self._connection).execute(
                        f"SET idle_session_timeout = '{LEAD_TIMEOUT_SECONDS}s'; SET synchronous_commit = off"
                    )
                cursor = driver(self._connection).execute(query, parameters, binary=True)
                return cursor.fetchall() if cursor.description else []
        except StoreDown:
            self.close()
            raise

    def lead(self) -> bool:
        if not self._leading:
            self._leading = self._run(f"SELECT pg_try_advisory_lock({LOCK_SPACE}, {RELAY_LOCK})")[0][0]
        return self._leading

    def read(self, limit: int, skip_topics: Collection[str]) -> list[Outgoing]:
        rows = self._run(
            "SELECT topic, key, value, headers, id FROM ("
            " SELECT *, sum(size) OVER (ORDER BY id ROWS UNBOUNDED PRECEDING) - size AS before"
            " FROM outbox, coalesce(length(value), 0) AS size WHERE topic <> ALL(%s::text[]) ORDER BY id LIMIT %s"
            f") AS oldest WHERE before < {FLUSH_BYTES} ORDER BY id",
            list(skip_topics),
            limit,
        )
        return [
            Outgoing(topic, key, value, unpack_headers(headers), row_id)
            for topic, key, value, headers, row_id in rows
        ]

    def delete(self, rows: Sequence[Outgoing]) -> None:
        self._run("DELETE FROM outbox WHERE id = ANY(%b::int8[])", [row.id for row in rows])

    def close(self) -> None:
        connection, self._connection, self._leading = self._connection, None, False
        if connection is not None:
            with suppress(StoreDown), store_errors():
                connection.invalidate()  # back in the pool it would keep the lock
                connection.close()
