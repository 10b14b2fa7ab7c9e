"""What a scenario says it should see."""

from collections.abc import Callable, Generator, Iterator, Sequence
from difflib import get_close_matches
from typing import Any

from msgspec.structs import asdict, replace

from acceptance.checker.excuses import Choices, explained
from acceptance.checker.findings import Draft, may_still_wait
from acceptance.checker.inference import standing
from acceptance.checker.inference.facts import Facts
from acceptance.checker.inference.waiting import country_of, first_version
from acceptance.checker.records import Delivery, OperatorAction, RecordFacts, Witness
from acceptance.checker.rules.r12_administrator import refused_by_choice
from acceptance.checker.timeline import NEVER, barrier, round_of
from acceptance.checker.wording import differences, quoted
from simulator.core import expectations as expect
from simulator.core.envelope import ticks_of
from simulator.core.findings import Difference
from simulator.core.handbooks import Metric
from simulator.core.history import Acted, Injected, View
from simulator.core.ticks import format_ticks
from simulator.core.words import choose
from simulator.faults.kinds import HEALS

_RULE_OF = {
    "stale_events": "R4",
    "dlq": "R6",
    "auto_restores": "R8",
    "contract_mismatch": "R1",
    "retries": "R5",
}


def check_expectations(facts: Facts, choices: Choices) -> Iterator[Draft]:
    """No author can have foreseen the sync's own † `choices`, nor what follows from them."""
    lacking, lost = False, (loss.delivery for losses in facts.losses.values() for loss in losses)
    outwaited = min((city.hi for city in lost if may_still_wait(facts, city)), default=NEVER)
    for index, round in enumerate(facts.rounds):
        lacking |= outwaited <= barrier(index)
        for item in round.done:
            if type(item) is Injected and item.unavailable:
                title = f"the fault {item.fault.name} could not be caused: {item.unavailable}"
                if not item.fault.optional:
                    yield Draft("unavailable", title, barrier(index), rule="R11")
                elif item.fault.name not in HEALS:
                    yield Draft("fault-left-out", title, barrier(index))
            elif type(item) is Acted and (why := _why_not_run(facts, item, index)):
                lacking, title = True, f"the action {item.action.name} could not be run: {why}"
                yield Draft("unavailable", title, barrier(index), rule="R12" if item.action.kind else "R13")
        # After an action that could not be run, the scenario is no longer the one its author expected.
        for expected in round.expectations if not lacking and not round.seen.stuck else ():
            for draft in _JUDGES[type(expected)](facts, index, expected):
                draft.title += f" (line {expected.line})" if expected.line else ""
                draft.moment, draft.rule = barrier(index), expected.rule or draft.rule
                draft.line = expected.line
                if expected.ruling:
                    draft.excused, draft.changes = True, "same fields"
                elif draft.record:
                    _excuse(draft, draft.record, choices)
                yield draft


def _excuse(draft: Draft, record: RecordFacts, choices: Choices) -> None:
    """If any difference is left unexplained, the finding is about those alone."""
    made = [each for each in choices.get((record.kind, record.id), ()) if each.moment <= draft.moment]
    last_sent = max((each.lo for each in record.messages if each.lo < draft.moment), default=0)
    left = tuple(each for each in draft.differences if not explained(each, made, record.kind, last_sent))
    draft.excused, draft.differences = not left, left or draft.differences


def _why_not_run(facts: Facts, acted: Acted, index: int) -> str:
    if acted.result == "unavailable":
        return f"the target file has no {acted.detail}"
    if acted.may_be_broken and _unproven(facts, acted, index):
        setting = f"actions.{acted.action.name}.refused"
        return f"it never succeeded, so it may be broken; if this is a refusal, set {setting}: {acted.detail}"
    if acted.result == "refused" and _derails(facts, acted, index):
        return "the sync refused it" + f": {acted.detail}" * bool(acted.detail)
    broke = acted.result == "error" and not facts.barriers.had_fault(0, barrier(index))
    return (acted.detail or "it broke") if broke else ""


def _unproven(facts: Facts, refused: Acted, index: int) -> bool:
    """Whether a verdict would rest on the refusal of a call that is not seen to work."""
    name, expected = refused.action.name, facts.rounds[index].expectations
    judged = name == "reconcile" or any(isinstance(each, expect.ExpectAction) for each in expected)
    return judged and not any((each.name, each.result) == (name, "done") for each in facts.actions)


