"""A real streaming standby of a local PostgreSQL, which has stopped replaying at a chosen commit."""

from contextlib import suppress

from psycopg.sql import SQL, Identifier

from simulator.core.errors import SetupError
from simulator.core.waiting import wait_for
from simulator.stacks.local_postgres import LocalPostgres, private_folder, temporary_parent
from simulator.stacks.processes import Owner, listening
from simulator.stacks.servers import Postgres

_TABLES = SQL(
    "select array[schemaname, tablename] from pg_tables where schemaname !~ '^(pg_|information_schema)'"
)


class Standby(Postgres):
    """Made as a copy of the primary as it is now. It runs from `start` until `close`."""

    def __init__(self, primary: LocalPostgres, database: str) -> None:
        self._primary, self._database, self._owner = primary, database, Owner()
        super().__init__(primary.url(port=self._owner.port()))
        self._slot = f"standby_{self.port}"  # keeps the primary's log until the standby has read it
        self._folder = private_folder(self._owner.folder(temporary_parent()) / "standby")
        self._started = False
        copy = ["--pgdata=data", "--write-recovery-conf", "--create-slot", f"--slot={self._slot}"]
        try:
            self._owner.child(
                "PostgreSQL's pg_basebackup",
                [primary.programs / "pg_basebackup", *copy, "--checkpoint=fast", "--no-sync"],
                self._folder.parent / "standby.log",
                primary.client_variables(),
                cwd=self._folder,
                **primary.account,
            ).finish(300)
            (self._copied_at,) = primary.run(SQL("select now()::text"))
        except BaseException:
            self.close()
            raise

    def start(self, moment: str | None = None) -> None:
        """Replay the primary's commits up to that moment; by default, only the first write since the copy.

        That is the worst lag: what the first transaction left for later, such as outbox rows, is still undone.
        """
        if self._started:
            return
        following = self._primary.answers()
        moment = moment or (following and self._first_write()) or self._copied_at
        end = self._primary.run(SQL("select pg_current_wal_flush_lsn()::text"))[0] if following else "0/0"
        there = SQL("select pg_is_wal_replay_paused() or pg_last_wal_replay_lsn() >= {}::pg_lsn").format(end)
        settings = {
            "port": self.port,
            "shared_buffers": "32MB",
            "fsync": "off",
            "recovery_target_time": moment,
        }
        process = self._primary.server(
            self._owner, self._folder, self._folder.parent / "standby.log", settings
        )
        process.start()
        process.wait_until(lambda: listening(self.port) and self.answers() and self.run(there)[0])
        self._started = True

    def _first_write(self) -> str | None:
        """When the oldest row that was written since the copy, and is still there, was committed."""
        tables = self._primary.run(_TABLES, self._database)
        commits = [
            SQL("select pg_xact_commit_timestamp(xmin) from {}").format(Identifier(*name)) for name in tables
        ]
        query = SQL("select min(at)::text from ({}) commits(at) where at > {}::timestamptz")
        rows = SQL(" union all ").join([SQL("select null::timestamptz"), *commits])
        first: str | None = self._primary.run(query.format(rows, self._copied_at), self._database)[0]
        return first

    def close(self) -> None:
        self._owner.__exit__()
        slot = SQL("from pg_replication_slots where slot_name = {}").format(self._slot)
        busy = SQL("select active {}").format(slot)
        with suppress(SetupError):  # a stopped primary
            wait_for(lambda: not any(self._primary.run(busy)), "the standby to disconnect", 30)
            self._primary.run(SQL("select pg_drop_replication_slot(slot_name) {}").format(slot))
