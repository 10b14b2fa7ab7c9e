"""R9. A region comes inside cities, on any partition. It is right if it has the name that its newest city brought."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from acceptance.audit.facts import Sent, Shown
from acceptance.audit.rows import with_lacking
from acceptance.audit.sight import FOREVER, GRACE_MS, Sight
from acceptance.audit.store import Trail
from acceptance.audit.trace import NO_MESSAGE, Trace
from acceptance.audit.versions import unreadable
from acceptance.audit.wording import when, where
from acceptance.checker.inputs import Values
from acceptance.checker.rules.r03_validity import NAME_LIMITS
from acceptance.checker.timeline import far_ahead
from simulator.core.ticks import TICKS_PER_MILLISECOND


class _Part(NamedTuple):
    message: Sent
    city: str


@dataclass(slots=True, eq=False)
class _Region:
    trace: Trace
    home: str | None = None
    moved: Shown | None = None  # the first event that has it in another country
    events: int = 0
    brought: dict[Values, int] = field(
        default_factory=dict
    )  # each state that it shows, by its newest message's time
    newest: _Part | None = None
    # The newest of cities that surely applied, long enough ago for its last event and for its row to show it.
    for_event: _Part | None = None
    for_row: _Part | None = None
    was_frozen: bool = False


class Regions:
    def __init__(self, sight: Sight, trails: Iterable[Trail]) -> None:
        self._sight, outputs, lag = sight, sight.outputs, sight.terms.lag
        self._regions = {trail.id: self._region(Trace(trail, sight)) for trail in trails}
        self.knows_every_home = sight.table is not None or (outputs.whole and outputs.until == FOREVER)
        self._events_by = outputs.until if sight.terms.in_turn else min(outputs.until, sight.end) - lag
        self._rows_by = sight.table.time - lag if sight.table else 0

    def _region(self, trace: Trace) -> _Region:
        trace.events = trace.events if self._sight.outputs.until else []
        for event in (event for event in trace.events if event.problem):
            unreadable(trace, event)
        events = [event for event in trace.events if not event.problem]
        if trace.row and events:
            trace.row.values = with_lacking(trace, trace.row, events[-1].values)
        shown = [*events, *([trace.row] if trace.row else [])]
        region = _Region(trace, shown[0].values[1] if shown else None)
        region.moved = next((event for event in events if event.values[1] != region.home), None)
        region.events, trace.events = len({event.message_id or event for event in events}), events[-1:]
        region.brought = {it.values: 0 for it in (*trace.events, *shown[-1:])}
        return region

    def home(self, id: str | None) -> str | None:
        region = self._regions.get(id) if id else None
        return region.home if region else None

    def name(self, id: str) -> str | None:
        region = self._regions.get(id)
        states = (
            [*region.brought, *([region.newest.message.region] if region.newest else ())] if region else []
        )
        return str(states[0][0]) if states else None

    def learn(self, city: Trace) -> None:
        """The newest first, since it mostly settles all the others."""
        for message in reversed(city.sent):
            if not message.region:
                continue
            region, ticks = self._regions.get(id := message.values[2]), message.ticks
            if region is None:
                region = self._regions[id] = _Region(Trace(Trail(id, [], [], [], []), self._sight))
            if region.brought.get(message.region, FOREVER) < ticks and self._may_have_applied(city, message):
                region.brought[message.region] = ticks
            for_event, for_row = region.for_event, region.for_row
            is_newer = not for_event or for_event.message.ticks < ticks
            if not (is_newer or (self._rows_by and (not for_row or for_row.message.ticks < ticks))):
                continue
            part, version = _Part(message, city.id), city.applied.get(message)
            if region.newest is None or region.newest.message.ticks < ticks:
                region.newest = part
                region.was_frozen |= far_ahead(ticks, message.time / 1000)
            if version and not version.fault:
                region.for_event = part if is_newer and version.time < self._events_by else for_event
                if version.time < self._rows_by and (not for_row or for_row.message.ticks < ticks):
                    region.for_row = part

    @staticmethod
    def _may_have_applied(city: Trace, message: Sent) -> bool:
        return message in city.applied or not (message in city.lettered and city.sight.shows_every_event)

    def judged(self) -> Iterator[Trace]:
        for region in self._regions.values():
            trace, part = region.trace, region.for_event or region.for_row
            if trace.events or trace.row or trace.found or part:
                trace.compared, trace.outside = (region.events, 0) if region.newest else (0, region.events)
                self._judge(region, trace.events[-1] if trace.events else None, trace.row)
                part = part or region.newest
                for found in trace.found:
                    found.name = self.name(trace.id)
                    found.through = ("city", part.message.spelled or part.city) if part else None
                yield trace

    def _judge(self, region: _Region, event: Shown | None, row: Shown | None) -> None:
        trace = region.trace
        if moved := region.moved:
            stands = not trace.is_archived and (row or event or moved).values[1] != region.home
            why, fields = "A region's country never changes.", (("CountryId", region.home, moved.values[1]),)
            found = trace.differ(
                "conflict-applied", "geo-mismatch-applied", None, moved, why, fields, stands=stands
            )
            found.detail = "a region changes its country"
        elif not row and (region.for_row or (event and event.time < self._rows_by)):
            message = region.for_row.message if region.for_row else None
            why = "It was published, or a city that applied names it."
            trace.differ("no-row", "published-not-stored", message, event, why, stands=True)
        else:
            self._compare(region, event, row)

    def _compare(self, region: _Region, event: Shown | None, row: Shown | None) -> None:
        event_is_right = self._is_right(region, event, region.for_event)
        row_is_right = self._is_right(region, row, region.for_row)
        is_apart = bool(event and row and not _is_alike(event.values, row.values))
        if event_is_right is None and row_is_right is None:
            region.trace.hidden = NO_MESSAGE
        if row and row_is_right is False and (is_apart or not event):
            if not (event and event.time > row.time):
                self._wrong(region, "row-differs", "replica-differs", row, region.for_row)
        elif event and event_is_right is False:
            sure = region.for_event
            if is_apart:
                self._wrong(region, "unpublished", "stored-not-published", event, sure)
            elif sure is None:
                self._wrong(region, "uncaused", "uncaused-change", event, sure)
            elif self._sight.terms.is_time_of(sure.message.ticks, event.ticks):
                self._wrong(region, "other-values", "wrong-field", event, sure)
            else:
                self._wrong(region, "region-left", "region-unpublished", event, sure)
        elif row and row_is_right is False:
            self._wrong(region, "region-left", "region-unpublished", row, region.for_row)
        elif event is None and not region.trace.found:
            self._never_published(region, row)
        elif (
            event
            and row
            and is_apart
            and not (event_is_right and row_is_right)
            and event.time < self._rows_by
        ):
            self._apart(region.trace, event, row)

    def _is_right(self, region: _Region, shown: Shown | None, sure: _Part | None) -> bool | None:
        """None if a message that was not read may have given it that name."""
        if shown is None:
            return None
        sight, row, due = self._sight, region.trace.row, sure.message.ticks if sure else 0
        parts = (
            it.message for it in (sure, region.newest) if it and _is_alike(it.message.region, shown.values)
        )
        brought = max([region.brought[shown.values], *(message.ticks for message in parts)])
        if brought and (region.was_frozen or brought + sight.slot >= due):
            return True
        # Its time moves with each newer city, and only its row shows that.
        ticks = row.ticks if row and row.values == shown.values else shown.ticks
        time, inputs = ticks // TICKS_PER_MILLISECOND, sight.inputs
        if (
            sight.would_hold(time)
            and inputs.first - GRACE_MS <= time < min(inputs.last, inputs.until) - sight.terms.lag
        ):
            return shown.archived and not sure
        if not sure or ticks > due + sight.slot or not (row or inputs.whole):
            return None
        return False if sight.would_hold(due // TICKS_PER_MILLISECOND) else None

    def _wrong(self, region: _Region, kind: str, check: str, shown: Shown, sure: _Part | None) -> None:
        trace = region.trace
        if sure is None:
            trace.differ(kind, check, None, shown, "No city brought it so.", stands=True)
            return
        message, fields = sure.message, trace.changes(sure.message.region, shown.values)
        why = f"City {sure.city} brought its newest state, of {when(message.ticks)}, at {where('city', message)}."
        trace.differ(kind, check, message, shown, why, fields, stands=True)

    def _never_published(self, region: _Region, row: Shown | None) -> None:
        outputs, message = self._sight.outputs, region.for_event.message if region.for_event else None
        if outputs.whole and (message or row):
            kind, check = (
                ("unpublished", "stored-not-published") if row else ("no-event", "region-unpublished")
            )
            time = message.time if message else max(row.ticks // TICKS_PER_MILLISECOND, 0) if row else 0
            region.trace.differ(kind, check, message, row, "It has no event.", stands=True).owe(
                time, outputs.until
            )

    def _apart(self, trace: Trace, event: Shown, row: Shown) -> None:
        """No message tells which is right."""
        why, fields = "The row is not as its last event.", trace.changes(event.values, row.values)
        found = trace.differ("row-differs", "replica-differs", None, row, why, fields, stands=True)
        if row.ticks > event.ticks + self._sight.slot:
            found.owe(row.ticks // TICKS_PER_MILLISECOND, self._sight.outputs.until)


def _is_alike(one: Values, other: Values) -> bool:
    """Where a long name is cut, and whether it is trimmed, is the sync's own choice."""
    shorter, longer = sorted((str(one[0]).strip(), str(other[0]).strip()), key=len)
    is_long = len(shorter.encode()) >= NAME_LIMITS[0] - 4  # a letter may take that many bytes
    return one[1:] == other[1:] and (shorter == longer or (is_long and longer.startswith(shorter)))
