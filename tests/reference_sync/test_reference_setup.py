"""Set-ups that the service cannot work in, and a topic that was deleted."""

import shutil
from urllib.parse import urlsplit

import psycopg
import pytest

from reference_sync.contract import OUT_TOPIC
from simulator.core.waiting import wait_for
from simulator.stacks import open_stack
from simulator.stacks.local_kafka import BROKER_SETTINGS
from simulator.stacks.local_postgres import private_folder, temporary_parent
from simulator.stacks.processes import Owner, listening
from tests.talent_messages import city, country

pytestmark = pytest.mark.servers


def test_a_topic_that_was_deleted_is_refilled_beside_live_traffic(sync):
    def cities(second):
        return [city(f"c{n}", "no", second, region=("r", "R")) for n in range(0, 1200, second)]

    sync.start("--log-level=error")
    sync.deliver(country("no", "NO"))
    sync.send(*cities(1))
    wait_for(lambda: sync.journalled() == 1201 and not sync.unsent(), "the cities", 60)
    assert sync.command("archive", "city", "c1").returncode == 0
    sync.flushed()
    topic = sync.share.prefix + OUT_TOPIC["city"]
    sync.stack.kafka.admin.delete_topics([topic])[topic].result(30)

    sync.send(*cities(2))
    wait_for(lambda: sync.journalled() == 1802 and not sync.unsent(), "the topic to be refilled", 60)
    found = {(key, each["LastEventAt"], each["IsArchived"]) for key, each in sync.downstream("city").items()}
    assert found == set(sync.sql("SELECT id, event_time(last_event_ticks), is_archived FROM cities"))
    done = sync.command("republish", "Cities", "region")
    assert (done.returncode, done.stdout) == (
        0,
        "regions: 1 queued for publishing\ncities: 1200 queued for publishing\n",
    )


def test_a_broker_without_the_chosen_group_protocol_ends_the_service(deploy, tmp_path, monkeypatch):
    monkeypatch.setitem(BROKER_SETTINGS, "group.coordinator.rebalance.protocols", "classic")
    with open_stack("local", tmp_path, private=True) as stack, stack.share() as share:
        sync = deploy(stack, share)
        ended = sync.command("run", "--migrate", "--http-port=0", "-X", "group.protocol=consumer")
    assert ended.returncode == 2
    assert "group.protocol=consumer needs a broker" in ended.stderr


@pytest.fixture
def pooled(sync):
    """Gives the database's URL through PgBouncer in a mode."""
    direct = urlsplit(sync.share.database_url)
    modes = {"session": "", "transaction": "pool_size=1"}
    with Owner() as owner:
        port, folder = owner.port(), private_folder(owner.folder(temporary_parent()) / "pooler")
        server = f"host={direct.hostname} port={direct.port} dbname={sync.share.database}"
        login = f"user={direct.username} password={direct.password}"
        (folder / "pooler.ini").write_text(
            "[databases]\n"
            + "".join(f"{mode} = {server} {login} pool_mode={mode} {more}\n" for mode, more in modes.items())
            + f"[pgbouncer]\nlisten_addr=127.0.0.1\nlisten_port={port}\nunix_socket_dir=\nauth_type=any\n"
        )
        command = [shutil.which("pgbouncer") or "/usr/sbin/pgbouncer", folder / "pooler.ini"]
        pooler = owner.child("PgBouncer", command, folder.parent / "log", **sync.stack.postgres.account)
        pooler.start()
        pooler.wait_until(lambda: listening(port))
        yield lambda mode: f"postgresql://{direct.username}@127.0.0.1:{port}/{mode}"


def test_behind_a_pooler_it_runs_in_session_mode_and_refuses_transaction_mode(sync, pooled):
    in_session = sync.another("session", database_url=pooled("session"))
    in_session.start()
    sync.deliver(country("no", "NO"))
    sync.flushed()

    shared = sync.another("transaction", database_url=pooled("transaction"))
    refused = shared.command("run", "--http-port=0")
    assert refused.returncode == 2
    assert "pool_mode = session" in refused.stderr
    assert shared.command("archive", "country", "no").returncode == 0
    wait_for(lambda: sync.downstream("country")["no"]["IsArchived"], "the archive to be published", 60)
    with psycopg.connect(pooled("transaction")) as neighbour:
        left = "SELECT name FROM pg_settings WHERE source = 'session' AND name <> 'application_name'"
        assert neighbour.execute(f"{left} UNION SELECT name FROM pg_prepared_statements").fetchall() == []
