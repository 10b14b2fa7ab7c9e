"""What a command works with, made from its settings when first needed."""

import time
from argparse import Namespace
from collections.abc import Callable
from functools import cached_property
from random import Random
from typing import Any

from sqlalchemy import Engine

from reference_sync.kafka.cluster import Cluster
from reference_sync.operations import Operations
from reference_sync.parts import Parts
from reference_sync.postgres.database import connect
from reference_sync.postgres.journal import Journal
from reference_sync.postgres.schema import require_current
from reference_sync.postgres.store import PostgresStore
from reference_sync.settings import add_settings, kafka_properties, policy_of
from reference_sync.writer import Writer


class Context:
    def __init__(self, arguments: Namespace, parts: Parts) -> None:
        self.arguments, self.parts = arguments, parts
        self.telemetry = parts.telemetry()

    @cached_property
    def engine(self) -> Engine:
        return connect(self.arguments.database_url, serving=self.arguments.serving)

    @cached_property
    def store(self) -> PostgresStore:
        require_current(self.engine)
        return PostgresStore(self.engine)

    @cached_property
    def journal(self) -> Journal:
        return Journal(self.store.engine)

    @cached_property
    def cluster(self) -> Cluster:
        arguments = self.arguments
        return Cluster(arguments.bootstrap_servers, arguments.topic_prefix, kafka_properties(arguments))

    @cached_property
    def writer(self) -> Writer:
        return self.parts.writer(self.store, policy_of(self.arguments), time.time, Random(), self.telemetry)

    @cached_property
    def operations(self) -> Operations:
        return self.parts.operations(self.writer)


def add_command(
    commands: Any,
    name: str,
    run: Callable[[Context], int | None],
    *,
    kafka: bool = False,
    serving: bool = False,
) -> Any:
    """The function's docstring is the command's help. Returns its parser."""
    parser = commands.add_parser(name, help=str(run.__doc__).partition("\n")[0], description=run.__doc__)
    parser.set_defaults(run=run, serving=serving)
    add_settings(parser, kafka=kafka, serving=serving)
    return parser


def add_family(commands: Any, name: str, text: str) -> Any:
    return commands.add_parser(name, help=text, description=text).add_subparsers(
        required=True, metavar="COMMAND"
    )
