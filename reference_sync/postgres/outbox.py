"""A relay's connection to the outbox. The lead is a session lock, so it ends with the connection."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from types import MappingProxyType
from typing import Any

from sqlalchemy import Connection, Engine

from reference_sync.model import Outgoing, Published
from reference_sync.ports import StoreDown
from reference_sync.postgres.database import LOCK_SPACE, RELAY_LOCK, driver, store_errors
from reference_sync.postgres.failover import Failover
from reference_sync.postgres.rows import first_rows, unpack_headers
from reference_sync.postgres.stalls import STALL_SECONDS, may_take

_LEAD = f"SELECT pg_try_advisory_lock({LOCK_SPACE}, {RELAY_LOCK})"
_OLDEST = first_rows("topic, key, value, headers, id", "outbox WHERE topic <> ALL(%s::text[])", "id")
# A database that went back meanwhile keeps its old ends, which is how the next look finds out.
_DELETE = """
    WITH moved AS (
        UPDATE published SET ends = move.after::int8[]
        FROM unnest(%s::text[], %s::text[], %s::text[]) AS move (topic, before, after)
        WHERE published.topic = move.topic AND ends = move.before::int8[]
    )
    DELETE FROM outbox WHERE id = ANY(%b::int8[])"""


def _array(published: Published) -> str:
    return "{" + ",".join(map(str, published.ends)) + "}"


class PostgresOutbox:
    def __init__(self, engine: Engine, failover: type[Failover] = Failover) -> None:
        self._engine, self._if_writable = engine, failover.if_writable
        self._connection: Connection | None = None
        self._leading = False
        self._seconds = STALL_SECONDS  # of silence, after which the server ends the session

    def _run(self, query: str, *parameters: object) -> list[Any]:
        try:
            with store_errors():
                if self._connection is None:
                    self._connection = self._engine.connect().execution_options(isolation_level="AUTOCOMMIT")
                    self._seconds = STALL_SECONDS
                    # A lost delete only repeats an event, so it need not wait for the disk.
                    driver(self._connection).execute(
                        f"SET idle_session_timeout = '{STALL_SECONDS}s'; SET synchronous_commit = off"
                    )
                cursor = driver(self._connection).execute(query, parameters, binary=True)
                return cursor.fetchall() if cursor.description else []
        except StoreDown:
            self.close()
            raise

    def lead(self) -> bool:
        if not self._leading:
            self._leading = self._run(self._if_writable + _LEAD)[0][0]
        return self._leading

    def read(self, limit: int, size: int, skip_topics: Collection[str], seconds: int) -> list[Outgoing]:
        if seconds != self._seconds:
            self._run(f"SET idle_session_timeout = '{seconds:d}s'")
            self._seconds = seconds
        rows = self._run(may_take(seconds) + self._if_writable + _OLDEST, list(skip_topics), limit, size)
        return [
            Outgoing(topic, key, value, unpack_headers(headers), row_id)
            for topic, key, value, headers, row_id in rows
        ]

    def delete(
        self,
        rows: Sequence[Outgoing],
        moves: Mapping[str, tuple[Published, Published]] = MappingProxyType({}),
    ) -> None:
        before, after = ([_array(move[side]) for move in moves.values()] for side in (0, 1))
        self._run(_DELETE, list(moves), before, after, [row.id for row in rows])

    def rows_of(self, topic: str, keys: Sequence[bytes]) -> list[Outgoing]:
        query = "SELECT key, value FROM outbox WHERE topic = %s AND key = ANY(%b) ORDER BY id"
        return [Outgoing(topic, key, value) for key, value in self._run(query, topic, list(keys))]

    def published(self) -> dict[str, Published]:
        rows = self._run(self._if_writable + "SELECT topic, topic_id, ends FROM published")
        return {topic: Published(topic_id, tuple(ends)) for topic, topic_id, ends in rows}

    def save_published(self, topic: str, published: Published) -> None:
        self._run(
            "INSERT INTO published VALUES (%s, %s, %s::text::int8[])"
            " ON CONFLICT (topic) DO UPDATE SET topic_id = excluded.topic_id, ends = excluded.ends",
            topic,
            published.topic_id,
            _array(published),
        )

    def close(self) -> None:
        connection, self._connection, self._leading = self._connection, None, False
        if connection is not None:
            with suppress(StoreDown), store_errors():
                connection.invalidate()  # back in the pool it would keep the lock
                connection.close()
