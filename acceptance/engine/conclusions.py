"""What runs come to, taken together, and whether a failure may be the test's own."""

from collections.abc import Iterable

from acceptance.checker.catalogue import CHECKS
from acceptance.checker.verdict import Verdict, worst
from acceptance.engine.running import Run


def verdict_of_runs(*groups: Iterable[Run]) -> Verdict:
    """Each group, such as a criterion, needs a run that counts."""
    return worst(worst(run.verdict for run in runs if run.counts) for runs in groups)


def rests_on_a_clock(run: Run) -> bool:
    """It did not pass, but only because of how long something took."""
    reasons = [CHECKS.get(each.check) for each in run.judgement.findings if each.severity != "note"]
    return bool(reasons) and all(check and check.timed for check in reasons)


def unmet_alone(run: Run) -> list[int]:
    """The lines of the expectations that failed a run in which no rule was broken."""
    failed = {finding.check for finding in run.findings if finding.severity == "fail"}
    if run.verdict != "fail" or failed != {"expectation"}:
        return []
    return sorted(run.judgement.unmet_lines - {0})
