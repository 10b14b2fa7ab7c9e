"""A dead letter needs a reason that may have held at the time. The first rule that objects to it is cited."""

from collections.abc import Callable, Iterator

from acceptance.checker.findings import Draft, WrongLetter
from acceptance.checker.inference.facts import Facts
from acceptance.checker.inference.letters import reasons_to_reject
from acceptance.checker.records import Delivery, Letter
from acceptance.checker.rules.r02_duplicate import duplicate_rejected
from acceptance.checker.rules.r03_validity import rejected_by_ruling, valid_rejected
from acceptance.checker.rules.r04_stale import future_rejected, stale_rejected
from acceptance.checker.rules.r05_country_first import country_existed, gave_up_early
from acceptance.checker.rules.r06_iso import no_clash
from acceptance.checker.rules.r07_geography import no_mismatch
from acceptance.checker.rules.r11_outages import city_rejected_in_outage, rejected_in_outage
from acceptance.checker.timeline import Span
from acceptance.checker.wording import place, quoted
from simulator.core.findings import Difference
from simulator.core.text import ending

_SAID_CHARACTERS = 300
_LetterRule = Callable[[Facts, Delivery, Letter, Span], WrongLetter | None]
_WITH_A_REASON: tuple[_LetterRule, ...] = (
    duplicate_rejected,
    stale_rejected,
    gave_up_early,
    city_rejected_in_outage,
)
_WITHOUT: tuple[_LetterRule, ...] = (
    *(duplicate_rejected, stale_rejected, future_rejected, city_rejected_in_outage, rejected_by_ruling),
    *(no_clash, no_mismatch, country_existed, rejected_in_outage, valid_rejected),
)


def check(facts: Facts) -> Iterator[Draft]:
    judged: set[tuple[int, str | None]] = set()
    for letter, delivery, subjects in facts.rejections:
        if delivery is None or (id(delivery), letter.code) in judged:
            continue
        judged.add((id(delivery), letter.code))
        wrong_letter = _why_wrong(facts, delivery, letter)
        if wrong_letter and all(
            _why_wrong(facts, other, letter) for other in subjects if other is not delivery
        ):
            name, why, witness, excused, rule = wrong_letter
            record, said = facts.record_of(delivery), letter.message.header("ErrorMessage")
            title = f"{record or place(delivery.message)} was dead-lettered, but {why}"
            shown = [witness, delivery, said and f"The sync said: {ending(said, _SAID_CHARACTERS)}"]
            rightly = name == "other-error-code"
            wrong = () if rightly else (Difference("dead letter", "none", quoted(letter.code)),)
            yield Draft(name, title, delivery.lo, record, shown, "", wrong, excused, rule)


def _why_wrong(facts: Facts, delivery: Delivery, letter: Letter) -> WrongLetter | None:
    span: Span = delivery
    if not delivery.in_turn or not delivery.letters or letter is not delivery.letters[0]:
        span = Span(delivery.lo, letter.seen, delivery.lane, delivery.order, in_turn=False)
    objectors = _WITH_A_REASON if letter.code in reasons_to_reject(facts, delivery, span) else _WITHOUT
    return next(filter(None, (objector(facts, delivery, letter, span) for objector in objectors)), None)
