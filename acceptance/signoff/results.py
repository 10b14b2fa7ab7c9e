"""From the cases of a sign-off to a result for each requirement, each part and the whole."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from acceptance.checker.verdict import Verdict, worst
from acceptance.engine.case import Case
from acceptance.engine.running import Run
from acceptance.engine.strikes import points_struck
from acceptance.signoff.evidence import times_tested
from acceptance.signoff.requirements import (
    REQUIREMENTS,
    USUAL_PARTS,
    Part,
    Requirement,
    meant,
    named,
    of_finding,
)
from simulator.core.findings import Finding


class Reason(NamedTuple):
    """Why a run keeps a requirement from passing."""

    run: Run
    finding: Finding


@dataclass
class RequirementResult:
    requirement: Requirement
    tested: Counter[str] = field(default_factory=Counter)
    reasons: list[Reason] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    waiver: str = ""
    due: bool = True  # False if its part was not run

    @property
    def verdict(self) -> Verdict | Literal["waived"]:
        """A waiver stands in for a test that could not be made, never for one that failed."""
        if any(reason.finding.severity == "fail" for reason in self.reasons):
            return "fail"
        if self.tested.total() and not self.reasons and self.due:
            return "pass"
        return "waived" if self.waiver else "inconclusive"

    @property
    def evidence(self) -> str:
        requirement, times = self.requirement, self.tested.total()
        if self.verdict == "waived":
            said = f"Waived: {self.waiver}"
        elif self.reasons:
            first, *others = self.reasons
            cases = len({id(reason.run) for reason in others} - {id(first.run)})
            said = first.finding.title + (f" (and in {cases} more case{'s' * (cases > 1)})" if cases else "")
        elif not self.due:
            said = f"Not judged: the part `{requirement.part}` was not run to its end"
        elif times:
            parts = +self.tested
            where = " and ".join(parts) if len(parts) < 3 else f"{len(parts)} parts"
            said = f"Held for all {requirement.counted} ({times:,}), in {where}"
        else:
            said = f"Never tested: the run had no {requirement.counted}"
            said += f"; {requirement.if_untested}" * bool(requirement.if_untested)
        return "; ".join([said, *dict.fromkeys(self.remarks)])


def _reasons(run: Run) -> Iterator[tuple[str, Finding]]:
    """A case speaks for what it covers. A failure also speaks against the requirement that it breaks."""
    covered = [id for word in run.script.covers if (id := meant(word))]
    for finding in run.findings if run.verdict != "pass" and run.counts else ():
        if finding.severity != "note":
            broken = finding.severity == "fail" or named(finding.rule) or not covered
            yield from (
                (id, finding) for id in dict.fromkeys([*covered, *[of_finding(finding)] * bool(broken)])
            )


class SignOff:
    def __init__(
        self,
        waivers: Mapping[str, str],
        cases: Sequence[Case],
        own: Collection[Path] = (),
        whole: Sequence[Part] = USUAL_PARTS,
    ) -> None:
        """`own` are the files of the team's scenarios, and `whole` the parts that it would have with no `--only`."""
        self._waivers, self._cases, self._own, self._whole = waivers, cases, own, whole
        self._ended: dict[int, list[tuple[Run, Counter[str]]]] = {}  # by the id of the case
        self.elapsed = 0.0  # seconds, by the clock

    def add(self, case: Case, runs: Sequence[Run]) -> None:
        self._ended[id(case)] = [(run, times_tested(run, own=case.file in self._own)) for run in runs]

    def _counted(self) -> list[tuple[Run, Counter[str]]]:
        return [pair for case in self._cases for pair in self._ended.get(id(case), ())]

    @property
    def runs(self) -> list[Run]:
        return [run for run, _ in self._counted()]

    @property
    def finished(self) -> set[str]:
        """The parts that ran to their end."""
        return {case.part for case in self._cases} - {
            it.part for it in self._cases if id(it) not in self._ended
        }

    @property
    def left_out(self) -> list[Part]:
        return [part for part in self._whole if part not in self.finished]

    @property
    def incomplete(self) -> bool:
        """Only a whole sign-off is called a pass."""
        return bool(self.left_out) and self.verdict == "pass"

    @property
    def seconds(self) -> dict[str, float]:
        """Of each part that was begun: the sum of its runs, which may have gone side by side."""
        seconds: dict[str, float] = {}
        for run in self.runs:
            seconds[run.part] = seconds.get(run.part, 0) + run.seconds
        return seconds

    def rows(self) -> list[RequirementResult]:
        finished = self.finished
        rows = {
            id: RequirementResult(
                requirement, waiver=self._waivers.get(id, ""), due=requirement.part in finished
            )
            for id, requirement in REQUIREMENTS.items()
        }
        for run, tested in self._counted():
            for id, finding in _reasons(run):
                rows[id].reasons.append(Reason(run, finding))
            for id, times in tested.items():
                rows[id].tested[run.part] += times
            rows["rollback"].remarks += [it.title for it in run.findings if it.check == "rollback-refused"]
            for id in filter(None, map(meant, run.script.covers)):
                if run.failed_as_expected:
                    rows[id].remarks.append(f"known failure {run.script.known_failure}")
                elif run.waiver and run.file:
                    rows[id].remarks.append(f"{run.file.stem} is waived: {run.waiver}")
        for id, row in rows.items():
            aimed = [
                {it: end for it, end in run.strikes.items() if it.requirement == id} for run in self.runs
            ]
            row.remarks[:0] = [points_struck(*aimed)] if any(aimed) else []
            inherited = (each for id in row.requirement.fails_with for each in rows[id].reasons)
            row.reasons += [each for each in inherited if each.finding.severity == "fail"]
            row.reasons.sort(key=lambda reason: reason.finding.severity)
        # Of the other parts' requirements, only those are shown that a case here speaks against.
        return [row for row in rows.values() if row.requirement.part in self._whole or row.reasons]

    def parts(self) -> dict[str, Verdict]:
        """A part answers for its own cases, and for the requirements that it had to put to the test."""
        finished = self.finished
        verdicts: dict[str, list[Verdict]] = {
            part: ["pass" if part in finished else "inconclusive"] for part in self.seconds
        }
        for row in self.rows():
            if row.verdict != "waived":
                for run, finding in row.reasons:
                    verdicts[run.part].append("fail" if finding.severity == "fail" else "inconclusive")
                if row.due and not row.tested.total() and not row.reasons:
                    verdicts[row.requirement.part].append("inconclusive")
        return {part: worst(each) for part, each in verdicts.items()}

    @property
    def verdict(self) -> Verdict:
        return worst(self.parts().values())
