"""Closing a run whose outbox is unseen: once a newer event on a key is out, nothing older can follow it."""

from contextlib import suppress
from uuid import uuid4

from simulator.core.envelope import object_in, ticks_of
from simulator.core.handbooks import FIELDS, Kind
from simulator.core.history import Payload
from simulator.core.messages import Message
from simulator.core.ticks import TICKS_PER_SECOND, format_ticks
from simulator.live.exchange import Exchange, Record
from simulator.talent.encoding import event

# Each fence renames its record, which even a region must publish.
FENCE_NAME = "synclab fence"


class Fence:
    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self._fenced: set[Record] = set()
        self._message_ids: set[str] = set()

    def silent(self) -> bool:
        """Whether some record has had no answer, so that there is nothing yet to build its fence from."""
        return any(one.record not in self._exchange.snapshots() for one in self._exchange.unanswered())

    def events(self) -> list[Message]:
        """One for each published record that has none yet. It keeps its codes, which thus cannot clash."""
        snapshots, newest, events = self._exchange.snapshots(), self._newest(), []
        for record, snapshot in snapshots.items():
            kind, id = record
            if kind == "region" or record in self._fenced or record not in newest:
                continue
            self._fenced.add(record)
            ticks = max(newest[record], newest.get(("region", str(snapshot.get("RegionId"))), 0))
            message_id = str(uuid4())
            with suppress(ValueError, OverflowError):  # nothing is newer than the end of the calendar
                format_ticks(ticks + TICKS_PER_SECOND)
                events.append(event(kind, _renamed(kind, id, snapshot), message_id, ticks + TICKS_PER_SECOND))
                self._message_ids.add(message_id)
        return events

    def open_keys(self) -> list[Record]:
        """Those whose fence has been neither published nor dead-lettered."""
        snapshots, keys = self._exchange.snapshots(), []
        for one in self._exchange.inputs():
            if one.message_id in self._message_ids and not self._exchange.rejected(one):
                keys.append(one.record)
                if region := one.payload.get("Region"):
                    keys.append(("region", region["Id"]))
        return [key for key in keys if snapshots.get(key, {}).get("Name") != FENCE_NAME]

    def _newest(self) -> dict[Record, int]:
        newest: dict[Record, int] = {}
        for one in self._exchange.inputs():
            region = object_in(one.payload, "Region")
            for record in (one.record, *([("region", str(region.get("Id")))] if region else ())):
                newest[record] = max(newest.get(record, one.ticks), one.ticks)
        for record, snapshot in self._exchange.snapshots().items():
            if record in newest:
                newest[record] = max(newest[record], ticks_of(snapshot.get("LastEventAt")) or 0)
        return newest


def _renamed(kind: Kind, id: str, snapshot: Payload) -> Payload:
    payload = {"Id": id} | {field: snapshot.get(field) for field in FIELDS[kind]} | {"Name": FENCE_NAME}
    if region := payload.pop("RegionId", None):
        payload["Region"] = {"Id": str(region), "Name": FENCE_NAME}
    return payload