def _derails(facts: Facts, refused: Acted, index: int) -> bool:
    """Whether the scenario goes on to rely on an action that the sync was free to refuse."""
    foreseen = any(isinstance(each, expect.ExpectAction) for each in facts.rounds[index].expectations)
    if facts.setup.strict or foreseen or not any(round.expectations for round in facts.rounds[index:]):
        return False
    place = next(place for place, each in enumerate(facts.actions) if each.acted is refused)
    action, kind, id = facts.actions[place], refused.action.kind, refused.action.id
    if action.name in ("archive", "restore") and kind and id is not None:
        return refused_by_choice(facts, facts.records[kind][id], action)
    # All that the use case demands is one report of a resync that has been closed.
    before = [(each.name, each.result) for each in facts.actions[:place] if each.acted.action.kind is None]
    return action.name != "reconcile" or before[-1:] != [("resync-close", "done")]


def _unmet(rule: str, title: str, *wrong: Difference, shown: Sequence[Witness] = ()) -> Draft:
    return Draft("expectation", title, 0, None, shown, "", wrong, rule=rule)


def _unchecked(rule: str, title: str, *wrong: Difference) -> Draft:
    return Draft("not-checked", title, 0, None, (), "", wrong, rule=rule)


def _sees(facts: Facts, view: View, rule: str, what: str) -> Generator[Draft, None, bool]:
    if (setting := facts.setup.blind.get(view)) is not None:
        yield _unchecked(rule, f"{what} cannot be seen: the target file has no {setting}")
    return setting is None


def _record(facts: Facts, index: int, expected: expect.ExpectRecord) -> Iterator[Draft]:
    record = facts.records[expected.kind].get(expected.id) or RecordFacts(
        expected.kind, expected.id, facts.handbooks
    )
    story = [each for each in record.messages if each.lo < barrier(index)][-4:]
    last, payload = story[-1] if story else None, standing.payload_at(facts, record, index)
    rule = last.rule if last and last.rule else "R8"
    pairs: dict[str, tuple[Any, Any]] = {}
    if expected.outcome:
        outcome = _outcome(facts, index, record, last, expected.outcome) if last else None
        pairs["outcome"] = expected.outcome, outcome
    if expected.exists is not None or expected.fields:
        pairs["exists"] = expected.exists is not False, payload is not None
    for field, value in (expected.fields or {}).items() if payload else ():
        try:
            field = choose("field", field, facts.handbooks.outgoing[record.kind])
        except ValueError as error:
            yield Draft(
                "field-left-out",
                f"the scenario expects {field} of {record}, for which the contract has no slot: {error}",
                0,
            )
            continue
        if own := facts.handbooks.own[record.kind].get(field):
            value = own.plain(value)
        ticks = ticks_of(value) if field == "LastEventAt" else None
        ours, theirs = value if ticks is None else format_ticks(ticks), (payload or {}).get(field)
        pairs[field] = ours, theirs
        # A region's time moves on without an event, so only its row can show it.
        trailing = field == "LastEventAt" and record.kind == "region" and ours != theirs
        if trailing and not (yield from _sees(facts, "replica", "R9", f"the LastEventAt of {record}")):
            del pairs[field]
    wants_checkpoint = expected.checkpoint or expected.last_event_id
    if wants_checkpoint and (yield from _sees(facts, "checkpoints", rule, f"the checkpoint of {record}")):
        checkpoint = standing.checkpoint_at(record, index)
        if expected.checkpoint:
            pairs["checkpoint"] = expected.checkpoint, checkpoint and checkpoint.status
        if expected.last_event_id:
            pairs["LastEventId"] = expected.last_event_id, checkpoint and checkpoint.last_event_id
    if expected.dead_letter:
        pairs["dead letter"] = expected.dead_letter, standing.dead_letter_at(facts, record, index)
    if expected.published is not None:
        pairs["published"] = expected.published, sum(1 for v in record.caused_by(barrier(index)) if v.output)
    if not (wrong := [Difference(field, quoted(a), quoted(b)) for field, (a, b) in pairs.items() if a != b]):
        return
    if not (record.messages or record.outputs or record.rows):
        known = [id for id, other in facts.records[record.kind].items() if other.deliveries]
        near = "".join(f"; did you mean {id}?" for id in get_close_matches(record.id, known, n=1))
        draft = _unmet(rule, f"the scenario expects {record}, but sends nothing about it{near}", *wrong)
    elif last and facts.setup.stack != "virtual" and not expected.dead_letter and _outran(facts, index, last):
        title = f"the retries of {record} ran out before the scenario got this far"
        draft = replace(_unchecked("R5", title, *wrong), check="retries-ran-out")
    else:
        draft = _unmet(rule, f"{record} is not as the scenario expects", *wrong)
    yield replace(draft, record=record, witnesses=story)


