"""A backlog of new cities: drained by the reference, or written by PostgreSQL alone."""

import signal
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

import psutil
import psycopg
from confluent_kafka import Consumer, KafkaError, Producer, TopicPartition
from confluent_kafka import Message as Record

from load.bench.measurement import SEED, Incomplete, Measurement, fresh_target
from load.worker.clients import PRODUCER_SETTINGS
from simulator.core.errors import SetupError
from simulator.core.handbooks import OUT_TOPIC, PARTITIONS, SOURCE_TOPIC
from simulator.core.messages import Message
from simulator.core.waiting import wait_for
from simulator.live.topics import Topics
from simulator.stacks import Stack
from simulator.stacks.processes import Owner
from simulator.stacks.servers import CLIENT_DEFAULTS
from simulator.talent import Size, TalentTables
from simulator.target import Target

Database = psycopg.Connection[Any]

# Applied before the clock starts, with their countries: enough to bring every region.
OPENING_CITIES = 400
STALL_SECONDS = 60
_SLOWEST_RATE = 500  # cities a second
# Rows are counted only at the very end, since that would take the processor from the sync.
_DRAINED = """
    SELECT CASE WHEN (SELECT max(id) FROM journal) >= %s AND NOT EXISTS (SELECT FROM outbox)
    THEN (SELECT count(*) FROM cities) = %s END"""
_SLOW_ROWS = """
    CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_sleep(0.001); RETURN NEW; END $$;
    CREATE TRIGGER dawdle BEFORE INSERT ON cities FOR EACH ROW EXECUTE FUNCTION dawdle()"""
_EVEN_PARTITIONS = 4  # of three, one of two instances would get two thirds of the work
_CEILING = Path(__file__).with_name("ceiling.sql")


def drain(stack: Stack, cities: int) -> Measurement:
    """From the sync's first transaction to the last city that it publishes, by its own clock."""
    with opened(stack, cities) as (target, database, backlog):
        produce(target, backlog)
        before = one_value(database, "SELECT max(id) FROM journal")
        database.execute("CHECKPOINT")
        peak = _run_sync(target, database, OPENING_CITIES + cities)
        return Measurement(cities, _seconds(target, database, cities, before), round(peak / 1e6, 1))


