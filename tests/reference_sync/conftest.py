import json
import os
import subprocess
import sys
from contextlib import closing
from urllib.error import HTTPError
from urllib.request import urlopen

import psycopg
import pytest
from confluent_kafka import Consumer, Producer, TopicPartition

from reference_sync.contract import SOURCE_TOPIC
from simulator.core.waiting import wait_for
from simulator.stacks.processes import Owner, listening


class Deployment:
    """The reference as an operator has it: a command, a database and topics."""

    def __init__(self, stack, share, owner, folder):
        self.stack, self.share, self._owner, self._folder = stack, share, owner, folder
        self.servers = stack.kafka.bootstrap_servers
        self.env = {
            "HANDBOOK_SYNC_DATABASE_URL": share.database_url,
            "HANDBOOK_SYNC_BOOTSTRAP_SERVERS": self.servers,
            "HANDBOOK_SYNC_TOPIC_PREFIX": share.prefix,
        }
        stack.kafka.create_topics([share.prefix + topic for topic in SOURCE_TOPIC.values()])
        self._producer = Producer(
            {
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

    def flushed(self):
        wait_for(lambda: self.sql("SELECT count(*) FROM outbox") == [(0,)], "the outbox to empty", 90)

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
    with Owner() as owner:
        yield lambda stack, share: Deployment(stack, share, owner, tmp_path)


@pytest.fixture
def sync(stack, share, deploy):
    return deploy(stack, share)
