"""What every report is written from, so that they cannot disagree."""

from dataclasses import dataclass
from pathlib import Path

from acceptance.checker.verdict import Finding, Verdict, worst
from acceptance.harness.criteria import CRITERIA
from acceptance.harness.running import Run
from simulator.core.history import Setup


@dataclass(frozen=True)
class Case:
    run: Run
    history_file: Path
    history_sha256: str
    again: str  # the command that repeats it

    @property
    def name(self) -> str:
        return self.run.history.name

    @property
    def verdict(self) -> Verdict:
        return self.run.judgement.verdict

    @property
    def seconds(self) -> float:
        rounds = self.run.history.rounds
        return rounds[-1].ended if rounds else 0

    def findings(self, severity: str) -> list[Finding]:
        return [finding for finding in self.run.judgement.findings if finding.severity == severity]


@dataclass(frozen=True)
class Section:
    criterion: str | None  # None for scenarios that were run for their own sake
    cases: list[Case]

    @property
    def title(self) -> str:
        return CRITERIA[self.criterion].title if self.criterion else "Scenarios"

    @property
    def rules(self) -> str:
        return ", ".join(CRITERIA[self.criterion].rules) if self.criterion else ""

    @property
    def verdict(self) -> Verdict:
        return worst(case.verdict for case in self.cases)

    @property
    def passed(self) -> int:
        return sum(case.verdict == "pass" for case in self.cases)


@dataclass(frozen=True)
class Report:
    sections: list[Section]
    folder: Path
    seed: int
    command: str

    @property
    def cases(self) -> list[Case]:
        return [case for section in self.sections for case in section.cases]

    @property
    def setup(self) -> Setup:
        return self.cases[0].run.history.setup

    @property
    def verdict(self) -> Verdict:
        return worst(section.verdict for section in self.sections)

    @property
    def by_criterion(self) -> bool:
        return self.sections[0].criterion is not None

    @property
    def tally(self) -> str:
        """Such as "8/9 criteria pass, 1 failed"."""
        verdicts = [part.verdict for part in (self.sections if self.by_criterion else self.cases)]
        counted = "criteria" if self.by_criterion else "scenarios"
        parts = [f"{verdicts.count('pass')}/{len(verdicts)} {counted} pass"]
        for verdict, word in (("fail", "failed"), ("inconclusive", "inconclusive")):
            if count := sum(found == verdict for found in verdicts):
                parts.append(f"{count} {word}")
        return ", ".join(parts)
