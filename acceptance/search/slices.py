"""The parts of a long script that can bear on one record, found in linear time and without a run."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

from msgspec import Struct

from scenarios.script import Step, Wait
from simulator.core.actions import Action
from simulator.core.envelope import object_in, read_envelope
from simulator.core.handbooks import ISO_FIELDS, SOURCE_KIND, Kind
from simulator.core.messages import Message

RecordKey = tuple[Kind, str]
Token = tuple[str, ...]
_MOST_HOPS = 4


class Piece(Struct, frozen=True):
    """A step, or a part of a burst. Neighbours with the same `burst` are sent together."""

    step: Step
    burst: int | None = None


class _Links:
    """Records meet through codes, regions and MessageIds. A city needs its country, but not the reverse."""

    def __init__(self, pieces: Sequence[Piece]) -> None:
        self._tokens: defaultdict[RecordKey, set[Token]] = defaultdict(set)
        self._holders: defaultdict[Token, set[RecordKey]] = defaultdict(set)
        self.about = [(piece, self._read(piece.step)) for piece in pieces]

    def _read(self, step: Step) -> RecordKey | None:
        """The record that the step is about."""
        if isinstance(step, Action) and step.kind and step.id:
            return self._hold((step.kind, step.id), [(step.kind, step.id)])
        if not isinstance(step, Message) or step.topic not in SOURCE_KIND:
            return None
        kind, (envelope, payload) = SOURCE_KIND[step.topic], read_envelope(step.value, lenient=True)
        id = str(payload.get("Id") or (step.key or b"").decode(errors="replace"))
        tokens: list[Token] = [(kind, id)]
        if message_id := envelope.get("MessageId"):
            tokens.append(("MessageId", str(message_id)))
        if region := object_in(payload, "Region").get("Id"):
            tokens.append(("region", str(region)))
        for field in ISO_FIELDS[kind]:
            if payload.get(field) is not None:
                tokens.append((kind, field, str(payload[field]).strip().upper().lstrip("0")))
        if country := payload.get("CountryId"):
            self._tokens[kind, id].add(("country", str(country)))
        return self._hold((kind, id), tokens)

    def _hold(self, record: RecordKey, tokens: list[Token]) -> RecordKey:
        self._tokens[record].update(tokens)
        for token in tokens:
            self._holders[token].add(record)
        return record

    def circles(self, records: set[RecordKey]) -> Iterator[set[RecordKey]]:
        """One set, which grows by a link each time. No link is followed twice."""
        circle: set[RecordKey] = set()
        followed: set[Token] = set()
        while records:
            circle |= records
            yield circle
            tokens = {token for record in records for token in (record, *self._tokens[record])} - followed
            followed |= tokens
            records = {holder for token in tokens for holder in self._holders[token]} - circle

    def with_neighbours(self, circle: set[RecordKey]) -> list[Piece]:
        return _join_waits(
            piece
            for piece, subject in self.about
            if subject in circle or (subject is None and not isinstance(piece.step, Message))
        )


def slices(pieces: Sequence[Piece], record: RecordKey) -> Iterator[list[Piece]]:
    """Ever wider circles around the record: each with its own steps alone, then with faults and waits."""
    links = _Links(pieces)
    for circle in islice(links.circles({record}), _MOST_HOPS):
        yield [piece for piece, subject in links.about if subject in circle]
        yield links.with_neighbours(circle)


def all_related(pieces: Sequence[Piece], id: str) -> list[Piece]:
    """The widest circle: by the rules, the records with this id fare in it just as they do in the whole."""
    links = _Links(pieces)
    *_, circle = links.circles({(kind, id) for kind in SOURCE_KIND.values()})
    return links.with_neighbours(circle)


def _join_waits(pieces: Iterator[Piece]) -> list[Piece]:
    joined: list[Piece] = []
    for piece in pieces:
        if joined and isinstance(piece.step, Wait) and isinstance(last := joined[-1].step, Wait):
            joined[-1] = Piece(Wait(round(last.seconds + piece.step.seconds, 6)), joined[-1].burst)
        else:
            joined.append(piece)
    return joined
