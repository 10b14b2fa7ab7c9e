"""Whether Talent's messages, the sync's events and its tables tell the same of a record.

Each can be well formed and still be mapped wrongly: two columns swapped, or a time in another zone.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from acceptance.setup.doctor.mapping import Trials
from simulator.core.envelope import object_in, read_envelope, ticks_of
from simulator.core.handbooks import OUT_KIND, SOURCE_KIND, Handbooks, Kind
from simulator.core.history import Checkpoint, Payload
from simulator.core.messages import Message

Record = tuple[Kind, str]
_MICROSECOND = 10  # in ticks; PostgreSQL keeps no less


class Agreement:
    def __init__(self, step: int, handbooks: Handbooks) -> None:
        self._handbooks = handbooks
        self._step = max(step, _MICROSECOND)
        self._inputs: dict[Record, list[Payload]] = {}  # each as the event that it should cause
        self._events: dict[Record, Payload] = {}  # the last

    def note(self, decoded: Iterable[Message]) -> None:
        for message in decoded:
            body, payload = read_envelope(message.value)
            if kind := OUT_KIND.get(message.topic):
                self._events[kind, str(payload.get("Id"))] = self._handbooks.plain(kind, payload)
            elif kind := SOURCE_KIND.get(message.topic):
                more = {
                    "RegionId": object_in(payload, "Region").get("Id"),
                    "LastEventAt": body.get("CreatedAt"),
                }
                sent = self._handbooks.plain(kind, payload) | more | {"MessageId": body.get("MessageId")}
                self._inputs.setdefault((kind, str(payload.get("Id"))), []).append(sent)

    def events(self, kind: Kind, unjudged: list[str]) -> Trials:
        for id, event in self._of(kind):
            if inputs := self._inputs.get((kind, id)):
                causes = [one for one in inputs if self._at_once(one, event)]
                time = f"LastEventAt is {event.get('LastEventAt')}, which is no CreatedAt that the record had"
                yield "LastEventAt", "" if causes else time
                for cause in causes[:1]:
                    fields = [name for name in self._handbooks.stored[kind] if name not in unjudged]
                    yield from _compared(fields, event, cause, "Talent's message")

    def rows(self, kind: Kind, rows: list[Payload]) -> Trials:
        by_id = {str(row["Id"]): row for row in rows}
        for id, event in self._of(kind):
            row = by_id.get(id)
            yield "id", "" if row else f"no row has the id {id!r} of an outgoing event"
            is_same = row is not None and self._at_once(row, event)
            if row and is_same:
                yield from _compared(self._handbooks.stored[kind], row, event, "its event")
            # A region's event may rightly trail.
            if row and kind != "region":
                time = f"last_event_at is {row['LastEventAt']}, but its event has {event.get('LastEventAt')}"
                # The sync goes on working after its events were read.
                is_later = any(self._at_once(row, one) for one in self._inputs.get((kind, id), ()))
                yield "LastEventAt", "" if is_same or is_later else time

    def checkpoints(self, found: Mapping[Record, Checkpoint]) -> Trials:
        for record in (record for record in self._events if record[0] != "region"):
            checkpoint, inputs = found.get(record), self._inputs.get(record, [])
            yield (
                record[0],
                "" if checkpoint else f"none is of a {record[0]} that was published: see format.types",
            )
            if checkpoint and inputs:
                id, time = checkpoint.last_event_id, checkpoint.last_event_at
                known = any(str(one["MessageId"]).lower() == str(id).lower() for one in inputs)
                yield (
                    "LastEventId",
                    "" if known else f"last_event_id is {id!r}, which is no MessageId of its record",
                )
                known = any(self._at_once(one, {"LastEventAt": time}) for one in inputs)
                yield (
                    "LastEventAt",
                    "" if known else f"last_event_at is {time}, which is no CreatedAt of its record",
                )

    def _of(self, kind: Kind) -> list[tuple[str, Payload]]:
        return [(id, event) for (its, id), event in self._events.items() if its == kind]

    def _at_once(self, one: Payload, other: Payload) -> bool:
        first, second = ticks_of(one.get("LastEventAt")), ticks_of(other.get("LastEventAt"))
        return first is not None and second is not None and abs(first - second) <= self._step


def _compared(fields: Iterable[str], found: Payload, source: Payload, source_name: str) -> Trials:
    for name in fields:
        ours, theirs = _plain(found.get(name)), _plain(source.get(name))
        if ours or theirs:
            problem = f"{name} is {found.get(name)!r:.60}, but {source_name} has {source.get(name)!r:.60}"
            yield name, "" if ours == theirs else problem


def _plain(value: Any) -> str:
    """Without what a sync rightly changes: spaces, case, zeros before a number, and the end of a long name."""
    return "" if value is None else str(value).strip().casefold().lstrip("0")[:50]
