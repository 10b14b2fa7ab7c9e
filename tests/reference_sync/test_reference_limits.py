"""The running service under limits: of a link, of a server, of a topic and of memory."""

import os
import re
from base64 import b64encode
from pathlib import Path
from random import Random

import pytest

from reference_sync.contract import DEAD_LETTER_TOPIC, OUT_TOPIC, SOURCE_TOPIC
from simulator.core.waiting import wait_for
from tests.talent_messages import city, country, raw

pytestmark = pytest.mark.servers
CITIES = OUT_TOPIC["city"]
LARGE_MESSAGES = int(os.environ.get("LARGE_MESSAGES", 700))  # `make memory` asks for more


def fill_outbox(sync, count):
    """With rows of 640 bytes that do not compress."""
    noise = " || ".join(f"sha512(int4send(n * 10 + {part}))" for part in range(10))
    sync.sql(
        "INSERT INTO outbox (topic, key, value)"
        f" SELECT '{CITIES}', int4send(n), {noise} FROM generate_series(1, {count}) n"
    )


def noisy_cities(count):
    random = Random(1)
    return [city(f"c{n}", "no", Padding=b64encode(random.randbytes(400)).decode()) for n in range(count)]


def test_a_slow_database_link_publishes_each_row_once(sync):
    sync.command("migrate")
    fill_outbox(sync, 5000)
    link = sync.database_link()
    link.rate = 150_000
    sync.start()
    wait_for(lambda: sync.unsent() < 4700, "rows to be deleted", 45)
    link.rate = None
    sync.flushed()
    assert len({each.key() for each in sync.published(CITIES)}) == 5000


@pytest.mark.long  # a sign-off has the same link, with a smaller backlog
def test_a_slow_kafka_link_carries_events_both_ways(sync):
    sync.command("migrate")
    fill_outbox(sync, 5000)
    sync.send(*noisy_cities(5000))
    link = sync.kafka_link()
    link.rate = 50_000
    sync.start("--log-level=error", "--retry-base=600")
    wait_for(lambda: sync.unsent() < 4900 and sync.journalled() > 100, "progress both ways", 45)
    link.rate = None
    wait_for(lambda: len(sync.sql("SELECT DISTINCT city_id FROM waiting")) == 5000, "the rest", 60)
    sync.flushed()
    assert len({each.key() for each in sync.published(CITIES)}) == 5000


def test_rows_that_take_20_ms_each_are_written(sync):
    sync.command("migrate")
    sync.sql("""
        CREATE TABLE delay AS SELECT 0.02 AS seconds;
        CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            PERFORM pg_sleep(seconds) FROM delay; RETURN NEW; END $$;
        CREATE TRIGGER dawdle BEFORE INSERT ON journal FOR EACH ROW EXECUTE FUNCTION dawdle()""")
    sync.send(*(city("one key", "no") for _ in range(4000)))
    sync.start("--log-level=error", "--retry-base=600")
    wait_for(lambda: sync.journalled() > 1, "a batch to be committed", 45)
    sync.sql("DELETE FROM delay")
    wait_for(lambda: sync.journalled() == 4000, "the rest", 60)


def test_a_topic_with_a_small_size_limit_gets_every_record_that_fits(sync):
    sync.start("--log-level=error")
    for topic in (CITIES, DEAD_LETTER_TOPIC):
        sync.limit_size(topic, 65_536)
    fill_outbox(sync, 5000)
    wait_for(lambda: not sync.unsent(), "the outbox to empty", 45)
    assert len({each.key() for each in sync.published(CITIES)}) == 5000

    values = [Random(size).randbytes(size) for size in (40_000, 40_001, 70_000, 40_002)] + [bytes(500_000)]
    sync.send(*(raw("city", value, b"key") for value in values))
    letters = sync.read(DEAD_LETTER_TOPIC, 5)
    assert [len(letter.value()) for letter in letters] == [40_000, 40_001, 0, 40_002, 500_000]


def peak_megabytes(sync):
    status = Path(f"/proc/{sync.process.pid}/status").read_text()
    megabytes = int(re.search(r"VmHWM:\s+(\d+)", status)[1]) * 1024 // 10**6
    print(f"peak memory: {megabytes} MB")
    return megabytes


def test_large_compressed_messages_take_bounded_memory(sync):
    producer = sync.producer(compression_type="zstd", linger_ms=0)
    topic = sync.share.prefix + SOURCE_TOPIC["country"]
    large = country("no", "NO", Padding="x" * 900_000).value
    for _ in range(LARGE_MESSAGES):
        producer.produce(topic, large, b"no")
    assert producer.flush(120) == 0
    sync.start("--log-level=error")
    wait_for(lambda: sync.journalled() == LARGE_MESSAGES, "the messages", 30 + LARGE_MESSAGES / 5)
    assert peak_megabytes(sync) < 500


def test_dead_letters_with_large_headers_take_bounded_memory(sync):
    sync.command("migrate")
    headers = """convert_to('[["h", "' || repeat('eHh4', 300000) || '"]]', 'UTF8')"""
    sync.sql(f"INSERT INTO outbox (topic, headers) VALUES ('{DEAD_LETTER_TOPIC}', {headers})")
    sync.sql(
        "INSERT INTO outbox (topic, headers)"
        f" SELECT topic, headers FROM outbox, generate_series(2, {LARGE_MESSAGES // 3})"
    )
    sync.start("--log-level=error")
    wait_for(lambda: not sync.unsent(), "the outbox to empty", 30 + LARGE_MESSAGES / 5)
    assert peak_megabytes(sync) < 500
