"""Who held each ISO code, and when."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from operator import attrgetter

from msgspec import Struct

from acceptance.checker.inputs import Values
from acceptance.checker.records import RecordFacts, Version
from acceptance.checker.timeline import Span, before
from simulator.core.handbooks import DEFAULT_HANDBOOKS, ISO_FIELDS, Handbooks, Kind

Code = tuple[Kind, str, str]  # the handbook, the field and its value

_by_start = attrgetter("start.lo")


def codes_of(kind: Kind, values: Values, handbooks: Handbooks = DEFAULT_HANDBOOKS) -> list[Code]:
    held = ((field, values[handbooks.stored[kind].index(field)]) for field in handbooks.codes[kind])
    return [(kind, field, code) for field, code in held if code is not None]


class CodeHolding(Struct, gc=False):
    record: RecordFacts
    start: Version
    end: Version | None = None


class Holders:
    def __init__(self) -> None:
        self.tenures: dict[Code, list[CodeHolding]] = {}
        self.unknown: set[Kind] = set()  # handbooks with a record whose versions are not known

    def add(self, records: Iterable[RecordFacts]) -> None:
        for record in records:
            if ISO_FIELDS[record.kind]:
                self._add(record)
        for tenures in self.tenures.values():
            if len(tenures) > 1:
                tenures.sort(key=_by_start)

    def _add(self, record: RecordFacts) -> None:
        if record.untraceable:
            self.unknown.add(record.kind)
        held: dict[Code, CodeHolding] = {}
        last: Values | None = None
        for version in record.versions:
            state = version.state
            now = () if state.archived and not record.archive_unknown else state.values[1:]
            if now == last:
                continue
            last, codes = now, codes_of(record.kind, state.values, record.handbooks) if now else []
            for code in [code for code in held if code not in codes]:
                held.pop(code).end = version
            for code in codes:
                if code not in held:
                    held[code] = CodeHolding(record, version)
                    self.tenures.setdefault(code, []).append(held[code])

    def rivals(self, record: RecordFacts, values: Values, span: Span) -> Iterator[tuple[Code, CodeHolding]]:
        """The other records that may have held one of these codes during the span."""
        for code in codes_of(record.kind, values, record.handbooks):
            tenures = self.tenures.get(code, [])
            for position in range(bisect_right(tenures, span.hi, key=_by_start) - 1, -1, -1):
                tenure = tenures[position]
                ended = tenure.end is not None and before(tenure.end, span)
                if tenure.record is not record and not ended and not before(span, tenure.start):
                    yield code, tenure
