"""Holds up whoever writes to the replica, so that a race, or a crash with work in hand, is certain."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import psycopg
from psycopg import sql

from simulator.core.actions import Unavailable
from simulator.core.waiting import MissedDeadline, wait_for

# A right sync may queue its writers elsewhere than in the database, or commit only once it has published.
_ARRIVAL_SECONDS = 5
_COMMIT_SECONDS = 3
_TABLES_READ = """
    SELECT nspname, relname FROM pg_locks JOIN pg_class ON pg_class.oid = relation
    JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE pid = pg_backend_pid() AND relkind IN ('r', 'p') AND nspname <> 'pg_catalog' ORDER BY 1, 2"""
_TRANSACTIONS = """
    SELECT pid, xact_start, wait_event_type = 'Lock' FROM pg_stat_activity
    WHERE datname = current_database() AND pid <> pg_backend_pid() AND xact_start IS NOT NULL"""


class ReplicaLock:
    """Reads go on, as they do while a migration builds an index."""

    def __init__(self, database_url: str) -> None:
        self._url = database_url
        self._holder: psycopg.Connection[Any] | None = None
        self._writers: set[tuple[Any, ...]] | None = None  # the transactions that were seen to wait

    def take(self, queries: Iterable[str]) -> None:
        """On the tables that these queries read. Raises Unavailable."""
        self.close()
        try:
            self._holder = holder = psycopg.connect(self._url, options="-c lock_timeout=10s")
            for query in queries:
                holder.execute(
                    sql.SQL("SELECT FROM (\n{}\n) AS probe LIMIT 0").format(
                        sql.SQL(query.strip().rstrip(";"))
                    )
                )
            tables = [sql.Identifier(*name) for name in holder.execute(_TABLES_READ)]
            if not tables:
                raise Unavailable("the target file has no sql.replica")
            holder.execute(sql.SQL("LOCK {} IN SHARE MODE").format(sql.SQL(", ").join(tables)))
        except (psycopg.Error, Unavailable) as error:
            self.close()
            raise Unavailable(str(error).strip().partition("\n")[0]) from None

    def await_writers(self, count: int) -> None:
        """Until that many transactions wait, for this lock or for each other. It waits once for each `take`."""
        if self._holder and self._writers is None:
            self._writers = set()

            def enough(transactions: list[Any]) -> bool:
                self._writers = {(pid, began) for pid, began, waits in transactions if waits}
                return len(self._writers) >= count

            self._watch(enough, _ARRIVAL_SECONDS)

    def release(self) -> None:
        """Returns once the transactions that waited have ended."""
        writers = self._writers or set()
        self.close()
        self._watch(lambda now: writers.isdisjoint((pid, began) for pid, began, _ in now), _COMMIT_SECONDS)

    def close(self) -> None:
        if self._holder:
            self._holder.close()
        self._holder = self._writers = None

    def _watch(self, holds: Callable[[list[Any]], bool], seconds: float) -> None:
        with (
            suppress(MissedDeadline, psycopg.OperationalError),
            psycopg.connect(self._url, autocommit=True) as server,
        ):
            wait_for(
                lambda: holds(server.execute(_TRANSACTIONS).fetchall()), "writers", seconds, lenient=True
            )
