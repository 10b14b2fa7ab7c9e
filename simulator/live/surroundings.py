"""The servers as one started sync reaches them, and the faults that befall them or the way to them."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import replace

from simulator.core.actions import (
    FAULTS,
    HEALS,
    USUAL_RATE,
    Fault,
    FaultName,
    Unavailable,
    kind_of,
    require_stack,
)
from simulator.proxy.link import Link
from simulator.stacks import Share, Stack
from simulator.stacks.local_postgres import LocalPostgres
from simulator.stacks.processes import LOOPBACK, Owner
from simulator.stacks.standby import Standby
from simulator.target import Site, Target


def require_possible(fault: Fault, target: Target, stack: str) -> None:
    name, start = HEALS.get(fault.name, fault.name), target.settings.start
    if fault.optional and not (start and name in start.optional_faults):
        raise Unavailable("it is optional, and start.optional_faults of the target file does not ask for it")
    require_stack(fault, stack)


def possible(faults: Iterable[Fault], target: Target, stack: str) -> Iterator[Fault]:
    for fault in faults:
        with suppress(Unavailable):
            require_possible(fault, target, stack)
            yield fault


class Surroundings:
    """Links and a standby are made only for the faults that the run has announced."""

    def __init__(
        self, stack: Stack, share: Share, owner: Owner, target: Target, coming: Iterable[Fault]
    ) -> None:
        self._stack, self._database, self._owner = stack, share.database, owner
        self._coming = [fault.name for fault in possible(coming, target, stack.name)]
        self._opened = ExitStack()
        self._links: dict[str, Link] = {}
        self._standby: Standby | None = None
        self._read_only = False
        self.in_force: set[FaultName] = set()
        assert target.site
        # With the addresses that the sync is given. The harness and operators' commands keep the direct ones.
        self.target = target.at(self._linked(target.site, sasl=target.wants_sasl))

    @property
    def outage(self) -> bool:
        """Whether no sync could work now."""
        return any(FAULTS[name].outage for name in self.in_force)

    def _linked(self, site: Site, *, sasl: bool) -> Site:
        servers = {kind.hits for kind in map(kind_of, self._coming) if kind.needs == "link"}
        if "postgres" in servers:
            link = self._link("postgres", self._owner.port(), self._stack.postgres.port)
            site = replace(site, database_url=self._stack.postgres.url(self._database, link.port))
        if "kafka" in servers:
            direct = site.sasl.bootstrap_servers if site.sasl and sasl else site.bootstrap_servers
            ports = self._opened.enter_context(self._stack.kafka.link_ports(direct))
            address = f"{LOOPBACK}:{self._link('kafka', *ports).port}"
            site = replace(
                site,
                bootstrap_servers=address,
                sasl=site.sasl and replace(site.sasl, bootstrap_servers=address),
            )
        return site

    def _link(self, server: str, port: int, server_port: int) -> Link:
        self._links[server] = self._opened.enter_context(closing(Link(port, server_port)))
        return self._links[server]

    def copy_database(self) -> None:
        """Once the sync has made its tables, and before the run's first message."""
        if "standby-postgres" in self._coming and isinstance(self._stack.postgres, LocalPostgres):
            self._standby = self._opened.enter_context(closing(Standby(self._stack.postgres, self._database)))

    def inject(self, fault: Fault) -> None:
        name, kind, begins = HEALS.get(fault.name, fault.name), kind_of(fault.name), fault.name not in HEALS
        if not begins and name not in self.in_force:
            return
        postgres, link = self._stack.postgres, self._links.get(kind.hits)
        match name:
            case "stop-postgres" | "stop-kafka":
                server = postgres if kind.hits == "postgres" else self._stack.kafka
                server.stop() if begins else server.start()
            case "cut-connections":
                if "stop-postgres" not in self.in_force:
                    postgres.cut_connections(self._database)
            case "read-only-postgres":
                pass  # below, as it has to wait while the server is stopped
            case "slow-postgres" | "slow-kafka" if link:
                link.rate = (fault.rate or USUAL_RATE) if begins else None
            case "black-hole-postgres" | "black-hole-kafka" if link:
                link.black_hole(begins)
            case "standby-postgres" if link and self._standby:
                self._standby.start()
                link.lead_to((self._standby if begins else postgres).port)
            case _:
                raise Unavailable(f"the `{self._stack.name}` stack is not set up for {fault.name}")
        if kind.cure:
            self.in_force = self.in_force | {name} if begins else self.in_force - {name}
        if "stop-postgres" not in self.in_force and self._read_only != (
            "read-only-postgres" in self.in_force
        ):
            self._read_only = not self._read_only
            postgres.set_read_only(self._database, self._read_only)

    def close(self) -> None:
        self._opened.close()
