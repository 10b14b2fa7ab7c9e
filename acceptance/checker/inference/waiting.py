"""When a city could take effect: not before its country."""

from acceptance.checker.inference.facts import Facts
from acceptance.checker.records import Delivery, RecordFacts, Version
from acceptance.checker.timeline import NEVER, Span, barrier, before, round_of


def country_of(facts: Facts, city: Delivery) -> RecordFacts | None:
    return facts.records["country"].get(city.event.values[1]) if city.event.values else None


def may_be_archived(country: RecordFacts, city: Delivery) -> bool:
    archived = (version.state.archived for version in country.during(city))
    return bool(country.actions) and (country.archive_unknown or any(archived))


def allow_for_waiting(facts: Facts) -> None:
    """Widen the span of each city whose country may not have been there yet. Countries come first."""
    barriers, blind = facts.barriers, "waiting" in facts.setup.blind
    for record in facts.records["city"].values():
        for city in record.deliveries:
            country = country_of(facts, city)
            if city.event.incomplete or (city.event.problem and facts.setup.strict):
                continue
            there = country and country.existed_before(city)
            if country and there and (facts.setup.strict or not may_be_archived(country, city)):
                continue
            city.in_turn = False
            if city.hi == NEVER:
                continue
            index = barriers.end_of_wait(record.id, round_of(city.hi))
            city.hi = barriers.drained[round_of(city.hi)]
            while not blind and index < barriers.index(city.hi) + (city.hi == NEVER):
                if barriers.consumed[index] == barrier(index):
                    city.hi = barrier(index)
                index = barriers.end_of_wait(record.id, index + 1)


def first_version(record: RecordFacts | None) -> Version | None:
    return record.versions[0] if record and record.versions else None


def wait_for_country(facts: Facts, city: RecordFacts) -> None:
    """Move the start of each version that may have waited up to its country's."""
    for version in city.versions:
        if version.cause is None or (
            version.in_turn and not version.action and not version.cause.event.problem
        ):
            continue
        version.waited = Span(version.lo, version.hi, version.lane, version.order, version.in_turn)
        first = first_version(facts.records["country"].get(version.state.values[1]))
        if first and not before(version, first):
            version.lo = max(version.lo, first.lo)