def _outran(facts: Facts, index: int, last: Delivery) -> bool:
    """Whether its retries ended by themselves, and not in a drain that came before its country."""
    if last.rule != "R5" or not last.letters or last.effect > barrier(index):
        return False
    country = first_version(country_of(facts, last))
    return facts.barriers.drained[round_of(last.lo)] > min(country.lo if country else NEVER, barrier(index))


def _outcome(facts: Facts, index: int, record: RecordFacts, last: Delivery, expected: str) -> str:
    found, seen = standing.outcome_at(facts, record, last, index), facts.rounds[index].seen
    if found == expected == "waiting" and not facts.barriers.is_waiting(last.event.id, index):
        # One that waits unseen, as on a retry topic, is judged by what comes out of it in the end.
        return "not seen waiting" if seen.consumed and "waiting" not in facts.setup.blind else expected
    raced = found == "superseded" or (found.startswith("skipped") and not last.sure)
    return expected if raced and expected.startswith("skipped") else found


def _metric(facts: Facts, index: int, expected: expect.ExpectMetric) -> Iterator[Draft]:
    rule, name = _RULE_OF[expected.metric], f"the metric {expected.metric}"
    # A count is lost with its process. The run gave a cached page time to show it within this round.
    looks = [round.seen.metrics for round in facts.rounds]
    counts = [
        each.get(expected.metric, 0) for each in looks[: _counted_by(facts, index, expected.metric) + 1]
    ]
    if not (yield from _sees(facts, "metrics", rule, name)):
        return
    if not any(expected.metric in each for each in looks):
        setting = f"metrics.names.{expected.metric}"
        yield _unchecked(rule, f"{name} cannot be seen: the target file has no {setting}")
    elif _counters_fell(facts):
        why = "a page's counters fell, so an instance restarted or metrics.url leads to a load balancer"
        yield _unchecked(rule, f"{name} cannot be followed: {why}")
    elif max(counts) < expected.at_least:
        wrong = Difference(expected.metric, _bounds(expected), f"{max(counts):g}")
        if facts.barriers.had_fault(0, barrier(index)):
            yield _unchecked(rule, f"{name} may have been reset by a fault", wrong)
        elif why := facts.setup.pages_lack or facts.rounds[-1].seen.blameless:
            yield _unchecked(rule, f"{name} may have grown unseen: {why}", wrong)
        else:
            yield _unmet(rule, f"{name} did not grow as expected", wrong)
    elif (most := expected.at_most) is not None and (
        count := _count_at(facts, index, expected.metric)
    ) > most:
        wrong = Difference(expected.metric, _bounds(expected), f"{count:g}")
        if why := _why_counted_again(facts, index, expected.metric):
            yield replace(_unchecked(rule, f"{name} grew by more, as it may: {why}", wrong), optional=True)
        else:
            yield _unmet(rule, f"{name} grew by more than what happened", wrong)


def _bounds(expected: expect.ExpectMetric) -> str:
    least, most = expected.at_least, expected.at_most
    if most is None:
        return f"at least {least}"
    return f"exactly {most}" if least == most else f"from {least} to {most}" if least else f"at most {most}"


def _counters_fell(facts: Facts) -> bool:
    """A fault explains that only if every instance has a page of its own."""
    explained = facts.barriers.had_fault(0, barrier(facts.barriers.last)) and not facts.setup.pages_lack
    return not explained and any(round.seen.metrics_fell for round in facts.rounds)


def _counted_by(facts: Facts, index: int, metric: Metric) -> int:
    """The round that shows the work owed at this one, such as a retry. A city that must still wait owes no outcome."""
    owed = (each for each in facts.deliveries if each.lo < barrier(index) < each.hi)
    return max(
        (
            round_of(each.hi)
            for each in owed
            if metric in ("retries", "contract_mismatch")
            or not (record := facts.record_of(each))
            or standing.outcome_at(facts, record, each, index) != "waiting"
        ),
        default=index,
    )


def _count_at(facts: Facts, index: int, metric: Metric) -> float:
    return facts.rounds[index].seen.metrics.get(metric, 0)


