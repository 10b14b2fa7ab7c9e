"""Ends sessions that hold a lock of the sync while their client has stopped: frozen, or cut off.

The server's own time limits cover only a session that is idle. None covers one in the middle of a COPY or
of a statement's parameters, or one whose answer nobody reads. Ending a session only rolls its work back.
"""

from sqlalchemy import Engine, text

from reference_sync.ports import Clock
from reference_sync.postgres.database import LOCK_SPACE, MIGRATION_LOCK, begin

STALL_SECONDS = 8
# `progress` changes with each statement, and with each piece of a COPY: a slow client is not a stopped one.
_HOLDERS = rf"""
    SELECT pid, concat_ws(' ', pid, extract(epoch FROM state_change), bytes_processed) AS progress,
        coalesce(substring(query FROM '^/\* may take (\d+) s')::int, {STALL_SECONDS}) AS seconds
    FROM pg_stat_activity AS session LEFT JOIN pg_stat_progress_copy USING (pid)
    WHERE session.datname = current_database() AND usename = session_user AND wait_event_type = 'Client'
    AND pid IN (SELECT pid FROM pg_locks
        WHERE locktype = 'advisory' AND classid = {LOCK_SPACE} AND objid <> {MIGRATION_LOCK} AND granted)"""
_END = f"SELECT pid, pg_terminate_backend(pid) FROM ({_HOLDERS}) AS holders WHERE progress = ANY(:stalled)"


def may_take(seconds: int) -> str:
    """Goes before a statement whose answer needs longer than STALL_SECONDS to arrive."""
    return f"/* may take {seconds} s */ "


class Stalls:
    def __init__(self, engine: Engine, clock: Clock) -> None:
        self._engine, self._clock = engine, clock
        self._first_seen: dict[str, float] = {}

    def end(self) -> list[int]:
        """To be called every second or so. Returns the process ids of the sessions that it ended."""
        with begin(self._engine) as connection:
            holders, now = connection.execute(text(_HOLDERS)).all(), self._clock()
            self._first_seen = {each.progress: self._first_seen.get(each.progress, now) for each in holders}
            stalled = [
                each.progress for each in holders if now - self._first_seen[each.progress] >= each.seconds
            ]
            return list(connection.scalars(text(_END), {"stalled": stalled})) if stalled else []
