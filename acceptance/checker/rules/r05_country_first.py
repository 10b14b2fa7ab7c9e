"""R5: a city waits for its country, applies when that comes, and is dead-lettered only when retries run out."""

from collections.abc import Iterator

from acceptance.checker.findings import Draft, WrongLetter, at_losses
from acceptance.checker.inference.facts import Facts
from acceptance.checker.inference.leftovers import Skip
from acceptance.checker.inference.waiting import country_of, first_version, may_be_archived
from acceptance.checker.records import Delivery, Letter, RecordFacts, Version
from acceptance.checker.timeline import NEVER, Span, barrier, before, round_of
from simulator.core.handbooks import COUNTRY_NOT_FOUND
from simulator.core.history import NO_BUDGET
from simulator.core.ticks import TICKS_PER_MILLISECOND

# A busy machine runs a timer late, and takes a while to reach a message.
LATENESS_SECONDS = 10
_UNREAD_SECONDS = 3  # a busy sync may take less than this to reach a country
_CROWD = 100  # messages in a round, past which their retries may keep a sync from all else


def check(facts: Facts) -> Iterator[Draft]:
    for city in facts.records["city"].values():
        for version in city.versions:
            if version.waited:
                yield from _after_its_country(facts, city, version, version.waited)
        if city.trusted:
            yield from _within_the_budget(facts, city)
    for skip in facts.skips:
        if not skip.delivery.in_turn and not skip.by_ruling:
            yield from _in_arrival_order(facts, skip)
    yield from at_losses(facts, "waited", "never-retried", "was not applied when its country came")
    looks = [round.seen for round in facts.rounds]
    paused = [index for index, seen in enumerate(looks) if not seen.consumed and not seen.stuck]
    # An offset that stands still says nothing of a sync that commits slowly, or that a slow link holds back.
    paused = [index for index in paused if not facts.barriers.outage(barrier(index), barrier(index))]
    if paused and not any("commits-slowly" in seen.habits for seen in looks):
        yield Draft("partition-paused", "a waiting city held up the messages behind it", barrier(paused[0]))


def _after_its_country(facts: Facts, city: RecordFacts, version: Version, span: Span) -> Iterator[Draft]:
    barriers, country = facts.barriers, facts.records["country"].get(version.state.values[1])
    came = first_version(country)
    if came is None or before(span, came):
        if not (country and country.untraceable):
            title = f"{city} was applied though its country {version.state.values[1]} did not exist"
            yield Draft("orphan-applied", title, span.lo, city, [came, version], "should be waiting")
    elif (
        version.sure
        and barriers.consumed[round_of(span.lo)] < came.lo
        and span.hi > barriers.flushed[round_of(came.hi)]
        and not barriers.had_fault(span.lo, span.hi)
    ):
        title = f"{city} went on waiting after its country came"
        yield Draft("released-late", title, came.lo, None, [came, version], "later")


def _in_arrival_order(facts: Facts, skip: Skip) -> Iterator[Draft]:
    """Cities that wait for one country are retried in the order they came, so none is stale to a later one."""
    skipped, later, barriers = skip.delivery, skip.newer.cause, facts.barriers
    country = country_of(facts, skipped)
    if not country or not country.versions or not later or country_of(facts, later) is not country:
        return
    came = country.versions[0].lo
    first, second = (barriers.consumed[round_of(each.lo)] for each in (skipped, later))
    alone = len(facts.same_message_id(skipped)) == 1 and barriers.alone(came)
    alone &= not barriers.had_fault(skipped.lo, came)
    if first < later.lo and second < came and alone and skip.newer.sure:
        title = f"the waiting messages about {skip.record} were not retried in the order they came"
        yield Draft("retried-out-of-order", title, came, skip.record, [later, skipped])


