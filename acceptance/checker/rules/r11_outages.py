"""R11: an outage dead-letters nothing. What it loses, or leaves stuck, is found by R10."""

from acceptance.checker.findings import Objection
from acceptance.checker.inference.facts import Facts
from acceptance.checker.timeline import Delivery, Letter, Span


def rejected_in_outage(facts: Facts, delivery: Delivery, letter: Letter, span: Span) -> Objection | None:
    if facts.barriers.outage(delivery.lo, letter.seen):
        return Objection("rejected-in-outage", "an outage is no reason to reject a message")
    return None
