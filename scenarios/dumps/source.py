"""Which servers a capture reads."""

import os
from pathlib import Path

from simulator.core.errors import UserError
from simulator.stacks.kept import DATABASE, find_kept
from simulator.target import Site, Target, load_target, reference_target

_OR_UP = "or start a stack with `synclab up`"


def find_source(
    target_file: Path | None,
    broker: str | None,
    database_url: str | None,
    prefix: str | None,
    *,
    kafka: bool,
    database: bool,
    ways: str = "",
) -> Target:
    """A target file's own servers, else the flags, else the reference's settings, else the kept stack.

    Addresses are never mixed from two of these: that could pair one system's topics with another's replica.
    """
    target = load_target(target_file) if target_file else reference_target()
    if not target.starts:
        if broker or database_url or prefix:
            raise UserError(f"{target_file} names its servers: drop --broker, --database-url, --topic-prefix")
        return target
    if not (broker or database_url):
        broker = os.environ.get("HANDBOOK_SYNC_BOOTSTRAP_SERVERS")
        database_url = os.environ.get("HANDBOOK_SYNC_DATABASE_URL")
        prefix = os.environ.get("HANDBOOK_SYNC_TOPIC_PREFIX") if prefix is None else prefix
    if not (broker or database_url) and (kept := find_kept()):
        broker, database_url = kept.bootstrap_servers, kept.stack().postgres.url(DATABASE)
    if kafka and not broker:
        raise UserError(
            f"say which Kafka to read: give {ways or '--broker HOST:PORT or --target FILE'}, {_OR_UP}"
        )
    if database and not database_url:
        raise UserError(
            f"say which database to read: give {ways or '--database-url URL or --target FILE'}, {_OR_UP}"
        )
    site = Site(broker or "", database_url or "", prefix or "")
    try:
        site.placeholders()
    except ValueError:
        raise UserError("the database's address is not like postgresql://user@host:5432/database") from None
    return target.at(site)
