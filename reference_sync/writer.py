"""R10: one transaction that loads what a batch needs, folds the rules and saves all that changed."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from random import Random
from uuid import UUID

from reference_sync.batch import Batch, wanted_by
from reference_sync.contract import Kind
from reference_sync.incoming import Reader
from reference_sync.model import Changes, Place, Position, Raw, Reading, Wanted
from reference_sync.pace import MOST_BYTES
from reference_sync.policy import DAY, Policy
from reference_sync.ports import Clock, Contention, Store, Transaction, Watcher, Work
from reference_sync.positions import advance
from reference_sync.rules import Rules

IMMEDIATE_TRIES = 3  # R11
RETRY_SLICE = 250  # waiting cities take turns with new messages, so a flood of them holds nothing up
_READ_AT_ONCE = 32  # between two looks for the database's answer


def _message_ids(random: Random) -> Iterator[str]:
    """Version 4 UUIDs that count in their last two bytes, which is ten times cheaper than drawing each."""
    while True:
        start = str(UUID(int=random.getrandbits(128), version=4))[:-4]
        yield from (f"{start}{number:04x}" for number in range(0x10000))


class Writer:
    """Every method may raise StoreDown."""

    reader_type = Reader
    rules_type = Rules
    batch_type = Batch

    def __init__(self, store: Store, policy: Policy, clock: Clock, random: Random, watcher: Watcher) -> None:
        self.store, self.policy, self.clock, self.random, self.watcher = store, policy, clock, random, watcher
        self.reader = self.reader_type()
        self._new_ids = _message_ids(random)
        self._read_ahead: dict[int, Reading] = {}  # by the identity of its message, which it keeps alive

    def process(
        self,
        messages: Sequence[Raw],
        *,
        signed: Mapping[Place, Position] | None = None,
        upcoming: Sequence[Raw] = (),
        dry_run: bool = False,
    ) -> Changes:
        """The group's own messages come with its `signed` positions, and move the stored ones.

        The `upcoming` ones are parsed while the database works on these.
        """
        # Parsed before the locks are taken, so other instances can write meanwhile.
        ahead = self._read_ahead
        readings = [ahead.get(id(raw)) or self.reader.read(raw) for raw in messages]
        self._read_ahead = {id(raw): ahead[id(raw)] for raw in upcoming if id(raw) in ahead}
        fold = partial(self.fold, readings=readings)

        def work(transaction: Transaction) -> Changes:
            changes = fold(transaction)
            if signed is not None:
                changes.positions = advance(transaction, messages, signed)
            transaction.meanwhile(chain(self._read(upcoming), self.watcher.prepare(changes)))
            return changes

        kinds = {raw.kind for raw in messages}
        return self.transact(kinds, work, dry_run=dry_run, rehearsal=None if dry_run else fold)

    def _read(self, upcoming: Sequence[Raw]) -> Iterator[None]:
        for start in range(0, len(upcoming), _READ_AT_ONCE):
            for raw in upcoming[start : start + _READ_AT_ONCE]:
                if id(raw) not in self._read_ahead:
                    self._read_ahead[id(raw)] = self.reader.read(raw)
            yield

    def retry_due(self, size: int = MOST_BYTES) -> Changes:
        """R5. Each retry runs all the rules again."""

        def retry(transaction: Transaction) -> Changes:
            due = transaction.due(self.clock(), min(RETRY_SLICE, self.policy.batch_size), size)
            return self.fold(transaction, list(map(self.reader.read, due)))

        return self.transact(["city"], retry)

    def transact(
        self, kinds: Collection[Kind], work: Work, *, dry_run: bool = False, rehearsal: Work | None = None
    ) -> Changes:
        tries_left = IMMEDIATE_TRIES
        while True:
            try:
                with self.store.transaction(kinds, rehearsal) as transaction:
                    changes = work(transaction)
                    if dry_run:
                        return changes
                    transaction.save(changes)
            except Contention:
                tries_left, rehearsal = tries_left - 1, None
                if not tries_left:
                    raise
            else:
                self.watcher.committed(changes)
                return changes

    def rules(self) -> Rules:
        return self.rules_type(self.policy.retries, self.clock())

    def begin(self, transaction: Transaction, wanted: Wanted) -> Batch:
        now = self.clock()
        known = transaction.load(wanted, now - self.policy.mark_days * DAY)
        delay = partial(self.policy.retry_delay, random=self.random)
        return self.batch_type(self.rules(), known, now, self._new_ids, delay)

    def fold(self, transaction: Transaction, readings: Sequence[Reading]) -> Changes:
        batch = self.begin(transaction, wanted_by(readings, self.rules()))
        for reading in readings:
            batch.take(reading)
        return batch.changes
