"""Takes back from an outgoing topic what the database has lost. Pure, like the rules.

Every event is a whole snapshot, so one that the database does not know of says what a lost commit had stored.
That brings back what rereading Talent's topics cannot: archives, overwrites, and messages that have expired.
The consumers reread meanwhile, so the outcome must not depend on who comes first.
"""

from collections.abc import Collection, Sequence

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from reference_sync.batch import Batch
from reference_sync.contract import Kind
from reference_sync.incoming import Invalid, Reader
from reference_sync.model import Event, Raw, Reading, Record, Wanted
from reference_sync.rules import iso_codes


class LastEvent(Struct, gc=False):
    """The last event on a key."""

    id: str
    record: Record | None  # None if it is no snapshot of ours
    message_id: str
    overruled: dict[str, int]  # by an overwrite on this key: MessageIds, with their times


def read_event(kind: Kind, key: bytes, value: bytes | None, overruled: dict[str, int]) -> LastEvent:
    """It is held to R3 like Talent's, since anyone may have written to the topic."""
    reader, record_id = Reader(), key.decode(errors="replace").replace("\0", "\ufffd")
    try:
        body = msgspec.json.decode(value or b"")
        payload, message_id = body["Payload"], reader.message_id(body)
        region = payload.get("RegionId") and {"Id": payload["RegionId"], "Name": "unknown"}
        incoming = {"CreatedAt": payload["LastEventAt"], "Payload": payload | {"Region": region}}
        event = reader.event(incoming, message_id, Reading(Raw(kind, key=key)))
        record = Record(kind, event.id, event.fields, event.at, payload["IsArchived"] is True)
    except (Invalid, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return LastEvent(record_id, None, "", {})
    return LastEvent(record.id, record, message_id, overruled)


def shows(event: Record | None, record: Record) -> bool:
    """A region's time moves without an event (R9)."""
    return event is not None and record == (
        replace(event, at=record.at) if record.kind == "region" else event
    )


def wanted_for(kind: Kind, events: Sequence[LastEvent]) -> Wanted:
    wanted = Wanted()
    wanted.ids[kind].update(found.id for found in events)
    for record in (found.record for found in events if found.record):
        wanted.codes.update(iso_codes(kind, record.fields))
        for parent, parent_id in _parents(record):
            wanted.ids[parent].add(parent_id)
    return wanted


def _parents(record: Record) -> list[tuple[Kind, str]]:
    fields: dict[Kind, str] = {"country": "CountryId", "region": "RegionId"}
    return [(kind, parent) for kind, field in fields.items() if (parent := record.fields.get(field))]


def take_back(
    batch: Batch, kind: Kind, events: Sequence[LastEvent], queued: Collection[str], acted_on: Collection[str]
) -> None:
    """Afterwards each key's last event, once the outbox is sent, equals its record.

    `queued` are the records that have rows in the outbox. Those in `acted_on` keep their state in a tie.
    """
    records = batch.known.records[kind]
    before = dict(records)
    later = [found for found in events if _is_later(batch, found, found.id in acted_on)]
    for found in later:  # codes may have changed hands, so all let go first
        if current := records.get(found.id):
            batch.move_codes(current, replace(current, archived=True))
            del records[found.id]
    refused = [found for found in later if not _adopt(batch, found)]
    for found in refused:
        assert found.record is not None
        # Its code has gone to another record since. It must be kept, as downstream knows it.
        _adopt(batch, replace(found, record=replace(found.record, archived=True)))
    for found in events:
        batch.changes.kept_marks += [
            batch.rules.mark(kind, each) for each in found.overruled if kind != "region"
        ]
        if record := records.get(found.id):
            out_of_date = (
                record != before.get(found.id) if found.id in queued else not shows(found.record, record)
            )
            if out_of_date:
                batch.publish(record)


def _is_later(batch: Batch, found: LastEvent, acted_on: bool) -> bool:
    event, records = found.record, batch.known.records
    if event is None or any(parent not in records[kind] for kind, parent in _parents(event)):
        return False
    current = records[event.kind].get(event.id)
    if current is None:
        return True
    if event == current or (event.kind == "region" and _parents(event) != _parents(current)):  # R7
        return False
    if event.at == current.at:
        return not acted_on
    return event.at > current.at or current.at in found.overruled.values()


def _adopt(batch: Batch, found: LastEvent) -> bool:
    record = found.record
    assert record is not None
    if not record.archived and batch.rules.iso_clash(record.kind, record.id, record.fields, batch.known):
        return False
    batch.store(record)
    event = Event(record.kind, found.message_id, record.id, record.at, record.fields)
    batch.check_in(record.kind, record.id, event, "Synced", rewind=bool(found.overruled))
    region = batch.known.records["region"].get(record.fields.get("RegionId") or "")
    if region is not None and region.at < record.at:  # R9
        batch.store(replace(region, at=record.at))
    return True
