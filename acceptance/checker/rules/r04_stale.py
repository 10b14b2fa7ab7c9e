"""R4: an event that is not newer than the replica changes nothing, and a newer one is not skipped."""

from collections.abc import Iterator

from acceptance.checker.findings import Draft, WrongLetter, at_gaps, at_losses, at_repeats
from acceptance.checker.inference.facts import Facts
from acceptance.checker.inference.irregular import grounds_to_refuse
from acceptance.checker.inference.letters import reasons_to_reject
from acceptance.checker.records import STALE, Delivery, Letter, RecordFacts, Version
from acceptance.checker.timeline import Span, before
from acceptance.checker.wording import differences
from simulator.core.handbooks import COUNTRY_NOT_FOUND, GEO_MISMATCH, ISO_CONFLICT

_SHOULD = "should be skipped-stale"


def check(facts: Facts) -> Iterator[Draft]:
    for cause, record, last, version, moment, in_fault in facts.disorder:
        if cause == "not-newer":
            yield _rolled_back(facts, record, last, version, moment)
        elif cause == "out-of-turn":
            title = f"{record} took two events in the opposite order to their delivery"
            yield Draft("out-of-turn", title, moment, record, [version, last], _SHOULD, excused=in_fault)
    yield from at_gaps(facts, "restored", "restored-without-cause", "{} was restored, but by no newer event")
    yield from at_gaps(facts, "after-stale", "stale-applied", "an event that was not newer changed {}")
    title = "an event that was not newer changed the replica's {}"
    yield from at_gaps(facts, "row-of-stale", "stale-applied", title, _SHOULD)
    yield from _skipped_by_ruling(facts)
    yield from at_losses(facts, "time", "fresh-skipped", "was skipped, though it is newer than the replica")
    yield from at_repeats(facts, "stale-published", duplicate=False)


def _rolled_back(facts: Facts, record: RecordFacts, last: Version, version: Version, moment: int) -> Draft:
    behind = last.state.ticks - ((version.cause and version.cause.event.ticks) or 0)
    title = "an older event rolled {} back" if behind else "an event of the same time changed {}"
    wrong = differences(record.payload(last.state), record.payload(version.state))
    rounded = len({facts.sent_ticks(it.cause) for it in (last, version) if it.cause}) > 1
    excused = behind < facts.precision and (behind > 0 or rounded)
    rule = "R9" if record.kind == "region" else "R4"
    shown = last, version
    return Draft("stale-applied", title.format(record), moment, record, shown, _SHOULD, wrong, excused, rule)


def _skipped_by_ruling(facts: Facts) -> Iterator[Draft]:
    for record, delivery, newer, by_ruling in facts.skips:
        tied = facts.clock and newer.cause and facts.sent_ticks(delivery) > facts.sent_ticks(newer.cause)
        if (by_ruling and delivery.outcome == "superseded") or (tied and delivery.outcome in STALE):
            if before(delivery, newer):
                name, why = "overtaken", "after a later message of its partition overtook it"
            else:
                name, why = "time-rounded", "being newer by less than the sync can tell"
            title = f"a message about {record} was skipped as stale, {why}"
            yield Draft(name, title, delivery.lo, record, [newer, delivery], rule="R4", changes="anything")


def stale_rejected(facts: Facts, delivery: Delivery, letter: Letter, span: Span) -> WrongLetter | None:
    event, record = delivery.event, facts.record_of(delivery)
    if record is None or event.problem or event.ticks is None or record.overwritten:
        return None
    newer = record.as_new_as(event.ticks, span)
    if newer is None or newer.cause is delivery or not before(newer, span):
        return None
    as_invalid = event.irregular and letter.code not in (ISO_CONFLICT, COUNTRY_NOT_FOUND)
    excused = (
        letter.code == GEO_MISMATCH
        or bool(as_invalid and grounds_to_refuse(facts, delivery))
        or event.irregular_in("CreatedAt")
        or newer.ticks - event.ticks in range(1, 10)
    )
    return WrongLetter("stale-rejected", "it is stale", newer, excused)


def future_rejected(facts: Facts, delivery: Delivery, letter: Letter, span: Span) -> WrongLetter | None:
    if facts.far_ahead(delivery) and not reasons_to_reject(facts, delivery, span):
        return WrongLetter("future-rejected", "a time far in the future should apply")
    return None
