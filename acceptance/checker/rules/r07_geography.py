"""R7: a region never changes its country."""

from collections.abc import Iterator

from acceptance.checker.findings import Draft, WrongLetter, at_gaps
from acceptance.checker.inference.facts import Facts
from acceptance.checker.records import Delivery, Letter
from acceptance.checker.timeline import Span
from simulator.core.handbooks import GEO_MISMATCH


def check(facts: Facts) -> Iterator[Draft]:
    name, remark = "geo-mismatch-applied", "should be a conflict"
    yield from at_gaps(facts, "region-moved", name, "{} changed its country", remark)
    yield from at_gaps(facts, "foreign-city", name, "a city of another country was applied in {}", remark)


def no_mismatch(facts: Facts, city: Delivery, letter: Letter, span: Span) -> WrongLetter | None:
    if letter.code != GEO_MISMATCH:
        return None
    record = facts.record_of(city)
    moved = record is not None and any(v.state.values[1] != city.event.values[1] for v in record.during(city))
    return WrongLetter("baseless-conflict", "its region belongs to no other country", None, moved, "R7")
