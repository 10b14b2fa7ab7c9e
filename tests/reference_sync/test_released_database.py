"""A database that the released service left, with work still in it, is migrated and used by today's."""

import json
import os
import subprocess
import sys

import pytest

from reference_sync.contract import OUT_TOPIC
from simulator.core.waiting import wait_for
from tests.released.surface import FILES, key_paths, metric_names
from tests.talent_messages import country

RELEASED = json.loads((FILES / "surface.json").read_bytes())
pytestmark = pytest.mark.servers


def contents(sync):
    tables = sync.sql(
        "SELECT tablename FROM pg_tables WHERE schemaname = 'public' AND tablename <> 'alembic_version'"
    )
    return {name: [row for (row,) in sync.sql(f"SELECT to_jsonb(t) FROM {name} t")] for (name,) in tables}


def test_it_is_migrated_whole_and_its_work_is_finished(sync, tmp_path):
    sync.sql((FILES / "database.sql").read_text(encoding="utf-8"))
    before = contents(sync)
    assert all(before[table] for table in ("waiting", "outbox", "marks", "journal", "checkpoints", "regions"))
    assert sync.command("migrate").returncode == 0
    after = contents(sync)
    for table, rows in before.items():
        assert all(any(row.items() <= kept.items() for kept in after[table]) for row in rows), table

    consumed = {
        (row["topic"], row["partition"], row["offset"] + 1) for row in before["journal"] if row["topic"]
    }
    furthest = {max(each for each in consumed if each[:2] == one[:2]) for one in consumed}
    assert set(sync.sql("SELECT topic, partition, next_offset FROM positions")) == furthest

    # The dump grows older every day, and nothing in it may expire or run out of retries.
    settings = {"MARK_DAYS": "36500", "JOURNAL_DAYS": "36500", "RETRY_BASE": "3600", "HTTP_HOST": "127.0.0.1"}
    sync.env |= {f"HANDBOOK_SYNC_{name}": value for name, value in settings.items()}
    sync.start()
    (archived,) = sync.read(OUT_TOPIC["currency"], 1)
    assert json.loads(archived.value())["Payload"].items() >= {"Id": "krone", "IsArchived": True}.items()
    assert ["\\x" + archived.value().hex()] == [row["value"] for row in before["outbox"]]

    sync.deliver(
        country("norway", "NO", 9, "Repeated", MessageId="old-1"), country("norway", "NO", 5, "Tied")
    )
    outcomes = sync.sql("SELECT outcome FROM journal WHERE external_id = 'norway' ORDER BY id")
    assert outcomes == [("created",), ("skipped-duplicate",), ("skipped-stale",)]

    sync.deliver(country("peru", "PE"))
    # These topics are new, so they also get what the release had published.
    assert sorted(city.key() for city in sync.read(OUT_TOPIC["city"], 2)) == [b"lima", b"oslo"]

    for command, keys in RELEASED["keys on servers"].items():
        argv, env = [sys.executable, "-m", *command.split()], os.environ | sync.env
        (tmp_path / "running.toml").write_bytes((FILES / "running.toml").read_bytes())
        done = subprocess.run(argv, env=env, cwd=tmp_path, capture_output=True, timeout=120)
        assert set(keys) <= key_paths(json.loads(done.stdout)), command
    assert set(RELEASED["metrics"]) <= set(metric_names(sync.get("/metrics")[1]))
    wait_for(lambda: sync.get("/healthz")[0] == 200, "the service to be healthy", 60)

    assert sync.command("archive", "country", "norway").returncode == 0
    assert sync.command("dlq", "replay", "--code", "iso-conflict").returncode == 0
    assert sync.sql("SELECT id FROM countries WHERE alpha2 = 'NO' AND NOT is_archived") == [("twin",)]
    left = json.loads(sync.command("dlq", "list", "--format", "json").stdout)["dead_letters"]
    assert [letter["id"] for letter in left] == ["nameless"]


def test_an_overwrite_from_before_the_migration_lasts(sync):
    sync.sql((FILES / "database.sql").read_text(encoding="utf-8"))
    sync.sql("""
        DELETE FROM marks WHERE key LIKE '%old-1';
        INSERT INTO journal (received_at, origin, entity_type, external_id, message_id, outcome, attempts)
        VALUES (now(), 'ReplayOverwrite', 'country', 'norway', 'older', 'updated', 1)""")
    assert sync.command("migrate").returncode == 0
    assert sync.sql("SELECT key FROM marks WHERE marked_at = 'infinity'") == [
        ("handbook-sync:country:old-1",)
    ]
