"""The running service when its database is restored, offsets are moved or expire, and topics change."""

import json
import signal
from contextlib import closing

import pytest
from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.admin import ConfigResource, NewPartitions, NewTopic

from reference_sync.contract import DEAD_LETTER_TOPIC, GROUP, OUT_TOPIC, SOURCE_TOPIC
from reference_sync.postgres.database import begin, connect
from simulator.core.messages import partition_for
from simulator.core.waiting import wait_for
from tests.talent_messages import city, country

pytestmark = pytest.mark.servers
CITIES, COUNTRIES = OUT_TOPIC["city"], SOURCE_TOPIC["country"]


@pytest.fixture
def sync(sync):
    sync.env["HANDBOOK_SYNC_KAFKA_GROUP_PROTOCOL"] = "consumer"  # it joins sooner
    return sync


def back_up(sync):
    """Returns a function that restores it in one transaction, which ends no session."""
    sync.flushed()
    tables = [name for (name,) in sync.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")]
    tables.sort(key=lambda name: (name == "cities", name == "regions"))
    sync.sql("CREATE SCHEMA old;" + "".join(f"CREATE TABLE old.{name} AS TABLE {name};" for name in tables))
    empty = "".join(f"DELETE FROM {name};" for name in reversed(tables))
    fill = "".join(f"INSERT INTO {name} OVERRIDING SYSTEM VALUE TABLE old.{name};" for name in tables)
    return lambda: sync.sql(empty + fill)


def norways_partition(sync, *offset):
    return TopicPartition(sync.share.prefix + COUNTRIES, partition_for(b"no", 3), *offset)


def group(sync):
    return closing(Consumer({"bootstrap.servers": sync.servers, "group.id": sync.share.prefix + GROUP}))


def await_commit(sync, offset):
    with group(sync) as reader:
        wait_for(lambda: reader.committed([norways_partition(sync)], 30)[0].offset == offset, "a commit", 30)


def norway(*seconds):
    return [country("no", "NO", second, f"version {second}") for second in seconds]


def journalled_offsets(sync):
    return [at for (at,) in sync.sql("""SELECT "offset" FROM journal WHERE external_id = 'no' ORDER BY id""")]


def told(sync, words):
    return [line for line in sync.log_lines() if words in line["event"]]


def delete_topic(sync, name):
    topic = sync.share.prefix + name
    sync.stack.kafka.admin.delete_topics([topic])[topic].result(30)
    return topic


@pytest.mark.parametrize("running", [True, False], ids=["while it runs", "while it is stopped"])
def test_what_a_restored_database_lacks_comes_back_unasked(sync, running):
    sync.start()
    sync.deliver(*norway(1), city("oslo", "no"))
    restore = back_up(sync)
    sync.deliver(*norway(2), city("bergen", "no"))
    assert sync.command("archive", "city", "oslo").returncode == 0
    sync.flushed()
    await_commit(sync, 2)
    if not running:
        sync.process.end(signal.SIGTERM)
    restore()
    sync.send(*norway(3))
    if not running:
        sync.start()
    cities = "SELECT id, is_archived FROM cities ORDER BY id"
    wait_for(lambda: sync.sql(cities) == [("bergen", False), ("oslo", True)], "the cities", 30)
    wait_for(lambda: sync.journalled() == 5 and not sync.unsent(), "the lost messages", 30)
    assert journalled_offsets(sync) == [0, 1, 2]
    assert sync.downstream("country")["no"]["Name"] == "version 3"
    assert {id: each["IsArchived"] for id, each in sync.downstream("city").items()} == dict(sync.sql(cities))
    assert {line["topic"] for line in told(sync, "went back")} >= {sync.share.prefix + COUNTRIES}


@pytest.mark.parametrize(("offset", "read"), [(3, [0, 1, 3]), (1, [0, 1, 1, 2, 3])], ids=["forward", "back"])
def test_an_operator_who_moves_the_group_is_obeyed(sync, offset, read):
    sync.start()
    sync.deliver(*norway(1, 2))
    sync.process.end(signal.SIGTERM)
    sync.send(*norway(3, 4))
    with group(sync) as operator:
        (signed,) = operator.committed([norways_partition(sync)], 30)
        operator.commit(offsets=[norways_partition(sync, offset, signed.metadata or "")], asynchronous=False)
    sync.start()
    await_commit(sync, 4)
    assert journalled_offsets(sync) == read
    assert not told(sync, "went back") + told(sync, "dropped")


def test_a_loss_is_found_in_a_topic_that_talent_made_again(sync):
    sync.start()
    sync.deliver(*norway(1, 2, 3))
    restore = back_up(sync)
    sync.process.end(signal.SIGTERM)
    topic = delete_topic(sync, COUNTRIES)
    wait_for(lambda: topic not in sync.stack.kafka.topics(), "the topic to go", 30)
    sync.stack.kafka.create_topics([topic])
    sync.start()
    sync.deliver(*norway(4))
    await_commit(sync, 1)
    assert not told(sync, "went back")
    restore()
    wait_for(lambda: journalled_offsets(sync) == [0, 1, 2, 0], "the lost message", 30)
    await_commit(sync, 1)
    sync.sql("DELETE FROM journal WHERE id = (SELECT max(id) FROM journal)")
    assert "Would replay 1," in sync.command("replay", "network", "--dry-run").stdout


def expire(sync, offset):
    (answer,) = sync.stack.kafka.admin.delete_records([norways_partition(sync, offset)]).values()
    answer.result(30)


@pytest.mark.parametrize("case", ["some are left", "none is left", "the group has expired too"])
def test_messages_that_expired_unread_are_logged_and_counted(sync, case):
    sync.start()
    sync.deliver(*norway(1))
    sync.process.end(signal.SIGTERM)
    sync.send(*norway(2, 3), *norway(4) * (case != "none is left"))
    expire(sync, 3)
    if "group" in case:
        name = sync.share.prefix + GROUP
        sync.stack.kafka.admin.delete_consumer_groups([name])[name].result(30)
    sync.start()
    (line,) = wait_for(lambda: told(sync, "dropped"), "the log line", 30)
    assert (line["level"], line["first"], line["last"]) == ("error", 1, 2)
    assert 'handbook_sync_missed_total{type="country"} 2.0' in sync.get("/metrics")[1]
    await_commit(sync, 3 if case == "none is left" else 4)


def test_the_markers_of_transactions_are_neither_missed_nor_lost(sync):
    talent = sync.producer(transactional_id=sync.share.prefix)
    talent.init_transactions(60)
    for raw, end in zip(norway(1, 2), (talent.commit_transaction, talent.abort_transaction), strict=True):
        talent.begin_transaction()
        talent.produce(sync.share.prefix + raw.topic, raw.value, raw.key)
        talent.flush(60)
        end(60)
    sync.start()
    await_commit(sync, 4)
    sync.process.end(signal.SIGTERM)
    expire(sync, 4)
    sync.start()
    sync.deliver(*norway(3))
    assert journalled_offsets(sync) == [0, 4]
    assert not told(sync, "went back") + told(sync, "dropped")


def with_cities(sync):
    sync.start()
    sync.deliver(*norway(1))
    sync.send(*(city(f"c{number}", "no") for number in range(20)))
    wait_for(lambda: sync.journalled() == 21 and not sync.unsent(), "the cities", 60)
    return sync.share.prefix + CITIES


def await_refill(sync, partitions):
    wait_for(lambda: told(sync, "refilled") and not sync.unsent(), "the refill", 30)
    events = sync.published(CITIES, partitions)
    placed = {
        each.key().decode(): json.loads(each.value())["Payload"]["LastEventAt"]
        for each in events
        if each.partition() == partition_for(each.key(), partitions)
    }
    assert placed == dict(sync.sql("SELECT id, event_time(last_event_ticks) FROM cities"))
    resource = ConfigResource("topic", sync.share.prefix + CITIES)
    assert (
        sync.stack.kafka.admin.describe_configs([resource])[resource].result(30)["cleanup.policy"].value
        == "compact"
    )


def test_deleted_topics_are_made_again_and_refilled(sync):
    with_cities(sync)
    delete_topic(sync, CITIES)
    delete_topic(sync, DEAD_LETTER_TOPIC)
    sync.deliver(city("c1", "no", 2), country("twin", "NO"))
    await_refill(sync, 3)
    assert len(sync.published(DEAD_LETTER_TOPIC)) == 1


def test_a_topic_that_was_made_again_with_the_brokers_defaults_is_mended(sync):
    topic = with_cities(sync)
    sync.process.signal(signal.SIGSTOP)
    delete_topic(sync, CITIES)
    wait_for(lambda: topic not in sync.stack.kafka.topics(), "the topic to go", 30)
    sync.stack.kafka.admin.create_topics([NewTopic(topic, 1, 1)])[topic].result(30)
    sync.process.signal(signal.SIGCONT)
    await_refill(sync, 1)


def test_added_partitions_get_their_keys(sync):
    topic = with_cities(sync)
    sync.stack.kafka.admin.create_partitions([NewPartitions(topic, 7)])[topic].result(30)
    sync.deliver(city("c1", "no", 2))
    await_refill(sync, 7)


@pytest.mark.parametrize("policy", ["delete", "compact,delete"])
def test_nothing_is_published_to_a_topic_whose_records_expire(sync, policy):
    topic = sync.share.prefix + CITIES
    new = NewTopic(topic, 3, 1, config={"cleanup.policy": policy})
    sync.stack.kafka.admin.create_topics([new])[topic].result(30)
    sync.start()
    sync.deliver(*norway(1), city("oslo", "no"), country("pe", "PE"))
    sync.read(OUT_TOPIC["country"], 2)
    assert sync.published(CITIES) == []
    status, health = sync.get("/healthz")
    assert (status, f"{topic} has cleanup.policy={policy}" in health) == (503, True)
    sync.configure(CITIES, "cleanup.policy", "compact")
    wait_for(lambda: sync.downstream("city") and sync.healthy(), "the city", 30)


def test_writers_read_what_is_committed_whatever_the_servers_default(sync):
    sync.sql(
        f"""ALTER DATABASE "{sync.share.database}" SET default_transaction_isolation = 'repeatable read'"""
    )
    engine = connect(sync.share.database_url)
    with begin(engine) as connection:
        assert connection.exec_driver_sql("SHOW transaction_isolation").scalar() == "read committed"
    engine.dispose()
