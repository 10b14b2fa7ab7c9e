"""From measurements to a verdict: what a release must meet, and when the harness cannot tell."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import asdict

from acceptance.checker.verdict import Verdict
from acceptance.compare.changes import changes_of, why_apart
from acceptance.compare.figures import LAG
from acceptance.compare.saved import COMPARED, SavedRun, as_saved, load_conditions, read_run
from load.driver.faults import TimedFault, seconds_in_force
from load.driver.histogram import PERCENTILES, Percentile
from load.driver.result import GateResult, Result
from load.worker.plan import Plan, read_seconds
from simulator.core.errors import InputError, UserError
from simulator.core.findings import Finding
from simulator.target import Target
from simulator.target.settings import SignOffSettings

# The generator and the observer kept up if 99% of the events waited no longer than this for each.
SLACK_MS = 100
# A sync that was held up publishes thousands of events at once. Reading them may take this share of their lag.
OBSERVER_SHARE = 0.1


@dataclass(frozen=True)
class Gates:
    lag_ms: dict[Percentile, float] = field(default_factory=dict)
    lost: int = 0
    baseline: SavedRun | None = None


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


def usual_lag_limits(target: Target | None, faults: Sequence[TimedFault] = ()) -> dict[Percentile, float]:
    """Those of a sign-off. A right sync does nothing during a fault, nor until a lost member's session ends."""
    asked = (target.settings.signoff if target else SignOffSettings()).max_lag
    try:
        limits = read_lag_limits([asked] if isinstance(asked, str) else asked)
    except UserError as error:
        assert target  # the default is sound
        problem = str(error).removeprefix("--max-lag").lstrip(": ")
        raise InputError(problem, target.file, field="signoff.max_lag") from None
    excused = seconds_in_force(faults) + target.session_seconds if target and faults else 0
    return {percentile: limit + excused * 1000 for percentile, limit in limits.items()}


def read_baseline(
    path: Path,
    plan: Plan,
    place: Mapping[str, str],
    faults: Sequence[TimedFault] = (),
    search_holds: Mapping[Percentile, float] | None = None,
) -> SavedRun:
    """Refuses a run that cannot be compared with the one that is planned. A search names its lag limits."""
    baseline = read_run(path, "the baseline", "load --find-capacity" if search_holds else "load")
    if search_holds and not baseline.figures["capacity"].value:
        raise InputError("it holds no capacity: give the result of a search that found one", path)
    asked = load_conditions(plan, (it for _, it in faults), (at for at, _ in faults), search_holds or {})
    if why := why_apart("capacity" if search_holds else "lag p99", baseline, {**place, **asked}):
        raise InputError(f"this cannot serve as a baseline: {why}", path)
    return baseline


def apply_gates(result: Result, gates: Gates, lost_records: Collection[object]) -> list[GateResult]:
    """`lost_records` are those of the lost events, whose findings the loss gate answers for."""
    pace = _pace(result)
    within = result.lost <= gates.lost
    findings = [found for found in result.findings if not (within and found.record in lost_records)]
    checks = [
        _correctness(findings),
        GateResult("loss", "pass" if within else "fail", f"{result.lost:,} lost, {gates.lost:,} allowed"),
        pace,
        *_cut_short(result),
        *(_lag(percentile, limit, result, pace) for percentile, limit in gates.lag_ms.items()),
        *(
            GateResult("fault", "inconclusive", f"{injected.fault.name} was not done: {injected.unavailable}")
            for injected in result.faults
            if injected.unavailable
        ),
    ]
    return [*checks, *(_beside(gates.baseline, result, checks) if gates.baseline else ())]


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


def _beside(baseline: SavedRun, result: Result, checks: list[GateResult]) -> Iterator[GateResult]:
    now = as_saved({**asdict(result), "checks": checks}, "this run", "load")
    for it in changes_of(now, [baseline]).figures:
        if it.measure is LAG:
            held = "" if it.before is None else f"{it.value:,.1f} ms, {LAG.limit(it.before):,.1f} ms allowed"
            detail = ", but ".join(filter(None, (held, it.why)))
            yield GateResult(it.name.replace("lag", "baseline"), it.verdict, detail)


def _lag(percentile: Percentile, limit: float, result: Result, pace: GateResult) -> GateResult:
    name = f"lag {percentile}"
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
