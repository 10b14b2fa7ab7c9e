"""R11: the sync goes on through anything, and an outage dead-letters nothing. What it loses is found by R10."""

from collections.abc import Iterator

from acceptance.checker.findings import Draft, WrongLetter
from acceptance.checker.inference.facts import Facts
from acceptance.checker.inference.irregular import grounds_to_refuse
from acceptance.checker.inference.letters import reasons_to_reject
from acceptance.checker.inference.waiting import country_of, first_version, may_be_archived
from acceptance.checker.records import Delivery, Letter
from acceptance.checker.rules.r05_country_first import LATENESS_SECONDS, published_before
from acceptance.checker.timeline import Span, barrier
from simulator.core.handbooks import COUNTRY_NOT_FOUND


def check(facts: Facts) -> Iterator[Draft]:
    end, looks = barrier(max(facts.barriers.last, 0)), [round.seen for round in facts.rounds]
    if any(release.failure for _, release in facts.barriers.releases):
        return  # which has a finding of its own
    if stuck := next((seen for seen in looks if seen.stuck), None):
        first, *evidence = stuck.stuck.splitlines()
        rule = "R11" if facts.barriers.outage(end, end) else "R5" if stuck.any_waiting else "R10"
        check, words = (
            ("not-checked", stuck.blameless) if stuck.blameless else ("stuck", "the sync got stuck")
        )
        yield Draft(check, f"{words}: {first}", end, None, evidence, rule=rule)
    elif not any(seen.published or seen.rows or seen.checkpoints or seen.any_waiting for seen in looks):
        title = "the sync showed no sign of life: it published and stored nothing"
        yield Draft("no-sign-of-life", title, end, rule="R10")


def city_rejected_in_outage(facts: Facts, city: Delivery, letter: Letter, span: Span) -> WrongLetter | None:
    """That it may have had to wait is no excuse, whatever the code, once its country had gone ahead of it."""
    if reasons_to_reject(facts, city, span) != [COUNTRY_NOT_FOUND]:
        return None
    if letter.code != COUNTRY_NOT_FOUND and city.event.irregular and grounds_to_refuse(facts, city):
        return None
    country = country_of(facts, city)
    if not (country and (came := first_version(country)) and came.cause) or may_be_archived(country, city):
        return None
    # The retries may rightly run out while the country is still in the outage's backlog.
    if came.cause.lo < city.lo and (
        letter.code != COUNTRY_NOT_FOUND or published_before(came, letter, LATENESS_SECONDS)
    ):
        return rejected_in_outage(facts, city, letter, span)
    return None


def rejected_in_outage(facts: Facts, delivery: Delivery, letter: Letter, span: Span) -> WrongLetter | None:
    if facts.barriers.outage(delivery.lo, letter.seen):
        return WrongLetter("rejected-in-outage", "an outage is no reason to reject a message")
    return None
