"""The part of the store that a story needs, as a capture: the small handbooks, and only some cities."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import msgspec

from acceptance.audit.findings import Audit
from acceptance.audit.problems import Key
from acceptance.audit.sight import GRACE_MS
from acceptance.audit.sources import Sources
from acceptance.audit.store import LETTER
from acceptance.checker.inputs import read_event
from acceptance.incidents.incident import Incident
from scenarios.dumps import Capture, Reader
from scenarios.dumps.capture import Piece, ReplicaRow
from scenarios.dumps.dumps import capture_from
from scenarios.dumps.state import one_spelling
from simulator.core.envelope import ticks_of
from simulator.core.handbooks import GEO_MISMATCH, KINDS, SOURCE_KIND, SOURCE_TOPIC, Kind
from simulator.core.messages import Message


@dataclass(frozen=True)
class Dumps:
    """In the store."""

    reader: Reader
    sources: Sources
    journal: Sequence[Piece]  # which is one order of everything, and so is kept whole
    arguments: Sequence[str] = ("FILE",)  # those that give another command the same dumps

    def about(self, keys: Collection[Key], audit: Audit) -> Incident:
        """With every city of their regions, as any of those may have named or placed it."""
        store = self.sources.store
        cities = {one_spelling(id) for kind, id in keys if kind == "city"}
        regions = {one_spelling(id) for kind, id in keys if kind == "region"}
        for trail in store.trails("city") if cities else ():
            regions |= {it.values[2] for it in trail.sent if it.region} if trail.id in cities else set()
        return self._incident(cities, regions, audit)

    def about_dead_letters(self, audit: Audit) -> Incident:
        """Or about everything, if there is none."""
        store, cities, regions = self.sources.store, set[str](), set[str]()
        if not any(store.counts[kind, LETTER] for kind in KINDS):
            return self._incident(None, regions, audit)
        for trail in (trail for trail in store.trails("city") if trail.letters):
            cities.add(trail.id)
            if any(letter.code in (GEO_MISMATCH, None) for letter in trail.letters):
                regions |= {
                    it.values[2]
                    for it in (*trail.sent, *(it.about for it in trail.letters))
                    if it and it.region
                }
        return self._incident(cities, regions, audit)

    def _incident(self, cities: set[str] | None, regions: set[str], audit: Audit) -> Incident:
        for trail in self.sources.store.trails("city") if regions and cities is not None else ():
            if cities is not None and any(it.region and it.values[2] in regions for it in trail.sent):
                cities.add(trail.id)
        capture, handbooks = capture_from(self.reader, self._pieces(cities)), self.sources.terms.handbooks
        if self.reader.history or self.journal:
            return Incident(capture, self.arguments, handbooks)
        later = _rows_of_later(capture, audit)
        logs, tables = self.sources.logs, self.sources.tables.keys() - {row.state for row in later}
        logged = {
            kind
            for kind, topic in SOURCE_TOPIC.items()
            if logs[topic].whole and not logs[topic].unbroken_since
        }
        whole = frozenset[Kind]({*tables, *logged, *({"region"} if "city" in logged else ())})
        gone = set(map(id, later))
        capture = replace(capture, state=[row for row in capture.state if id(row) not in gone], whole=whole)
        return Incident(
            capture, self.arguments, handbooks, {row.record["Id"] for row in later if row.state == "country"}
        )

    def _pieces(self, cities: set[str] | None) -> Iterator[Piece]:
        parts: dict[int, Piece] = {}
        wholes = (
            it for kind in KINDS for it in self.sources.store.wholes(kind, cities if kind == "city" else None)
        )
        for _, source, fields in sorted(wholes, key=lambda whole: whole[0]):
            piece = parts.setdefault(source, Piece(self.reader.dumps[source], [], [], []))
            if "record" in fields:
                piece.rows.append(msgspec.convert(fields, ReplicaRow))
            elif not (self.journal and fields["topic"] in SOURCE_KIND):
                piece.messages.append(msgspec.convert(fields, Message))
        yield from (*parts.values(), *self.journal)


def _rows_of_later(capture: Capture, audit: Audit) -> list[ReplicaRow]:
    """Those that are where the messages led, and so cannot be where a story starts."""
    if not capture.state:
        return []
    caused: set[tuple[Kind, str | None, int]] = set()
    for message in capture.messages:
        if (message.timestamp or 0) <= capture.state[0].ts + GRACE_MS:
            event = read_event(SOURCE_KIND[message.topic], message)
            times = [(event.ticks or 0) // 10 + up for up in (0, 1)]
            caused |= {(it.kind, it.id, time) for it in (event, event.region) if it for time in times}
    edited = {found.record for found in audit.wrong if found.kind == "row-differs" and found.right}
    return [
        row
        for row in capture.state
        if (key := (row.state, row.record["Id"])) in edited
        or (*key, (ticks_of(row.record["LastEventAt"]) or 0) // 10) in caused
    ]