def _within_the_budget(facts: Facts, record: RecordFacts) -> Iterator[Draft]:
    """No city is seen waiting once the retries of every message about it have run out."""
    barriers = facts.barriers
    limit = facts.setup.retry_seconds[1] * 1.25 + LATENESS_SECONDS
    deferred = [city for city in record.deliveries if not city.in_turn]
    for city, following in zip(deferred, [*deferred[1:], None], strict=False):
        begun = barriers.consumed[round_of(city.lo)]
        index = barriers.index(min(city.hi, following.lo if following else NEVER)) - 1
        if index <= round_of(begun) or not barriers.is_waiting(record.id, index) or _in_a_crowd(facts, city):
            continue
        waited = facts.rounds[index].ended - barriers.latest(begun)
        if waited > limit and not barriers.had_fault(0, barrier(index)) and facts.rounds[index].seen.consumed:
            title = f"{record} was still waiting after {waited:.0f} s"
            if facts.setup.budget_assumed:
                yield Draft("not-checked", f"{title}: {NO_BUDGET}", barrier(index), record, [city], rule="R5")
                continue
            title += ", past its retry budget"
            remark = f"should be dead-lettered within {facts.setup.retry_seconds[1]:g} s"
            yield Draft("waited-too-long", title, barrier(index), record, [city], remark)


def country_existed(facts: Facts, city: Delivery, letter: Letter, span: Span) -> WrongLetter | None:
    if (
        letter.code == COUNTRY_NOT_FOUND
        and city.event.kind == "city"
        and (country := country_of(facts, city))
    ):
        return WrongLetter("country-existed", "its country existed", first_version(country))
    return None


def gave_up_early(facts: Facts, city: Delivery, letter: Letter, span: Span) -> WrongLetter | None:
    if letter.code != COUNTRY_NOT_FOUND:
        return None
    barriers, budget = facts.barriers, facts.setup.retry_seconds[0]
    deadline = barriers.earliest(city.lo) + budget
    if barriers.latest(letter.seen) < deadline - 0.01:
        waited = barriers.latest(letter.seen) - barriers.earliest(city.lo)
        return WrongLetter("gave-up-early", f"it had waited {waited:.1f} s of at least {budget:g} s")
    country = country_of(facts, city)
    if country is None or not country.versions:
        return None
    came = country.versions[0]
    in_time = barriers.latest(came.hi) < deadline - 0.01 and round_of(came.hi) <= barriers.last
    # A sync that lets a waiting city hold up the country topic reaches the country only afterwards.
    calm = came.sure and barriers.alone(came.lo) and not barriers.had_fault(city.lo, letter.seen)
    if _in_a_crowd(facts, city):
        had_it = published_before(came, letter, _UNREAD_SECONDS)
    else:
        early = barriers.earliest(came.lo) + LATENESS_SECONDS < deadline
        had_it = early or _there_for_most_of_the_wait(facts, city, came, letter)
    if in_time or (calm and had_it):
        return WrongLetter(
            "country-existed", "its country came in time", came, may_be_archived(country, city)
        )
    return None


def _in_a_crowd(facts: Facts, city: Delivery) -> bool:
    return len(facts.rounds[round_of(city.lo)].done) > _CROWD


def published_before(country: Version, letter: Letter, seconds: float) -> bool:
    """By the sync's own stamps on both, unless it stamps an event with its CreatedAt."""
    published, rejected = country.output and country.output.message.timestamp, letter.message.timestamp
    return (
        isinstance(published, int)
        and isinstance(rejected, int)
        and abs(published - country.ticks / TICKS_PER_MILLISECOND) > 1
        and rejected - published > seconds * 1000
    )


def _there_for_most_of_the_wait(facts: Facts, city: Delivery, country: Version, letter: Letter) -> bool:
    """This needs no declared budget. Two clocks must agree: rounds may end late, and the sync's may be off."""
    barriers = facts.barriers
    stamps = [each and each.message.timestamp for each in (city, country.cause, letter)]
    by_broker = [stamp / 1000 for stamp in stamps if isinstance(stamp, int)]
    by_rounds = [barriers.earliest(city.lo), barriers.earliest(country.lo), barriers.latest(letter.seen)]
    return len(by_broker) == len(stamps) and all(
        gave_up - came >= max(_UNREAD_SECONDS, (gave_up - began) / 2)
        for began, came, gave_up in (by_broker, by_rounds)
    )
