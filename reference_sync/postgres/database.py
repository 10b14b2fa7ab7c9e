"""Connections with time limits, and database errors told apart by SQLSTATE, never by their wording."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from sqlalchemy import Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from reference_sync.ports import Contention, OperatorError, StoreDown

# Keys of advisory locks are (LOCK_SPACE, number); the handbooks take the numbers from 10 up.
LOCK_SPACE = 0x48424B53
MIGRATION_LOCK, RELAY_LOCK, FIRST_HANDBOOK_LOCK = 0, 1, 10

# Serialisation failure, deadlock, lock timeout, and a unique or foreign key that changed under us.
_CONTENTION = {"40001", "40P01", "55P03", "23505", "23503"}
_CONNECTION_LIMITS = {
    "connect_timeout": "3",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "tcp_user_timeout": "15000",
    "application_name": "handbook-sync",
}
SILENCE_SECONDS = 70.0  # longer than any statement may run
_SESSION = """
    SET statement_timeout = '60s';
    SET lock_timeout = '3s';
    -- A frozen instance must not keep its locks.
    SET idle_in_transaction_session_timeout = '10s';
    -- The tables go from empty to large faster than their statistics do, and every hot query has an index.
    SET enable_seqscan = off;
    SET jit = off;
"""


class _Connection(psycopg.Connection[Any]):
    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        """A frozen server enforces no limit of its own, and its kernel still answers keepalives."""
        deadline = time.monotonic() + SILENCE_SECONDS
        try:
            return super().wait(gen, interval, timeout or SILENCE_SECONDS)
        except psycopg.OperationalError:
            if time.monotonic() < deadline:
                raise
            self.pgconn.finish()
            raise psycopg.OperationalError(f"the server gave no answer for {SILENCE_SECONDS:g} s") from None


def connect(url: str) -> Engine:
    try:
        address = make_url(url)
    except (ArgumentError, ValueError):
        address = None
    if address is None or address.get_backend_name() not in ("postgresql", "postgres"):
        raise OperatorError("--database-url must look like postgresql://user:password@host:5432/name")
    if "@" in (address.host or ""):
        raise OperatorError("--database-url: write an @ in the password as %40")
    address = address.set(drivername="postgresql+psycopg", query={**_CONNECTION_LIMITS, **address.query})
    engine = create_engine(address, pool_timeout=5, hide_parameters=True)

    @event.listens_for(engine, "do_connect")
    def open_with_limits(_: object, __: object, arguments: Any, parameters: Any) -> _Connection:
        connection = _Connection.connect(*arguments, **parameters)
        connection.execute(_SESSION)
        connection.commit()
        return connection

    return engine


@contextmanager
def store_errors() -> Iterator[None]:
    try:
        yield
    except (SQLAlchemyError, psycopg.Error) as error:
        cause = getattr(error, "orig", None) or error
        state = getattr(cause, "sqlstate", None)
        text = str(cause).strip().partition("\n")[0] + (f" (SQLSTATE {state})" if state else "")
        raise (Contention if state in _CONTENTION else StoreDown)(text) from error


@contextmanager
def begin(engine: Engine) -> Iterator[Connection]:
    with store_errors(), engine.begin() as connection:
        yield connection


def driver(connection: Connection) -> psycopg.Connection[Any]:
    """For COPY and binary arrays, which SQLAlchemy does not offer."""
    inner = connection.connection.driver_connection
    assert isinstance(inner, psycopg.Connection)
    return inner
