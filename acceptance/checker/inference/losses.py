"""The messages that nothing else accounts for, each with the likeliest reason why it had no effect."""

from bisect import bisect_left

from acceptance.checker.inference.facts import Facts
from acceptance.checker.inference.irregular import dead_lettered_grounds, grounds_to_refuse
from acceptance.checker.inference.leftovers import Loss, LossCause
from acceptance.checker.inference.letters import RULE_OF, outcome_of, reasons_to_reject
from acceptance.checker.inference.waiting import country_of, first_version
from acceptance.checker.records import APPLIED, Delivery, Letter, RecordFacts
from acceptance.checker.timeline import NEVER, before, by_lo
from simulator.core.handbooks import COUNTRY_NOT_FOUND, KINDS

_LOOK_BACK = 20


def settle_silent(facts: Facts, silent: list[Delivery]) -> None:
    spare = _spare_letters(facts) if silent else {}
    losses: list[tuple[LossCause, Loss]] = []
    for delivery in silent:
        record = facts.record_of(delivery)
        if record and record.untraceable:
            continue
        reasons = reasons_to_reject(facts, delivery, delivery)
        if delivery.hi == NEVER:
            lost = facts.rounds[-1].seen.stuck and not delivery.reread and delivery.in_turn
            delivery.outcome, delivery.rule = ("lost", "R10") if lost else ("waiting", "R5")
            delivery.effect, delivery.sure = NEVER, False
        elif reasons and (_shares_a_letter(facts, delivery) or _takes(spare.get(id(delivery), []))):
            delivery.outcome, delivery.rule = outcome_of(reasons[0]), RULE_OF[reasons[0]]
            delivery.effect = delivery.hi if reasons[0] == COUNTRY_NOT_FOUND else delivery.lo
            delivery.sure = False
        elif delivery.event.problem:
            delivery.outcome, delivery.rule = "lost" if facts.setup.strict else "unknown", "R3"
            facts.losses["invalid"].append(Loss(record, delivery, [delivery], excused=True))
        elif record:
            losses.append(_loss(facts, record, delivery, reasons))
    if losses:
        _add_losses(facts, losses)


def _add_losses(facts: Facts, losses: list[tuple[LossCause, Loss]]) -> None:
    """Being irregular excuses a loss once the sync has dropped such a message with no other reason in sight."""
    lettered = dead_lettered_grounds(facts)
    found = (grounds_to_refuse(facts, loss.delivery) for _, loss in losses)
    grounds = [frozenset() if each in lettered else each for each in found]
    dropped = {
        oddity
        for (cause, loss), each in zip(losses, grounds, strict=True)
        if cause == "none" or (cause == "time" and loss.witnesses[1] is None)
        for oddity in each
    }
    for (cause, loss), each in zip(losses, grounds, strict=True):
        excused = loss.excused or not dropped.isdisjoint(each)
        unknown = each and not excused and not facts.setup.strict
        facts.losses["or-irregular" if unknown else cause].append(loss._replace(excused=excused))


def _spare_letters(facts: Facts) -> dict[int, list[list[Letter]]]:
    """One that names only its record may have been given to a message that could as well have been skipped."""
    spare: dict[int, list[list[Letter]]] = {}
    for letter, given, subjects in facts.rejections:
        if given and len(subjects) > 1 and (record := facts.record_of(given)):
            stale = not given.event.problem and record.as_new_as(given.ticks, given)
            if stale or given.outcome in APPLIED or len(facts.same_message_id(given)) > 1:
                once = [letter]
                for other in (each for each in subjects if each.message.value != given.message.value):
                    spare.setdefault(id(other), []).append(once)
    return spare


def _takes(spare: list[list[Letter]]) -> bool:
    return any(once and once.pop() for once in spare)


def _shares_a_letter(facts: Facts, delivery: Delivery) -> bool:
    """A dead letter that names no offset, or one that was read again, may stand for several deliveries."""
    return any(
        other.letters and (delivery.reread or (not delivery.sure and other.letters[-1].seen > delivery.lo))
        for other in facts.same_message_id(delivery)
    ) or (delivery.reread and bool(delivery.event.problem))


def _loss(
    facts: Facts, record: RecordFacts, delivery: Delivery, reasons: list[str]
) -> tuple[LossCause, Loss]:
    event, alone = delivery.event, facts.barriers.alone(delivery.lo)
    current = next((each for each in reversed(record.during(delivery)) if before(each, delivery)), None)
    same_id = (other for kind in KINDS for other in facts.by_message_id.get((kind, event.message_id), ()))
    position = bisect_left(record.deliveries, delivery.lo, key=by_lo)
    recent = record.deliveries[max(position - _LOOK_BACK, 0) : position]
    as_new = (other for other in recent if other.ticks >= (event.ticks or 0))
    country_came = reasons == [COUNTRY_NOT_FOUND] and first_version(country_of(facts, delivery))
    cause: LossCause
    witness: Delivery | None = None
    if facts.barriers.had_fault(delivery.lo, delivery.hi):
        cause, rule = "fault", "R10"
    elif witness := next(
        (other for other in same_id if other.lo < delivery.lo and other.outcome != "lost"), None
    ):
        cause, rule = "message-id", "R2"
    elif reasons and not country_came:
        cause, rule = "rejectable", RULE_OF[reasons[0]]
    elif reasons and alone:
        cause, rule = "waited", "R5"
    elif current and current.state.archived:
        cause, rule = "archived", "R8"
    elif event.contract != 2 and alone:
        cause, rule = "contract", "R1"
    elif (witness := next((other for other in as_new if other.outcome != "lost"), None)) or (
        current and alone
    ):
        cause, rule = "time", "R4"
    else:
        cause, rule = "none", "R10"
    delivery.outcome, delivery.rule = "lost", rule
    return cause, Loss(record, delivery, [current, witness, delivery], _gave_way(record, delivery))


def _gave_way(record: RecordFacts, city: Delivery) -> bool:
    """Another sync may keep only the newest of a city's waiting versions, and dead-letter that one alone."""
    waited = (other for other in record.deliveries if other.letters and not other.in_turn)
    newer = (other for other in waited if other.ticks >= city.ticks)
    return not city.in_turn and any(it.lo <= city.hi and city.lo <= it.letters[-1].seen for it in newer)
