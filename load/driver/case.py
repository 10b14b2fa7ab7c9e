"""A load run as a case for the engine, at the rate and the lag that a target file agrees."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from acceptance.compare.saved import SavedRun
from acceptance.engine.case import Case
from acceptance.engine.running import Run, without_traffic
from load.driver.gates import Gates, usual_lag_limits
from load.driver.histogram import PERCENTILES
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
# Of its result, what a later comparison needs.
_SAVED = ("plan", "lag_ms", "curve", "generator_delay_ms", "observer_delay_ms", "others_share", "checks")


def read_trial(target: Target | None, seed: int, baseline: SavedRun | None = None) -> Trial:
    asked = target.settings.signoff if target else SignOffSettings()
    try:
        plan = read_plan(asked.rate, str(asked.duration), None, LoadShape.steady, _PROFILE, seed)
    except UserError as error:
        assert target  # the defaults are sound
        raise InputError(str(error).replace("--", ""), target.file, field="signoff") from None
    return Trial(plan, Gates(usual_lag_limits(target), baseline=baseline))


def load_case(trial: Trial, log: Path, keep_history: Callable[[bytes], object]) -> Case:
    plan, play = trial.plan, partial(_play, trial, log, keep_history)
    name = f"{plan.rate:,.10g} events a second for {plan.duration:g} s"
    return Case(
        Script(name, (), plan.seed, covers=("load",)), "load", needs=("timings",), alone=True, play=play
    )


def _play(
    trial: Trial,
    log: Path,
    keep_history: Callable[[bytes], object],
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
    lag_ms = {name: lag for name in PERCENTILES if (lag := result.lag_ms.at(name)) is not None}
    yield replace(
        without_traffic(script, worlds.setup, [*result.findings, *missed]),
        seconds=time.monotonic() - began,
        tested={"load": result.sent},
        keys={"lag_ms": lag_ms, "load": {key: getattr(result, key) for key in _SAVED}},
    )
