"""Bringing a database to the schema that this release needs."""

from pathlib import Path

from sqlalchemy import Engine, text

from reference_sync.ports import OperatorError
from reference_sync.postgres.database import LOCK_SPACE, MIGRATION_LOCK, begin

MIGRATIONS = Path(__file__).with_name("migrations")
# Migration N is the file vN_name.py. Asking Alembic would slow every command's start.
REVISION = str(max(int(file.name[1:].partition("_")[0]) for file in MIGRATIONS.glob("versions/v*.py")))


def revision_of(engine: Engine) -> str | None:
    with begin(engine) as connection:
        if connection.scalar(text("SELECT to_regclass('alembic_version')")) is None:
            return None
        revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
        return revision


def require_current(engine: Engine) -> None:
    revision = revision_of(engine)
    if revision != REVISION:
        found = f"schema {revision}" if revision else "no schema"
        raise OperatorError(
            f"the database has {found}, and this release needs {REVISION}: run `handbook-sync migrate`"
        )


def migrate(engine: Engine) -> None:
    """Safe to run from several instances at once."""
    if revision_of(engine) == REVISION:
        return
    # Alembic is slow to import, and few commands need it.
    from alembic import command
    from alembic.config import Config
    from alembic.util import CommandError

    with begin(engine) as connection:
        encoding = connection.scalar(text("SHOW server_encoding"))
        if encoding != "UTF8":
            raise OperatorError(f"the database's encoding is {encoding}; names in every script need UTF8")
        connection.execute(text("SET LOCAL lock_timeout = '60s'"))
        connection.execute(text(f"SELECT pg_advisory_xact_lock({LOCK_SPACE}, {MIGRATION_LOCK})"))
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        try:
            command.upgrade(config, "head")
        except CommandError as error:
            raise OperatorError(
                f"the database is from a later release, or another program's: {error}"
            ) from error
