"""Freeze an instance at the moment when it holds up the others most, which chance alone seldom hits."""

import signal
import time
from contextlib import suppress

import psycopg

from simulator.stacks.processes import Child

_SEARCH_SECONDS = 5
_RUN_SECONDS = 0.004  # between two looks
_STILL_SECONDS = 0.15  # a session that stays as it is for this long is the frozen instance's
_TRANSACTIONS_LET_GO = 100  # in the hope of a statement
_WAITING_SESSIONS = """
    SELECT pid, state_change, state = 'active' FROM pg_stat_activity
    WHERE datname = current_database() AND xact_start IS NOT NULL AND wait_event = 'ClientRead'
"""


def hang(process: Child, database_url: str) -> None:
    """Within a statement, such as COPY, where the server's timeouts do not reach; else within a transaction.

    An instance that is caught at neither is frozen wherever it is.
    """
    deadline, let_go = time.monotonic() + _SEARCH_SECONDS, 0
    with suppress(psycopg.OperationalError), psycopg.connect(database_url, autocommit=True) as server:
        while time.monotonic() < deadline:
            process.signal(signal.SIGSTOP)
            waiting = server.execute(_WAITING_SESSIONS).fetchall()
            let_go += bool(waiting)
            if caught := {row for row in waiting if row[2] or let_go > _TRANSACTIONS_LET_GO}:
                time.sleep(_STILL_SECONDS)
                if caught.intersection(server.execute(_WAITING_SESSIONS)):
                    return
            process.signal(signal.SIGCONT)
            time.sleep(_RUN_SECONDS)
    process.signal(signal.SIGSTOP)
