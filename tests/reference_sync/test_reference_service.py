"""The running service, as an operator sees it."""

import json
import signal
import time
from random import Random

import pytest
from confluent_kafka.admin import AdminClient, ConfigResource, ConfigSource

from reference_sync.contract import DEAD_LETTER_TOPIC, OUT_TOPIC, SOURCE_TOPIC
from simulator.core.waiting import wait_for
from simulator.stacks import open_stack
from tests.talent_messages import city, country, raw

pytestmark = pytest.mark.servers


def test_logs_metrics_health_and_a_clean_stop(sync):
    sync.start()
    sync.deliver(country("no", "NO", 5, MessageId="first"), country("no", "NO", 4, ContractVersion=3))
    sync.deliver(country("other", "no"), city("lima", "pe"))
    wanted = [
        'handbook_sync_lag_seconds_count{type="country"} 1.0',
        'handbook_sync_stale_events_total{type="country"} 1.0',
        'handbook_sync_contract_mismatch_total{type="country"} 1.0',
        'handbook_sync_dlq_total{code="HANDBOOK_SYNC_ISO_CONFLICT",type="country"} 1.0',
        'handbook_sync_auto_restores_total{type="country"} 0.0',
        "handbook_sync_conflicts 1.0",
    ]
    wait_for(lambda: set(wanted) <= set(sync.get("/metrics")[1].splitlines()), "the metrics", 60)
    wait_for(lambda: sync.get("/healthz")[0] == 200, "health", 60)
    sync.process.end(signal.SIGTERM)

    lines = sync.log_lines()
    assert [line["event"] for line in lines if line.get("MessageId") == "first"] == ["consumed", "created"]
    stale = next(line for line in lines if line["event"] == "skipped-stale")
    assert (stale["type"], stale["ExternalId"], stale["level"]) == ("country", "no", "warning")
    assert (stale["CreatedAt"][17:], stale["LastEventAt"][17:]) == ("04.0000000Z", "05.0000000Z")
    assert lines[-1]["event"] == "stopped"
    status = json.loads(sync.command("status", "--json").stdout)
    assert (status["backlog"], status["conflicts"], status["handbooks"][0]["active"]) == (0, 1, 1)

    admin = AdminClient({"bootstrap.servers": sync.servers})
    (described,) = admin.describe_configs(
        [ConfigResource("topic", sync.share.prefix + OUT_TOPIC["region"])]
    ).values()
    assert described.result(30)["cleanup.policy"].value == "compact"
    (described,) = admin.describe_configs(
        [ConfigResource("topic", sync.share.prefix + DEAD_LETTER_TOPIC)]
    ).values()
    retention = described.result(30)["retention.ms"]
    assert (retention.value, retention.source) == ("-1", ConfigSource.DYNAMIC_TOPIC_CONFIG.value)


def test_a_reject_at_the_size_limit_is_kept_and_reported_and_the_partition_moves_on(sync):
    sync.start()
    sync.deliver(raw("country", Random(1).randbytes(1_048_480), b"no"), country("no", "NO"))
    (letter,) = sync.read(DEAD_LETTER_TOPIC, 1)
    assert (letter.key(), letter.value()) == (b"no", b"")
    assert {"ErrorCode", "SourceOffset", "ValueOmitted"} <= dict(letter.headers()).keys()
    assert sync.sql("SELECT length(value) FROM journal WHERE outcome = 'dead-lettered'") == [(1_048_480,)]
    assert len(sync.read(OUT_TOPIC["country"], 1)) == 1


def test_a_refused_event_stays_in_the_outbox_while_other_topics_flow(sync):
    sync.start()
    sync.limit_size(OUT_TOPIC["country"], 100)
    sync.deliver(country("no", "NO"), city("oslo", "no"))
    assert len(sync.read(OUT_TOPIC["city"], 1)) == 1
    assert (OUT_TOPIC["country"],) in sync.sql("SELECT topic FROM outbox")
    assert sync.get("/healthz")[0] == 503
    sync.limit_size(OUT_TOPIC["country"], 1_000_000)
    sync.flushed()
    assert len(sync.read(OUT_TOPIC["country"], 1)) == 1


def test_old_marks_and_journal_entries_are_pruned(sync):
    sync.start("--mark-days=0.00001", "--journal-days=0.00001")
    sync.send(country("no", "NO"))
    sizes = "SELECT count(*), (SELECT count(*) FROM marks), (SELECT count(*) FROM journal) FROM countries"
    wait_for(lambda: sync.sql(sizes) == [(1, 0, 0)], "pruning", 60)


def test_an_outage_longer_than_the_poll_interval_causes_no_rebalance(deploy, tmp_path):
    with open_stack("local", tmp_path, private=True) as stack, stack.share() as share:
        sync = deploy(stack, share)
        sync.start("-X", "max.poll.interval.ms=6000", "-X", "session.timeout.ms=6000")
        sync.deliver(country("no", "NO"))
        stack.postgres.stop()
        sync.send(city("oslo", "no"), city("bergen", "no"))
        wait_for(lambda: json.loads(sync.get("/healthz")[1])["breaker"] == "open", "the breaker to open", 60)

        def stalled_for():
            metrics = dict(line.rsplit(" ", 1) for line in sync.get("/metrics")[1].splitlines())
            assert metrics["handbook_sync_breaker_open"] == "1.0"
            return time.time() - float(metrics["handbook_sync_progress_timestamp_seconds"])

        wait_for(lambda: stalled_for() > 8, "the outage to outlast the poll interval", 60)
        stack.postgres.start()
        assert len(sync.read(OUT_TOPIC["city"], 2)) == 2
        wait_for(lambda: sync.get("/healthz")[0] == 200, "health", 60)
        assert sync.sql("SELECT outcome FROM journal") == [("created",)] * 3
        assert [line["event"] for line in sync.log_lines() if "partitions" in line["event"]] == [
            "partitions assigned"
        ]
        sync.process.end(signal.SIGTERM)


def test_a_database_that_reads_but_refuses_writes_keeps_the_breaker_open(sync):
    sync.start()
    sync.sql("""
        CREATE SEQUENCE tries;
        CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            PERFORM nextval('tries'); RAISE disk_full; END $$;
        CREATE TRIGGER refuse BEFORE INSERT ON countries EXECUTE FUNCTION refuse()""")
    sync.send(country("no", "NO"))
    wait_for(lambda: sync.sql("SELECT last_value >= 4 FROM tries") == [(True,)], "four tries", 60)
    assert [line["event"] for line in sync.log_lines() if line.get("part") == "database"] == ["backing off"]
    sync.sql("DROP TRIGGER refuse ON countries")
    wait_for(lambda: sync.get("/healthz")[0] == 200 and sync.journalled(), "recovery", 60)


def test_a_missing_talent_topic_shows_in_the_health(sync):
    sync.start()
    sync.stack.kafka.admin.delete_topics([sync.share.prefix + SOURCE_TOPIC["currency"]])
    wait_for(lambda: SOURCE_TOPIC["currency"] in sync.get("/healthz")[1], "the topic to be missed", 60)
