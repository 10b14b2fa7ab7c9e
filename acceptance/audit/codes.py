"""R6: who held each code, as production showed it."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from acceptance.audit.facts import Shown
from acceptance.audit.sight import FOREVER, GRACE_MS, RACE_MS, Sight
from acceptance.audit.trace import Trace, Version
from acceptance.checker.inference.codes import Code, codes_of
from acceptance.checker.inputs import Values
from acceptance.checker.wording import quoted

# With one of these a record's events do not tell which codes it holds.
_BLURRING = {"row-differs", "row-behind", "unpublished", "out-of-order"}


@dataclass(slots=True, eq=False)
class Holding:
    """A record may have held a code from `start` to `end`. It did from `taken`, if a version shows it."""

    code: Code
    trace: Trace
    start: int
    end: int = FOREVER
    version: Version | None = None
    taken: int = 0
    is_owed: bool = False  # only a message with no answer claims it
    ends_unseen: bool = False  # only the row shows that it has ended


class Codes:
    """Of one handbook."""

    def __init__(self, sight: Sight, label: Callable[[str], str]) -> None:
        self._sight, self._label = sight, label
        self._holdings: defaultdict[Code, list[Holding]] = defaultdict(list)
        # Until then, a record may have held a code that the sources do not show.
        self._unknown_until = 0 if sight.knows_every_record else FOREVER

    def of(self, values: Values) -> list[Code]:
        return codes_of(self._sight.kind, values, self._sight.terms.handbooks)

    def rivals(self, trace: Trace, values: Values, start: int, end: int) -> list[Holding]:
        holdings = (it for code in self.of(values) for it in self._holdings.get(code, ()))
        return [
            it
            for it in holdings
            if it.trace is not trace and it.start - RACE_MS <= end and start - RACE_MS <= it.end
        ]

    def may_be_held_unseen(self, time: int) -> bool:
        return time - RACE_MS <= self._unknown_until > 0

    def told(self, holding: Holding) -> str:
        _, field, code = holding.code
        return f"{field} {quoted(code)} is held by {self._label(holding.trace.id)}, which is active."

    def learn(self, trace: Trace) -> None:
        valid = [it for it in trace.sent if not it.problem]
        first = trace.versions[0] if trace.versions else None
        claims: dict[Code, int] = {}
        if first and not (self._sight.inputs.whole and valid):
            self._unknown_until = max(self._unknown_until, first.shown.time)
        if first and not (self._sight.shows_every_event and trace.events):
            # Any earlier message may have applied, in an event that is gone.
            earlier = (it for it in reversed(valid) if it.time <= first.shown.time)
            claims = {code: it.time for it in earlier for code in self.of(it.values)}
            claims |= dict.fromkeys(() if first.cause else self.of(first.shown.values), 0)
        self._follow(trace, {code: self._add(Holding(code, trace, time)) for code, time in claims.items()})
        for message in valid if trace.hidden and not first else trace.owed:
            for code in self.of(message.values):
                self._add(Holding(code, trace, message.time, is_owed=not trace.hidden))

    def _add(self, holding: Holding) -> Holding:
        self._holdings[holding.code].append(holding)
        return holding

    def _follow(self, trace: Trace, held: dict[Code, Holding]) -> None:
        last: object = None
        for shown, version in _states(trace):
            if last == (last := (shown.archived, shown.values[1:])):
                continue
            codes = [] if shown.archived else self.of(shown.values)
            for holding in [held.pop(code) for code in list(held) if code not in codes]:
                holding.end, holding.ends_unseen = shown.time, shown.is_row
            for code in codes:
                if code not in held:
                    held[code] = self._add(Holding(code, trace, self._earliest(shown, version)))
                if held[code].version is None:
                    held[code].version, held[code].taken = version, shown.time

    def _earliest(self, shown: Shown, version: Version) -> int:
        if version.shown is shown:
            return min(version.cause.time, shown.time) if version.cause else 0
        return 0 if shown.is_row else shown.time - self._sight.terms.lag - GRACE_MS  # a restore

    def find_shared(self, publishes_actions: bool) -> None:
        told: set[Version | None] = {None}
        for holdings in self._holdings.values():
            active: list[Holding] = []
            for taker in sorted((it for it in holdings if it.version), key=lambda it: it.start):
                active = [it for it in active if it.end > taker.start]
                for holder in (
                    it for it in active if it.trace is not taker.trace and taker.version not in told
                ):
                    told |= {taker.version} if self._if_shared(holder, taker, publishes_actions) else set()
                active.append(taker)

    def _if_shared(self, holder: Holding, taker: Holding, publishes_actions: bool) -> bool:
        """An archive frees a code, and a sync need not publish one: then only the table can tell."""
        sight, both, version = self._sight, (holder, taker), taker.version
        table = sight.table if sight.table and "IsArchived" not in sight.table.lacks else None
        rows = [it.trace.row for it in both]
        in_rows = bool(table) and all(
            row and not row.archived and taker.code in self.of(row.values) for row in rows
        )
        overlap = min(holder.end, taker.end) - max(holder.taken, taker.taken)
        if version is None or not (
            in_rows or (overlap > RACE_MS and not (holder.ends_unseen or taker.ends_unseen))
        ):
            return False
        faults = (it for each in both for it in each.trace.found if it.severity == "fail")
        if any(
            it.kind in _BLURRING or any(each.version and each.version.fault is it for each in both)
            for it in faults
        ):
            return False  # it follows from that fault
        stands = holder.end == taker.end == FOREVER and (in_rows or not table or taker.taken > table.time)
        is_sure = in_rows or publishes_actions
        allowed = "" if is_sure or stands else "the holder may have been archived with no event"
        why = self.told(holder)
        found = taker.trace.differ(
            "conflict-applied", "code-shared", version.cause, version.shown, why, allowed=allowed
        )
        found.detail, found.stands = f"two active {sight.kind} records hold one code", stands
        if not (in_rows or sight.terms.in_turn):  # the holder's event may be on its way
            found.owe(taker.taken, sight.outputs.until)
        if stands and not is_sure:
            found.severity = "inconclusive"
            found.why += " That one may have been archived with no event, which only the replica would show."
        return True


def _states(trace: Trace) -> Iterator[tuple[Shown, Version]]:
    """In turn, with archives and restores, and without what was only sent again."""
    by_state = {(it.shown.ticks, it.shown.values): (at, it) for at, it in enumerate(trace.versions)}
    row, stored = trace.row, trace.stored
    row_is_last = row is not None and not (trace.events and trace.events[-1].time > row.time)
    if stored and stored.shown is row and not row_is_last:
        yield stored.shown, stored
    seen: set[str | None] = set()
    reached = 0
    for event in trace.events:
        at, version = by_state.get((event.ticks, event.values), (0, None))
        is_new = event.message_id is None or event.message_id not in seen
        if version and is_new and (at >= reached or version is trace.current or event.forced):
            reached = at
            seen.add(event.message_id)
            yield event, version
    if row and row_is_last:
        yield row, stored or Version(row, None, row.ticks)
