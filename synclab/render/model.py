"""What every report is written from, so that they cannot disagree."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from acceptance.checker.verdict import Finding, Verdict, worst
from acceptance.engine.criteria import CRITERIA
from acceptance.engine.running import Run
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
        return self.run.verdict

    @property
    def setup(self) -> Setup:
        return self.run.history.setup

    def findings(self, severity: str) -> list[Finding]:
        return [finding for finding in self.run.findings if finding.severity == severity]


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
        return worst(case.verdict for case in self.applicable)

    @property
    def applicable(self) -> list[Case]:
        return [case for case in self.cases if case.run.counts]

    @property
    def passed(self) -> int:
        return sum(case.verdict == "pass" for case in self.cases)

    @property
    def score(self) -> str:
        """Such as "2/2 cases, 1 waived"."""
        others = Counter(case.run.status for case in self.cases if not case.run.counts)
        parts = [f"{count} {word}" for word, count in others.items() if count]
        return ", ".join([f"{self.passed}/{len(self.applicable)} cases", *parts])


@dataclass(frozen=True)
class Report:
    sections: list[Section]
    folder: Path
    seed: int
    command: str

    @property
    def cases(self) -> list[Case]:
        return [case for section in self.sections for case in section.cases]

    def about(self, fact: Callable[[Setup], str]) -> str:
        """Histories that are judged again may be of several syncs, and each keeps its own."""
        return ", ".join(dict.fromkeys(fact(case.setup) for case in self.cases))

    @property
    def sync(self) -> str:
        return self.about(lambda setup: setup.sync)

    @property
    def stack(self) -> str:
        return self.about(lambda setup: setup.stack)

    def whose(self, case: Case) -> str:
        """Nothing, unless the cases differ in it."""
        kinds = {(each.setup.sync, each.setup.stack, each.setup.strict) for each in self.cases}
        return (
            f"{case.setup.sync} on {case.setup.stack}, held to {held_to(case.setup)}"
            if len(kinds) > 1
            else ""
        )

    @property
    def verdict(self) -> Verdict:
        return worst(section.verdict for section in self.sections)

    @property
    def by_criterion(self) -> bool:
        return self.sections[0].criterion is not None

    @property
    def tally(self) -> str:
        """Such as "8/9 criteria pass, 1 failed"."""
        words = (
            [each.verdict for each in self.sections]
            if self.by_criterion
            else [case.run.status for case in self.cases]
        )
        counts = Counter(words)
        others = {"fail": "failed", "inconclusive": "inconclusive", "expected failure": "failed as expected"}
        others["waived"] = "waived"
        others["not applicable"] = "not applicable"
        parts = [f"{counts['pass']}/{len(words)} {'criteria' if self.by_criterion else 'scenarios'} pass"]
        return ", ".join(parts + [f"{counts[word]} {said}" for word, said in others.items() if counts[word]])


def held_to(setup: Setup) -> str:
    return "the use case and the reference's own choices" if setup.strict else "the use case only"
