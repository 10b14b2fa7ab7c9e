import socket
import sys
import time
from contextlib import ExitStack, closing
from socketserver import BaseRequestHandler, ThreadingTCPServer
from threading import Thread

import psutil
import psycopg
import pytest
from psycopg.sql import SQL

from simulator.core.waiting import wait_for
from simulator.faults.hanging import hang
from simulator.proxy.link import Link
from simulator.stacks.processes import LOOPBACK, Owner, listening
from simulator.stacks.standby import Standby


class Echo(BaseRequestHandler):
    def handle(self):
        while data := self.request.recv(65536):
            self.request.sendall(data)


@pytest.fixture
def link():
    with Owner() as owner, ThreadingTCPServer((LOOPBACK, owner.port()), Echo) as server:
        Thread(target=server.serve_forever, args=(0.01,)).start()
        with closing(Link(owner.port(), server.server_address[1])) as opened:
            yield opened
        server.shutdown()
        assert not listening(opened.port)


def connect(link):
    return socket.create_connection((LOOPBACK, link.port), timeout=30)


def test_connections_share_a_slow_link_and_lose_nothing(link):
    link.rate, data = 100_000, bytes(range(250)) * 100
    began = time.monotonic()
    with connect(link) as first, connect(link) as second:
        for client in (first, second):
            client.sendall(data)
            client.shutdown(socket.SHUT_WR)
        assert [client.makefile("rb").read() for client in (first, second)] == [data, data]
    assert time.monotonic() - began > 0.45  # which no machine, however fast, can beat


def test_a_black_hole_holds_old_and_new_connections_until_it_ends(link):
    with connect(link) as old:
        old.sendall(b"a")
        assert old.recv(1) == b"a"
        link.black_hole(True)
        with connect(link) as new:
            for client in (old, new):
                client.sendall(b"b")
                client.settimeout(0.2)
                with pytest.raises(TimeoutError):
                    client.recv(1)
                client.settimeout(30)
            link.black_hole(False)
            assert [old.recv(1), new.recv(1)] == [b"b", b"b"]


@pytest.mark.servers
def test_only_sessions_that_begin_in_a_read_only_database_stay_read_only(stack, share):
    stack.postgres.set_read_only(share.database, True)
    with psycopg.connect(share.database_url, autocommit=True) as pooled:
        stack.postgres.set_read_only(share.database, False)
        stack.postgres.run(SQL("create table fresh ()"), share.database)
        with pytest.raises(psycopg.errors.ReadOnlySqlTransaction):
            pooled.execute("create table pooled ()")


@pytest.mark.servers
@pytest.mark.long  # the reference's tests of a failover rely on this standby too
def test_an_address_leads_to_a_standby_that_has_only_the_first_write(stack, share):
    primary, numbers = stack.postgres, "select array_agg(n order by n), pg_is_in_recovery() from numbers"
    with ExitStack() as opened:
        direct = opened.enter_context(psycopg.connect(share.database_url, autocommit=True))
        direct.execute("create table numbers as select 0 as n")
        standby = opened.enter_context(closing(Standby(primary, share.database)))
        link = opened.enter_context(closing(Link(opened.enter_context(Owner()).port(), primary.port)))
        url = primary.url(share.database, link.port)
        before = opened.enter_context(closing(psycopg.connect(url)))
        for number in (1, 2, 3):
            with direct.transaction(), direct.transaction():  # a savepoint has an id of its own
                direct.execute("insert into numbers values (%s)", [number])
        standby.start()
        link.lead_to(standby.port)
        with pytest.raises(psycopg.OperationalError):
            before.execute(numbers)
        with psycopg.connect(url) as connection:
            assert connection.execute(numbers).fetchone() == ([0, 1], True)
        link.lead_to(primary.port)
        with psycopg.connect(url) as connection:
            assert connection.execute(numbers).fetchone() == ([0, 1, 2, 3], False)
    assert primary.run(SQL("select slot_name from pg_replication_slots")) == []


# It spends nine tenths of its time in a transaction with no statement running.
WRITER = """
import sys, time, psycopg
with psycopg.connect(sys.argv[1]) as connection:
    connection.execute("create table numbers (n int)")
    connection.commit()
    while True:
        connection.execute("lock numbers")
        time.sleep(0.045)
        with connection.cursor().copy("copy numbers from stdin"):
            time.sleep(0.005)
        connection.commit()
"""


@pytest.mark.servers
def test_a_hang_lands_within_a_statement(stack, share, tmp_path):
    def sessions():
        query = SQL("select state || ' ' || query from pg_stat_activity where datname = {}")
        return stack.postgres.run(query.format(share.database))

    with Owner() as owner:
        writer = owner.child("writer", [sys.executable, "-c", WRITER, share.database_url], tmp_path / "log")
        writer.start()
        writer.wait_until(lambda: "idle in transaction lock numbers" in sessions())
        hang(writer, share.database_url)
        assert sessions().count("active copy numbers from stdin") == 1
        wait_for(lambda: psutil.Process(writer.pid).status() == "stopped", "the writer to stop", 30)
