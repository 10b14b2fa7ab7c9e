"""A broker and a database server as their clients see them, wherever they run."""

from collections.abc import Iterable
from concurrent.futures import Future
from contextlib import suppress
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

import psycopg
from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic
from psycopg.sql import SQL, Composed, Identifier

from simulator.core.actions import Unavailable
from simulator.core.errors import SetupError
from simulator.core.handbooks import PARTITIONS
from simulator.core.waiting import wait_for
from simulator.target import Sasl

# librdkafka would print every refused connection to standard error, and back off for up to 10 s.
CLIENT_DEFAULTS: dict[str, Any] = {
    "log_level": 0,
    "reconnect.backoff.ms": 20,
    "reconnect.backoff.max.ms": 250,
    "retry.backoff.ms": 20,
    "retry.backoff.max.ms": 250,
    "socket.nagle.disable": True,
}


class _Server:
    def stop(self) -> None:
        raise Unavailable("only a `local` stack that this run started can have its servers stopped")

    def start(self) -> None:
        """Returns once it answers, on the same port."""
        self.stop()


class Broker(_Server):
    # librdkafka's broker is not real: it cannot create topics, describe groups or compact.
    real = True
    brokers = 1

    def __init__(self, bootstrap_servers: str, version: str, sasl: Sasl | None = None) -> None:
        self.bootstrap_servers, self.version, self.sasl = bootstrap_servers, version, sasl

    @cached_property
    def admin(self) -> AdminClient:
        return AdminClient({**CLIENT_DEFAULTS, "bootstrap.servers": self.bootstrap_servers})

    def topics(self) -> list[str]:
        return list(self.admin.list_topics(timeout=30).topics)

    def create_topics(
        self, plain: Iterable[str], compacted: Iterable[str] = (), letters: Iterable[str] = ()
    ) -> None:
        """Returns once each has its leaders. Those that exist are left as they are."""
        policies = dict.fromkeys((*plain, *letters), "delete") | dict.fromkeys(compacted, "compact")
        self._create(
            [NewTopic(name, PARTITIONS, 1, config={"cleanup.policy": how}) for name, how in policies.items()]
        )

    def _create(self, asked: list[NewTopic]) -> None:
        for name, answer in self.admin.create_topics(asked, request_timeout=60).items():
            try:
                answer.result()
            except KafkaException as error:
                if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                    raise SetupError(f"cannot create the topic {name}: {error.args[0].str()}") from None
        for topic in asked:
            self._wait_for_leaders(topic.topic)

    def _wait_for_leaders(self, topic: str) -> None:
        def led() -> bool:
            partitions = self.admin.list_topics(topic, timeout=30).topics[topic].partitions
            return bool(partitions) and all(partition.leader >= 0 for partition in partitions.values())

        wait_for(led, f"the topic {topic} to get its leaders", 60)

    def remove(self, prefixes: tuple[str, ...]) -> None:
        """The topics and the idle groups whose names begin so."""
        groups = [group.group_id for group in self.admin.list_consumer_groups().result().valid]
        answers: list[Future[None]] = []
        for names, delete in (
            (self.topics(), self.admin.delete_topics),
            (groups, self.admin.delete_consumer_groups),
        ):
            if ours := [name for name in names if name.startswith(prefixes)]:
                answers += delete(ours, request_timeout=30).values()
        for answer in answers:
            with suppress(KafkaException):  # a group whose killed member has not timed out expires by itself
                answer.result()


class Postgres(_Server):
    def __init__(self, url: str) -> None:
        self._url = url

    @property
    def port(self) -> int:
        return urlsplit(self._url).port or 5432

    def url(self, database: str = "postgres", port: int | None = None) -> str:
        """It holds the password. `port` is that of a link to it."""
        address = urlsplit(self._url)
        netloc = f"{address.netloc.rpartition(':')[0]}:{port}" if port else address.netloc
        return address._replace(netloc=netloc, path=f"/{database}").geturl()

    @cached_property
    def version(self) -> str:
        return str(self.run(SQL("show server_version"))[0].split()[0])

    def answers(self) -> bool:
        try:
            psycopg.connect(self._url, connect_timeout=5).close()
        except psycopg.OperationalError:
            return False
        return True

    def databases(self) -> list[str]:
        return self.run(SQL("select datname from pg_database"))

    def create_database(self, name: str) -> str:
        self.run(SQL("create database {}").format(Identifier(name)))
        return self.url(name)

    def drop_database(self, name: str) -> None:
        self.run(SQL("drop database if exists {} with (force)").format(Identifier(name)))

    def cut_connections(self, database: str) -> None:
        self.run(
            SQL("select pg_terminate_backend(pid) from pg_stat_activity where datname = {}").format(database)
        )

    def set_read_only(self, database: str, on: bool) -> None:
        """A session keeps the mode that it began with, so the writable ones are ended and the others are not."""
        change = SQL(
            "set default_transaction_read_only = on" if on else "reset default_transaction_read_only"
        )
        self.run(SQL("alter database {} {}").format(Identifier(database), change))
        if on:
            self.cut_connections(database)

    def run(self, statement: SQL | Composed, database: str = "postgres") -> list[Any]:
        """The first column of its rows."""
        try:
            with psycopg.connect(self.url(database), autocommit=True, connect_timeout=30) as connection:
                cursor = connection.execute(statement)
                return [row[0] for row in cursor] if cursor.description else []
        except psycopg.OperationalError as error:
            raise SetupError(f"PostgreSQL does not answer: {error}") from None
