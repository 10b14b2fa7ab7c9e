"""The rules, in the order they apply: (message, known state) to a decision. No IO, clock or randomness.

R2  a marked MessageId is a duplicate, whatever the body says
R3  an invalid message is dead-lettered
R4  an event that is not newer than its record is stale
R5  a city waits for its country, until its retries run out
R6  an ISO code belongs to one active record of a handbook
R7  a region never changes country
R8  otherwise the event overwrites its record, and restores it if it was archived
R9  a city brings its region, which has an R4 guard of its own
"""

from msgspec import Struct

from reference_sync.contract import (
    COUNTRY_NOT_FOUND,
    GEO_MISMATCH,
    INVALID_EVENT,
    ISO_CONFLICT,
    ISO_FIELDS,
    TICKS_PER_SECOND,
    Kind,
)
from reference_sync.model import Event, Fields, IsoCode, Known, Outcome, Reading, Record, Rejection

FAR_FUTURE_SECONDS = 3600


class Decision(Struct, frozen=True, gc=False):
    outcome: Outcome
    rejection: Rejection | None = None
    record: Record | None = None  # to store and publish
    region: Record | None = None  # to store
    publish_region: bool = False


DUPLICATE = Decision("skipped-duplicate")
STALE = Decision("skipped-stale")


def iso_codes(kind: Kind, fields: Fields) -> list[IsoCode]:
    return [(kind, field, code) for field in ISO_FIELDS[kind] if (code := fields[field])]


class Rules:
    def __init__(self, retries: int, now: float) -> None:
        self.retries = retries
        self.far_future = int((now + FAR_FUTURE_SECONDS) * TICKS_PER_SECOND)

    def decide(self, reading: Reading, known: Known) -> Decision:
        overwrite = reading.raw.origin == "ReplayOverwrite"
        if not overwrite and self.is_duplicate(reading, known):
            return DUPLICATE
        event = reading.event
        if event is None:
            return Decision("dead-lettered", Rejection(INVALID_EVENT, reading.problem))
        current = known.records[event.kind].get(event.id)
        if current is not None and not overwrite and self.is_stale(event, current, known):
            return STALE
        if event.kind != "city":
            if clash := self.iso_clash(event.kind, event.id, event.fields, known):
                return Decision("conflict", clash)
            return Decision(self.applied(current), None, self.overwritten(event, current))

        if missing := self.missing_country(event, known):
            return Decision("waiting" if reading.raw.attempt <= self.retries else "dead-lettered", missing)
        region = known.records["region"].get(event.fields["RegionId"] or "")
        if region is not None and (mismatch := self.geo_mismatch(event, region)):
            return Decision("conflict", mismatch)
        # Repairing a city also thaws a region that the same bad clock froze.
        thaw = overwrite and region is not None and region.at > self.far_future
        fresh = self.fresh_region(event, None if thaw else region)
        publish = fresh is not None and (thaw or self.region_changed(region, fresh))
        return Decision(self.applied(current), None, self.overwritten(event, current), fresh, publish)

    def mark(self, kind: Kind, message_id: str) -> str:
        return f"handbook-sync:{kind}:{message_id}"

    def is_duplicate(self, reading: Reading, known: Known) -> bool:
        """R2"""
        message_id = reading.message_id
        return message_id is not None and self.mark(reading.raw.kind, message_id) in known.marks

    def is_stale(self, event: Event, current: Record, known: Known) -> bool:
        """R4. A tie is stale. The guard is the replica's time: a checkpoint also moves for rejected events."""
        return event.at <= current.at

    def missing_country(self, city: Event, known: Known) -> Rejection | None:
        """R5. An archived country exists."""
        country_id = city.fields["CountryId"]
        if country_id in known.records["country"]:
            return None
        return Rejection(COUNTRY_NOT_FOUND, f"CountryId: country {country_id!r} is not in the replica")

    def iso_clash(self, kind: Kind, record_id: str, fields: Fields, known: Known) -> Rejection | None:
        """R6. Also asked before an administrator's restore (R12)."""
        for code in iso_codes(kind, fields):
            holder = known.holders.get(code, record_id)
            if holder != record_id:
                return Rejection(ISO_CONFLICT, f"{code[1]}: {code[2]} is held by {kind} {holder!r}")
        return None

    def geo_mismatch(self, city: Event, region: Record) -> Rejection | None:
        """R7. Asked even when the region part is stale."""
        fixed, claimed = region.fields["CountryId"], city.fields["CountryId"]
        if fixed == claimed:
            return None
        return Rejection(GEO_MISMATCH, f"Region: {region.id!r} is in country {fixed!r}, not {claimed!r}")

    def applied(self, current: Record | None) -> Outcome:
        if current is None:
            return "created"
        return "auto-restored" if current.archived else "updated"

    def overwritten(self, event: Event, current: Record | None) -> Record:
        """R8. Nothing of the current record survives, not even its being archived."""
        return Record(event.kind, event.id, event.fields, event.at)

    def fresh_region(self, city: Event, current: Record | None) -> Record | None:
        """R9. A fresh part moves the watermark even if nothing else, or an older name could still win."""
        region_id = city.fields["RegionId"]
        if region_id is None or (current is not None and city.at <= current.at):
            return None
        return Record(
            "region", region_id, {"Name": city.region_name, "CountryId": city.fields["CountryId"]}, city.at
        )

    def region_changed(self, current: Record | None, fresh: Record) -> bool:
        """R9. Created, renamed or restored."""
        return current is None or current.archived or current.fields != fresh.fields
