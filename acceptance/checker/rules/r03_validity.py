"""R3: what is valid is normalised and goes on; what is not does not apply, and is dead-lettered intact."""

from collections import Counter
from collections.abc import Iterator

from acceptance.checker.findings import Draft, WrongLetter, at_losses
from acceptance.checker.inference.clocks import MICROSECOND
from acceptance.checker.inference.facts import Facts
from acceptance.checker.inference.irregular import grounds_to_refuse
from acceptance.checker.inference.letters import RULE_OF, address, reasons_to_reject, source_of
from acceptance.checker.inference.near_matches import is_rounding
from acceptance.checker.inputs import Event
from acceptance.checker.records import Delivery, Letter, RecordFacts, State
from acceptance.checker.timeline import Span
from acceptance.checker.wording import differences, place, quoted
from simulator.core.handbooks import INVALID_EVENT, ISO_FIELDS
from simulator.core.messages import Message
from simulator.core.ticks import TICKS_PER_SECOND

# Another sync may cut names at any length in this range.
NAME_LIMITS = range(50, 1001)
ERROR_HEADERS = ("ErrorCode", "ErrorMessage", "SourceTopic", "SourcePartition", "SourceOffset", "Attempts")
_ADDED_HEADERS = frozenset((*ERROR_HEADERS, "ValueOmitted"))
_ROUNDS = "keeps CreatedAt less exactly than to 100 ns"
_FROM_TURKISH = str.maketrans("İı", "Ii")
_ZONE_STEP = 15 * 60 * TICKS_PER_SECOND


def check(facts: Facts) -> Iterator[Draft]:
    for letter, delivery, _ in facts.rejections:
        if delivery is None:
            title = "a dead letter is about no message that the sync should have read"
            yield Draft("stray-dead-letter", title, letter.seen, None, [letter])
        elif damage := _damage(letter.message, delivery.message, facts.setup.letters_lack):
            title = f"the dead letter of {place(delivery.message)} {damage}"
            yield Draft("dead-letter-layout", title, letter.seen, None, [delivery, letter])
    yield from _normalised(facts)
    for record, _, version in facts.every_version():
        if version.cause and version.cause.event.problem and not version.action:
            yield _invalid_applied(record, version.cause)
        if facts.clock and version.cause and facts.sent_ticks(version.cause) != version.cause.ticks:
            yield Draft("time-rounded", f"{record} {_ROUNDS}", version.lo, record, [version])
    yield from (_invalid_applied(it.record, it.source) for it in facts.gaps["row-of-invalid"] if it.source)
    for lost, delivery, shown, _ in facts.losses["invalid"]:
        title = f"invalid {place(delivery.message)} was dropped with no dead letter: {delivery.event.problem}"
        yield Draft("invalid-dropped", title, delivery.lo, lost, shown)
    what = "had no effect, and the run does not show whether the sync lost it or takes it for invalid"
    remark = "is irregular or far in the future; send its like alone to tell"
    yield from at_losses(facts, "or-irregular", "lost-or-refused", what, remark)


def _invalid_applied(record: RecordFacts, cause: Delivery) -> Draft:
    title, remark = f"an invalid message changed {record}: {cause.event.problem}", "should be dead-lettered"
    excused = not cause.event.incomplete
    return Draft("invalid-applied", title, cause.lo, record, [cause], remark, excused=excused)


def _normalised(facts: Facts) -> Iterator[Draft]:
    """A difference that no way of normalising explains is one against R8."""
    for record, cause, output in facts.near_matches:
        event, state = cause.event, output.state
        sent = state.ticks if event.ticks is None else event.ticks
        wrong = differences(record.payload(State(event.values, sent, state.archived)), record.payload(state))
        fields = zip(facts.handbooks.stored[record.kind], event.values, state.values, strict=True)
        found = {other_field(event, field, ours, theirs) for field, ours, theirs in fields if ours != theirs}
        if sent != state.ticks:
            found.add(other_time(sent, state.ticks))
        for name, what in sorted(found):
            excused = name == "time-zone" and event.irregular_in("CreatedAt")
            yield Draft(name, f"{record} {what}", cause.lo, record, [cause, output], "", wrong, excused)


def other_time(sent: int, kept: int) -> tuple[str, str]:
    if is_rounding(sent, kept):
        return "time-rounded", _ROUNDS
    if abs((sent - kept + MICROSECOND) % _ZONE_STEP) < 2 * MICROSECOND:
        return "time-zone", "has its CreatedAt read in the wrong time zone"
    return "wrong-last-event-at", "has a LastEventAt that is not the event's CreatedAt"


def other_field(event: Event, field: str, ours: object, theirs: object) -> tuple[str, str]:
    text = "" if theirs is None else str(theirs).strip()
    if field == "Name" and event.uncut_name and text == ours:
        return "normalised-otherwise", "keeps the space at which its name was cut"
    if field == "Name" and text and (event.uncut_name or str(ours)).startswith(text):
        if len(text) > NAME_LIMITS[-1]:
            return "name-not-cut", "keeps a very long name uncut"
        if len(text) >= NAME_LIMITS[0] - 1:
            return "name-cut-elsewhere", "has its name cut at another length"
    if event.irregular_in(field) and text.lstrip("0") == str(ours or "").lstrip("0"):
        return "normalised-otherwise", "is trimmed or padded in another way"
    if field in ISO_FIELDS[event.kind] and text.lower() == str(ours).lower():
        return "code-not-cased", "keeps a code in the wrong letter case"
    if field in ISO_FIELDS[event.kind] and text.translate(_FROM_TURKISH) == ours:
        return "code-not-cased", "has a code that was cased in a Turkish locale"
    if ours is None:
        return "null-not-applied", f"keeps a value of {field}, which the event left empty"
    return "wrong-field", f"differs in {field} from the event that was applied"


def _damage(letter: Message, original: Message, lacks: tuple[str, ...]) -> str:
    counts = Counter(name for name, _ in letter.headers)
    if wrong := [name for name in ERROR_HEADERS if counts[name] != 1 and name not in lacks]:
        return f"has the header {wrong[0]} {counts[wrong[0]]} times, not once"
    if any(
        said not in (None, right) for said, right in zip(source_of(letter), address(original), strict=True)
    ):
        return f"gives its source as {quoted(source_of(letter))}"
    if counts["ValueOmitted"]:
        return ""
    if (letter.key or None, letter.value) != (original.key or None, original.value):
        return "does not keep its key and value"
    kept = [header for header in letter.headers if header[0] not in _ADDED_HEADERS]
    if any(header not in kept for header in original.headers if header[0] not in _ADDED_HEADERS):
        return "does not keep its headers"
    return ""


def rejected_by_ruling(facts: Facts, delivery: Delivery, letter: Letter, span: Span) -> WrongLetter | None:
    if letter.code == INVALID_EVENT and delivery.event.irregular and grounds_to_refuse(facts, delivery):
        return WrongLetter("valid-rejected", "it is valid once normalised", excused=True)
    reasons = reasons_to_reject(facts, delivery, span)
    if reasons and (delivery.event.problem or letter.code not in RULE_OF):
        return WrongLetter("other-error-code", f"its code should be {reasons[0]}", rule=RULE_OF[reasons[0]])
    return None


def valid_rejected(facts: Facts, delivery: Delivery, letter: Letter, span: Span) -> WrongLetter:
    rule = "R1" if delivery.event.contract != 2 else "R3" if delivery.in_turn else "R5"
    return WrongLetter("valid-rejected", "it is valid", rule=rule)
