"""Connections with time limits, and database errors told apart by SQLSTATE, never by their wording."""

import time
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import psycopg
from sqlalchemy import Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from reference_sync.ports import Contention, OperatorError, StoreDown

# Keys of advisory locks are (LOCK_SPACE, number); the handbooks take the numbers from 10 up.
LOCK_SPACE = 0x48424B53
MIGRATION_LOCK, RELAY_LOCK, EARLY_LOCK, FIRST_HANDBOOK_LOCK = 0, 1, 2, 10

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


_POOLER_TRIES = 10
_SHARED = (
    "--database-url leads to a pooler in transaction or statement mode, such as PgBouncer, and the relay's lock"
    " needs a session of its own: connect directly, or set pool_mode = session"
)


def _between(exchange: Any, chores: Iterator[object]) -> Generator[int, int, Any]:
    """The driver's exchange with the server, with a chore in place of each wait for as long as there are any.

    A thread would not do: it would hold the interpreter just when the answer comes.
    """
    try:
        awaited = next(exchange)
        for _ in chores:
            awaited = exchange.send(awaited)  # the socket never blocks, so it can be tried before it is ready
        while True:
            awaited = exchange.send((yield awaited))
    except StopIteration as end:
        return end.value


class Session(psycopg.Connection[Any]):
    shared = False  # a pooler lends its session to others between transactions
    chores: Iterator[object] | None = None  # until its transaction ends

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        """A frozen server enforces no limit of its own, and its kernel still answers keepalives."""
        deadline = time.monotonic() + SILENCE_SECONDS
        if self.chores:
            gen = _between(gen, self.chores)
        try:
            return super().wait(gen, interval, timeout or SILENCE_SECONDS)
        except psycopg.OperationalError:
            if time.monotonic() < deadline:
                raise
            self.pgconn.finish()
            raise psycopg.OperationalError(f"the server gave no answer for {SILENCE_SECONDS:g} s") from None


def _session_id(connection: Session) -> int:
    session: int = connection.execute("SELECT pg_backend_pid()", prepare=False).fetchall()[0][0]
    connection.commit()
    return session


def _is_shared(connection: Session, open_another: Callable[[], Session]) -> bool:
    """A pooler makes up the process id that it greets with. Behind it, two clients must keep a session each."""
    if _session_id(connection) == connection.info.backend_pid:
        return False
    with open_another() as other:
        pairs = {(_session_id(connection), _session_id(other)) for _ in range(_POOLER_TRIES)}
    return len(pairs) > 1 or any(ours == theirs for ours, theirs in pairs)


def connect(url: str, *, serving: bool = False, session: str | None = None) -> Engine:
    """`session` is libpq's target_session_attrs, unless the URL has its own."""
    try:
        address = make_url(url)
    except (ArgumentError, ValueError):
        address = None
    if address is None or address.get_backend_name() not in ("postgresql", "postgres"):
        raise OperatorError("--database-url must look like postgresql://user:password@host:5432/name")
    if "@" in (address.host or ""):
        raise OperatorError("--database-url: write an @ in the password as %40")
    defaults = _CONNECTION_LIMITS | ({"target_session_attrs": session} if session else {})
    address = address.set(drivername="postgresql+psycopg", query={**defaults, **address.query})
    # A writer must see what was committed while it waited for its lock, whatever the server's default.
    engine = create_engine(address, pool_timeout=5, hide_parameters=True, isolation_level="READ COMMITTED")

    @event.listens_for(engine, "do_connect")
    def open_with_limits(_: object, __: object, arguments: Any, parameters: Any) -> Session:
        open_one = partial(Session.connect, *arguments, **parameters)
        with ExitStack() as on_failure:
            connection = open_one()
            on_failure.callback(connection.close)
            if not _is_shared(connection, open_one):
                connection.execute(_SESSION)
                connection.commit()
            elif serving:
                raise OperatorError(_SHARED)
            else:
                connection.shared, connection.prepare_threshold = True, None
            on_failure.pop_all()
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
    with store_errors(), engine.connect() as connection:
        session = driver(connection)
        try:
            with connection.begin():
                if session.shared:
                    session.execute(_SESSION.replace("SET ", "SET LOCAL "))
                yield connection
        finally:
            session.chores = None  # before the pool can lend it to another thread


def driver(connection: Connection) -> Session:
    """For COPY and binary arrays, which SQLAlchemy does not offer."""
    inner = connection.connection.driver_connection
    assert isinstance(inner, Session)
    return inner
