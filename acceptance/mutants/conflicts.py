"""Bugs in ISO clashes and geography conflicts: AC7."""

import json
from collections.abc import Sequence

from acceptance.mutants.catalogue import mutant
from reference_sync.batch import Batch
from reference_sync.contract import GEO_MISMATCH, ISO_CONFLICT, ISO_FIELDS, Kind
from reference_sync.model import Changes, Event, Fields, Known, Reading, Record, Rejection, Status
from reference_sync.ports import Transaction
from reference_sync.rules import Decision, Rules, iso_codes
from reference_sync.writer import Writer


@mutant("iso-checked-before-casing", breaks="AC7")
class IsoCheckedBeforeCasing(Rules):
    """The clash is looked for with the code as it came, so `no` passes beside `NO`."""

    def decide(self, reading: Reading, known: Known) -> Decision:
        self.reading = reading
        return super().decide(reading, known)

    def iso_clash(self, kind: Kind, record_id: str, fields: Fields, known: Known) -> Rejection | None:
        if reading := getattr(self, "reading", None):  # not for an administrator's restore
            sent = json.loads(reading.raw.value)["Payload"]
            fields = fields | {name: sent.get(name) for name in ISO_FIELDS[kind] if name != "Numeric"}
        return super().iso_clash(kind, record_id, fields, known)


@mutant("iso-first-code-only", breaks="AC7")
class IsoFirstCodeOnly(Rules):
    """Only Alpha2, or a currency's Code, is checked."""

    def iso_clash(self, kind: Kind, record_id: str, fields: Fields, known: Known) -> Rejection | None:
        return super().iso_clash(kind, record_id, fields | dict.fromkeys(ISO_FIELDS[kind][1:]), known)


@mutant("restore-skips-iso-check", breaks="AC7")
class RestoreSkipsIsoCheck(Rules):
    """An event restores an archived record even if its code now belongs to another."""

    def iso_clash(self, kind: Kind, record_id: str, fields: Fields, known: Known) -> Rejection | None:
        current = known.records[kind].get(record_id)
        return None if current and current.archived else super().iso_clash(kind, record_id, fields, known)


class _RemembersCodes(Writer):
    def fold(self, transaction: Transaction, readings: Sequence[Reading]) -> Changes:
        changes = super().fold(transaction, readings)
        for kind, records in changes.records.items():
            for record in records.values():
                vars(self).setdefault("codes", {})[kind, record.id] = iso_codes(kind, record.fields)
        return changes

    def rules(self) -> Rules:
        rules = super().rules()
        vars(rules)["codes"] = vars(self).get("codes", {})
        return rules


@mutant("archived-rows-hold-codes", breaks="AC7", also=(_RemembersCodes,))
class ArchivedRowsHoldCodes(Rules):
    """The check looks at every row, so archiving a record does not free its codes."""

    def iso_clash(self, kind: Kind, record_id: str, fields: Fields, known: Known) -> Rejection | None:
        wanted = set(iso_codes(kind, fields))
        for (_, holder), codes in vars(self)["codes"].items():
            if holder != record_id and wanted.intersection(codes):
                return Rejection(ISO_CONFLICT, f"a code is held by {kind} {holder!r}")
        return super().iso_clash(kind, record_id, fields, known)


@mutant("codes-clash-across-handbooks", breaks="AC7", also=(_RemembersCodes,))
class CodesClashAcrossHandbooks(Rules):
    """A currency cannot have the number of a country, as most real ones do."""

    def iso_clash(self, kind: Kind, record_id: str, fields: Fields, known: Known) -> Rejection | None:
        wanted = {code[1:] for code in iso_codes(kind, fields)}
        for (other, holder), codes in vars(self)["codes"].items():
            if other != kind and wanted.intersection(code[1:] for code in codes):
                return Rejection(ISO_CONFLICT, f"a code is held by {other} {holder!r}")
        return super().iso_clash(kind, record_id, fields, known)


@mutant("city-kept-after-geo-mismatch", breaks="AC7")
class CityKeptAfterGeoMismatch(Batch):
    """The city is saved before its region is checked, and is not rolled back."""

    def reject(self, reading: Reading, rejection: Rejection, status: Status) -> None:
        if rejection.code == GEO_MISMATCH and (city := reading.event):
            self.store(self.rules.overwritten(city, None))
        super().reject(reading, rejection, status)


@mutant("region-changes-country", breaks="AC7")
class RegionChangesCountry(Rules):
    """A region follows its city to another country."""

    def geo_mismatch(self, city: Event, region: Record) -> Rejection | None:
        return None


@mutant("geo-unchecked-when-region-stale", breaks="AC7")
class GeoUncheckedWhenRegionStale(Rules):
    """A stale region part is skipped whole, so its city can land in another country's region."""

    def geo_mismatch(self, city: Event, region: Record) -> Rejection | None:
        return super().geo_mismatch(city, region) if city.at > region.at else None


@mutant("conflict-not-dead-lettered", breaks="AC7")
class ConflictNotDeadLettered(Batch):
    """A conflict shows on the checkpoint, but the message is thrown away."""

    def reject(self, reading: Reading, rejection: Rejection, status: Status) -> None:
        super().reject(reading, rejection, status)
        if status == "Conflict":
            self.changes.outbox.pop()


@mutant("archived-region-changes-country", breaks="AC7")
class ArchivedRegionChangesCountry(Rules):
    """A region's country is guarded only while it is active."""

    def geo_mismatch(self, city: Event, region: Record) -> Rejection | None:
        return None if region.archived else super().geo_mismatch(city, region)
