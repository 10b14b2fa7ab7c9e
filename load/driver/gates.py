"""From measurements to a verdict: what a release must meet, and when the harness cannot tell."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from acceptance.checker.verdict import Verdict
from acceptance.engine.lag import COMPARED, allowed_lag
from load.driver.faults import TimedFault, seconds_in_force
from load.driver.histogram import PERCENTILES, Percentile, Percentiles
from load.driver.result import GateResult, Result, read_result
from load.worker.plan import Plan, read_seconds
from simulator.core.errors import InputError, UserError
from simulator.core.findings import Finding
from simulator.target import Target

# The generator and the observer kept up if 99% of the events waited no longer than this for each.
SLACK_MS = 100
# A sync that was held up publishes thousands of events at once. Reading them may take this share of their lag.
OBSERVER_SHARE = 0.1


@dataclass(frozen=True)
class Gates:
    lag_ms: dict[Percentile, float] = field(default_factory=dict)
    lost: int = 0
    baseline: Result | None = None


def read_lag_limits(texts: Iterable[str]) -> dict[Percentile, float]:
    """Each is like `p99=250ms`."""
    limits = {}
    for text in texts:
        name, _, limit = text.partition("=")
        percentile = next((known for known in PERCENTILES if known == name.strip().lower()), None)
        if percentile is None or not limit:
            raise UserError(f"--max-lag {text!r}: write it like p99=250ms, with {', '.join(PERCENTILES)}")
        if not limit.rstrip()[-1:].isalpha():
            raise UserError(f"--max-lag {text!r}: give the unit, as in 250ms or 2s")
        limits[percentile] = read_seconds("--max-lag", limit) * 1000
    return limits


def usual_lag_limits(target: Target, faults: Sequence[TimedFault]) -> dict[Percentile, float]:
    """Those of a sign-off. A right sync does nothing during a fault, nor until a lost member's session ends."""
    asked = target.settings.signoff.max_lag
    try:
        limits = read_lag_limits([asked] if isinstance(asked, str) else asked)
    except UserError as error:
        problem = str(error).removeprefix("--max-lag").lstrip(": ")
        raise InputError(problem, target.file, field="signoff.max_lag") from None
    excused = seconds_in_force(faults) + target.session_seconds if faults else 0
    return {percentile: limit + excused * 1000 for percentile, limit in limits.items()}


def read_baseline(path: Path, plan: Plan, *, of_a_search: bool = False) -> Result:
    """Refuses a run that cannot be compared with this one."""
    baseline = read_result(path)
    if of_a_search and baseline.capacity is None:
        raise InputError("it holds no capacity: give the result of a --find-capacity that found one", path)
    for name in ("shape", "profile") if of_a_search else ("rate", "shape", "profile"):
        before, now = getattr(baseline.plan, name), getattr(plan, name)
        if before != now:
            problem = f"the baseline ran with {before}, and this run has {now}: give both the same --{name}"
            raise InputError(problem, path)
    pace = _pace(baseline)
    if pace.verdict != "pass":
        raise InputError(f"its lag cannot serve as a baseline: {pace.detail}", path)
    return baseline


def apply_gates(result: Result, gates: Gates, lost_records: Collection[object]) -> list[GateResult]:
    """`lost_records` are those of the lost events, whose findings the loss gate answers for."""
    pace = _pace(result)
    within = result.lost <= gates.lost
    findings = [found for found in result.findings if not (within and found.record in lost_records)]
    return [
        _correctness(findings),
        GateResult("loss", "pass" if within else "fail", f"{result.lost:,} lost, {gates.lost:,} allowed"),
        pace,
        *_cut_short(result),
        *(_lag(name, percentile, limit, result, pace) for name, percentile, limit in _limits(gates)),
        *(
            GateResult("fault", "inconclusive", f"{injected.fault.name} was not done: {injected.unavailable}")
            for injected in result.faults
            if injected.unavailable
        ),
    ]


def _cut_short(result: Result) -> Iterator[GateResult]:
    if result.stopped_at is not None and result.sent < result.scheduled:
        detail = f"stopped after {result.stopped_at:,.0f} s of {result.plan.duration:,g}; all that was sent is judged"
        yield GateResult("duration", "inconclusive", detail)


def _correctness(findings: list[Finding]) -> GateResult:
    severities: tuple[Verdict, ...] = ("fail", "inconclusive")
    for severity in severities:
        if found := [finding for finding in findings if finding.severity == severity]:
            more = f", and {len(found) - 1} more" if found[1:] else ""
            return GateResult("correctness", severity, f"{found[0].title} (rule {found[0].rule}){more}")
    return GateResult("correctness", "pass", "the checker found nothing wrong")


def _pace(result: Result) -> GateResult:
    troubles = list(result.troubles)
    if result.sent < result.scheduled and result.stopped_at is None:
        troubles.append(f"only {result.sent:,} of {result.scheduled:,} events were sent")
    for part, delays, share in (
        ("sending", result.generator_delay_ms, 0),
        ("reading", result.observer_delay_ms, OBSERVER_SHARE),
    ):
        for percentile in reversed(COMPARED):
            delay, lag = delays.at(percentile) or 0, result.lag_ms.at(percentile) or 0
            if delay > max(SLACK_MS, lag * share):
                waited = f"{100 - PERCENTILES[percentile]}% of events waited {delay:,.0f} ms for it"
                troubles.append(f"synclab could not keep up with {part}: {waited}")
                break
    if result.untimed > result.lag_ms.count / 100:
        troubles.append(f"synclab did not time {result.untimed:,} applied events")
    if not result.lag_ms.count:
        troubles.append("no event after the warm-up was timed")
    if troubles:
        return GateResult("harness", "inconclusive", "; ".join(troubles))
    return GateResult("harness", "pass", "synclab kept up with sending and with reading")


def _limits(gates: Gates) -> Iterator[tuple[str, Percentile, float]]:
    for percentile, limit in gates.lag_ms.items():
        yield f"lag {percentile}", percentile, limit
    before = gates.baseline.lag_ms if gates.baseline else Percentiles()
    for percentile in COMPARED:
        if (earlier := before.at(percentile)) is not None:
            yield f"baseline {percentile}", percentile, allowed_lag(earlier)


def _lag(name: str, percentile: Percentile, limit: float, result: Result, pace: GateResult) -> GateResult:
    lag = result.lag_ms.at(percentile)
    if lag is None:
        return GateResult(name, "inconclusive", "nothing was timed")
    detail = f"{lag:,.1f} ms, {limit:,.1f} ms allowed"
    if pace.verdict != "pass":
        return GateResult(name, "inconclusive", f"{detail}, but the load was not as asked")
    if lag <= limit:
        return GateResult(name, "pass", detail)
    own = sum(delay.at(percentile) or 0 for delay in (result.generator_delay_ms, result.observer_delay_ms))
    if lag - own <= limit:
        return GateResult(
            name, "inconclusive", f"{detail}, but up to {own:,.1f} ms of it is the harness's own"
        )
    return GateResult(name, "fail", detail)
