"""The links of one started sync, made only for the faults that its run has announced."""

import math
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from threading import Event

from psycopg.sql import SQL

from simulator.core.waiting import wait_for
from simulator.faults.kinds import FaultKind
from simulator.proxy.kafka import Address, Clients, KafkaReader
from simulator.proxy.link import Link
from simulator.proxy.postgres import PostgresReader
from simulator.proxy.reader import Reader
from simulator.proxy.striker import Striker
from simulator.stacks import Share, Stack
from simulator.stacks.processes import LOOPBACK, Owner
from simulator.target import Target

# SQL cannot show that a call of one of these writes.
_OWN_FUNCTIONS = SQL("""
    SELECT proname FROM pg_proc
    WHERE provolatile = 'v' AND pronamespace::regnamespace::text NOT IN ('pg_catalog', 'information_schema')
    AND oid NOT IN (SELECT objid FROM pg_depend WHERE deptype = 'e')""")
_WAITS = SQL(
    "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
)


def _address(bootstrap_servers: str) -> Address:
    host, _, port = bootstrap_servers.rpartition(":")
    return host, int(port)


class Links:
    def __init__(
        self, target: Target, stack: Stack, share: Share, kinds: Iterable[FaultKind], kill: Callable[[], None]
    ) -> None:
        """`kill` ends every process of the sync at once."""
        self._stack, self._share, self._opened = stack, share, ExitStack()
        self._functions: set[str] = set()
        self.clients = Clients(target.topic(""))
        self.striker = Striker(kill)
        self.to: dict[str, Link] = {}  # by the server that each leads to
        kinds = list(kinds)
        self.on_the_wire = any(kind.wire for kind in kinds)
        self._servers = (
            {"postgres", "kafka"} if self.on_the_wire else {kind.hits for kind in kinds if kind.link}
        )
        self._target = target

    def open(self, owner: Owner) -> Target:
        """The target with the addresses that the sync is given."""
        site, postgres, striker = self._target.site, self._stack.postgres, self.striker
        assert site
        if "postgres" in self._servers:
            reader = partial(PostgresReader, striker.answered, self._functions)
            port = self._link("postgres", owner.port(), postgres.port, reader)
            site = replace(site, database_url=postgres.url(self._share.database, port))
        if "kafka" in self._servers:
            broker = _address(
                (site.sasl if site.sasl and self._target.wants_sasl else site).bootstrap_servers
            )
            port = owner.port()
            watching = (striker.answered, striker.error_for) if self.on_the_wire else ()
            self._link("kafka", port, broker[1], lambda: KafkaReader(broker, port, self.clients, *watching))
            sasl = site.sasl and replace(site.sasl, bootstrap_servers=f"{LOOPBACK}:{port}")
            site = replace(site, bootstrap_servers=f"{LOOPBACK}:{port}", sasl=sasl)
        return self._target.at(site)

    def _link(self, server: str, port: int, server_port: int, reader: Callable[[], Reader]) -> int:
        if self.on_the_wire:
            link = Link(port, server_port, lambda: self.striker.watched(server, reader()), self.striker.meet)
        else:  # Kafka's frames are still read, for the address in them
            link = Link(port, server_port, reader if server == "kafka" else Reader)
        self.to[server] = self._opened.enter_context(closing(link))
        return port

    def learn_functions(self) -> None:
        """Once the sync has made its tables."""
        if self.on_the_wire:
            self._functions.update(self._stack.postgres.run(_OWN_FUNCTIONS, self._share.database))

    def _waits_for_a_lock(self) -> bool:
        return bool(self._stack.postgres.run(_WAITS, self._share.database))

    def release(self) -> None:
        self.striker.release(self._waits_for_a_lock)

    @contextmanager
    def letting_go_for_a_lock(self) -> Iterator[None]:
        """An operator's command may come to wait for the request that is held, which ends the hold."""
        ended = Event()

        def watch() -> None:
            wait_for(lambda: ended.is_set() or self._waits_for_a_lock(), "", math.inf)
            if not ended.is_set():
                self.striker.let_go()

        with ThreadPoolExecutor(1) as pool, ExitStack() as at_the_end:
            at_the_end.callback(ended.set)
            pool.submit(watch)
            yield

    def hidden(self) -> str:
        """Why some of the sync's points may not be seen; empty if all are."""
        return self.striker.hidden() if self.on_the_wire else "the run did not announce it"

    def leave_groups(self) -> None:
        self.clients.leave_groups(_address(self._stack.kafka.bootstrap_servers))

    def close(self) -> None:
        self._opened.close()
