"""Pairs each outgoing event with the input that caused it: same record, and LastEventAt = CreatedAt."""

from collections import defaultdict, deque
from collections.abc import Iterator
from sys import intern

import msgspec
from msgspec import Struct

from simulator.core.handbooks import OUT_KIND, SOURCE_KIND, Kind
from simulator.core.messages import Message
from simulator.core.ticks import parse_ticks

_Version = tuple[Kind, str, int]
# A copy that is sent later than this after its version was timed counts as new, and a region that is this
# far behind its city is not timed. Remembering them all would fill the memory in a long run.
_REMEMBERED_SECONDS = 30
# An input that later ones have overtaken by this much was skipped or rejected, and is no longer awaited.
_AWAITED_SECONDS = 600
_SWEEP_SECONDS = 120


class Timing(Struct, frozen=True, gc=False, array_like=True):
    """Seconds since the worker's start, on its own clock."""

    number: int  # of the input, among those that this worker sent
    kind: Kind
    due: float
    start: float  # later than `due` for a city that was sent ahead of its country
    arrived: float
    unwatched: float  # how long the event may have lain there before the observer looked

    @property
    def lag(self) -> float:
        return self.arrived - self.start


class _Identified(Struct, rename="pascal", gc=False):
    id: str | int


class _InputPayload(_Identified, rename="pascal", gc=False):
    region: _Identified | None = None


class _Input(Struct, rename="pascal", gc=False):
    created_at: str
    payload: _InputPayload


class _OutputPayload(_Identified, rename="pascal", gc=False):
    last_event_at: str
    country_id: str | int | None = None
    region_id: str | int | None = None


class _Output(Struct, rename="pascal", gc=False):
    payload: _OutputPayload


_read_input = msgspec.json.Decoder(_Input).decode
_read_output = msgspec.json.Decoder(_Output).decode


class Stopwatch:
    """A version of a record is timed once: from its first copy sent to its first copy published."""

    def __init__(self) -> None:
        self._unread: list[tuple[float, Message]] = []
        self._count = 0
        # Each input's number and due time, by its record and CreatedAt; None once it has been timed.
        self._running: dict[_Version, tuple[int, float] | None] = {}
        self._to_forget: deque[tuple[float, _Version]] = deque()
        self._swept = 0.0
        self._countries: dict[str, float | None] = {}  # when the event that created each one was due
        self._ahead_of_country: dict[str, list[Timing]] = defaultdict(list)

    def start(self, sent: list[tuple[float, Message]]) -> None:
        """They are parsed only when an output needs them, which keeps this off the send path."""
        self._unread += sent

    def stop(self, output: Message, arrived: float, unwatched: float) -> list[Timing]:
        """What can be timed now; nothing for a redelivery, or for another worker's record."""
        if self._unread:
            self._read_inputs()
        kind = OUT_KIND[output.topic]
        try:
            payload = _read_output(output.value or b"").payload
            ticks = parse_ticks(payload.last_event_at)
        except ValueError:  # the checker reports it
            return []
        record = str(payload.id)
        key = (kind, record, ticks)
        if not self._running.get(key) and ticks % 10 == 0:  # a sync may cut or round to the microsecond
            near = ((kind, record, exact) for exact in range(ticks - 5, ticks + 10))
            key = next(filter(self._running.get, near), key)
        started = self._running.get(key)
        if started is None:
            return []
        self._running[key] = None
        self._to_forget.append((arrived, key))
        if payload.region_id is not None:
            self._to_forget.append((arrived, ("region", str(payload.region_id), key[2])))
        while self._to_forget[0][0] < arrived - _REMEMBERED_SECONDS:
            self._running.pop(self._to_forget.popleft()[1], None)
        number, due = started
        if due > max(_AWAITED_SECONDS, self._swept + _SWEEP_SECONDS):
            oldest, self._swept = due - _AWAITED_SECONDS, due
            self._running = {key: it for key, it in self._running.items() if it is None or it[1] >= oldest}
        timing = Timing(number, kind, due, due, arrived, unwatched)
        if kind == "country" and self._countries[record] is None:
            self._countries[record] = due
            return [timing, *(_not_before(due, city) for city in self._ahead_of_country.pop(record, ()))]
        country = str(payload.country_id)
        created = self._countries.get(country, due)
        if created is None:  # topics are read in no fixed order
            self._ahead_of_country[country].append(timing)
            return []
        return [_not_before(created, timing)]

    def leftovers(self) -> Iterator[Timing]:
        """Cities and regions whose country was never published."""
        while self._ahead_of_country:
            yield from self._ahead_of_country.popitem()[1]

    def _read_inputs(self) -> None:
        for number, (due, message) in enumerate(self._unread, self._count):
            try:
                kind = SOURCE_KIND[message.topic]
                event = _read_input(message.value or b"")
                ticks = parse_ticks(event.created_at)
            except (KeyError, ValueError, RecursionError):  # no sync publishes it
                continue
            record, started = intern(str(event.payload.id)), (number, due)  # many inputs name one record
            self._running.setdefault((kind, record, ticks), started)
            if kind == "country":
                self._countries.setdefault(record, None)
            elif event.payload.region:
                self._running.setdefault(("region", intern(str(event.payload.region.id)), ticks), started)
        self._count += len(self._unread)
        self._unread.clear()


def _not_before(start: float, timing: Timing) -> Timing:
    if timing.due < start <= timing.arrived:
        return msgspec.structs.replace(timing, start=start)
    return timing
