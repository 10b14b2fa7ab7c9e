"""What Talent holds, whatever became of the messages about it."""

from collections.abc import Callable, Collection, Iterator

from msgspec import Struct

from simulator.core.handbooks import Kind
from simulator.core.messages import Message
from simulator.talent.encoding import Body, Clock, event

# A full pass sends countries before the cities that need them.
PASS_ORDER: tuple[Kind, ...] = ("country", "currency", "language", "city")


class TalentRecord(Struct, frozen=True, gc=False):
    """A record, with the envelope of its last change."""

    kind: Kind
    payload: Body
    message_id: str
    ticks: int


class Talent:
    def __init__(self) -> None:
        self.records: dict[tuple[Kind, str], TalentRecord] = {}

    def say(self, kind: Kind, payload: Body, message_id: str, ticks: int) -> Message:
        """Announce a version. One that is no newer than the version held is history, and is not kept."""
        key = (kind, str(payload["Id"]))
        held = self.records.get(key)
        if held is None or ticks > held.ticks:
            self.records[key] = TalentRecord(kind, payload, message_id, ticks)
        return event(kind, payload, message_id, ticks)

    def delete(self, kind: Kind, id: str) -> bool:
        """Forget a record and tell nobody. False if there was none."""
        return self.records.pop((kind, id), None) is not None

    def reemit(
        self,
        *,
        clock: Clock | None = None,
        message_ids: Callable[[], str] | None = None,
        kinds: Collection[Kind] | None = None,
    ) -> Iterator[Message]:
        """A full pass. Each record keeps its CreatedAt and MessageId unless a source of new ones is given."""
        regions = self._regions() if clock else {}
        chosen = [record for record in self.records.values() if kinds is None or record.kind in kinds]
        for record in sorted(chosen, key=lambda record: PASS_ORDER.index(record.kind)):
            payload = record.payload
            if (region_id := _region_id(payload)) in regions:
                payload = {**payload, "Region": regions[region_id]}
            message_id = message_ids() if message_ids else record.message_id
            yield self.say(record.kind, payload, message_id, clock() if clock else record.ticks)

    def _regions(self) -> dict[str | None, Body]:
        """Each region as it is now: another city may have brought a new name since a city last changed."""
        oldest_first = sorted(self.records.values(), key=lambda record: record.ticks)
        return {id: record.payload["Region"] for record in oldest_first if (id := _region_id(record.payload))}


def _region_id(payload: Body) -> str | None:
    region = payload.get("Region")
    return str(region["Id"]) if isinstance(region, dict) and "Id" in region else None
