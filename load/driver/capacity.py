"""The search for the highest rate that passes the gates."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from msgspec.structs import replace

from acceptance.checker.verdict import Verdict
from acceptance.compare.figures import CAPACITY
from acceptance.compare.saved import SavedRun
from load.driver.result import Result
from load.worker.plan import Plan

MOST_TRIALS = 12
PRECISION = 1.1
_FEWEST_EVENTS = 100  # that a 99th percentile needs


@dataclass(frozen=True)
class Capacity:
    verdict: Verdict
    rate: float | None  # the highest that held
    summary: str
    trials: list[Result]
    shown: Result  # the trial that best explains the verdict


def needed_rate(least: float | None, baseline: SavedRun | None) -> float | None:
    earlier = baseline and math.ceil(CAPACITY.limit(baseline.figures["capacity"].value))
    return max(least or 0, earlier or 0) or None


def find_capacity(run: Callable[[Plan], Result], first: Plan, needed: float | None = None) -> Capacity:
    """The rate that is `needed` is tried first, and alone decides between pass and fail."""
    if needed is None:
        return _search(run, first)
    found = _search(run, replace(first, rate=needed))
    verdict = found.trials[0].verdict if found.rate else found.verdict
    summary = f"{found.summary}; {needed:,.10g} are needed"
    return Capacity(
        verdict,
        found.rate,
        summary,
        found.trials,
        found.shown if verdict == "pass" or not found.rate else found.trials[0],
    )


def _search(run: Callable[[Plan], Result], first: Plan) -> Capacity:
    """Double or halve the rate until one holds and one does not, then narrow the gap to a tenth."""
    least = _FEWEST_EVENTS / first.duration
    trials: list[Result] = []
    held: Result | None = None
    missed: Result | None = None
    rate: float | None = first.rate
    while rate is not None and len(trials) < MOST_TRIALS:
        trial = run(replace(first, rate=rate))
        trials.append(trial)
        if any(check.verdict == "fail" and check.name in ("correctness", "loss") for check in trial.checks):
            return Capacity("fail", None, f"the sync went wrong at {rate:,.10g} events/s", trials, trial)
        if trial.verdict == "pass":
            held = trial
        else:
            missed = trial
        rate = _next_rate(held, missed, least)

    if held is None:
        last = trials[-1]
        return Capacity(
            last.verdict, None, f"no rate held, down to {last.plan.rate:,.10g} events/s", trials, last
        )
    best = held.plan.rate
    # A trial that the harness spoiled bounds the search, but says nothing of the sync.
    failed = min((trial.plan.rate for trial in trials if trial.verdict == "fail"), default=None)
    if failed is None:
        summary = f"at least {best:,.10g} events/s hold; no higher rate could be measured"
        return Capacity("inconclusive", best, summary, trials, held)
    return Capacity("pass", best, f"{best:,.10g} events/s hold, and {failed:,.10g} do not", trials, held)


def _next_rate(held: Result | None, missed: Result | None, least: float) -> float | None:
    if held and missed:
        low, high = held.plan.rate, missed.plan.rate
        middle = round(math.sqrt(low * high))
        return middle if high > low * PRECISION and low < middle < high else None
    if held:
        return held.plan.rate * 2
    return missed.plan.rate // 2 if missed and missed.plan.rate // 2 >= least else None
