"""R5: a city and its country."""

from acceptance.checker.case import Case
from acceptance.checker.timeline import NEVER, Delivery, Record, Version, barrier, before, round_of

# A busy machine runs a timer late, and takes a while to reach a message.
LATENESS_SECONDS = 10


def country_of(case: Case, city: Delivery) -> Record | None:
    return case.records["country"].get(city.event.values[1]) if city.event.values else None


def may_be_archived(country: Record, city: Delivery) -> bool:
    return bool(country.deeds) and (country.blurred or any(v.state.archived for v in country.during(city)))


def allow_for_waiting(case: Case) -> None:
    """Widen the span of each city whose country may not have been there yet. Countries come first."""
    barriers, blind = case.barriers, "waiting" in case.setup.blind
    for record in case.records["city"].values():
        for city in record.deliveries:
            country = country_of(case, city)
            if city.event.incomplete or (city.event.problem and case.setup.strict):
                continue
            if (
                country
                and country.existed_before(city)
                and (case.setup.strict or not may_be_archived(country, city))
            ):
                continue
            city.prompt = False
            if city.hi == NEVER:
                continue
            index = round_of(city.hi)
            city.hi = barriers.drained[index]
            while not blind and index < barriers.index(city.hi) + (city.hi == NEVER):
                if record.id not in barriers.waiting(index) and barriers.consumed[index] == barrier(index):
                    city.hi = barrier(index)
                index += 1


def check_countries(case: Case, record: Record) -> None:
    """Also moves the start of a waiting city's version up to its country's."""
    for version in record.versions:
        if version.cause is None or (version.prompt and not version.deed and not version.cause.event.problem):
            continue
        country = case.records["country"].get(version.state.values[1])
        first = country.versions[0] if country and country.versions else None
        if first and not before(version, first):
            _check_released(case, record, version, first)
            version.lo = max(version.lo, first.lo)
        elif not (country and country.broken):
            title = f"{record} was applied though its country {version.state.values[1]} did not exist"
            remark = "should be waiting"
            case.findings.add(
                "orphan-applied", "R5", title, version.lo, record, [first, version], remark, missing=True
            )


def _check_released(case: Case, record: Record, version: Version, country: Version) -> None:
    barriers, index = case.barriers, round_of(country.hi)
    waited = barriers.consumed[round_of(version.lo)] < country.lo
    if (
        waited
        and version.sure
        and version.hi > barriers.flushed[index]
        and not barriers.shaken(version.lo, version.hi)
    ):
        title = f"{record} went on waiting after its country came"
        case.findings.add(
            "released-late", "R5", title, country.lo, None, [country, version], "later", ruling=True
        )


def check_arrival_order(case: Case, record: Record, skipped: Delivery, newer: Version) -> None:
    """Cities that wait for one country are retried in the order they came, so none is stale to a later one."""
    country, later, barriers = country_of(case, skipped), newer.cause, case.barriers
    if not country or not country.versions or not later or country_of(case, later) is not country:
        return
    came = country.versions[0].lo
    arrived = (
        barriers.consumed[round_of(skipped.lo)] < later.lo and barriers.consumed[round_of(later.lo)] < came
    )
    alone = (
        len(case.namesakes(skipped)) == 1 and barriers.alone(came) and not barriers.shaken(skipped.lo, came)
    )
    if arrived and alone and newer.sure:
        title = f"the waiting messages about {record} were not retried in the order they came"
        case.findings.add("retried-out-of-order", "R5", title, came, record, [later, skipped], ruling=True)


def check_budget(case: Case, record: Record) -> None:
    """No city is seen waiting once the retries of every message about it have run out."""
    barriers = case.barriers
    limit = case.setup.retry_seconds[1] * 1.25 + LATENESS_SECONDS
    deferred = [city for city in record.deliveries if not city.prompt]
    for city, following in zip(deferred, [*deferred[1:], None], strict=False):
        begun = barriers.consumed[round_of(city.lo)]
        index = barriers.index(min(city.hi, following.lo if following else NEVER)) - 1
        if index <= round_of(begun) or record.id not in barriers.waiting(index):
            continue
        waited = case.rounds[index].ended - barriers.latest(begun)
        if waited > limit and not barriers.shaken(0, barrier(index)) and case.rounds[index].seen.consumed:
            title = f"{record} was still waiting after {waited:.0f} s, past its retry budget"
            remark = f"should be dead-lettered within {case.setup.retry_seconds[1]:g} s"
            case.findings.add("waited-too-long", "R5", title, barrier(index), record, [city], remark)
