"""The `local` and `cluster` stacks: Apache Kafka and PostgreSQL as child processes on loopback."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from simulator.stacks.local_cluster import LocalCluster
from simulator.stacks.local_kafka import LocalKafka
from simulator.stacks.local_postgres import LocalPostgres, temporary_parent
from simulator.stacks.processes import Owner
from simulator.stacks.stack import Stack


def start_servers(owner: Owner, folder: Path, logs: Path) -> tuple[LocalKafka, LocalPostgres]:
    kafka = LocalKafka(owner, folder / "kafka", logs)
    kafka.process.start()  # the slower of the two starts while the other is set up
    postgres = LocalPostgres(owner, folder / "postgres", logs)
    postgres.start()
    kafka.process.wait_until(kafka.answers)
    return kafka, postgres


@contextmanager
def open_local(logs: Path | None) -> Iterator[Stack]:
    with Owner() as owner:
        folder = owner.folder(temporary_parent())
        yield Stack("local", *start_servers(owner, folder, logs or folder))


@contextmanager
def open_cluster(logs: Path | None) -> Iterator[Stack]:
    with Owner() as owner:
        folder = owner.folder(temporary_parent())
        with closing(LocalCluster(owner, folder / "kafka", logs or folder)) as kafka:
            kafka.launch()
            postgres = LocalPostgres(owner, folder / "postgres", logs or folder)
            postgres.start()
            kafka.await_start()
            yield Stack("cluster", kafka, postgres)


@contextmanager
def open_postgres(logs: Path | None) -> Iterator[LocalPostgres]:
    with Owner() as owner:
        folder = owner.folder(temporary_parent())
        if logs:
            logs.mkdir(parents=True, exist_ok=True)
        postgres = LocalPostgres(owner, folder / "postgres", logs or folder)
        postgres.start()
        yield postgres
