"""A target's own SQL, run read-only and with timeouts, and its rows as outgoing payloads."""

import logging
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from threading import Lock
from typing import Any

import psycopg
from psycopg import sql

from simulator.core.handbooks import TRUTH
from simulator.core.ticks import format_ticks, parse_ticks
from simulator.core.words import fold
from simulator.target.contract.spellings import MISSPELLED, spelling_named
from simulator.target.documents import as_text, is_integer, write_json
from simulator.target.errors import Misconfigured, ProbeError
from simulator.target.settings import TimeUnit
from simulator.target.target import Target

# It would tell the terminal of each connection that a fault has cut.
logging.getLogger("psycopg").addHandler(logging.NullHandler())

_CONNECT_SECONDS = 5
_PADDED_CHAR = psycopg.postgres.types["bpchar"].oid
_IDS = ("Id", "CountryId", "RegionId")

# Narrow, so that a scenario's odd time, such as the year 9999, is not taken for a recent one in another unit.
_RECENT = re.compile(r"20[1-4]\d-")
_UNITS: dict[TimeUnit, str] = {
    "ticks": ".NET ticks",
    "unix-s": "Unix seconds",
    "unix-ms": "Unix milliseconds",
    "unix-us": "Unix microseconds",
    "unix-ns": "Unix nanoseconds",
}


