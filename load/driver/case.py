"""A load run as a case for the engine, at the rate and the lag that a target file agrees."""

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from acceptance.engine.case import Case
from acceptance.engine.running import Run, without_traffic
from load.driver.gates import Gates, read_lag_limits
from load.driver.histogram import PERCENTILES, Percentiles
from load.driver.result import Result
from load.driver.trial import Trial, run_trial
from load.worker.plan import LoadShape, read_plan
from scenarios.script import Script
from simulator.core.errors import InputError, UserError
from simulator.core.findings import Finding
from simulator.core.rig import Worlds
from simulator.target import Target
from simulator.target.settings import SignOffSettings

# A city without its country may rightly hold up its partition, which says nothing of speed.
_PROFILE = "clean"
# The lag of an earlier run of the case with that name, by percentile, or why there is none.
EarlierLag = Callable[[str], Mapping[str, float] | str]


def read_trial(target: Target | None, seed: int) -> Trial:
    asked = target.settings.signoff if target else SignOffSettings()
    try:
        plan = read_plan(asked.rate, str(asked.duration), None, LoadShape.steady, _PROFILE, seed)
        return Trial(
            plan, Gates(read_lag_limits([asked.max_lag] if isinstance(asked.max_lag, str) else asked.max_lag))
        )
    except UserError as error:
        assert target  # the defaults are sound
        raise InputError(
            str(error).replace("--", "").replace("max-lag", "max_lag"), target.file, field="signoff"
        ) from None


def load_case(
    trial: Trial, log: Path, keep_history: Callable[[bytes], object], earlier: EarlierLag | None = None
) -> Case:
    plan, unmet = trial.plan, []
    name = f"{plan.rate:,.10g} events a second for {plan.duration:g} s"
    lag = earlier(name) if earlier else None
    if isinstance(lag, str):
        unmet.append(
            Finding("inconclusive", "not-checked", "load", f"lag is not held to the baseline: {lag}")
        )
    elif lag:
        before = Percentiles(0, *map(lag.get, PERCENTILES))
        baseline = Result(plan=plan, scheduled=0, sent=0, lost=0, lag_ms=before)
        trial = replace(trial, gates=replace(trial.gates, baseline=baseline))
    play = partial(_play, trial, log, keep_history, unmet)
    return Case(
        Script(name, (), plan.seed, covers=("load",)), "load", needs=("timings",), alone=True, play=play
    )


def _play(
    trial: Trial,
    log: Path,
    keep_history: Callable[[bytes], object],
    unmet: list[Finding],
    case: Case,
    worlds: Worlds,
) -> Iterator[Run]:
    began = time.monotonic()
    result = run_trial(worlds, trial, log, lambda _: None, keep_history)
    missed = [
        Finding(check.verdict, "load-gate", "load", f"{check.name}: {check.detail}")
        for check in result.checks
        if check.verdict != "pass" and check.name != "correctness"
    ]
    lags = (f"{check.name} {check.detail}" for check in result.checks if check.name.startswith("lag"))
    script = Script(", ".join([case.script.name, *lags]), (), case.script.seed, covers=case.script.covers)
    yield replace(
        without_traffic(script, worlds.setup, [*result.findings, *missed, *unmet]),
        seconds=time.monotonic() - began,
        tested={"load": result.sent},
        lag_ms={name: lag for name in PERCENTILES if (lag := result.lag_ms.at(name)) is not None},
    )
