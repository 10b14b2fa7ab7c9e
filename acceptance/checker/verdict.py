"""What the checker says about a history."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from simulator.core.handbooks import Kind, Outcome
from simulator.core.history import Payload
from simulator.core.messages import Message

Verdict = Literal["pass", "fail", "inconclusive"]
# A note is a difference on a † ruling, or something that was left unchecked by the target's choice.
Severity = Literal["fail", "inconclusive", "note"]
EXIT_CODE: dict[Verdict, int] = {"pass": 0, "fail": 1, "inconclusive": 3}


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """Nothing judged is not a pass."""
    found = set(verdicts)
    if "fail" in found:
        return "fail"
    return "pass" if found == {"pass"} else "inconclusive"


class Difference(Struct, frozen=True):
    field: str
    expected: str
    found: str


class Finding(Struct, frozen=True):
    severity: Severity
    check: str  # its name in the catalogue, such as "stale-applied"
    rule: str  # "R4"
    title: str  # "an older event rolled country NO back"
    evidence: tuple[str, ...] = ()  # the messages involved, a line each, oldest first
    differences: tuple[Difference, ...] = ()
    record: tuple[Kind, str] | None = None
    round: int | None = None

    def lines(self, label: str) -> list[str]:
        """The title with its rule, then the evidence, then expected against found."""
        word = "failed" if self.severity == "fail" else self.severity
        rule = f" (rule {self.rule})" if self.rule else ""
        return [
            f"{label} {word}: {self.title}{rule}",
            *(f"  {line}" for evidence in self.evidence for line in evidence.split("\n")),
            *(f"  {each.field}: expected {each.expected}, found {each.found}" for each in self.differences),
        ]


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


class Judgement(Struct):
    verdict: Verdict
    findings: list[Finding]
    judged_inputs: list[JudgedInput]  # one per input, in the order sent, fences aside
    replica: dict[Kind, dict[str, Payload]]  # as seen before any fence; from outgoing events if unseen
    owed: bool = False  # a failure is only an output that may still come, as the outbox is unseen
    unmet_lines: set[int] = set()  # of every expectation that failed; `findings` holds only the first few
