"""Dead letters: which message each one is about, and whether it keeps that message intact."""

from collections import Counter
from collections.abc import Hashable

from acceptance.checker.case import Case
from acceptance.checker.timeline import Delivery, Letter, barrier, round_of
from acceptance.checker.wording import place, quoted
from simulator.core.handbooks import DEAD_LETTER_TOPIC, GEO_MISMATCH, INVALID_EVENT, ISO_CONFLICT
from simulator.core.messages import Message

ERROR_HEADERS = ("ErrorCode", "ErrorMessage", "SourceTopic", "SourcePartition", "SourceOffset", "Attempts")
_ADDED_HEADERS = frozenset((*ERROR_HEADERS, "ValueOmitted"))

Claim = tuple[Letter, list[Delivery]]  # a dead letter, and the deliveries that it may be about


def source_of(letter: Message) -> tuple[str | None, ...]:
    return letter.header("SourceTopic"), letter.header("SourcePartition"), letter.header("SourceOffset")


def address(message: Message) -> tuple[str, str, str]:
    """As a dead letter's headers give it."""
    return message.topic, str(message.partition), str(message.offset)


def gather_letters(case: Case) -> list[Claim]:
    letters = [
        Letter(message, message.header("ErrorCode"), barrier(index))
        for index, round in enumerate(case.rounds)
        for message in round.seen.published
        if message.topic == DEAD_LETTER_TOPIC
    ]
    sources = [source_of(letter.message) for letter in letters]
    offsets = {source[2] for source in sources}
    by_source: dict[Hashable, list[Delivery]] = {}
    for delivery in case.deliveries if letters else ():
        if str(delivery.order) in offsets:
            by_source.setdefault(address(delivery.message), []).append(delivery)
    by_content: dict[Hashable, list[Delivery]] = {}
    claims = []
    for letter, source in zip(letters, sources, strict=True):
        found = by_source.get(source)
        if found is None:
            by_content = by_content or _by_content(case)
            message = letter.message
            found = by_content.get((message.key, message.value)) or by_content.get(message.key, [])
        subjects = [delivery for delivery in found if delivery.lo < letter.seen]
        if len(subjects) > 1:
            subjects = [delivery for delivery in subjects if _in_reach(case, delivery, letter)] or subjects
        if subjects:
            _assign(case, letter, subjects)
            claims.append((letter, subjects))
        else:
            title = "a dead letter is about no message that the sync should have read"
            case.findings.add("stray-dead-letter", "R3", title, letter.seen, None, [letter])
    return claims


def _in_reach(case: Case, delivery: Delivery, letter: Letter) -> bool:
    """False if whatever the delivery caused had been seen before."""
    late = delivery.event.kind == "city" and letter.code != INVALID_EVENT  # it may have waited
    return late or delivery.flush >= letter.seen or case.barriers.shaken(delivery.lo, delivery.hi)


def _by_content(case: Case) -> dict[Hashable, list[Delivery]]:
    index: dict[Hashable, list[Delivery]] = {}
    for delivery in case.deliveries:
        index.setdefault((delivery.message.key, delivery.message.value), []).append(delivery)
        index.setdefault(delivery.message.key, []).append(delivery)
    return index


def rejection(code: str | None) -> bool:
    """Whether the code stands for the outcome `conflict`."""
    return code in (ISO_CONFLICT, GEO_MISMATCH)


def _assign(case: Case, letter: Letter, subjects: list[Delivery]) -> None:
    free = [delivery for delivery in subjects if not delivery.letters]
    current = (delivery for delivery in free if round_of(delivery.lo) == round_of(letter.seen))
    delivery = next(current, free[0] if free else subjects[-1])
    delivery.letters += (letter,)
    for subject in subjects:
        subject.sure &= len(subjects) == 1
    delivery.outcome = "conflict" if rejection(letter.code) else "dead-lettered"
    if problem := _damage(letter.message, delivery.message):
        title = f"the dead letter of {place(delivery.message)} {problem}"
        case.findings.add(
            "dead-letter-layout", "R3", title, letter.seen, None, [delivery, letter], ruling=True
        )


def _damage(letter: Message, original: Message) -> str:
    counts = Counter(name for name, _ in letter.headers)
    if wrong := [name for name in ERROR_HEADERS if counts[name] != 1]:
        return f"has the header {wrong[0]} {counts[wrong[0]]} times, not once"
    if source_of(letter) != address(original):
        return f"gives its source as {quoted(source_of(letter))}"
    if counts["ValueOmitted"]:
        return ""
    if (letter.key or None, letter.value) != (original.key or None, original.value):
        return "does not keep its key and value"
    kept = [header for header in letter.headers if header[0] not in _ADDED_HEADERS]
    if any(header not in kept for header in original.headers if header[0] not in _ADDED_HEADERS):
        return "does not keep its headers"
    return ""
