"""How a worker reaches the sync: all that the master hands it beside the plan."""

import pickle
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from load.worker.plan import Plan, Shard
from simulator.core.messages import Message
from simulator.talent import Size, Table
from simulator.target import Codec, Namespace, Sasl, Site, Target, Wire, load_target
from simulator.target.contract.fitting import Fitter

# A shared sync has about forty country codes free for tests, and other runs need some too.
_SHARED_RECORDS = 8


class Link(Struct, frozen=True):
    """It holds no secret of the target's: a worker reads the file, and its own environment."""

    target_file: str
    bootstrap_servers: str | None  # of the harness's own stack, as are the next two
    prefix: str
    sasl: Sasl | None
    namespace: bytes
    size: Size
    registry_url: str = ""

    def open(self) -> tuple[Target, Wire]:
        target = load_target(Path(self.target_file))
        if self.bootstrap_servers:
            target = target.at(Site(self.bootstrap_servers, "", self.prefix, self.sasl, self.registry_url))
        target.require_consent()
        return target, Wire(Codec(target), pickle.loads(self.namespace))


class Order(Struct, frozen=True):
    plan: Plan
    link: Link
    flat_out: bool = False  # never give up for being late: the benchmark wants the generator's top speed


def fitting(target: Target, shard: Shard) -> Callable[[Message], Message]:
    """A worker's events get the contract's ids and clock before they are timed and written down."""
    fitter, ids = Fitter(target.contract), Namespace(target.contract, shard)
    if "integer" not in (target.contract.ids, target.contract.message_ids):  # the traffic's ids are UUIDs
        return fitter.fit
    return lambda message: ids.outward(fitter.fit(message))


def link_to(target: Target, namespace: Namespace, seed: int, workers: int) -> Link:
    size = Size()
    if namespace.real_ids() is not None:
        few = max(1, _SHARED_RECORDS // workers)
        size = replace(size, countries=few, spare_countries=few // 4, currencies=few, languages=few)
        # Free codes are chosen at first use. Choosing them all now makes every process agree.
        for shard in range(workers):
            with_spares = replace(size, countries=size.countries + size.spare_countries, spare_countries=0)
            table, fit = Table(seed, with_spares, (shard, workers)), fitting(target, (shard, workers))
            for message in table.initial_import(kinds=("country", "currency", "language")):
                namespace.outward(fit(message))
    site = target.site
    return Link(
        str(target.file.resolve()),
        site.bootstrap_servers if site else None,
        site.prefix if site else "",
        site.sasl if site and target.wants_sasl else None,
        pickle.dumps(namespace),
        size,
        site.registry_url if site else "",
    )