def _why_counted_again(facts: Facts, index: int, metric: Metric) -> str:
    sent = [each for each in facts.deliveries if each.lo < barrier(index)]
    retried = any(not each.in_turn for each in sent)
    reasons = {
        "the sync has other traffic": facts.setup.stack == "target",
        "a fault may have brought messages again": facts.barriers.had_fault(0, barrier(index)),
        "the topics were read again": any(each.reread for each in sent),
        "a sync counts its retries in its own way": metric == "retries",
        "a retried city may count each time": retried and metric == "contract_mismatch",
    }
    return next((why for why, holds in reasons.items() if holds), "")


def _last_action(facts: Facts, index: int, name: str | None = None) -> OperatorAction | None:
    done = (action for action in reversed(facts.actions) if action.lo < barrier(index))
    return next((action for action in done if name in (None, action.name)), None)


def _candidates(facts: Facts, index: int, expected: expect.ExpectCandidates) -> Iterator[Draft]:
    report = _last_action(facts, index, "reconcile")
    if report and report.result == "error":
        yield _unchecked("R13", f"the reconciliation report could not be had: {report.acted.detail}")
    elif report is None or report.result != "done":
        hint = "If closing the resync gives it, set actions.resync-close.gives_report = true."
        yield _unmet("R13", "there is no reconciliation report", shown=[report, hint])
    elif set(report.acted.candidates) != set(expected.records):
        both = expected.records, report.acted.candidates
        wrong = Difference("candidates", *(", ".join(map(" ".join, sorted(each))) or "none" for each in both))
        yield _unmet("R13", "the reconciliation report names other records", wrong, shown=[report])


def _action(facts: Facts, index: int, expected: expect.ExpectAction) -> Iterator[Draft]:
    last = _last_action(facts, index)
    if last is None or last.result != expected.result:
        wrong = Difference("result", expected.result, last.result if last else "no action")
        yield _unmet("R12", "the last action did not end as expected", wrong, shown=[last])


def _subscriber(facts: Facts, index: int, expected: expect.ExpectSubscriber) -> Iterator[Draft]:
    round, name = facts.rounds[index], f"subscriber {expected.name}"
    subscriber = next((each for each in round.subscribers if each.name == expected.name), None)
    if subscriber is None:
        yield _unmet("R10", f"there is no {name}")
        return
    if expected.equals_replica is not None:
        yield from _sees(facts, "replica", "R10", f"whether {name} equals the replica")
    gap = standing.subscriber_gap(facts, subscriber, index)
    found = asdict(subscriber) | {"equals_replica": gap is None}
    found["records"] = sum(map(len, subscriber.store.values()))
    wrong = differences({k: v for k, v in asdict(expected).items() if k in found and v is not None}, found)
    if wrong and not round.seen.flushed and all(difference.field != "state" for difference in wrong):
        setting = facts.setup.blind.get("outbox", "events were still on their way")
        yield _unchecked("R10", f"{name} may have read too early: {setting}", *wrong)
    elif wrong:
        shown = [f"It differs on {gap[0]}."] if gap else []
        yield _unmet("R10", f"{name} is not as the scenario expects", *wrong, shown=shown)


def _readers(facts: Facts, index: int, _: expect.ExpectNoTalentReaders) -> Iterator[Draft]:
    title, way_out = "that no downstream reads Talent was not checked", "or waive AC9 under [signoff.waive]"
    if not (readers := facts.rounds[index].talent_readers):
        setting = facts.setup.blind.get("groups")
        why = f"give {setting}" if setting else "let synclab describe the downstream groups"
        yield _unchecked("R10", f"{title}: {why}, {way_out}")
    for group, partitions in (readers or {}).items():
        if partitions is None:
            yield _unchecked(
                "R10", f"{title}: the group {group} has no member; mend its name, start it, {way_out}"
            )
        elif partitions:
            title = f"downstream group {group} reads Talent's topics"
            yield _unmet("R10", title, shown=[", ".join(partitions)])


_JUDGES: dict[type, Callable[[Facts, int, Any], Iterator[Draft]]] = {
    expect.ExpectRecord: _record,
    expect.ExpectMetric: _metric,
    expect.ExpectCandidates: _candidates,
    expect.ExpectAction: _action,
    expect.ExpectSubscriber: _subscriber,
    expect.ExpectNoTalentReaders: _readers,
}
