import json
import os
import subprocess
import sys
from contextlib import ExitStack, closing
from copy import copy
from urllib.error import HTTPError
from urllib.request import urlopen

import psycopg
import pytest
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from reference_sync.contract import OUT_TOPIC, SOURCE_TOPIC
from simulator.core.waiting import wait_for
from simulator.proxy.kafka import KafkaReader
from simulator.proxy.link import Link
from simulator.stacks.processes import Owner, listening


class Deployment:
    """The reference as an operator has it: a command, a database and topics."""

    def __init__(self, stack, share, owner, folder, opened):
        self._opened = opened
        self.stack, self.share, self._owner, self._folder = stack, share, owner, folder
        self.servers = stack.kafka.bootstrap_servers
        self.env = {
            "HANDBOOK_SYNC_DATABASE_URL": share.database_url,
            "HANDBOOK_SYNC_BOOTSTRAP_SERVERS": self.servers,
            "HANDBOOK_SYNC_TOPIC_PREFIX": share.prefix,
        }
        stack.kafka.create_topics([share.prefix + topic for topic in SOURCE_TOPIC.values()])
        self._producer = self.producer()

    def another(self, name, **settings):
        """A second instance, or the same one set up otherwise."""
        other = copy(self)
        other._folder = self._folder / name
        other._folder.mkdir()
        other.env = self.env | {f"HANDBOOK_SYNC_{key.upper()}": value for key, value in settings.items()}
        return other

    def database_link(self):
        """From now on, the service reaches PostgreSQL through it."""
        link = self._opened.enter_context(closing(Link(self._owner.port(), self.stack.postgres.port)))
        self.env["HANDBOOK_SYNC_DATABASE_URL"] = self.stack.postgres.url(self.share.database, link.port)
        return link

    def kafka_link(self):
        port, broker = self._owner.port(), ("127.0.0.1", int(self.servers.rpartition(":")[2]))
        link = self._opened.enter_context(closing(Link(port, broker[1], lambda: KafkaReader(broker, port))))
        self.env["HANDBOOK_SYNC_BOOTSTRAP_SERVERS"] = f"127.0.0.1:{link.port}"
        return link

    def producer(self, **properties):
        return Producer(
            {
                **{name.replace("_", "."): value for name, value in properties.items()},
                "bootstrap.servers": self.servers,
                "partitioner": "murmur2_random",
                "message.max.bytes": 2_000_000,
                "log_level": 0,
            }
        )

    def start(self, *flags):
        self.port, self.log = self._owner.port(), self._folder / "sync.log"
        argv = [
            sys.executable,
            "-m",
            "reference_sync",
            "run",
            "--migrate",
            f"--http-port={self.port}",
            *flags,
        ]
        self.process = self._owner.child("sync", argv, self.log, self.env)
        self.process.start()
        self.process.wait_until(lambda: listening(self.port))

    def command(self, *words, stdin=""):
        argv = [sys.executable, "-m", "reference_sync", *words]
        return subprocess.run(
            argv, env=os.environ | self.env, input=stdin, capture_output=True, text=True, timeout=120
        )

    def get(self, route):
        try:
            with urlopen(f"http://127.0.0.1:{self.port}{route}", timeout=30) as answer:
                return answer.status, answer.read().decode()
        except HTTPError as answer:
            return answer.code, answer.read().decode()

    def sql(self, query):
        with psycopg.connect(self.share.database_url, autocommit=True) as connection:
            cursor = connection.execute(query)
            return cursor.fetchall() if cursor.description else None

    def send(self, *messages):
        for raw in messages:
            self._producer.produce(
                self.share.prefix + raw.topic, raw.value, raw.key, headers=list(raw.headers)
            )
        assert self._producer.flush(60) == 0

    def deliver(self, *messages):
        """One at a time, each until it is in the journal."""
        for raw in messages:
            before = self.journalled()
            self.send(raw)
            wait_for(lambda before=before: self.journalled() > before, "the message to be journalled", 90)

    def journalled(self):
        return self.sql("SELECT count(*) FROM journal")[0][0]

    def unsent(self):
        return self.sql("SELECT count(*) FROM outbox")[0][0]

    def healthy(self):
        return self.get("/healthz")[0] == 200

    def limit_size(self, topic, size):
        self.configure(topic, "max.message.bytes", str(size))

    def configure(self, topic, name, value):
        admin, topic = self.stack.kafka.admin, self.share.prefix + topic
        entry = ConfigEntry(name, value, incremental_operation=AlterConfigOpType.SET)
        change = ConfigResource("topic", topic, incremental_configs=[entry])
        admin.incremental_alter_configs([change])[change].result(30)

        def in_force():
            (described,) = admin.describe_configs([ConfigResource("topic", topic)]).values()
            return described.result(30)[name].value == value

        wait_for(in_force, name, 30)

    def published(self, topic, partitions=3):
        """All that a reader of committed records finds now."""
        found, ended = [], set()
        settings = {"bootstrap.servers": self.servers, "group.id": "reader", "enable.auto.commit": False}
        with closing(Consumer(settings | {"enable.partition.eof": True, "fetch.wait.max.ms": 10})) as reader:
            reader.assign(
                [TopicPartition(self.share.prefix + topic, number, 0) for number in range(partitions)]
            )

            def at_the_end():
                for message in reader.consume(10_000, 0.05):
                    ended.add(message.partition()) if message.error() else found.append(message)
                return len(ended) == partitions

            wait_for(at_the_end, f"the end of {topic}", 60)
        return found

    def downstream(self, kind):
        """The last payload of each record."""
        return {
            each.key().decode(): json.loads(each.value())["Payload"]
            for each in self.published(OUT_TOPIC[kind])
        }

    def flushed(self):
        wait_for(lambda: not self.unsent(), "the outbox to empty", 90)

    def read(self, topic, count):
        found = []
        with closing(
            Consumer({"bootstrap.servers": self.servers, "group.id": "reader", "enable.auto.commit": False})
        ) as reader:
            reader.assign([TopicPartition(self.share.prefix + topic, number, 0) for number in range(3)])
            wait_for(
                lambda: found.extend(reader.consume(100, 0.05)) or len(found) >= count,
                f"{count} on {topic}",
                60,
            )
        return found

    def log_lines(self):
        return [json.loads(line) for line in self.log.read_text().split("\n")[:-1]]


@pytest.fixture
def deploy(tmp_path):
    with ExitStack() as opened, Owner() as owner:
        yield lambda stack, share: Deployment(stack, share, owner, tmp_path, opened)


@pytest.fixture
def sync(stack, share, deploy):
    return deploy(stack, share)
