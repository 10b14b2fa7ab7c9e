"""Bugs that need a fault at one exact point, or one particular error."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from acceptance.mutants.catalogue import mutant
from reference_sync.contract import OUT_TOPIC, Kind
from reference_sync.model import Changes, Outgoing, Raw
from reference_sync.ports import StoreDown, Transaction, Work
from reference_sync.service import Service, Steps
from reference_sync.writer import Writer


@mutant("region-event-later", breaks="R10", on_servers="aimed-region-created")
class RegionEventLater(Writer):
    """A region's event is saved in a second transaction. Needs real servers."""

    def transact(self, kinds: Collection[Kind], work: Work, **options: Any) -> Changes:
        later: list[Outgoing] = []

        def all_but_regions(transaction: Transaction) -> Changes:
            changes = work(transaction)
            later[:] = [row for row in changes.outbox if row.topic == OUT_TOPIC["region"]]
            return replace(changes, outbox=[row for row in changes.outbox if row not in later])

        changes = super().transact(kinds, all_but_regions, **options)
        while later:
            with suppress(StoreDown):
                super().transact(kinds, lambda _: Changes(self.clock(), outbox=later))
                later.clear()
        return changes


@mutant("skips-on-full-disk", breaks="R10", on_servers="aimed-iso-conflict")
class SkipsOnFullDisk(Service):
    """A full disk is blamed on the batch, which is logged and skipped. Needs real servers."""

    def handle(self, messages: list[Raw]) -> Steps:
        try:
            yield from super().handle(messages)
        except StoreDown as trouble:
            if "53100" not in str(trouble):
                raise
            self.commit_offsets()
