"""Each strike, at each request that can commit, between a real driver and a real server."""

from contextlib import closing

import psycopg
import pytest

from simulator.core.actions import Fault
from simulator.core.waiting import wait_for
from simulator.proxy.link import Link
from simulator.proxy.postgres import PostgresReader
from simulator.proxy.striker import Striker
from simulator.stacks.processes import Owner

pytestmark = pytest.mark.servers


def in_a_transaction(db):
    with db.transaction():
        db.execute("INSERT INTO cities VALUES (%s)", ["a"], prepare=True)


def in_a_pipeline(db):
    with db.pipeline(), db.transaction():
        db.execute("INSERT INTO cities VALUES (%s)", ["a"])


def by_copy(db):
    with db.cursor().copy("COPY cities FROM STDIN") as copy:
        copy.write_row(["a"])


WRITERS = [
    in_a_transaction,
    in_a_pipeline,
    by_copy,
    lambda db: db.execute("INSERT INTO cities VALUES (%s)", ["a"]),
    lambda db: db.execute("INSERT INTO cities VALUES ('a')"),
]


@pytest.fixture(scope="module")
def wired(stack):
    with stack.share(prefixed=True) as share, Owner() as owner:
        striker = Striker(lambda: None)
        link = Link(owner.port(), stack.postgres.port, lambda: PostgresReader(striker.answered), striker.meet)
        with closing(link), psycopg.connect(share.database_url, autocommit=True) as direct:
            direct.execute("CREATE TABLE cities (id text)")
            yield striker, stack.postgres.url(share.database, link.port), direct


@pytest.mark.parametrize("write", WRITERS)
@pytest.mark.parametrize(
    ("name", "error", "saved", "goes_on"),
    [
        ("refuse", "53100", 0, True),
        ("refuse", "57P01", 0, False),
        ("lose-request", None, 0, False),
        ("lose-answer", None, 1, False),
    ],
)
def test_a_commit_is_refused_or_its_answer_is_lost(wired, write, name, error, saved, goes_on):
    striker, url, direct = wired
    striker.aim(Fault(name, at="Commit of *cities*", error=error))
    with psycopg.connect(url, autocommit=True) as db:
        with pytest.raises(psycopg.OperationalError) as raised:
            write(db)
        # In a pipeline, libpq may notice the end of the connection before it reads the error.
        assert raised.value.sqlstate in (
            (error, None) if write is in_a_pipeline and not goes_on else (error,)
        )
        assert "commit of cities" in striker.outcome()
        if goes_on:
            assert db.info.transaction_status == psycopg.pq.TransactionStatus.IDLE
            write(db)
    assert direct.execute("DELETE FROM cities").rowcount == saved + goes_on


def test_a_statement_is_refused_within_its_transaction_as_often_as_the_error_says(wired):
    striker, url, direct = wired
    striker.aim(Fault("refuse", at="2nd insert into cities", error="40001"))
    refusals = 0
    with psycopg.connect(url) as db:
        while not direct.execute("DELETE FROM cities").rowcount:
            db.execute("INSERT INTO cities VALUES ('a')")
            try:
                db.execute("INSERT INTO cities VALUES (%s)", ["b"])
            except psycopg.errors.SerializationFailure:
                assert db.info.transaction_status == psycopg.pq.TransactionStatus.INERROR
                refusals += 1
            db.commit()
    assert 1 <= refusals <= 4  # fewer only on a machine so busy that the tries are not at once


def test_after_a_lost_answer_a_relay_reads_only_once_the_writer_has_reacted(wired, monkeypatch):
    striker, url, _ = wired
    striker.aim(Fault("lose-answer", at="commit of cities"))
    monkeypatch.setattr("simulator.proxy.striker._PROMPT_SECONDS", 60)
    with psycopg.connect(url, autocommit=True) as relay:
        with pytest.raises(psycopg.OperationalError), psycopg.connect(url, autocommit=True) as db:
            in_a_transaction(db)
        relay.pgconn.send_query(b"SELECT id FROM cities")
        with psycopg.connect(url, autocommit=True) as db:
            assert db.execute("DELETE FROM cities").rowcount == 1
        wait_for(lambda: (relay.pgconn.consume_input(), not relay.pgconn.is_busy())[1], "its rows", 30)
        assert [result.ntuples for result in iter(relay.pgconn.get_result, None)] == [0]


def test_a_poll_that_finds_nothing_is_no_point(wired):
    striker, url, direct = wired
    striker.aim(Fault("lose-answer", at="commit of cities"))
    with psycopg.connect(url, autocommit=True) as db:
        assert db.execute("DELETE FROM cities").rowcount == 0
        direct.execute("INSERT INTO cities VALUES ('a')")
        with pytest.raises(psycopg.OperationalError):
            db.execute("DELETE FROM cities")
    assert direct.execute("SELECT FROM cities").rowcount == 0


@pytest.mark.parametrize(("empty_tries", "struck_at_once"), [(1, True), (2, False)])
def test_a_poll_is_refused_only_after_another_write(wired, empty_tries, struck_at_once):
    striker, url, direct = wired
    table = f"outbox{empty_tries}"
    direct.execute(f"CREATE TABLE {table} (id int)")
    with psycopg.connect(url, autocommit=True) as db:
        for _ in range(empty_tries):
            db.execute(f"DELETE FROM {table}")
        striker.aim(Fault("refuse", at=f"commit of {table}", error="53100"))
        if not struck_at_once:
            db.execute(f"DELETE FROM {table}")
            db.execute("INSERT INTO cities VALUES ('a')")
        with pytest.raises(psycopg.errors.DiskFull):
            db.execute(f"DELETE FROM {table}")
    direct.execute("DELETE FROM cities")
