"""run, migrate and status."""

from functools import partial
from typing import Any

from reference_sync.commands.context import Context, add_command
from reference_sync.commands.output import print_json, print_rows
from reference_sync.contract import KINDS
from reference_sync.daemon import Daemon
from reference_sync.kafka.topics import KafkaTopics
from reference_sync.logs import log_time
from reference_sync.postgres import schema
from reference_sync.postgres.database import connect
from reference_sync.postgres.outbox import PostgresOutbox
from reference_sync.postgres.store import PostgresStore
from reference_sync.web import serving


def run(context: Context) -> int:
    """Consume Talent's topics and publish the outbox, until SIGTERM."""
    arguments = context.arguments
    if arguments.migrate:
        schema.migrate(context.engine)
    schema.require_current(context.engine)
    context.engine.dispose()
    # Unlike a command, the service takes only a server that it can write to, and waits for one.
    parts, failover = context.parts, context.parts.failover
    new_engine = partial(connect, arguments.database_url, serving=True, session=failover.session)
    context.store = PostgresStore(new_engine(), failover)
    outbox = PostgresOutbox(new_engine(), failover)
    context.cluster.create_topics(arguments.partitions, arguments.replicas)
    topics = KafkaTopics(context.cluster, arguments.partitions, arguments.replicas)
    with serving(arguments.http_host, arguments.http_port, context.telemetry):
        return Daemon(
            parts, context.writer, context.store, outbox, context.cluster, topics, context.telemetry
        ).run()


def migrate(context: Context) -> None:
    """Create or upgrade the tables."""
    schema.migrate(context.engine)
    print(f"The schema is at revision {schema.REVISION}.")


def status(context: Context) -> None:
    """Count records, conflicts, waiting cities, unpublished rows and the group's backlog."""
    active, archived = context.store.count_records(), context.store.count_records(archived=True)
    handbooks = [{"type": kind, "active": active[kind], "archived": archived[kind]} for kind in KINDS]
    with context.cluster.passive_reader() as passive_reader:
        facts: dict[str, Any] = {
            "backlog": passive_reader.backlog(passive_reader.ranges()),
            **context.store.count_open_work(),
        }
    window = context.store.latest_window()
    facts["resync_open_since"] = log_time(window.opened_at) if window and window.closed_at is None else None
    if context.arguments.json:
        print_json({"handbooks": handbooks, **facts})
        return
    print_rows(handbooks, ("type", "active", "archived"))
    print()
    for name, value in facts.items():
        if value is not None:
            print(f"{name.replace('_', ' ')}: {value}")


def register(commands: Any) -> None:
    parser = add_command(commands, "run", run, kafka=True, serving=True)
    parser.add_argument("--migrate", action="store_true", help="create or upgrade the tables first")
    add_command(commands, "migrate", migrate)
    add_command(commands, "status", status, kafka=True).add_argument("--json", action="store_true")
