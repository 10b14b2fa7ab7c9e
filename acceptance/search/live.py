"""The search on real servers, for any sync: hostile traffic with no faults, on a sync that runs take in turn."""

from collections import Counter
from collections.abc import Iterator
from itertools import count

from acceptance.engine.case import Case
from acceptance.engine.jobs import Engine
from acceptance.engine.running import Run
from acceptance.search.explore import run_seed
from acceptance.search.goals import shrink_failure
from acceptance.search.scripts import random_script
from simulator.core.machine import slowdown
from simulator.core.rig import Worlds
from simulator.target import Target

_MOST_IN_MEMORY = 50  # runs of a sign-off; in virtual time there is no need to wait for the clock


def run_live(
    engine: Engine, target: Target | None, seed: int, profile: str = "hostile", events: int = 200
) -> tuple[Run, Counter[str]]:
    """One run, and the traffic faults in it. `target` is None on `virtual`."""
    script, injected = random_script(seed, profile, events, target.actions if target else None)
    (run,) = engine.play(Case(script, fresh=False))
    return run, injected


def search(target: Target | None, seconds: float, case: Case, worlds: Worlds) -> Iterator[Run]:
    """Runs until they have taken that long or one does not pass, which is then shrunk."""
    engine, spent = Engine(worlds), 0.0
    for index in count() if target else range(_MOST_IN_MEMORY):
        run, _ = run_live(engine, target, run_seed(case.script.seed, index))
        yield smallest(worlds, run) if run.verdict == "fail" else run
        spent += run.seconds / slowdown()  # a crowded machine must not search less
        if run.verdict != "pass" or (target and spent > seconds):
            return


def smallest(worlds: Worlds, run: Run) -> Run:
    """On real servers a race may not fall the same way twice, and the whole run then stands.

    A sync of its own for each of the shrinker's tries would take longer than the tries.
    """
    shrunk = shrink_failure(worlds, run, fresh=False)
    return shrunk if shrunk.verdict == "fail" else run
