"""Bugs at the edge of a page, a batch or a poll."""

from collections.abc import Sequence

from msgspec.structs import replace

from acceptance.mutants.catalogue import mutant
from reference_sync.model import Changes, Outgoing, Raw
from reference_sync.operations import Operations, Reconciliation
from reference_sync.pace import MOST_BYTES
from reference_sync.ports import Transaction
from reference_sync.relay import Relay
from reference_sync.service import Service, Steps
from reference_sync.writer import Writer


@mutant("report-skips-at-a-page", breaks="R13")
class ReportSkipsAtAPage(Operations):
    """The report reads 1,001 rows to see whether a page follows, and begins that page after the extra row."""

    def reconcile(self) -> Reconciliation:
        report = super().reconcile()
        kept = [record for number, record in enumerate(report.candidates, 1) if number % 1001]
        return replace(report, candidates=kept)


@mutant("releases-one-page", breaks="R10")
class ReleasesOnePage(Writer):
    """When a country comes, 1,000 of its waiting cities are applied, and all of them are deleted."""

    def retry_due(self, size: int = MOST_BYTES) -> Changes:
        def release(transaction: Transaction) -> Changes:
            released: Sequence[Raw] = transaction.due(0, 1_000_000, MOST_BYTES)
            changes = self.fold(transaction, list(map(self.reader.read, released[:1000])))
            changes.done_waiting += [raw.waiting_id for raw in released[1000:] if raw.waiting_id]
            return changes

        return self.transact(["city"], release) if self.store.next_due() == 0 else super().retry_due(size)


@mutant("relay-sends-one-page", breaks="R10")
class RelaySendsOnePage(Relay):
    """The relay sends at most 500 rows at once, and deletes all that it read."""

    def carry(self, rows: list[Outgoing]) -> Steps:
        yield from super().carry(rows[:500])
        if rows[500:]:
            self.outbox.delete(rows[500:])


@mutant("batch-loses-at-a-chunk", breaks="R10")
class BatchLosesAtAChunk(Service):
    """A poll is written in chunks of 100, and the message that finds a chunk full is left out of the next."""

    def handle(self, messages: list[Raw]) -> Steps:
        yield from super().handle([raw for number, raw in enumerate(messages, 1) if number % 101])
