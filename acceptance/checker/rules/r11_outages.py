"""R11: the sync goes on through anything, and an outage dead-letters nothing. What it loses is found by R10."""

from collections.abc import Iterator

from acceptance.checker.findings import Draft, Objection
from acceptance.checker.inference.facts import Facts
from acceptance.checker.records import Delivery, Letter
from acceptance.checker.timeline import Span, barrier


def check(facts: Facts) -> Iterator[Draft]:
    end, looks = barrier(max(facts.barriers.last, 0)), [round.seen for round in facts.rounds]
    if stuck := next((seen for seen in looks if seen.stuck), None):
        first, *evidence = stuck.stuck.splitlines()
        rule = "R11" if facts.barriers.outage(end, end) else "R5" if stuck.any_waiting else "R10"
        yield Draft("stuck", f"the sync got stuck: {first}", end, None, evidence, rule=rule)
    elif not any(seen.published or seen.rows or seen.checkpoints or seen.any_waiting for seen in looks):
        title = "the sync showed no sign of life: it published and stored nothing"
        yield Draft("no-sign-of-life", title, end, rule="R10")


def rejected_in_outage(facts: Facts, delivery: Delivery, letter: Letter, span: Span) -> Objection | None:
    if facts.barriers.outage(delivery.lo, letter.seen):
        return Objection("rejected-in-outage", "an outage is no reason to reject a message")
    return None
