"""The replica's rows as the state that a replay starts from, without what a column or an export did to them."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime

from scenarios.dumps.capture import ReplicaRow
from simulator.core.envelope import read_envelope, ticks_of
from simulator.core.handbooks import SOURCE_KIND, Kind
from simulator.core.history import Payload
from simulator.core.messages import Message
from simulator.core.ticks import TICKS_PER_MILLISECOND, TICKS_PER_SECOND, format_ticks

TIME_UNITS = 60 * TICKS_PER_SECOND, TICKS_PER_SECOND, TICKS_PER_MILLISECOND, 10, 1
DAY_MS = 86_400_000
_IDS = "Id", "CountryId", "RegionId"
_UUID = re.compile(r"[0-9A-Fa-f]{8}(-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}")


def one_spelling(id: str) -> str:
    """A column of UUIDs does not keep their letter case."""
    return id.lower() if len(id) == 36 and not id.islower() and _UUID.fullmatch(id) else id


def unit_of(times: Iterable[int], at_most: int = TIME_UNITS[0]) -> int:
    """The coarsest one, in ticks, that these may have been cut or rounded to."""
    times = set(times)
    return next(unit for unit in TIME_UNITS if unit <= at_most and not any(time % unit for time in times))


def is_kept_as(sent: int, kept: int, unit: int) -> bool:
    return -unit <= 2 * (sent - kept) < 2 * unit


def time_of_export(changes: Iterable[int], last_message: int | None) -> int:
    """It does not say when it was made: at the earliest, when its newest record changed. In milliseconds."""
    limit = (last_message or datetime.now(UTC).timestamp() * 1000) + DAY_MS  # a frozen record tells nothing
    return max((time for time in changes if time <= limit), default=0)


def earliest_state(rows: list[ReplicaRow], messages: list[Message], notes: list[str]) -> list[ReplicaRow]:
    """The rows of tables, and those that were captured first."""
    times = {row.ts for row in rows if row.ts}
    if len(times) > 1:
        notes.append(
            f"the replica's state was captured {len(times)} times: the replay starts from the earliest"
        )
    changes = ((ticks_of(row.record["LastEventAt"]) or 0) // TICKS_PER_MILLISECOND for row in rows)
    ts = (
        min(times) if times else time_of_export(changes, max((m.timestamp or 0 for m in messages), default=0))
    )
    chosen = sorted((row for row in rows if row.ts in (0, ts)), key=lambda row: row.ts)
    records = {(row.state, one_spelling(row.record["Id"])): dict(row.record) for row in chosen}
    if records:
        _as_talent_sent(records, [message for message in messages if message.topic in SOURCE_KIND])
    return [ReplicaRow(kind, ts, record) for (kind, _), record in records.items()]


def _as_talent_sent(records: dict[tuple[Kind, str], Payload], messages: list[Message]) -> None:
    """The letter case of ids, and the last digits of times. Else a record gets a twin, and a repeat applies."""
    unit = unit_of(ticks_of(record["LastEventAt"]) or 0 for record in records.values())
    spelled: dict[str, str] = {}
    for message in messages:
        body, payload = read_envelope(message.value)
        region = payload.get("Region")
        ids = payload.get("Id"), payload.get("CountryId"), region.get("Id") if type(region) is dict else None
        spelled |= {one_spelling(id): id for id in ids if type(id) is str}
        record, sent = (
            records.get((SOURCE_KIND[message.topic], one_spelling(str(ids[0])))),
            ticks_of(body.get("CreatedAt")),
        )
        if (
            record
            and sent
            and (kept := ticks_of(record["LastEventAt"]))
            and kept % unit == 0
            and is_kept_as(sent, kept, unit)
        ):
            texts = ((name, text) for name, text in payload.items() if type(text) is str and name not in _IDS)
            if unit <= TICKS_PER_MILLISECOND or all(record.get(name, text) == text for name, text in texts):
                record["LastEventAt"] = format_ticks(sent)
    for record in records.values():
        for name in (name for name in _IDS if record.get(name)):
            record[name] = spelled.setdefault(one_spelling(record[name]), record[name])
