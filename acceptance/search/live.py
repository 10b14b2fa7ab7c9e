"""The search on real servers, for any sync: hostile traffic with no faults, on a sync that runs share."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import count

from acceptance.harness.case_runner import CaseRunner
from acceptance.harness.running import Run
from acceptance.search.explore import run_seed
from acceptance.search.goals import shrink_failure
from acceptance.search.scripts import random_script
from simulator.core.actions import Fault
from simulator.core.rig import Rig, RigFactory
from simulator.target import Target

_MOST_IN_MEMORY = 50  # runs of a sign-off; in virtual time there is no need to wait for the clock


class Sharing:
    """A sync of its own for each of a shrinker's tries would take longer than the tries."""

    def __init__(self, rigs: RigFactory) -> None:
        self._rigs, self.stack = rigs, rigs.stack

    def rig(
        self, *, seed: int, instances: int = 1, fresh: bool = True, faults: Sequence[Fault] = ()
    ) -> AbstractContextManager[Rig]:
        return self._rigs.rig(seed=seed, instances=instances, fresh=False, faults=faults)


def run_live(
    runner: CaseRunner, target: Target | None, seed: int, profile: str = "hostile", events: int = 200
) -> tuple[Run, Counter[str]]:
    """One run, and the traffic faults in it. `target` is None on `virtual`."""
    script, injected = random_script(seed, profile, events, target.actions if target else None)
    return runner.run_script(script), injected


def search_on(runner: CaseRunner, target: Target | None, seed: int, seconds: float) -> Iterator[Run]:
    """Runs until the time is up or one does not pass, which is then shrunk."""
    ends = time.monotonic() + seconds
    for index in count() if target else range(_MOST_IN_MEMORY):
        run, _ = run_live(runner, target, run_seed(seed, index))
        yield smallest(runner.rigs, run) if run.verdict == "fail" else run
        if run.verdict != "pass" or (target and time.monotonic() > ends):
            return


def smallest(rigs: RigFactory, run: Run) -> Run:
    """On real servers a race may not fall the same way twice, and the whole run then stands."""
    shrunk = shrink_failure(Sharing(rigs), run)
    return shrunk if shrunk.verdict == "fail" else run
