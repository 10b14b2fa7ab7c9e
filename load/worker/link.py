"""How a worker reaches the sync: all that the master hands it beside the plan."""

import math
import os
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from load.worker.plan import Plan, Shard
from simulator.core.handbooks import CODED
from simulator.core.messages import Message
from simulator.talent import Size, TalentTables
from simulator.talent.catalogue import catalogue
from simulator.target import Codec, Namespace, RunNamespace, Sasl, Site, Target, Wire, load_target
from simulator.target.contract.fitting import ContractFitter
from simulator.target.namespace import RunChoices
from simulator.target.reference import REFERENCE_FILE

# A shared sync has about forty country codes free for tests, and other runs need some too.
_SHARED_RECORDS = 8
EVENTS_A_SHARD = 50_000
_MOST_SHARDS = 160  # each needs a currency of its own
# Where a worker's copy of the target file is, if not where the master's is.
TARGET_VARIABLE = "SYNCLAB_WORKER_TARGET"


class TargetAccess(Struct, frozen=True):
    """It holds no secret of the target's: a worker reads the file, and its own environment."""

    target_file: str  # empty for the reference
    bootstrap_servers: str | None  # of the harness's own stack, as are the next two
    prefix: str
    sasl: Sasl | None
    choices: RunChoices | None  # on a sync that others use too
    size: Size  # of each shard
    shards: int  # a multiple of the workers
    registry_url: str = ""

    def namespace(self, target: Target) -> Namespace:
        """A new one, as the run's was when it began."""
        return (
            RunNamespace.resumed(self.choices, target.contract)
            if self.choices
            else Namespace(target.contract)
        )

    def open(self) -> tuple[Target, Wire]:
        target = load_target(Path(os.environ.get(TARGET_VARIABLE) or self.target_file or REFERENCE_FILE))
        if self.bootstrap_servers:
            target = target.at(Site(self.bootstrap_servers, "", self.prefix, self.sasl, self.registry_url))
        target.require_consent()
        namespace = self.namespace(target)
        namespace.forgetful = True
        return target, Wire(Codec(target), namespace)


class Order(Struct, frozen=True):
    plan: Plan
    link: TargetAccess
    flat_out: bool = False  # never give up for being late: the benchmark wants the generator's top speed


def fitting(target: Target, shard: Shard) -> Callable[[Message], Message] | None:
    """A worker's events get the contract's ids and clock before they are timed and written down."""
    fitter, ids = ContractFitter(target.contract), Namespace(target.contract, shard)
    # A free code could be one that another shard uses.
    for kind in CODED:
        fitter.prefer_codes(kind, (entry.fields for entry in catalogue()[kind]))
    if "integer" not in (target.contract.ids, target.contract.message_ids):  # the traffic's ids are UUIDs
        return None if fitter.is_idle else fitter.fit
    return lambda message: ids.outward(fitter.fit(message))


def link_to(target: Target, namespace: Namespace, plan: Plan, workers: int) -> TargetAccess:
    shared = namespace.real_ids() is not None
    most = _SHARED_RECORDS if shared else _MOST_SHARDS
    each = max(1, min(math.ceil(plan.scheduled() / EVENTS_A_SHARD / workers), most // workers))
    shards, whole = each * workers, Size()
    size = Size(
        countries=max(2, whole.countries // each),
        spare_countries=whole.spare_countries // each,
        cities=whole.cities // each,
        currencies=max(2, whole.currencies // each),
        languages=max(2, whole.languages // each),
    )
    if shared:
        few = max(1, _SHARED_RECORDS // shards)
        size = replace(size, countries=few, spare_countries=few // 4, currencies=few, languages=few)
        # Free codes are chosen at first use. Choosing them all now makes every process agree.
        with_spares = replace(size, countries=size.countries + size.spare_countries, spare_countries=0)
        for shard in range(shards):
            table, fit = (
                TalentTables(plan.seed, with_spares, (shard, shards)),
                fitting(target, (shard % workers, workers)),
            )
            for message in table.initial_import(kinds=("country", "currency", "language")):
                namespace.outward(fit(message) if fit else message)
    site = target.site
    return TargetAccess(
        "" if target.file == REFERENCE_FILE else str(target.file.resolve()),
        site.bootstrap_servers if site else None,
        site.prefix if site else "",
        site.sasl if site and target.wants_sasl else None,
        namespace.choices() if isinstance(namespace, RunNamespace) else None,
        size,
        shards,
        site.registry_url if site else "",
    )
