"""Kafka and PostgreSQL together, and the shares of them that runs take."""

import os
import re
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from threading import Lock

import psutil

from simulator.stacks.registry import open_registry
from simulator.stacks.servers import Broker, Postgres

_SHARE_NAME = re.compile(r"run(\d+)x[0-9a-f]{6}")


@dataclass(frozen=True)
class Share:
    """An empty database, and a prefix for topics and groups that no other run uses."""

    prefix: str
    database: str
    database_url: str = field(repr=False)


@dataclass
class _Registry:
    opened: ExitStack = field(default_factory=ExitStack)
    starting: Lock = field(default_factory=Lock)
    url: str = ""


@dataclass
class Stack:
    name: str
    kafka: Broker
    postgres: Postgres
    kept: bool = False  # by `synclab up`: others use it too, and it outlives this run
    _plain_names: Lock = field(default_factory=Lock)  # taken once, for good
    _registry: _Registry = field(default_factory=_Registry)

    def registry_url(self) -> str:
        """Of a Schema Registry, which is started when it is first asked for."""
        registry = self._registry
        with registry.starting:
            registry.url = registry.url or registry.opened.enter_context(open_registry())
        return registry.url

    def close(self) -> None:
        self._registry.opened.close()

    @property
    def plain_names_free(self) -> bool:
        """Whether the next share can have the topics' own names, with no prefix."""
        return not self.kept and not self._plain_names.locked()

    @property
    def versions(self) -> dict[str, str]:
        return {"kafka": self.kafka.version, "postgres": self.postgres.version}

    @contextmanager
    def share(self, *, prefixed: bool = False) -> Iterator[Share]:
        """The first share of a private stack has the topics' own names, unless `prefixed` is set."""
        name = f"run{os.getpid()}x{secrets.token_hex(3)}"
        plain = not (self.kept or prefixed) and self._plain_names.acquire(blocking=False)
        try:
            yield Share("" if plain else f"{name}.", name, self.postgres.create_database(name))
        finally:
            if self.kept:
                self._remove(name)

    def _remove(self, name: str) -> None:
        """Also removes the shares of runs that were killed before they could."""
        shares = filter(None, map(_SHARE_NAME.fullmatch, self.postgres.databases()))
        names = {name} | {share[0] for share in shares if not psutil.pid_exists(int(share[1]))}
        self.kafka.remove(tuple(f"{name}." for name in names))
        for database in names:
            self.postgres.drop_database(database)
