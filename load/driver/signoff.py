"""The part `load` of a sign-off: a short run, against the target file's rate and lag."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from acceptance.checker.verdict import Finding
from acceptance.signoff.session import Session
from acceptance.signoff.settings import Wishes
from load.driver.gates import Gates, read_lag_limits
from load.driver.histogram import PERCENTILES
from load.driver.trial import Trial, run_trial
from load.worker.plan import Shape, read_plan
from scenarios.script import Script
from simulator.core.errors import InputError, UserError
from simulator.target import TargetLimit

# A city without its country may rightly hold up its partition, which says nothing of speed.
_PROFILE = "clean"


def read_trial(wishes: Wishes, seed: int) -> Trial:
    asked = wishes.asked
    try:
        plan = read_plan(asked.rate, str(asked.duration), None, Shape.steady, _PROFILE, seed)
        return Trial(
            plan, Gates(read_lag_limits([asked.max_lag] if isinstance(asked.max_lag, str) else asked.max_lag))
        )
    except UserError as error:
        assert wishes.target  # the defaults are sound
        raise InputError(
            str(error).replace("--", "").replace("max-lag", "max_lag"), wishes.target.file, field="signoff"
        ) from None


@dataclass
class LoadPart:
    trial: Trial
    log: Path
    keep_history: Callable[[bytes], object]
    lag_ms: dict[str, float] = field(default_factory=dict)

    def __call__(self, session: Session, _: Wishes) -> None:
        plan, began = self.trial.plan, time.monotonic()
        script = Script(f"{plan.rate:,.10g} events a second for {plan.duration:g} s", (), covers=("load",))
        if session.rigs.stack in ("virtual", "embedded"):
            session.cannot(
                script, f"timings on the {session.rigs.stack} stack would mean nothing; use --stack local"
            )
            return
        try:
            result = run_trial(session.rigs, self.trial, self.log, lambda _: None, self.keep_history)
        except TargetLimit as limit:
            session.cannot(script, str(limit))
            return
        self.lag_ms = {name: lag for name in PERCENTILES if (lag := result.lag_ms.at(name)) is not None}
        missed = [
            Finding(check.verdict, "load-gate", "load", f"{check.name}: {check.detail}")
            for check in result.checks
            if check.verdict != "pass" and check.name != "correctness"
        ]
        name = ", ".join(
            [script.name, *(f"{it.name} {it.detail}" for it in result.checks if it.name.startswith("lag"))]
        )
        run = session.without_a_script(
            name, script.covers, [*result.findings, *missed], time.monotonic() - began
        )
        session.keep(run, Counter(load=result.sent))
