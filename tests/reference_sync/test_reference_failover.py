"""The running service when its database is the wrong one for a while, or another instance stops dead."""

import signal
from contextlib import closing

import psycopg
import pytest

from reference_sync.postgres.database import FIRST_HANDBOOK_LOCK, LOCK_SPACE, connect
from reference_sync.postgres.stalls import Stalls, may_take
from simulator.core.waiting import wait_for
from simulator.stacks.standby import Standby
from tests.talent_messages import city, country

pytestmark = pytest.mark.servers


def test_a_lagging_standby_rolls_nothing_back(sync):
    link = sync.database_link()
    sync.start()
    # It takes any server, so only the relay's own guard is left.
    unguarded = sync.another(
        "any", database_url=sync.env["HANDBOOK_SYNC_DATABASE_URL"] + "?target_session_attrs=any"
    )
    unguarded.start()
    # The standby stops at the first write after its copy, which must be a message's.
    wait_for(lambda: len(sync.sql("SELECT topic FROM published")) == 5, "the relay's first look", 60)
    with closing(Standby(sync.stack.postgres, sync.share.database)) as standby:
        for second in (1, 2):
            sync.deliver(country("no", "NO", second, name=f"version {second}"))
            sync.flushed()
        standby.start()
        assert standby.run("SELECT count(*) FROM outbox", sync.share.database) == [1]
        link.lead_to(standby.port)

        def both_refuse_it():
            assert sync.downstream("country")["no"]["Name"] == "version 2"
            lines = [
                [line for line in each.log_lines() if line.get("part") == "relay"]
                for each in (sync, unguarded)
            ]
            return all(any("read-only" in (line["reason"] or "") for line in told) for told in lines)

        wait_for(both_refuse_it, "the relays to refuse the standby", 60)
        assert not sync.healthy()
        link.lead_to(sync.stack.postgres.port)
    sync.deliver(country("pe", "PE"))
    sync.flushed()
    assert [payload["Name"] for _, payload in sorted(sync.downstream("country").items())] == [
        "version 2",
        "pe",
    ]


def test_a_lagging_standby_that_is_promoted_gets_what_it_lacks(sync):
    sync.env["HANDBOOK_SYNC_KAFKA_GROUP_PROTOCOL"] = "consumer"
    link = sync.database_link()
    sync.start()
    with closing(Standby(sync.stack.postgres, sync.share.database)) as standby:
        sync.deliver(country("no", "NO"), country("pe", "PE"), city("oslo", "no"), country("invalid", "?"))
        assert sync.command("archive", "country", "no").returncode == 0
        sync.flushed()
        standby.start()
        assert standby.run("SELECT count(*) FROM countries", sync.share.database) < [2]
        assert standby.run("SELECT pg_promote()") == [True]
        link.lead_to(standby.port)
        state = """
            SELECT id || ' ' || is_archived FROM countries UNION SELECT id FROM cities
            UNION SELECT external_id FROM journal WHERE external_id = 'invalid' UNION SELECT topic FROM outbox"""
        whole = {"no true", "pe false", "oslo", "invalid"}
        wait_for(lambda: set(standby.run(state, sync.share.database)) == whole, "all, and all sent", 60)
        archived = {id: payload["IsArchived"] for id, payload in sync.downstream("country").items()}
        assert archived == {"no": True, "pe": False}


@pytest.mark.parametrize("query", ["", "?target_session_attrs=any"])
def test_it_recovers_from_a_read_only_database(sync, query):
    sync.env["HANDBOOK_SYNC_DATABASE_URL"] += query
    sync.start()
    sync.stack.postgres.set_read_only(sync.share.database, True)
    sync.send(country("no", "NO"))

    def refused():
        return any(line.get("part") == "database" and "read-only" in str(line) for line in sync.log_lines())

    wait_for(refused, "the breaker to open", 60)
    assert sync.command("dlq", "list").returncode == 0
    sync.stack.postgres.set_read_only(sync.share.database, False)
    wait_for(lambda: sync.journalled() and not sync.unsent() and sync.healthy(), "recovery", 40)


def test_an_instance_frozen_in_a_copy_does_not_stop_the_others(sync):
    sync.env["HANDBOOK_SYNC_KAFKA_GROUP_PROTOCOL"] = "consumer"
    other, link = sync.another("other"), sync.database_link()
    sync.start()
    sync.deliver(country("no", "NO"))
    link.rate = 50_000
    sync.send(city("oslo", "no", Padding="x" * 900_000))
    copying = (
        "SELECT 1 FROM pg_stat_progress_copy WHERE datname = current_database() AND bytes_processed > 10000"
    )
    wait_for(lambda: sync.sql(copying), "a COPY", 60)
    sync.process.signal(signal.SIGSTOP)
    link.black_hole(True)  # or the link would deliver what the instance had already written
    other.start()
    wait_for(lambda: sync.sql("SELECT id FROM cities"), "the other instance to write the city", 45)

    link.rate = None
    link.black_hole(False)
    sync.process.signal(signal.SIGCONT)
    sync.deliver(city("oslo", "no", 2))
    wait_for(
        lambda: sync.downstream("city").get("oslo", {}).get("LastEventAt", "")[17:19] == "02", "the event", 60
    )


@pytest.fixture
def holder(share):
    """A session with a handbook's lock, and whether it is ended once it has waited so many seconds more."""
    engine, now = connect(share.database_url), [0]
    stalls = Stalls(engine, lambda: now[0])
    with (
        closing(psycopg.connect(share.database_url)) as session,
        psycopg.connect(share.database_url, autocommit=True) as watch,
    ):
        session.execute(
            f"CREATE TABLE lines (line text); SELECT pg_advisory_xact_lock({LOCK_SPACE}, {FIRST_HANDBOOK_LOCK})"
        )
        pid = session.info.backend_pid

        def ended_after(seconds, state):
            query = (
                "SELECT FROM pg_stat_activity LEFT JOIN pg_stat_progress_copy USING (pid) WHERE pid = %s AND "
            )
            wait_for(lambda: watch.execute(query + state, [pid]).rowcount, state, 30)
            now[0] += seconds
            return stalls.end() == [pid]

        yield session.pgconn, ended_after
    engine.dispose()


def test_a_slow_copy_is_left_alone_and_a_stopped_one_is_ended(holder):
    session, ended_after = holder
    session.exec_(b"COPY lines FROM STDIN")
    for size in (2, 4, 6):
        session.put_copy_data(b"x\n")
        session.flush()
        assert not ended_after(7, at_rest := f"bytes_processed = {size} AND wait_event = 'ClientRead'")
    assert [ended_after(seconds, at_rest) for seconds in (7, 1)] == [False, True]


def test_a_session_whose_answer_nobody_reads_is_ended_after_the_time_that_it_asked_for(holder):
    session, ended_after = holder
    session.send_query((may_take(32) + "SELECT repeat('x', 50000000)").encode())
    assert [ended_after(seconds, "wait_event = 'ClientWrite'") for seconds in (0, 31, 1)] == [
        False,
        False,
        True,
    ]
