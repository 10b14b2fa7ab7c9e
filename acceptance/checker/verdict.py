"""What the checker says about a history."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from msgspec import Struct

from acceptance.checker.catalogue import Changes
from simulator.core.findings import Finding, Severity
from simulator.core.handbooks import Kind, Outcome
from simulator.core.history import Payload
from simulator.core.messages import Message

Verdict = Literal["pass", "fail", "inconclusive"]
EXIT_CODE: dict[Verdict, int] = {"pass": 0, "fail": 1, "inconclusive": 3}


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """Nothing judged is not a pass."""
    found = set(verdicts)
    if "fail" in found:
        return "fail"
    return "pass" if found == {"pass"} else "inconclusive"


def verdict_of(findings: Iterable[Finding]) -> Verdict:
    return worst(["pass", *(finding.severity for finding in findings if finding.severity != "note")])


class JudgedInput(Struct, gc=False):
    """What became of one input."""

    message: Message
    round: int
    kind: Kind | None  # None for a topic that is never consumed
    id: str | None
    # In a burst a skipped message is "superseded" when a newer one stands and the order cannot be known.
    outcome: Outcome | Literal["superseded", "lost", "ignored", "unknown"]
    rule: str
    code: str | None = None  # of its dead letter


class Cause(NamedTuple):
    """A finding, without its evidence."""

    severity: Severity
    check: str
    changes: Changes | None


CausesByRecord = dict[tuple[Kind, str] | None, set[Cause]]


class Judgement(Struct):
    verdict: Verdict
    findings: list[Finding]
    judged_inputs: list[JudgedInput]  # one per input, in the order sent, fences aside
    replica: dict[Kind, dict[str, Payload]]  # as seen before any fence; from outgoing events if unseen
    owed: bool = False  # a failure is only an output that may still come, as the outbox is unseen
    unmet_lines: set[int] = set()  # of every expectation that failed; `findings` holds only the first few
    by_record: CausesByRecord = {}  # of every finding too
