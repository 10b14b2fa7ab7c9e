"""The operator's commands."""

import csv
import io
import json
import os
import socket
import subprocess
import sys
import time

import pytest
from alembic.script import ScriptDirectory
from confluent_kafka import Producer

from reference_sync.cli import main
from reference_sync.contract import DEAD_LETTER_TOPIC, OUT_TOPIC
from reference_sync.postgres import schema
from reference_sync.postgres.database import connect
from reference_sync.postgres.store import PostgresStore
from simulator.core.waiting import wait_for
from tests.talent_messages import city, country


@pytest.fixture
def run(capsys, monkeypatch):
    def run(*words, env=(), stdin=""):
        for name, value in dict(env).items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr("sys.stdin", io.StringIO(stdin))
        monkeypatch.setattr("reference_sync.cli.log_as_json", lambda level: None)
        with pytest.raises(SystemExit) as stop:
            main(list(words))
        return stop.value.code or 0, *capsys.readouterr()

    return run


@pytest.fixture
def operate(sync, run):
    sync.start()

    def operate(*words, exits=0, stdin=""):
        code, out, err = run(*words, env=sync.env, stdin=stdin)
        assert code == exits, err
        return out if code == 0 else out + err

    return operate


@pytest.fixture
def closed_port():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield unused.getsockname()[1]


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["migrate", "--database-url=postgresql://me:hunter2@127.0.0.1:{port}/x"], "cannot use PostgreSQL"),
        (["migrate", "--database-url=mysql://me:hunter2@127.0.0.1:{port}/x"], "must look like postgresql://"),
        (
            ["migrate", "--database-url=x", "--databse=postgresql://me:hunter2@h/x"],
            "unknown argument --databse",
        ),
        (["migrate", "--database-url=x", "--batch-size=many"], "'many' is not a whole number"),
        (["archive", "planet", "x", "--database-url=x"], "'planet' is not one of country"),
        (["dlq", "list", "--since=soon", "--database-url=x"], "is not a time such as"),
        (["--database-url", "postgresql://me:hunter2@h/x", "migrate"], "invalid choice"),
        (["archive", "-X", "sasl.password=hunter2", "country", "a"], "is not one of"),
        (["migrate", "--database-url=postgresql://me:my@hunter2@127.0.0.1/x"], "%40"),
        (["status"], "--database-url"),
    ],
)
def test_a_wrong_start_is_one_line_without_the_password(run, closed_port, words, said):
    code, _, err = run(*(word.format(port=closed_port) for word in words))
    assert (code, len(err.splitlines())) == (2, 1)
    assert said in err
    assert "hunter2" not in err


def test_a_crash_is_not_taken_for_a_refusal(run, monkeypatch):
    monkeypatch.setattr("reference_sync.cli.Context", lambda *_: 1 / 0)
    code, _, err = run("status", "--database-url=x", "--bootstrap-servers=x")
    assert (code, "ZeroDivisionError" in err) == (2, True)


def test_the_release_names_its_newest_migration():
    assert ScriptDirectory(str(schema.MIGRATIONS)).get_current_head() == schema.REVISION


@pytest.mark.servers
def test_a_missing_schema_or_broker_is_one_line(sync, closed_port):
    assert "run `handbook-sync migrate`" in sync.command("run").stderr
    away = sync.command("run", "--migrate", f"--bootstrap-servers=127.0.0.1:{closed_port}")
    assert (away.returncode, len(away.stderr.splitlines())) == (2, 1)
    assert f"cannot use Kafka at 127.0.0.1:{closed_port}" in away.stderr
    assert 'No such configuration property: "no.such"' in sync.command("run", "-X", "no.such=1").stderr


