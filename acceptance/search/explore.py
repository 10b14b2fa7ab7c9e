"""A seeded search for a run that fails."""

import gc
import time
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from random import Random
from typing import get_args

from acceptance.checker.verdict import Verdict, worst
from acceptance.engine.running import Run, Subject, open_worlds, run_and_judge
from acceptance.engine.workers import worker_pool
from acceptance.search.scripts import POINTS, random_script
from simulator.core.handbooks import Outcome
from simulator.core.history import Acted, Injected
from simulator.faults.kinds import FaultName, kind_of
from simulator.talent import rates_of

_RUNS_AHEAD = 8  # for each worker, so that one slow run leaves no core idle


@dataclass
class Exploration:
    """Totals of one run or of many."""

    runs: int = 0
    events: int = 0
    virtual_seconds: float = 0
    wall_seconds: float = 0
    verdicts: set[Verdict] = field(default_factory=set)
    reached: dict[str, Counter[str]] = field(default_factory=dict)
    failure: Run | None = None  # the first run that did not pass

    @property
    def verdict(self) -> Verdict:
        return worst(self.verdicts)

    def add(self, other: "Exploration") -> None:
        self.runs += other.runs
        self.events += other.events
        self.virtual_seconds += other.virtual_seconds
        self.verdicts |= other.verdicts
        for group, counts in other.reached.items():
            self.reached.setdefault(group, Counter()).update(counts)
        self.failure = self.failure or other.failure

    def not_reached(self, profile: str, *, with_faults: bool = True) -> list[str]:
        reached = {name for counts in self.reached.values() for name in counts}
        crashes = [f"crash after {point}" for point in POINTS]
        faults = [name for name in get_args(FaultName) if "virtual" in kind_of(name).stacks]
        possible = [*get_args(Outcome), *rates_of(profile, {}), *(faults + crashes if with_faults else ())]
        return [name for name in possible if name not in reached]


def explore(
    mutant: str | None,
    seed: int,
    *,
    runs: int | None = None,
    seconds: float | None = None,
    profile: str = "hostile",
    events: int = 200,
    workers: int = 1,
    progress: Callable[[Exploration], None] = lambda _: None,
    play: Callable[[int], Exploration] | None = None,
) -> Exploration:
    """Stop at the first run that does not pass, after `runs`, or after `seconds`, whichever is first.

    Runs are added up in the order of their seeds, so the number of workers does not change the result.
    `play` makes the run of a seed, where that is not to be on the virtual stack.
    """
    started, total = time.monotonic(), Exploration()
    seeds = (run_seed(seed, index) for index in (count() if runs is None else range(runs)))
    one = play or partial(explore_once, mutant, profile, events)
    with closing(_in_order(one, seeds, workers)) as results:
        for result in results:
            total.add(result)
            total.wall_seconds = time.monotonic() - started
            progress(total)
            if total.failure or (seconds is not None and total.wall_seconds >= seconds):
                break
    return total


def run_seed(seed: int, index: int) -> int:
    """The first run has the search's own seed, so a search of one run repeats any run."""
    return Random(f"{seed}/{index}").getrandbits(40) if index else seed


@contextmanager
def _collecting_garbage_afterwards() -> Iterator[None]:
    """A run's objects live until it ends, so looking for garbage among them earlier is time lost."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@_collecting_garbage_afterwards()
def explore_once(mutant: str | None, profile: str, events: int, seed: int) -> Exploration:
    script, injected = random_script(seed, profile, events)
    with open_worlds(Subject("virtual", mutant=mutant)) as worlds:
        try:
            run = run_and_judge(worlds, script)
        except Exception as error:
            error.add_note(f"In the run with seed {seed}")
            raise
    return summed(run, injected)


def summed(run: Run, injected: Counter[str]) -> Exploration:
    verdict = run.judgement.verdict
    return Exploration(
        runs=1,
        events=len(run.judgement.judged_inputs),
        virtual_seconds=run.history.rounds[-1].ended if run.history.rounds else 0,
        verdicts={verdict},
        reached=_reached(run, injected),
        failure=None if verdict == "pass" else run,
    )


def _reached(run: Run, traffic_faults: Counter[str]) -> dict[str, Counter[str]]:
    judged_inputs, rounds = run.judgement.judged_inputs, run.history.rounds
    outcomes: Counter[str] = Counter(judged.outcome for judged in judged_inputs)
    # An outcome is final, and waiting is not.
    waited = {id for round in rounds for id in round.seen.waiting_changes or round.seen.waiting}
    outcomes.update("waiting" for _ in waited)
    actions: Counter[str] = Counter()
    system_faults: Counter[str] = Counter()
    for done in (done for round in rounds for done in round.done):
        if isinstance(done, Acted):
            actions[f"{done.action.name} {done.result}"] += 1
        elif isinstance(done, Injected) and not done.unavailable:
            name, point = done.fault.name, done.fault.after
            system_faults[f"crash after {point}" if name == "crash" and point else name] += 1
    return {
        "outcomes": outcomes,
        "dead_letters": Counter(judged.code for judged in judged_inputs if judged.code),
        "traffic_faults": traffic_faults,
        "system_faults": system_faults,
        "actions": actions,
    }


def _in_order(
    one: Callable[[int], Exploration], seeds: Iterable[int], workers: int
) -> Generator[Exploration, None, None]:
    """Like `Executor.map`, which would never return from an endless supply of seeds."""
    seeds = iter(seeds)
    # The first run is made here: a wrong mutant is told at once, and forked workers start warm.
    for seed in seeds:
        yield one(seed)
        if workers > 1:
            break
    pending: deque[Future[Exploration]] = deque()
    with worker_pool(workers) as pool:
        for seed in seeds:
            pending.append(pool.submit(one, seed))
            if len(pending) >= workers * _RUNS_AHEAD:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
