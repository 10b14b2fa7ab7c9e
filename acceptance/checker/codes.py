"""R6: who held each ISO code, and when."""

from bisect import bisect_right
from collections import deque
from collections.abc import Iterator

from msgspec import Struct

from acceptance.checker.case import Case
from acceptance.checker.inputs import Values
from acceptance.checker.timeline import Record, Span, Version, before
from acceptance.checker.wording import quoted
from simulator.core.handbooks import FIELDS, ISO_FIELDS, KINDS, Kind

Code = tuple[Kind, str, str]  # the handbook, the field and its value

_POSITIONS = {kind: [(field, FIELDS[kind].index(field)) for field in ISO_FIELDS[kind]] for kind in KINDS}
# A clash with a holder further back in one burst than this shows as a clash with a later one.
_RIVALS = 8


def codes_of(kind: Kind, values: Values) -> list[Code]:
    return [(kind, field, values[at]) for field, at in _POSITIONS[kind] if values[at] is not None]


class Tenure(Struct, gc=False):
    record: Record
    start: Version
    end: Version | None = None


class Holders:
    def __init__(self, case: Case) -> None:
        self.case = case
        self.tenures: dict[Code, list[Tenure]] = {}
        self.unknown: set[Kind] = set()  # handbooks with a record whose versions are not known
        for kind in KINDS:
            for record in case.records[kind].values() if ISO_FIELDS[kind] else ():
                self._add(record)
        for tenures in self.tenures.values():
            if len(tenures) > 1:
                tenures.sort(key=_start)

    def _add(self, record: Record) -> None:
        if record.broken:
            self.unknown.add(record.kind)
        held: dict[Code, Tenure] = {}
        last: Values | None = None
        for version in record.versions:
            state = version.state
            now = () if state.archived and not record.blurred else state.values[1:]
            if now == last:
                continue
            last, codes = now, codes_of(record.kind, state.values) if now else []
            for code in [code for code in held if code not in codes]:
                held.pop(code).end = version
            for code in codes:
                if code not in held:
                    held[code] = Tenure(record, version)
                    self.tenures.setdefault(code, []).append(held[code])

    def rivals(self, record: Record, values: Values, span: Span) -> Iterator[tuple[Code, Tenure]]:
        """The other records that may have held one of these codes during the span."""
        for code in codes_of(record.kind, values):
            tenures = self.tenures.get(code, [])
            for position in range(bisect_right(tenures, span.hi, key=_start) - 1, -1, -1):
                tenure = tenures[position]
                ended = tenure.end is not None and before(tenure.end, span)
                if tenure.record is not record and not ended and not before(span, tenure.start):
                    yield code, tenure

    def check_unique(self) -> None:
        reported: set[tuple[str, str]] = set()
        for code, tenures in self.tenures.items():
            if len(tenures) == 1:
                continue
            recent: deque[Tenure] = deque(maxlen=_RIVALS)
            lasting: list[Tenure] = []
            for tenure in tenures:
                if tenure.record.broken or tenure.record.blurred:
                    continue
                rival = next((other for other in (*lasting, *recent) if _overlap(other, tenure)), None)
                if rival and (rival.record.id, tenure.record.id) not in reported:
                    reported.add((rival.record.id, tenure.record.id))
                    self._report(code, rival, tenure)
                recent.append(tenure)
                if tenure.end is None:
                    lasting = lasting or [tenure]

    def _report(self, code: Code, first: Tenure, second: Tenure) -> None:
        title = f"{second.record} took {code[1]} {quoted(code[2])} while {first.record} held it"
        remark = "should be refused" if second.start.deed else "should be a conflict"
        witnesses = [first.start, second.start]
        self.case.findings.add("code-shared", "R6", title, second.start.lo, second.record, witnesses, remark)

    def check_refusals(self, record: Record) -> None:
        """R12: a restore is refused only for a clash."""
        for deed in record.deeds:
            if (deed.acted.action.name, deed.acted.result) != ("restore", "refused"):
                continue
            clashes = any(any(self.rivals(record, v.state.values, deed)) for v in record.during(deed))
            if record.existed_before(deed) and not clashes and record.kind not in self.unknown:
                title = f"restoring {record} was refused, though no other record holds its codes"
                witnesses = deed, deed.acted.detail
                self.case.findings.add(
                    "action-refused", "R12", title, deed.lo, record, witnesses, ruling=True
                )


def _start(tenure: Tenure) -> int:
    return tenure.start.lo


def _overlap(one: Tenure, other: Tenure) -> bool:
    """Whether each surely began before the other ended."""
    return (
        one.record is not other.record
        and (one.end is None or before(other.start, one.end))
        and (other.end is None or before(one.start, other.end))
    )
