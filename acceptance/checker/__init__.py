"""The judge: holds a recorded history to the rules, knowing nothing of any implementation.

Theory of operation
-------------------
A history is a list of rounds: things done without waiting, then a barrier, then what was seen. Within a
round the sync may work in many orders, so the judge never computes one expected result. It asks of all that
was seen whether some legal order explains it. That takes three parts:

`inference/`   turns the history into facts. Each message gets a span of moments in which it could have
               taken effect (`timeline.py`). Each outgoing event is traced to the message or action that
               caused it, which gives each record its versions. Every other message is then accounted for:
               rejected, stale, a duplicate or lost. What fits nowhere is noted (`leftovers.py`).
`rules/`       has a file a rule. Each reads the facts, changes nothing, and yields what breaks its rule.
`catalogue.py` lists every check once, and alone decides between fail, note and inconclusive.

A sync may keep times less exactly than Talent. A run that fails is therefore judged again by each clock that
its events fit (`inference/clocks.py`), and the best judgement stands.

When a round does one thing no spans overlap, and the checks are exact. `model.py` stands beside all this:
it runs the rules one message at a time, to explain a dump, and no verdict rests on it.

One burst, worked through
-------------------------
One round sends four countries, and its barrier sees two events and a dead letter.

    sent  partition  id  CreatedAt  Alpha2        seen
    m1    0          no  :10        NO            event no at :10
    m2    0          no  :05        NO            event se at :20, with Alpha2 SE
    m3    1          se  :20        SE            dead letter about m4, ISO_CONFLICT
    m4    2          xx  :30        SE

All four spans end at the barrier, so only a shared partition puts one surely before another: m1 before m2.
The events equal m1 and m3, which are thereby `created`. m2 left nothing, but a newer version surely stood
before it: `skipped-stale`. Nothing orders m3 and m4, so `se` may have held SE when m4 came, the dead letter
has a reason, and m4 is a `conflict`. The round passes. It would also pass with an event of `xx` and a dead
letter about m3. With events of both, the two records surely hold SE at once, and R6 yields `code-shared`.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from acceptance.checker.findings import Findings
from acceptance.checker.inference import infer
from acceptance.checker.inference.facts import Facts
from acceptance.checker.records import Delivery
from acceptance.checker.rules import RULES
from acceptance.checker.rules.expectations import check_expectations
from acceptance.checker.timeline import barrier, round_of
from acceptance.checker.verdict import JudgedInput, Judgement, verdict_of
from simulator.core.expectations import ExpectMetric
from simulator.core.findings import Finding
from simulator.core.handbooks import KINDS, Kind
from simulator.core.history import History, Payload

__all__ = ["adding", "judge"]


def judge(history: History) -> Judgement:
    if history.findings is not None and not history.rounds:  # its case sent nothing that a history holds
        return adding(Judgement("pass", [], [], {}), history.findings)
    return adding(_judge_rounds(history), history.findings or ())


def adding(judgement: Judgement, findings: Sequence[Finding]) -> Judgement:
    together = [*judgement.findings, *findings]
    return replace(judgement, verdict=verdict_of(together), findings=together)


def _judge_rounds(history: History) -> Judgement:
    facts = infer(history)
    best = _judge(facts)
    # A coarser clock makes ties of times that differ, so which message an event came from is easily mistaken.
    for clock in facts.possible_clocks() if best.verdict == "fail" and not history.setup.strict else ():
        best = min(best, _judge(infer(history, clock)), key=_failures)
        if best.verdict != "fail":
            break
    return best


def _failures(judgement: Judgement) -> int:
    return sum(finding.severity == "fail" for finding in judgement.findings)


def _judge(facts: Facts) -> Judgement:
    found = Findings(facts.setup, facts.barriers.releases)
    for rule in RULES:
        found.add(rule(facts))
    found.add(check_expectations(facts, found.choices))
    findings = [_with_its_point(facts, each) for each in found.written(facts.barriers.last)]
    # A limit on a count may go unchecked. A scenario that expects nothing else has then tested nothing.
    unchecked = [each for each in findings if each.check == "not-checked"]
    expected = [each for round in facts.rounds for each in round.expectations]
    if len(unchecked) >= len(expected) and not any(
        type(it) is ExpectMetric and it.at_least for it in expected
    ):
        findings = [
            replace(each, severity="inconclusive") if each in unchecked else each for each in findings
        ]
    verdict = verdict_of(findings)
    last = facts.rounds[-1].seen if facts.rounds else None
    trailing = last is not None and not last.stuck and ("outbox" in facts.setup.blind or not last.flushed)
    inputs = [_judged_input(item) if isinstance(item, Delivery) else item for item in facts.inputs]
    replica = {kind: _replica(facts, kind) for kind in KINDS}
    return Judgement(
        verdict, findings, inputs, replica, trailing and found.may_be_late, found.unmet_lines, found.by_record
    )


def _with_its_point(facts: Facts, finding: Finding) -> Finding:
    """A failure names the last aimed fault that it may follow from. Its message may have been sent before that."""
    struck = facts.barriers.strikes if finding.severity == "fail" else []
    met = [words for index, words in struck if index <= (finding.round or 0)] or [it for _, it in struck[:1]]
    return replace(finding, title=f"{finding.title}: {met[-1]}") if met else finding


def _judged_input(delivery: Delivery) -> JudgedInput:
    event = delivery.event
    code = delivery.letters[-1].code if delivery.letters else None
    return JudgedInput(
        delivery.message, round_of(delivery.lo), event.kind, event.id, delivery.outcome, delivery.rule, code
    )


def _replica(facts: Facts, kind: Kind) -> dict[str, Payload]:
    closing = range(max(facts.barriers.last_look, 0), len(facts.rounds))
    fence = next((index for index in closing if facts.rounds[index].fence), len(facts.rounds))
    replica = {}
    for id, record in facts.records[kind].items():
        if "replica" in facts.setup.blind:
            known = record.caused_by(barrier(fence - 1))
            row = record.payload(known[-1].state) if known else None
        else:
            row = next((row for index, row in reversed(record.rows) if index < fence), None)
        if row is not None:
            replica[id] = row
    return replica
