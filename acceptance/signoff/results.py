"""From the cases of a sign-off to a result for each requirement, each part and the whole."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from acceptance.checker.verdict import Finding, Verdict, worst
from acceptance.harness.running import Run
from acceptance.signoff.requirements import REQUIREMENTS, Part, Requirement, meant, named, of_finding


class Case(NamedTuple):
    part: Part
    run: Run
    tested: Counter[str]  # how often it put each requirement to the test


class Objection(NamedTuple):
    """Why a case keeps a requirement from passing."""

    case: Case
    finding: Finding


@dataclass
class Row:
    requirement: Requirement
    tested: Counter[Part] = field(default_factory=Counter)
    objections: list[Objection] = field(default_factory=list)
    known_failures: list[str] = field(default_factory=list)
    waiver: str = ""
    due: bool = True  # False if its part was not run

    @property
    def verdict(self) -> Verdict | Literal["waived"]:
        """A waiver stands in for a test that could not be made, never for one that failed."""
        if any(objection.finding.severity == "fail" for objection in self.objections):
            return "fail"
        if self.tested.total() and not self.objections and self.due:
            return "pass"
        return "waived" if self.waiver else "inconclusive"

    @property
    def evidence(self) -> str:
        requirement, times = self.requirement, self.tested.total()
        if self.verdict == "waived":
            said = f"Waived: {self.waiver}"
        elif self.objections:
            first, *others = self.objections
            cases = len({id(objection.case) for objection in others} - {id(first.case)})
            said = first.finding.title + (f" (and in {cases} more cases)" if cases else "")
        elif not self.due:
            said = f"Not judged: the part `{requirement.part}` was not run to its end"
        elif times:
            parts = +self.tested
            where = " and ".join(parts) if len(parts) < 3 else f"{len(parts)} parts"
            said = f"Held for all {requirement.counted} ({times:,}), in {where}"
        else:
            said = f"Never tested: the run had no {requirement.counted}"
        return "; ".join(
            [said, *(f"known failure {ticket}" for ticket in dict.fromkeys(self.known_failures))]
        )


def _objections(run: Run) -> Iterator[tuple[str, Finding]]:
    """A case speaks for what it covers. A failure also speaks against the requirement that it breaks."""
    covered = [id for word in run.script.covers if (id := meant(word))]
    for finding in run.findings if run.verdict != "pass" and not run.not_applicable else ():
        if finding.severity == run.verdict:
            broken = finding.severity == "fail" or named(finding.rule) or not covered
            yield from (
                (id, finding) for id in dict.fromkeys([*covered, *[of_finding(finding)] * bool(broken)])
            )


@dataclass
class SignOff:
    waivers: Mapping[str, str] = field(default_factory=dict)
    cases: list[Case] = field(default_factory=list)
    seconds: dict[Part, float] = field(default_factory=dict)  # of each part that was begun
    finished: set[Part] = field(default_factory=set)

    def rows(self) -> list[Row]:
        rows = {
            id: Row(requirement, waiver=self.waivers.get(id, ""), due=requirement.part in self.finished)
            for id, requirement in REQUIREMENTS.items()
        }
        for case in self.cases:
            for id, finding in _objections(case.run):
                rows[id].objections.append(Objection(case, finding))
            for id, times in case.tested.items():
                rows[id].tested[case.part] += times
            for id in filter(None, map(meant, case.run.script.covers if case.run.failed_as_expected else ())):
                rows[id].known_failures.append(case.run.script.known_failure)
        for row in rows.values():
            inherited = (each for id in row.requirement.fails_with for each in rows[id].objections)
            row.objections += [each for each in inherited if each.finding.severity == "fail"]
            row.objections.sort(key=lambda objection: objection.finding.severity)
        return list(rows.values())

    def parts(self) -> dict[Part, Verdict]:
        """A part answers for its own cases, and for the requirements that it had to put to the test."""
        verdicts: dict[Part, list[Verdict]] = {part: ["pass"] for part in self.seconds}
        for row in self.rows():
            if row.verdict != "waived":
                for case, finding in row.objections:
                    verdicts[case.part].append("fail" if finding.severity == "fail" else "inconclusive")
                if row.due and not row.tested.total() and not row.objections:
                    verdicts[row.requirement.part].append("inconclusive")
        return {part: worst(each) for part, each in verdicts.items()}

    @property
    def verdict(self) -> Verdict:
        return worst(self.parts().values())
