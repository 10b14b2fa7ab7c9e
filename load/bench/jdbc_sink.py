"""A real peer: Kafka Connect with Debezium's JDBC sink, which copies the same backlog into one table."""

import json
from pathlib import Path

import psycopg

from load.bench.draining import STALL_SECONDS, one_value, produce
from load.bench.measurement import SEED, Incomplete, Measurement, fresh_target
from simulator.core.errors import SetupError
from simulator.core.handbooks import SOURCE_TOPIC
from simulator.stacks import Stack
from simulator.stacks.cache import built_once, cache_folder
from simulator.stacks.java import KAFKA_VERSION, fetch_jars, java_command
from simulator.stacks.processes import LOOPBACK, Owner
from simulator.talent import Size, TalentTables
from simulator.target import Target

DEBEZIUM_VERSION = "3.5.0.Final"
BATCH = 5000
_TASKS = (1, 3)
_ARTIFACTS = (
    *(f"org.apache.kafka:connect-{part}:{KAFKA_VERSION}" for part in ("runtime", "json", "transforms")),
    f"io.debezium:debezium-connector-jdbc:{DEBEZIUM_VERSION}",
)
_TABLE = """
    CREATE TABLE sink (
        payload_id text COLLATE "C" PRIMARY KEY, payload_name text, payload_countryid text,
        payload_region_id text, payload_region_name text, payload_timezone text, createdat text,
        written_at timestamptz DEFAULT clock_timestamp())"""
# Counting rows would take the processor from the sink.
_WRITTEN = "SELECT n_tup_ins FROM pg_stat_user_tables WHERE relname = 'sink'"


def best_sink(stack: Stack, cities: int) -> Measurement:
    """The better of one task and three, each from its first row to its last."""
    return max((_copy(stack, cities, tasks) for tasks in _TASKS), key=lambda sample: sample.rate)


def _copy(stack: Stack, cities: int, tasks: int) -> Measurement:
    folder = built_once(cache_folder() / f"connect-{KAFKA_VERSION}-jdbc-{DEBEZIUM_VERSION}", _fetch)
    with (
        fresh_target(stack) as target,
        psycopg.connect(target.database_url, autocommit=True) as database,
        Owner() as owner,
    ):
        produce(target, TalentTables(SEED, Size(cities=cities)).initial_import(kinds=["city"]))
        database.execute(_TABLE)
        database.execute("CHECKPOINT")
        work, command = owner.folder(), java_command(folder, "org.apache.kafka.connect.cli.ConnectStandalone")
        files = {"worker": _worker(target, owner.port()), "sink": _sink(target, database.info, tasks)}
        for name, settings in files.items():
            (work / name).write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        connect = owner.child("Kafka Connect", [*command, *files], work / "connect.log", cwd=work)
        connect.start()
        try:
            connect.wait_until(lambda: one_value(database, _WRITTEN) >= cities, STALL_SECONDS + cities / 2000)
        except SetupError:
            problem = f"the sink did not write {cities:,} cities; its log ends:\n{connect.tail()}"
            raise Incomplete(target.redact(problem)) from None
        ((rows, seconds),) = database.execute(
            "SELECT count(payload_name), extract(epoch FROM max(written_at) - min(written_at)) FROM sink"
        )
    if rows != cities:
        raise Incomplete(f"{rows:,} of {cities:,} cities were written")
    return Measurement(cities, float(seconds))


def _fetch(folder: Path) -> None:
    fetch_jars(f"Kafka Connect and Debezium's JDBC sink {DEBEZIUM_VERSION}", folder, _ARTIFACTS)


def _struct(*texts: str, **structs: dict[str, object]) -> dict[str, object]:
    fields = {**{name: {"type": "string", "optional": True} for name in texts}, **structs}
    return {
        "type": "struct",
        "optional": True,
        "fields": [{"field": name, **fields[name]} for name in fields],
    }


def _worker(target: Target, port: int) -> dict[str, object]:
    city = _struct("Id", "Name", "CountryId", "TimeZone", Region=_struct("Id", "Name"))
    return {
        "bootstrap.servers": target.kafka["bootstrap.servers"],
        "listeners": f"http://{LOOPBACK}:{port}",
        "offset.storage.file.filename": "offsets",
        "plugin.discovery": "service_load",
        "key.converter": "org.apache.kafka.connect.storage.StringConverter",
        "value.converter": "org.apache.kafka.connect.json.JsonConverter",
        "value.converter.schema.content": json.dumps(_struct("CreatedAt", Payload=city)),
        "consumer.max.poll.records": BATCH,
    }


def _sink(target: Target, database: psycopg.ConnectionInfo, tasks: int) -> dict[str, object]:
    return {
        "name": f"{target.group}-sink",
        "connector.class": "io.debezium.connector.jdbc.JdbcSinkConnector",
        "tasks.max": tasks,
        "topics": target.topic(SOURCE_TOPIC["city"]),
        "connection.url": f"jdbc:postgresql://{database.host}:{database.port}/{database.dbname}",
        "connection.username": database.user,
        "connection.password": database.password,
        "collection.name.format": "sink",
        "insert.mode": "upsert",
        "primary.key.mode": "record_value",
        "primary.key.fields": "Payload_Id",
        "batch.size": BATCH,
        "transforms": "flat",
        "transforms.flat.type": "org.apache.kafka.connect.transforms.Flatten$Value",
        "transforms.flat.delimiter": "_",
    }