@pytest.mark.servers
@pytest.mark.parametrize("command", ["run", "status"])
def test_a_refused_password_is_one_line_that_says_so(sync, command):
    sasl = sync.stack.kafka.sasl
    sync.env |= {
        "HANDBOOK_SYNC_BOOTSTRAP_SERVERS": sasl.bootstrap_servers,
        "HANDBOOK_SYNC_KAFKA_SECURITY_PROTOCOL": "SASL_PLAINTEXT",
        "HANDBOOK_SYNC_KAFKA_SASL_MECHANISM": "PLAIN",
        "HANDBOOK_SYNC_KAFKA_SASL_USERNAME": sasl.username,
        "HANDBOOK_SYNC_KAFKA_SASL_PASSWORD": "not-the-one",
    }
    sync.command("migrate")
    refused = sync.command(command)
    assert (refused.returncode, len(refused.stderr.splitlines())) == (2, 1)
    assert "Invalid username or password" in refused.stderr
    assert "not-the-one" not in refused.stderr


@pytest.mark.servers
def test_a_ghost_is_found_archived_and_its_successor_replayed(sync, operate):
    sync.deliver(
        country("ghost", "XA", name="=cmd()\x1b[2J"), norway := country("no", "NO"), country("new", "XA")
    )
    assert "no resync is open" in operate("resync", "close", exits=1)
    operate("resync", "open")
    sync.send(norway)
    assert "is still open" in operate("reconcile", exits=1)
    operate("resync", "close")
    assert [each["id"] for each in json.loads(operate("reconcile", "--format=json"))["candidates"]] == [
        "ghost"
    ]
    assert list(csv.reader(io.StringIO(operate("reconcile", "--format=CSV"))))[1][2] == "'=cmd()\\x1b[2J"
    assert "\x1b" not in operate("reconcile")

    (letter,) = json.loads(operate("dlq", "list", "--code=iso-conflict", "--format=json"))["dead_letters"]
    assert json.loads(operate("dlq", "list", "--type=cities", "--format=json"))["dead_letters"] == []
    assert "XA is held by country 'ghost'" in operate("dlq", "show", str(letter["number"]))
    assert "Would replay 1, 1 conflict" in operate("replay", "schema", "--dry-run", exits=1)
    assert "Replayed 1, 1 conflict" in operate("dlq", "replay", exits=1)
    assert [len(each.headers()) for each in sync.read(DEAD_LETTER_TOPIC, 2)] == [6, 6]

    operate("archive", "Country", "ghost")
    assert "new: would be created" in operate("replay", "schema", "--dry-run")
    assert "Replayed 1, 1 created" in operate("replay", "schema")
    assert "Replayed 0" in operate("dlq", "replay")
    assert "XA is held by country 'new'" in operate("restore", "country", "ghost", exits=1)
    assert sync.sql("SELECT origin FROM journal ORDER BY id DESC LIMIT 2") == [
        ("ReplaySchema",),
        ("Administrator",),
    ]

    operate("resync", "open")
    assert "Reread 4 messages" in operate("resync", "reread")
    operate("resync", "close")
    assert "reread" in json.loads(operate("reconcile", "--format=json"))["warnings"][-1]


def open_letters(operate):
    return json.loads(operate("dlq", "list", "--format=json"))["dead_letters"]


@pytest.mark.servers
def test_a_message_has_one_open_dead_letter_however_it_is_run_again(sync, operate):
    sync.deliver(country("no", "NO"), country("twin", "NO"))
    (first,) = open_letters(operate)
    operate("resync", "open")
    operate("resync", "reread")
    (second,) = open_letters(operate)
    assert second["source"] == first["source"]
    assert f"no open dead letter {first['number']}" in operate("dlq", "replay", str(first["number"]), exits=1)

    reader, writer = os.pipe()
    os.close(reader)  # as `| head` does
    argv, env = [sys.executable, "-um", "reference_sync", "dlq", "replay"], os.environ | sync.env
    cut_short = subprocess.run(argv, env=env, stdout=writer, stderr=subprocess.PIPE, timeout=120)
    os.close(writer)
    assert (cut_short.returncode, cut_short.stderr) == (141, b"")
    (third,) = open_letters(operate)
    assert third["number"] > second["number"]