class Database:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._lock = Lock()
        self._connection: psycopg.Connection[Any] | None = None
        self._columns: dict[str, dict[str, str]] = {}

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def columns(self, setting: str, query: str) -> dict[str, str]:
        """Each by its folded name: a column is found whatever its case and underscores."""
        if setting not in self._columns:
            cursor = self._run(setting, sql.SQL("SELECT * FROM {} LIMIT 0").format(self._subquery(query)))
            self._columns[setting] = {fold(column.name): column.name for column in cursor.description or ()}
        return self._columns[setting]

    def records(
        self, setting: str, query: str, fields: Sequence[str], ids: list[str] | None = None
    ) -> Iterator[dict[str, Any]]:
        """The rows with these ids, or all. One at a time, as a load run has over 100,000."""
        source, columns = self._subquery(query), self.columns(setting, query)
        if missing := [field for field in fields if fold(field) not in columns]:
            raise ProbeError(
                f"{setting} gives no column for {', '.join(missing)}: rename with AS "
                f"(it gives {', '.join(columns.values())})"
            )
        chosen = sql.SQL(", ").join(sql.Identifier(columns[fold(field)]) for field in fields)
        statement = sql.SQL("SELECT {} FROM {}").format(chosen, source)
        if ids is not None:
            statement += sql.SQL(" WHERE {}::text = ANY({}::text[])").format(
                sql.Identifier(columns["id"]), ids
            )
        cursor = self._run(setting, statement)
        padded = [column.type_code == _PADDED_CHAR for column in cursor.description or ()]
        return (
            {
                field: self._time(setting, value)
                if field == "LastEventAt"
                else _normal(field, value.rstrip(" ") if value and strip else value)
                for field, value, strip in zip(fields, row, padded, strict=True)
            }
            for row in cursor
        )

    def _time(self, setting: str, value: Any) -> str | None:
        """One that cannot be read stays as it is, for the checker to show."""
        unit = self._target.settings.sql.times
        if not (is_integer(value) or isinstance(value, Decimal | float)):
            with suppress(ValueError, OverflowError):
                return value and format_ticks(parse_ticks(as_text(value)))
        elif unit is None and (likely := _likely_unit(value)):
            raise Misconfigured(
                f"{setting} gives the time {value}, which reads as {_counted(value, 'unix-ticks')[:10]}. "
                f'It looks like {_UNITS[likely]}: set sql.times = "{likely}" in {self._target.file} '
                '(or "unix-ticks", if that date is right)'
            )
        else:
            return _counted(value, unit or "unix-ticks")
        return str(value)

    def count(self, setting: str, query: str) -> int:
        rows = self._run(
            setting, sql.SQL("SELECT * FROM {} LIMIT 2").format(self._subquery(query))
        ).fetchall()
        if len(rows) != 1 or len(rows[0]) != 1 or not isinstance(rows[0][0], int | Decimal):
            raise ProbeError(f"{setting} must give one number, as `SELECT count(*) FROM outbox` does")
        return int(rows[0][0])

    def _subquery(self, query: str) -> sql.Composed:
        # On lines of its own, as the query may end in a comment.
        return sql.SQL("(\n{}\n) AS probe").format(sql.SQL(self._target.fill(query).strip().rstrip(";")))

    def _run(self, setting: str, statement: sql.Composed) -> psycopg.Cursor[Any]:
        with self._lock:
            try:
                try:
                    return self._execute(statement)
                except psycopg.OperationalError:
                    if self._connection is None or not self._connection.broken:
                        raise
                    # A fault may have cut the connection since it was last used.
                    self.close()
                    return self._execute(statement)
            except psycopg.Error as error:
                problem = error.diag.message_primary or str(error).strip().partition("\n")[0]
                culprit = "sql.url" if self._connection is None else setting
                raise ProbeError(self._target.redact(f"{culprit}: {problem}")) from None

    def _execute(self, statement: sql.Composed) -> psycopg.Cursor[Any]:
        milliseconds = int(self._target.deadline * 1000) or 1
        if self._connection is None:
            self._connection = self._connect(milliseconds)
        # Settings of the transaction, not of the session, as a pooler may hand the session on.
        # A pipeline takes single statements only, so a query cannot end the read-only transaction.
        connection = self._connection
        try:
            with connection.pipeline():
                connection.execute("BEGIN READ ONLY")  # psycopg's own would cost a round trip
                connection.execute(sql.SQL("SET LOCAL statement_timeout = {}").format(milliseconds))
                cursor = connection.execute(statement)
                connection.execute("ROLLBACK")
                return cursor
        finally:
            with suppress(psycopg.OperationalError):
                connection.rollback()  # if the query failed

    def _connect(self, milliseconds: int) -> psycopg.Connection[Any]:
        try:
            connection = psycopg.connect(
                self._target.database_url,
                connect_timeout=_CONNECT_SECONDS,
                tcp_user_timeout=milliseconds,
                application_name="synclab",
                client_encoding="utf8",
                prepare_threshold=None,
                autocommit=True,
            )
        except psycopg.ProgrammingError:
            # libpq's own words would quote a piece of the address, which may be part of the password.
            raise ProbeError(
                "sql.url is not like postgresql://user:password@host:5432/database "
                "(percent-encode the password, or leave it out and set PGPASSWORD)"
            ) from None
        return connection


def _counted(number: int | Decimal | float, unit: TimeUnit) -> str:
    try:
        if unit == "unix-ticks":
            return format_ticks(int(number))
        return str(spelling_named(unit, "time").read(number))
    except MISSPELLED:
        return str(number)


def _likely_unit(number: int | Decimal | float) -> TimeUnit | None:
    """The one, if not ours, in which it is a recent time. No two units both make it so."""
    if _RECENT.match(_counted(number, "unix-ticks")):
        return None
    return next((unit for unit in _UNITS if _RECENT.match(_counted(number, unit))), None)


def _normal(field: str, value: Any) -> Any:
    """Evens out what a column's type decides. What the sync decided, such as the case of text, is kept."""
    if value is None:
        return None
    if isinstance(value, Decimal | float) and value % 1 == 0:
        value = int(value)
    if field == "Value":
        return (
            value.encode()
            if isinstance(value, str)
            else value
            if isinstance(value, bytes)
            else write_json(value)
        )
    if field == "IsArchived":
        return TRUTH.get(str(value).lower(), as_text(value))
    if field == "Numeric" and is_integer(value):
        return f"{value:03d}"
    # Many rows name the same country or region.
    return sys.intern(as_text(value)) if field in _IDS else as_text(value)
