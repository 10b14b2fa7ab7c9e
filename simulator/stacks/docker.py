"""The `docker` stack: Kafka and PostgreSQL in containers, which only `kill -9` leaves behind."""

import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from testcontainers.community.kafka import KafkaContainer
from testcontainers.community.postgres import PostgresContainer
from testcontainers.core.config import ConnectionMode, testcontainers_config
from testcontainers.core.container import DockerContainer
from testcontainers.core.docker_client import DockerClient

from simulator.core.errors import SetupError
from simulator.stacks.local_kafka import BROKER_SETTINGS
from simulator.stacks.processes import LOOPBACK
from simulator.stacks.servers import Broker, Postgres
from simulator.stacks.stack import Stack

KAFKA_IMAGE = "confluentinc/cp-kafka:8.0.0"
POSTGRES_IMAGE = "postgres:17"


def engine_problem() -> str | None:
    """Why no Docker engine answers; None if one does."""
    try:
        DockerClient(timeout=10).client.ping()
    except Exception as error:  # the client lets the errors of its transports through
        return str(error)
    return None


def loopback_reaches(engine: DockerClient) -> bool:
    """Not with docker-in-docker or a remote engine, whose 127.0.0.1 is another machine's."""
    mode = engine.get_connection_mode()
    if mode is ConnectionMode.bridge_ip:  # containers are reached at their own addresses
        return True
    return mode is ConnectionMode.docker_host and engine.host() in ("localhost", LOOPBACK)


def containers() -> tuple[KafkaContainer, PostgresContainer]:
    # The reaper's port is published on every address, and it removes whatever containers a caller names.
    testcontainers_config.ryuk_disabled = True
    kafka = KafkaContainer(KAFKA_IMAGE).with_kraft()
    for name, value in BROKER_SETTINGS.items():
        kafka.with_env("KAFKA_" + name.upper().replace(".", "_"), str(value))
    postgres = PostgresContainer(
        POSTGRES_IMAGE, username="synclab", password=secrets.token_hex(12), driver=None
    )
    for container in (kafka, postgres):
        container.ports = dict.fromkeys(container.ports, (LOOPBACK, None))  # type: ignore[arg-type]
    return kafka, postgres


def _save_log(container: DockerContainer, path: Path) -> None:
    path.write_bytes(b"".join(container.get_logs()))


@contextmanager
def open_docker(logs: Path | None) -> Iterator[Stack]:
    if problem := engine_problem():
        raise SetupError(
            f"--stack docker needs a Docker engine, and none answers; --stack local needs none ({problem})"
        )
    if not loopback_reaches(DockerClient()):
        raise SetupError(
            "this Docker engine's 127.0.0.1 is out of reach, as with docker-in-docker, and on any other address "
            "Kafka would be open to anyone: use --stack local, which also runs inside a container"
        )
    kafka, postgres = containers()
    with ExitStack() as started:
        for name, container in (("postgres", postgres), ("kafka", kafka)):
            try:
                started.enter_context(container)
            except Exception as error:
                raise SetupError(f"the container {container.image} did not start: {error}") from None
            if logs:
                started.callback(_save_log, container, logs / f"{name}.log")
        broker = Broker(kafka.get_bootstrap_server(), KAFKA_IMAGE)
        yield Stack("docker", broker, Postgres(postgres.get_connection_url()))
