"""Run by Alembic, on the connection that `reference_sync.postgres.schema.migrate` hands it."""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
with context.begin_transaction():
    context.run_migrations()