@pytest.mark.servers
def test_an_open_dead_letter_outlives_the_journal_until_it_is_dismissed(sync, operate):
    sync.deliver(country("no", "NO"), country("a", "NO"), country("b", "NO"), country("se", "SE"))
    store, later = PostgresStore(connect(sync.share.database_url)), time.time() + 60

    def left_after_pruning(before):
        while store.prune(0, before, 1):  # a slice that one letter fills
            pass
        return [id for (id,) in sync.sql("SELECT external_id FROM journal ORDER BY id")]

    assert left_after_pruning(later) == ["a", "b"]
    first, second = open_letters(operate)
    assert "no open dead letter 99" in operate("dlq", "dismiss", str(first["number"]), "99", exits=1)
    operate("dlq", "dismiss", str(first["number"]))
    assert open_letters(operate) == [second]
    assert left_after_pruning(later + 7200) == ["b"]
    store.engine.dispose()


@pytest.mark.servers
def test_overwrite_says_what_becomes_of_a_frozen_region(sync, operate):
    frozen = city("oslo", "no", region=("east", "Future"), CreatedAt="2999-01-01T00:00:00Z")
    sync.deliver(country("no", "NO"), city("oslo", "no", region=("east", "Old")), frozen)
    preview = operate("replay", "overwrite", "--type=city", "--id=oslo", "--dry-run")
    assert "region east becomes {'Name': 'Old'" in preview


@pytest.mark.servers
def test_what_a_restored_backup_lacks_is_fetched_again(sync, operate):
    sync.deliver(country("no", "NO"), city("oslo", "no"), city("bergen", "no"))
    wait_for(lambda: json.loads(operate("status", "--json"))["backlog"] == 0, "the offsets", 60)
    sync.sql("DELETE FROM cities; DELETE FROM marks; DELETE FROM journal WHERE entity_type = 'city'")
    assert "Would replay 1, 1 created" in operate("replay", "network", "--id=oslo", "--dry-run")
    assert "Replayed 0" in operate("replay", "network", "--since=2999-01-01")
    assert "Replayed 0" in operate("replay", "network", "--since", "2h", "--until", "1h")
    assert "Replayed 2, 2 created" in operate("replay", "network")
    assert "Replayed 0" in operate("replay", "network")


@pytest.mark.servers
def test_overwrite_thaws_a_frozen_record_after_asking(sync, operate, monkeypatch):
    frozen = country("no", "NO", name="Frozen", CreatedAt="2999-01-01T00:00:00Z")
    sync.deliver(country("no", "NO", 1, "Old"), frozen, country("no", "NO", 2, "Right"))
    overwrite = ("replay", "overwrite", "--type=country", "--id=no")
    assert "nothing was overwritten" in operate(*overwrite, exits=1, stdin="\n")
    assert "Right" in operate(*overwrite, "--dry-run")
    assert sync.sql("SELECT name FROM countries") == [("Frozen",)]
    with monkeypatch.context() as slow_operator:
        newer = country("no", "NO", 3, "Right")
        slow_operator.setattr(
            "reference_sync.commands.replay._confirmed", lambda: sync.deliver(newer) or True
        )
        assert "a newer message came" in operate(*overwrite, exits=1)
    sync.sql("DELETE FROM journal")  # so it must come from the topic
    operate(*overwrite, stdin="y\n")
    assert sync.sql("SELECT name, event_time(last_event_ticks) FROM countries") == [
        ("Right", "2026-03-01T10:00:03.0000000Z")
    ]
    assert json.loads(sync.read(OUT_TOPIC["country"], 3)[-1].value())["Payload"]["Name"] == "Right"


@pytest.mark.servers
def test_a_resync_closes_though_talent_writes_in_transactions(sync, operate):
    operate("resync", "open")
    talent, norway = (
        Producer({"bootstrap.servers": sync.servers, "transactional.id": sync.share.prefix}),
        country("no", "NO"),
    )
    talent.init_transactions(60)
    talent.begin_transaction()
    talent.produce(sync.share.prefix + norway.topic, norway.value, norway.key)
    talent.commit_transaction(60)
    wait_for(sync.journalled, "the message", 60)
    assert "is closed" in operate("resync", "close")
