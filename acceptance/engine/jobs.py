"""Runs cases side by side, each in a thread, since nearly all of a run is waiting.

The longest begin first. A case that is timed runs alone, at the end. So does, once more, a case that did not pass
only because of how long something took, since its neighbours may have been the cause.
"""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial

from acceptance.engine.aiming import Aiming
from acceptance.engine.case import Case
from acceptance.engine.conclusions import rests_on_a_clock
from acceptance.engine.running import Run, not_run
from acceptance.engine.side_by_side import side_by_side
from acceptance.engine.strikes import is_flow
from simulator.core.rig import Worlds
from simulator.target import ProbeError, TargetLimit

# On a real sync that does not work at all, every case would wait out its own deadline.
STUCK_CASES_IN_A_ROW = 3


def run_cases(
    cases: Sequence[Case],
    worlds: Worlds,
    jobs: int | None = None,
    on_case: Callable[[Case, list[Run]], object] = lambda *_: None,
    *,
    fail_fast: bool = False,
) -> list[Run]:
    """The runs in the order of their cases. `on_case` hears of each case when it ends, in the caller's thread."""
    done: dict[int, list[Run]] = {}
    with closing(Engine(worlds, worlds.jobs(jobs)).results(cases)) as results:
        for number, runs in results:
            done[number] = runs
            on_case(cases[number], runs)
            if fail_fast and any(run.verdict == "fail" for run in runs):
                break
    return [run for number in sorted(done) for run in done[number]]


class Engine:
    def __init__(self, worlds: Worlds, jobs: int = 1) -> None:
        self._worlds, self._jobs = worlds, jobs
        self._aiming = Aiming(worlds, jobs)
        self._stuck_in_a_row = 0
        self._has_seen_the_sync = False

    def results(self, cases: Sequence[Case]) -> Generator[tuple[int, list[Run]], None, None]:
        """By the case's number. Closing it calls off the cases that are under way."""
        later = [number for number, case in enumerate(cases) if case.alone]
        together = {number: case for number, case in enumerate(cases) if not case.alone}
        if self._jobs == 1 or len(together) < 2:
            yield from ((number, self.play(case)) for number, case in together.items())
        else:
            longest_first = sorted(together, key=lambda it: -cases[it].likely_seconds(self._worlds.setup))
            work = {number: partial(self.play, cases[number]) for number in longest_first}
            with closing(side_by_side(work, self._jobs)) as results:
                for number, runs in results:
                    if any(map(rests_on_a_clock, runs)):
                        later.insert(0, number)
                    else:
                        yield number, runs
        for number in later:
            self._worlds.close_idle()
            yield number, self.play(cases[number])

    def play(self, case: Case) -> list[Run]:
        return [replace(run, part=case.part, file=case.file) for run in self._play(case)]

    def _play(self, case: Case) -> Iterator[Run]:
        worlds, script = self._worlds, case.script
        if case.waiver:
            yield replace(not_run(script, worlds.setup, case.waiver), waiver=case.waiver)
            return
        try:
            if why := self._why_not(case):
                yield not_run(script, worlds.setup, why)
                return
            for run in [self._aiming.play(case)] if is_flow(script) else case.play(case, worlds):
                self._note(run)
                yield run
        except TargetLimit as limit:
            yield not_run(script, worlds.setup, str(limit))
        except ProbeError as error:
            if worlds.stack != "target" or not self._has_seen_the_sync:  # the probes may be set up wrong
                raise
            yield not_run(script, worlds.setup, f"the harness could not see the sync: {error}")

    def _why_not(self, case: Case) -> str:
        if self._stuck_in_a_row >= STUCK_CASES_IN_A_ROW:
            return "the sync stopped working in earlier cases"
        return self._worlds.lacks(case.needs, case.script.faults, case.script.instances)

    def _note(self, run: Run) -> None:
        self._has_seen_the_sync = True
        if run.history.rounds and self._worlds.stack != "virtual" and not run.script.faults:
            stuck = run.verdict == "fail" and any(finding.check == "stuck" for finding in run.findings)
            self._stuck_in_a_row = self._stuck_in_a_row + 1 if stuck else 0
