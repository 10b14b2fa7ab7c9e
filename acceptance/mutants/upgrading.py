"""New builds that are right on an empty database, and wrong after the reference or beside it."""

from typing import Any

from acceptance.mutants.catalogue import upgrade_mutant
from reference_sync.contract import PLURAL, Kind
from reference_sync.model import Outgoing
from reference_sync.postgres import transaction
from reference_sync.postgres.database import FIRST_HANDBOOK_LOCK
from reference_sync.postgres.outbox import PostgresOutbox
from reference_sync.relay import Relay
from reference_sync.rules import Rules
from reference_sync.service import Service, Steps
from reference_sync.writer import Writer

_CUT_TIMES = ";".join(
    f"UPDATE {table} SET last_event_ticks = last_event_ticks / 10000 * 10000" for table in PLURAL.values()
)
# Later rows get the default, and nothing fills the column in for those that are there.
_NEW_OUTBOX_COLUMN = """
    ALTER TABLE outbox ADD COLUMN IF NOT EXISTS layout integer;
    ALTER TABLE outbox ALTER COLUMN layout SET DEFAULT 2"""


@upgrade_mutant("migration-drops-marks", breaks="R2", migration="DELETE FROM marks")
class MigrationDropsMarks(Service):
    """The migration makes the table of marks anew, and copies no row."""


@upgrade_mutant("migration-drops-waiting-cities", breaks="R10", migration="DELETE FROM waiting")
class MigrationDropsWaitingCities(Service):
    """The migration makes the table of waiting cities anew, and copies no row."""


@upgrade_mutant("migration-cuts-times", breaks="R10", migration=_CUT_TIMES)
class MigrationCutsTimes(Service):
    """The migration copies LastEventAt through a column that keeps milliseconds."""


@upgrade_mutant("new-key-for-marks", breaks="R2")
class NewKeyForMarks(Rules):
    """Marks have a shorter key, and the old build's are not looked for."""

    def mark(self, kind: Kind, message_id: str) -> str:
        return f"{kind}/{message_id}"


@upgrade_mutant("old-outbox-rows-unread", breaks="R10", migration=_NEW_OUTBOX_COLUMN)
class OldOutboxRowsUnread(Relay):
    """Outbox rows have a new column. The relay cannot read a row that lacks it, and throws that away."""

    def carry(self, rows: list[Outgoing]) -> Steps:
        assert isinstance(self.outbox, PostgresOutbox)
        unread = {id for (id,) in self.outbox._run("SELECT id FROM outbox WHERE layout IS NULL")}
        self.outbox.delete([row for row in rows if row.id in unread])
        if readable := [row for row in rows if row.id not in unread]:
            yield from super().carry(readable)


@upgrade_mutant("other-locks", breaks="R9")
class OtherLocks(Writer):
    """Writers take turns by other locks than the old build's do."""

    def __init__(self, *parts: Any) -> None:
        super().__init__(*parts)
        vars(transaction)["FIRST_HANDBOOK_LOCK"] = FIRST_HANDBOOK_LOCK + 100
