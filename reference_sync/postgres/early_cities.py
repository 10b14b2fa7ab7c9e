"""A transaction that writes its cities before its turn, so that instances share a slow table.

Locking regions and records would not help: nearly every batch of cities moves nearly every region's time.
Instead the batch is folded twice. The rehearsal locks and writes only its own rows of `cities`. With the turn
in hand it is folded again, on all else as it now stands, and must give those same rows. So every commit is
still made in turn, and has the effect that it would have had without the rehearsal.

If the writer whose turn it is wants one of those rows, PostgreSQL ends one of the two, which tries again.
"""

from collections.abc import Collection

from reference_sync.contract import Kind
from reference_sync.model import Changes, Known, Record, Wanted
from reference_sync.ports import Contention, Work
from reference_sync.postgres.database import EARLY_LOCK, LOCK_SPACE, Session
from reference_sync.postgres.transaction import PostgresTransaction


class EarlyCities(PostgresTransaction):
    def __init__(self, connection: Session, rehearsal: Work) -> None:
        super().__init__(connection)
        self._rehearsing = True
        self._before: dict[str, Record] = {}
        self._written: dict[str, Record] = {}
        # It excludes nobody, but shows this session to other instances: they write early too, and end it if it stalls.
        self._run(f"SELECT pg_advisory_xact_lock_shared({LOCK_SPACE}, {EARLY_LOCK})")
        cities, regions = rehearsal(self).records["city"], {None, *self._stored_records["region"]}
        self._written = {id: city for id, city in cities.items() if city.fields["RegionId"] in regions}
        super()._save_records("city", self._written.values())
        self._rehearsing = False
        self.take_turn(["city"])

    def load(self, wanted: Wanted, marked_since: float) -> Known:
        if self._rehearsing:
            ids = list(wanted.ids["city"])
            held = self._run("SELECT id FROM cities WHERE id = ANY(%b) ORDER BY id FOR NO KEY UPDATE", ids)
            locked = {id for (id,) in held.fetchall()}
        known = super().load(wanted, marked_since)
        cities = known.records["city"]
        if self._rehearsing:
            if cities.keys() != locked:
                raise Contention("another writer has just created one of these cities")
            self._before = dict(cities)
        for id in self._written:  # the rules must not see their own work
            del cities[id]
        cities.update(self._before)
        return known

    def save(self, changes: Changes) -> None:
        if not self._written.items() <= changes.records["city"].items():
            raise Contention("another writer changed what becomes of these cities")
        super().save(changes)

    def _save_records(self, kind: Kind, records: Collection[Record]) -> None:
        super()._save_records(kind, [one for one in records if kind != "city" or one.id not in self._written])
