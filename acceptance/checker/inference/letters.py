"""Dead letters: which message each one is about, and what the rules could have rejected it for."""

from collections.abc import Hashable

from acceptance.checker.inference.facts import Facts
from acceptance.checker.inference.leftovers import Rejection
from acceptance.checker.inference.waiting import first_version
from acceptance.checker.records import APPLIED, Delivery, Letter
from acceptance.checker.timeline import Span, barrier, before, round_of
from simulator.core.handbooks import (
    COUNTRY_NOT_FOUND,
    DEAD_LETTER_TOPIC,
    GEO_MISMATCH,
    INVALID_EVENT,
    ISO_CONFLICT,
    Outcome,
)
from simulator.core.messages import Message

RULE_OF = {INVALID_EVENT: "R3", COUNTRY_NOT_FOUND: "R5", ISO_CONFLICT: "R6", GEO_MISMATCH: "R7"}


def source_of(letter: Message) -> tuple[str | None, ...]:
    return letter.header("SourceTopic"), letter.header("SourcePartition"), letter.header("SourceOffset")


def address(message: Message) -> tuple[str, str, str]:
    """As a dead letter's headers give it."""
    return message.topic, str(message.partition), str(message.offset)


def gather_letters(facts: Facts) -> None:
    letters = [
        Letter(message, message.header("ErrorCode"), barrier(index))
        for index, round in enumerate(facts.rounds)
        for message in round.seen.published
        if message.topic == DEAD_LETTER_TOPIC
    ]
    sources = [source_of(letter.message) for letter in letters]
    offsets = {source[2] for source in sources}
    by_source: dict[Hashable, list[Delivery]] = {}
    for delivery in facts.deliveries if letters else ():
        if str(delivery.order) in offsets:
            by_source.setdefault(address(delivery.message), []).append(delivery)
    by_content: dict[Hashable, list[Delivery]] = {}
    for letter, source in zip(letters, sources, strict=True):
        found = by_source.get(source)
        if found is None:
            by_content = by_content or _by_content(facts)
            message = letter.message
            found = by_content.get((message.key, message.value)) or by_content.get(message.key, [])
        subjects = [delivery for delivery in found if delivery.lo < letter.seen]
        if len(subjects) > 1:
            subjects = [delivery for delivery in subjects if _in_reach(facts, delivery, letter)] or subjects
        if len({delivery.message.value for delivery in subjects}) > 1:
            subjects = _likeliest_first(facts, letter, subjects)
        if _rejected_in_turn(facts, letter, subjects):
            subjects = [delivery for delivery in subjects if not delivery.letters][:1] or subjects
        facts.rejections.append(Rejection(letter, _assign(letter, subjects) if subjects else None, subjects))


def _likeliest_first(facts: Facts, letter: Letter, subjects: list[Delivery]) -> list[Delivery]:
    """For a letter that names only its record. It is not about a message that an event shows applied."""
    record = facts.record_of(subjects[0])
    published = {(output.state.values, output.state.ticks) for output in record.outputs} if record else set()
    last_copies = {delivery.message.value: delivery for delivery in record.deliveries} if record else {}

    def applied(delivery: Delivery) -> bool:
        last = last_copies.get(delivery.message.value) is delivery
        return last and (delivery.event.values, delivery.ticks) in published

    def doubts(delivery: Delivery) -> tuple[bool, bool, int]:
        """The newer a message, the less can its being stale explain why it left no event."""
        repeat = any(it.lo < delivery.lo and not it.letters for it in facts.same_message_id(delivery))
        return bool(delivery.event.problem) != (letter.code == INVALID_EVENT), repeat, -delivery.ticks

    return sorted([delivery for delivery in subjects if not applied(delivery)] or subjects, key=doubts)


def _rejected_in_turn(facts: Facts, letter: Letter, subjects: list[Delivery]) -> bool:
    """Copies of one message are rejected from the first on, since one that is not makes the rest duplicates."""
    return (
        len({(each.lane, each.message.value) for each in subjects}) == 1
        and letter.code != COUNTRY_NOT_FOUND  # their retries may end in any order
        and not any(map(facts.barriers.may_repeat, subjects))
        and not facts.barriers.had_fault(subjects[0].lo, letter.seen)
    )


def _in_reach(facts: Facts, delivery: Delivery, letter: Letter) -> bool:
    """False if whatever the delivery caused had been seen before."""
    late = delivery.event.kind == "city" and letter.code != INVALID_EVENT  # it may have waited
    return late or delivery.flush >= letter.seen or facts.barriers.had_fault(delivery.lo, delivery.hi)


def _by_content(facts: Facts) -> dict[Hashable, list[Delivery]]:
    index: dict[Hashable, list[Delivery]] = {}
    for delivery in facts.deliveries:
        index.setdefault((delivery.message.key, delivery.message.value), []).append(delivery)
        index.setdefault(delivery.message.key, []).append(delivery)
    return index


def outcome_of(code: str | None) -> Outcome:
    return "conflict" if code in (ISO_CONFLICT, GEO_MISMATCH) else "dead-lettered"


def _assign(letter: Letter, subjects: list[Delivery]) -> Delivery:
    free = [delivery for delivery in subjects if not delivery.letters]
    copies = (delivery for delivery in free if delivery.message.value == free[0].message.value)
    current = (delivery for delivery in copies if round_of(delivery.lo) == round_of(letter.seen))
    delivery = next(current, free[0] if free else subjects[-1])
    delivery.letters += (letter,)
    for subject in subjects:
        subject.sure &= len(subjects) == 1
    delivery.outcome = outcome_of(letter.code)
    return delivery


def settle_rejected(facts: Facts) -> None:
    """One that applied all the same, when it was delivered again, keeps that outcome."""
    for letter, delivery, _ in facts.rejections:
        if delivery and delivery.outcome not in APPLIED:
            delivery.rule = RULE_OF.get(letter.code or "", "R3")
            delivery.effect = letter.seen if letter.code == COUNTRY_NOT_FOUND else delivery.lo


def reasons_to_reject(facts: Facts, delivery: Delivery, span: Span) -> list[str]:
    """The codes that the rules may have given it during the span."""
    event, record = delivery.event, facts.record_of(delivery)
    found = [INVALID_EVENT] if event.problem else []
    if record is None or event.incomplete or (event.problem and facts.setup.strict):
        return found
    if event.kind != "city":
        if event.kind in facts.holders.unknown or any(facts.holders.rivals(record, event.values, span)):
            found.append(ISO_CONFLICT)
        return found
    region = facts.records["region"].get(event.values[2])
    first = first_version(region)
    foreign = first and first.state.values[1] != event.values[1] and not before(span, first)
    if foreign or (region and region.untraceable):
        found.append(GEO_MISMATCH)
    if not delivery.in_turn:
        found.append(COUNTRY_NOT_FOUND)
    return found