def slow_drain(stack: Stack, cities: int, instances: int) -> Measurement:
    """With a database that takes a millisecond over each city. The backlog comes once all instances are at work."""
    with opened(stack, cities, _EVEN_PARTITIONS) as (target, database, backlog):
        database.execute(_SLOW_ROWS)
        before = one_value(database, "SELECT max(id) FROM journal")
        events = list(backlog)

        def send_once_shared() -> None:
            with closing(Topics(target)) as topics:
                topic = target.topic(SOURCE_TOPIC["city"])

                def shared() -> bool:
                    held = [sum(name == topic for name, _ in one) for one in topics.members(target.group)]
                    return held == [_EVEN_PARTITIONS // instances] * instances

                wait_for(shared, "the instances to share the cities", STALL_SECONDS)
            produce(target, events)

        _run_sync(target, database, OPENING_CITIES + cities, instances=instances, then=send_once_shared)
        return Measurement(cities, _seconds(target, database, cities, before))


def _seconds(target: Target, database: Database, cities: int, before: int) -> float:
    began = one_value(
        database, "SELECT extract(epoch FROM min(received_at)) FROM journal WHERE id > %s", before
    )
    keys, ended = set(), 0
    for record in _published_cities(target):
        keys.add(record.key())
        ended = max(ended, record.timestamp()[1])
    if len(keys) != OPENING_CITIES + cities:
        raise Incomplete(f"{len(keys):,} of {OPENING_CITIES + cities:,} cities were published")
    return ended / 1000 - float(began)


def postgres_alone(stack: Stack, cities: int) -> Measurement:
    with opened(stack, cities) as (target, database, _):
        return Measurement(cities, write_rows(target, database, cities))


def write_rows(target: Target, database: Database, cities: int) -> float:
    """Seconds, from the statement's start to its commit."""
    complete = [city for city in _published_cities(target) if b":null" not in (city.value() or b"")]
    typical = sorted(complete, key=len)[len(complete) // 2]
    values = {
        "count": cities,
        "pattern": (typical.key() or b"").decode(),
        "topic": OUT_TOPIC["city"],
        "published": typical.value(),
    }
    statement = _CEILING.read_bytes()
    database.execute("CHECKPOINT")
    database.execute("SET jit = off; SET work_mem = '256MB'")
    began = time.perf_counter()
    written = database.execute(statement, values).rowcount
    seconds = time.perf_counter() - began
    if written != cities:
        raise Incomplete(f"{written:,} of {cities:,} cities were written")
    return seconds


@contextmanager
def opened(
    stack: Stack, cities: int, partitions: int = PARTITIONS
) -> Iterator[tuple[Target, Database, Iterator[Message]]]:
    """A stopped sync that holds the countries and their regions, and the events of the cities to come."""
    table = TalentTables(SEED, Size(cities=OPENING_CITIES + cities))
    backlog = table.initial_import(kinds=["city"])
    with (
        fresh_target(stack, partitions) as target,
        psycopg.connect(target.database_url, autocommit=True) as database,
    ):
        for setting in ("fsync", "synchronous_commit"):
            if one_value(database, "SELECT current_setting(%s)", setting) != "on":
                raise Incomplete(f"PostgreSQL runs without {setting}")
        produce(target, chain(table.initial_import(kinds=["country"]), islice(backlog, OPENING_CITIES)))
        _run_sync(target, database, OPENING_CITIES)
        yield target, database, backlog


def one_value(database: Database, query: str, *values: object) -> Any:
    return database.execute(query, values).fetchall()[0][0]


def produce(target: Target, messages: Iterable[Message]) -> None:
    producer = Producer(CLIENT_DEFAULTS | target.kafka | PRODUCER_SETTINGS)
    for number, message in enumerate(messages, 1):
        producer.produce(target.topic(message.topic), message.value, message.key)
        if number % 50_000 == 0:
            producer.flush(STALL_SECONDS)
    if producer.flush(STALL_SECONDS):
        raise Incomplete("Kafka did not take the backlog")


def _run_sync(
    target: Target,
    database: Database,
    cities: int,
    *,
    instances: int = 1,
    then: Callable[[], None] = lambda: None,
) -> int:
    """Until it holds that many cities and its outbox is empty. Gives the most memory that it was seen with."""
    with Owner() as owner:
        syncs = []
        for launch in (target.launch(owner.port()) for _ in range(instances)):
            # Kafka's other assignor may give one instance a whole topic.
            environment = launch.env | {"HANDBOOK_SYNC_KAFKA_GROUP_REMOTE_ASSIGNOR": "range"}
            syncs.append(
                sync := owner.child("the sync", launch.argv, owner.folder() / "sync.log", environment)
            )
            sync.start()
        then()
        process, memory = psutil.Process(sync.pid), [0]

        def drained() -> bool:
            with suppress(psutil.NoSuchProcess):
                memory.append(process.memory_info().rss)
            with suppress(psycopg.errors.UndefinedTable):  # it is still creating them
                return bool(one_value(database, _DRAINED, cities, cities))
            return False

        try:
            sync.wait_until(drained, STALL_SECONDS + cities / _SLOWEST_RATE)
        except SetupError:
            problem = f"the sync did not drain {cities:,} cities; its log ends:\n{sync.tail()}"
            raise Incomplete(target.redact(problem)) from None
        for sync in syncs:
            sync.end(signal.SIGTERM)
    return max(memory)


def _published_cities(target: Target) -> Iterator[Record]:
    settings = {"group.id": "bench", "enable.auto.commit": False, "enable.partition.eof": True}
    topic, unfinished = target.topic(OUT_TOPIC["city"]), set(range(PARTITIONS))
    with closing(
        Consumer(CLIENT_DEFAULTS | target.kafka | settings | {"fetch.queue.backoff.ms": 5})
    ) as consumer:
        consumer.assign([TopicPartition(topic, partition, 0) for partition in unfinished])
        while unfinished:
            record = consumer.poll(STALL_SECONDS)
            error = record.error() if record is not None else None
            if record is None or (error and error.code() != KafkaError._PARTITION_EOF):
                raise Incomplete(f"the outgoing topic cannot be read: {error or 'no answer'}")
            if error:
                unfinished.discard(record.partition())
            else:
                yield record
