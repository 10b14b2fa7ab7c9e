"""Apache Kafka as a child process: one KRaft node that is both broker and controller, or a cluster's member."""

import os
import secrets
import shutil
import signal
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from confluent_kafka import KafkaException

from simulator.core.errors import SetupError
from simulator.core.handbooks import PARTITIONS
from simulator.stacks.cache import built_once
from simulator.stacks.java import KAFKA_VERSION, java_build, kafka_command, kafka_folder
from simulator.stacks.processes import LOOPBACK, Child, Owner, listening
from simulator.stacks.servers import Broker
from simulator.target import Sasl

# Shared with the `docker` stack.
BROKER_SETTINGS: dict[str, str | int] = {
    "num.partitions": PARTITIONS,
    "auto.create.topics.enable": "false",
    "offsets.topic.num.partitions": 1,
    "offsets.topic.replication.factor": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    # A killed or frozen consumer is replaced within seconds.
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "group.consumer.min.session.timeout.ms": 1000,
    "group.consumer.session.timeout.ms": 3000,
    "group.consumer.min.heartbeat.interval.ms": 100,
    "group.consumer.heartbeat.interval.ms": 200,
    "group.consumer.assignment.interval.ms": 0,
    # The first is the default. `uniform` gives each instance whole topics, and instances would never race.
    "group.consumer.assignors": "range,uniform",
    "group.coordinator.append.linger.ms": 0,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
    # Replayed captures keep their timestamps, however old or early.
    "log.retention.ms": -1,
    "log.message.timestamp.after.max.ms": 2**63 - 1,
    "log.cleaner.backoff.ms": 200,
    "log.cleaner.dedupe.buffer.size": 32 << 20,
    "log.initial.task.delay.ms": 1000,
    "log.segment.delete.delay.ms": 1000,
}
_CLUSTER_ID = "c3luY2xhYi1sb2NhbC0wMQ"
# The broker then competes with the sync for the processor, and its own work shows as lag.
_FEW_CORES = (os.cpu_count() or 1) <= 4
_JAVA_FLAGS = (
    "-Xms512m",
    "-Xmx1g",
    "-XX:+UseParallelGC",
    # Java's optimising compiler would take most of a core for a new broker's first half minute.
    *(["-XX:TieredStopAtLevel=1"] if _FEW_CORES else []),
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:-BytecodeVerificationRemote",
    "-Djava.net.preferIPv4Stack=true",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaConfig=error",  # of settings that only a controller needs
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
    "-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS",
)


class Member(NamedTuple):
    """A broker's place in a cluster, whose controller is broker 1."""

    id: int
    controller_port: int
    replication_ports: tuple[int, int]  # the one that the others are told to use, and its own
    settings: dict[str, str | int]
    login: Sasl | None  # of the brokers before it


class LocalKafka(Broker):
    def __init__(
        self,
        owner: Owner,
        folder: Path,
        logs: Path,
        tls_key: Path | None = None,
        member: Member | None = None,
    ) -> None:
        """`tls_key` is a PEM file with a private key and its certificate, for a listener at `tls_port`."""
        self._port, sasl_port = owner.port(), owner.port()
        id, controller_port = (member.id, member.controller_port) if member else (1, owner.port())
        password = member.login.password if member and member.login else secrets.token_hex(12)
        sasl = Sasl(f"{LOOPBACK}:{sasl_port}", "synclab", password)
        super().__init__(f"{LOOPBACK}:{self._port}", f"Apache Kafka {KAFKA_VERSION}", sasl)
        # Each with its protocol, the port that it advertises and the one that it listens on.
        listeners = {
            "PLAINTEXT": ("PLAINTEXT", self._port, self._port),
            "SASL_PLAINTEXT": ("SASL_PLAINTEXT", sasl_port, sasl_port),
            **({"CONTROLLER": ("PLAINTEXT", controller_port, controller_port)} if id == 1 else {}),
            **({"REPLICATION": ("PLAINTEXT", *member.replication_ports)} if member else {}),
        }
        self.tls_port = owner.port() if tls_key else 0
        listeners |= {"SSL": ("SSL", self.tls_port, self.tls_port)} if tls_key else {}
        login = "org.apache.kafka.common.security.plain.PlainLoginModule required "
        login += f'user_{sasl.username}="{sasl.password}";'
        settings = BROKER_SETTINGS | {
            **({"ssl.keystore.type": "PEM", "ssl.keystore.location": str(tls_key)} if tls_key else {}),
            **({"inter.broker.listener.name": "REPLICATION", **member.settings} if member else {}),
            "process.roles": "broker,controller" if id == 1 else "broker",
            "node.id": id,
            "listeners": ",".join(f"{name}://{LOOPBACK}:{port}" for name, (_, _, port) in listeners.items()),
            "advertised.listeners": ",".join(
                f"{name}://{LOOPBACK}:{port}" for name, (_, port, _) in listeners.items()
            ),
            "listener.security.protocol.map": ",".join(
                {"CONTROLLER:PLAINTEXT", *(f"{name}:{kind}" for name, (kind, _, _) in listeners.items())}
            ),
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": f"1@{LOOPBACK}:{controller_port}",
            "sasl.enabled.mechanisms": "PLAIN",
            **{
                f"listener.name.{name.lower()}.plain.sasl.jaas.config": login
                for name in listeners
                if "SASL" in name
            },
            "num.network.threads": 2,
            "num.io.threads": 4,
            "log.dirs": "data",
        }
        folder.mkdir(mode=0o700)
        properties = folder / "server.properties"
        properties.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))

        def format_storage(template: Path) -> None:
            command = kafka_command("kafka.tools.StorageTool", *_JAVA_FLAGS)
            command += ["format", "--cluster-id", _CLUSTER_ID, "--config", str(properties)]
            owner.child("Kafka's storage tool", command, logs / "kafka.log", cwd=template).finish(300)

        def java(*flags: str) -> Child:
            command = kafka_command(
                "kafka.Kafka", *_JAVA_FLAGS, *flags, "-Xlog:cds*=off", f"-Djava.io.tmpdir={folder}"
            )
            log = logs / ("kafka.log" if id == 1 else f"kafka-{id}.log")
            return owner.child("Kafka", [*command, str(properties)], log, cwd=folder)

        def archive_classes(into: Path) -> None:
            self.process = java(f"-XX:ArchiveClassesAtExit={into / 'kafka.jsa'}")
            with suppress(SetupError):  # not every Java can, and a broker that cannot start says so below
                self.start()
            self.stop()

        if id == 1:
            # Formatted storage names no port, so one copy serves every run and saves a start of Java.
            shutil.copytree(
                built_once(kafka_folder() / "formatted", format_storage) / "data", folder / "data"
            )
        else:  # this is all that formatting gives a broker that is no controller
            (folder / "data").mkdir()
            (folder / "data/meta.properties").write_text(
                f"version=1\ncluster.id={_CLUSTER_ID}\nnode.id={id}\n"
            )
        # Classes that Java has already parsed halve a start. It passes over an archive that is not its own.
        archive = built_once(kafka_folder() / f"classes-{java_build()}", archive_classes) / "kafka.jsa"
        self.process = java(f"-XX:SharedArchiveFile={archive}")

    def start(self) -> None:
        if self.process.pid is None:
            self.process.start()
        self.process.wait_until(self.answers)

    def stop(self) -> None:
        self.process.end(signal.SIGTERM)

    def answers(self) -> bool:
        try:
            return listening(self._port) and bool(self.admin.list_topics(timeout=1).brokers)
        except KafkaException:
            return False
