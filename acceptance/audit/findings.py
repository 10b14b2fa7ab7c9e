"""Gathers each record's divergences, and decides what only the whole can: what is overdue, and what has stopped."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from acceptance.audit.facts import Sent
from acceptance.audit.problems import Divergence, gravest
from acceptance.audit.sight import FOREVER, GRACE_MS, TIME_ZONE_MS
from acceptance.audit.sources import Sources, last_time
from acceptance.audit.ties import Ties
from acceptance.audit.trace import NO_ANSWER, NO_MESSAGE, NOT_READ, Trace
from acceptance.audit.wording import dated
from acceptance.checker.verdict import Verdict
from simulator.core.handbooks import PLURAL, SOURCE_TOPIC, Kind

STANDINGS = {
    "wrong": "wrong now",
    "right": "right",
    "rejected": "right, but their newest message is rightly rejected: see synclab triage",
    "in_flight": "in flight",
    "not_checked": "not checked",
}
_FEWEST = 3  # records that all differ alike, and so show a misreading or a stop
_FEWEST_DELAYS = 10  # that tell how far the clocks are apart
_OF_ROWS = {"row-differs", "row-behind", "unpublished"}
_Place = tuple[Kind, int]  # one of Talent's partitions


@dataclass
class Tally:
    """Of one cause."""

    example: Divergence
    times: int = 0
    first: int = FOREVER
    last: int = 0
    fields: Counter[str] = field(default_factory=Counter)  # that differ

    def add(self, found: Divergence) -> None:
        self.times += found.times
        self.fields.update(name for name, _, _ in found.fields if not found.root)
        self.first, self.last = min(self.first, found.time or FOREVER), max(self.last, found.time)
        self.example = min(self.example, found, key=lambda it: (bool(it.root), not it.stands, it.time))


@dataclass
class Audit:
    sources: Sources
    ties: Ties
    end: int
    doubts: list[str]  # why it cannot be a pass
    wrong: list[Divergence] = field(default_factory=list)  # one for each record that is wrong now
    differences: list[Divergence] = field(default_factory=list)  # those that were asked for, the oldest first
    causes: dict[tuple[object, ...], Tally] = field(default_factory=dict)
    records: Counter[str] = field(default_factory=Counter)  # by their standing, and "put_right"
    not_checked: Counter[str] = field(default_factory=Counter)  # records, by why
    compared: int = 0  # events and dead letters
    states_compared: int = 0  # events and rows
    outside: int = 0  # events and dead letters whose message was not read
    pending: int = 0
    bugs: int = 0  # past ones too

    @property
    def verdict(self) -> Verdict:
        """On how production is now."""
        return "fail" if self.wrong else "inconclusive" if self.doubts else "pass"


class _Open(NamedTuple):
    """A record whose standing is decided at the end."""

    found: list[Divergence]
    hidden: str
    rejected: bool


class _Answered(NamedTuple):
    offset: int
    sent: int
    answered: int


class Findings:
    def __init__(self, audit: Audit, keep: Callable[[Divergence], bool]) -> None:
        self._audit, self._keep, self._terms = audit, keep, audit.sources.terms
        self._open: list[_Open] = []
        self._reached: dict[_Place, _Answered] = {}
        self._delays: Counter[tuple[Kind, bool]] = Counter()  # by whether the answer came first
        self._least_delay: dict[Kind, int] = {}
        self._clock_behind: dict[Kind, int] = {}

    def note_answers(self, trace: Trace) -> None:
        """How far the sync has come in each partition, and how fast."""
        kind, last = trace.sight.kind, trace.current or trace.stored
        self._audit.states_compared += len(trace.applied)
        for version in (trace.top,) if last is trace.top else (trace.top, last):
            if version and version.cause:
                self._answered(kind, version.cause, version.time)
        if last and last.cause and not last.shown.is_row:
            delay = last.shown.time - last.cause.time
            self._delays[kind, delay < -GRACE_MS] += 1
            if delay < self._least_delay.get(kind, FOREVER):
                self._least_delay[kind] = delay
        for message, letter in trace.lettered.items():
            if letter.is_placed:
                self._answered(kind, message, letter.time or message.time)

    def _answered(self, kind: Kind, message: Sent, time: int) -> None:
        reached = self._reached.get(place := (kind, message.partition))
        if reached is None or reached.offset < message.offset:
            self._reached[place] = _Answered(message.offset, message.time, time)

    def add(self, trace: Trace) -> None:
        self._audit.compared += trace.compared
        self._audit.outside += trace.outside
        if not trace.found:
            if trace.row or trace.events or trace.hidden or trace.rejected:
                self._count(trace.hidden, trace.rejected)
            return
        trace.settle()
        record = _Open(trace.found, trace.hidden, trace.rejected)
        if any(it.stands or it.owed_since is not None for it in trace.found):
            self._open.append(record)
        else:
            self._close(record)

    def _count(self, hidden: str, rejected: bool) -> None:
        self._audit.records["not_checked" if hidden else "rejected" if rejected else "right"] += 1
        if hidden:
            self._audit.not_checked[hidden] += 1

    def concluded(self) -> Audit:
        audit, every = self._audit, [found for record in self._open for found in record.found]
        self._even_clocks()
        self._find_stops(every)
        self._find_misreadings(every)
        for record in self._open:
            self._close(record)
        audit.doubts[:] = dict.fromkeys(audit.doubts)
        audit.differences.sort(
            key=lambda found: (found.message.time if found.message else found.time, found.time)
        )
        return audit

    def _even_clocks(self) -> None:
        """Talent's is ahead where an answer came before its message, and behind if none ever came soon."""
        sources = self._audit.sources
        for (kind, partition), reached in self._reached.items():
            if (ahead := reached.sent - reached.answered) > GRACE_MS:
                sources.logs[SOURCE_TOPIC[kind]].ends[partition] -= ahead
        self._audit.end = sources.end or last_time(sources.logs.values())
        for kind, least in self._least_delay.items():
            early, late = self._delays[kind, True], self._delays[kind, False]
            if early + late < _FEWEST_DELAYS or abs(least) > TIME_ZONE_MS:
                continue
            if early > late or least > GRACE_MS:
                self._clock_behind[kind] = least
                said = f"{-least // 60_000:,} min before" if least < 0 else f"{least // 60_000:,} min after"
                sources.notes.append(
                    f"the {PLURAL[kind]} are published {said} their messages at the soonest: the clocks differ, or "
                    "the sync lagged all along. The lag allowed is counted from there"
                )

    def _is_due(self, found: Divergence) -> bool:
        since, kind, message, end = found.owed_since, found.record[0], found.message, self._audit.end
        if since is None:
            return True
        by_talents_clock = message and found.kind not in ("no-row", "row-behind", "out-of-order")
        behind = self._clock_behind.get(kind, 0) if by_talents_clock else 0
        if since + behind + self._terms.lag < min(end, found.seen_until):
            return True
        if not (self._terms.in_turn and message and found.shown is None and since < found.seen_until):
            return False
        # A city may still be waiting while its partition moves on.
        return message.offset < self._offset_reached(found) and (kind != "city" or since + GRACE_MS < end)

    def _offset_reached(self, found: Divergence) -> int:
        reached = self._reached.get((found.record[0], found.message.partition)) if found.message else None
        return reached.offset if reached else -1

    def _find_stops(self, every: list[Divergence]) -> None:
        """Overdue messages at the end of a partition, with no answer among them, are one fault."""
        tails: defaultdict[_Place, list[tuple[int, Divergence]]] = defaultdict(list)
        for found in every:
            message, kind = found.message, found.record[0]
            if message and not (found.shown or found.root or kind == "region") and self._is_due(found):
                tails[kind, message.partition] += [(message.offset, found)] * (
                    message.offset > self._offset_reached(found)
                )
        for place, tail in tails.items():
            tail.sort(key=lambda pair: pair[0])
            lost = [found for _, found in tail if found.kind == "no-event"]
            is_sure = any(found.severity == "fail" and not found.doubt for found in lost)
            if sum(found.times for found in lost) > 1 and (
                is_sure or (place in self._reached and len(lost) >= _FEWEST)
            ):
                self._stop(place, tail[0][0], lost)
                for _, found in tail:
                    if found is not lost[0] and found.severity == "fail":
                        found.follow(lost[0])
            elif len(lost) >= _FEWEST:
                self._audit.doubts.append(
                    f"no message of {PLURAL[place[0]]}[{place[1]}] has an answer: it may have stopped before the dumps "
                    "begin. Add the dead letters or earlier dumps, or audit the running sync"
                )

    def _stop(self, place: _Place, offset: int, lost: list[Divergence]) -> None:
        first, end, reached = min(found.time for found in lost), self._audit.end, self._reached.get(place)
        is_moving = reached and reached.answered > max(first + GRACE_MS, end - GRACE_MS)
        state = f"is {(end - first) // 60_000:,} min behind" if is_moving else f"stopped at {dated(first)}"
        for found in lost:
            found.kind, found.check, found.severity = "stopped", "stuck", "fail"
            found.allowed = found.doubt = ""
            found.detail = f"{PLURAL[place[0]]}[{place[1]}] {state}"
            found.why = f"{found.detail}: no message from offset {offset} on has an answer."

    def _find_misreadings(self, every: list[Divergence]) -> None:
        """What is wrong with nearly all was more likely exported, or dumped, in another way than it is read."""
        alike: defaultdict[tuple[Kind, str], list[Divergence]] = defaultdict(list)
        for found in every:
            own = self._terms.handbooks.own[found.record[0]]
            differing = (name for name, _, _ in found.fields if found.kind == "row-differs")
            columns = [name for name in differing if name.endswith("Id") or name in own]
            for what in columns or ["LastEventAt" if found.kind in _OF_ROWS else found.kind]:
                alike[found.record[0], what].append(found)
        for (kind, what), members in alike.items():
            if len(members) >= _FEWEST and (doubt := self._misreading(kind, what, members)):
                self._audit.doubts.append(doubt)
                for found in members:
                    found.doubt = NOT_READ

    def _misreading(self, kind: Kind, what: str, members: list[Divergence]) -> str:
        table, plural = self._audit.sources.tables.get(kind), PLURAL[kind]
        if table and what in ("CountryId", "RegionId") and what not in table.confirmed:
            return f"no row of the {plural} agrees in {what}: if it holds the other table's own key, add that table"
        if table and table.exported and what in self._terms.handbooks.own[kind].keys() - table.confirmed:
            return f"no row of the {plural} agrees in {what}: does the export spell it as Talent does?"
        if table and what == "LastEventAt" and what not in table.confirmed:
            return (
                f"no row of the {plural} has the time of a message or an event: is it in another time zone?"
            )
        if table and what == "no-row" and table.exported and len(members) > table.rows:
            return f"most {plural} have no row: does the export hold the whole table?"
        absent = len({found.through for found in members}) if what == "orphan-applied" else 0
        if absent >= max(_FEWEST, len(self._audit.ties.countries) + 1):
            return "most of the cities' countries are not in the sources: add the countries' table"
        return ""

    def _close(self, record: _Open) -> None:
        audit, hidden, in_flight, sure = self._audit, record.hidden, False, list[Divergence]()
        for found in record.found:
            if not self._is_due(found):
                audit.pending += found.times
                # The source that would show it ends well before the others do.
                is_cut = found.seen_until + self._terms.lag < audit.end or found.seen_until < (
                    found.owed_since or 0
                )
                in_flight |= found.stands and not is_cut
                if found.stands and is_cut:
                    hidden = NO_ANSWER if found.message else NO_MESSAGE
            elif found.doubt:
                hidden = found.doubt
            elif found.severity == "inconclusive":
                hidden = NOT_READ
                audit.doubts.append(f"{audit.ties.label(*found.record)} may be wrong. {found.why}")
            elif not found.root or (self._is_due(found.root) and not found.root.doubt):
                sure.append(found)
        for found in sure:
            audit.causes.setdefault(found.cause, Tally(found)).add(found)
            audit.bugs += found.is_bug
            audit.differences += [found] * self._keep(found)
        if wrong := gravest(sure):
            audit.wrong.append(wrong)
        elif any(found.severity == "fail" for found in sure):
            audit.records["put_right"] += 1
        if wrong or in_flight:
            audit.records["wrong" if wrong else "in_flight"] += 1
        else:
            self._count(hidden, record.rejected)
