"""What a check found. The checker makes most findings; a history keeps those that it could not make again."""

from typing import Literal

from msgspec import Struct

from simulator.core.handbooks import Kind

# A note is a difference on a † ruling, or something that was left unchecked by the target's choice.
Severity = Literal["fail", "inconclusive", "note"]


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
