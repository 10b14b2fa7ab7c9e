"""Plays a flow: learns its points, and strikes at each in turn, on new records of one sync.

Each strike is a run of its own, judged as any other. The flow ends at the first that does not pass, and that run
is its result, so the report can give a scenario with that one fault.
"""

import time
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from acceptance.engine.case import Case
from acceptance.engine.conclusions import rests_on_a_clock
from acceptance.engine.room import Room
from acceptance.engine.running import Run, play_and_judge
from acceptance.engine.side_by_side import side_by_side
from acceptance.engine.strikes import EACH_POINT, Strike, script_of, strikes_at
from scenarios.script import Drain, Script
from simulator.core.handbooks import COUNTRY_NOT_FOUND
from simulator.core.history import Injected, Round
from simulator.core.rig import Rig, Worlds
from simulator.core.waiting import is_over
from simulator.proxy.reader import WirePoint

if TYPE_CHECKING:
    from simulator.live import LiveRig

_TRIES = 3  # of a strike whose run was inconclusive, or failed only by the clock
_MISSES = 6  # of a point that comes whenever it is not aimed at
_MOST_REPEATS = 2  # of one point in a flow, such as a waiting city's retry
_SLOW_SECONDS = 4  # a flow that has to wait this long is shared out among several syncs
_MOST_SYNCS = 8
_ONE_ERROR = ("57014",)  # which leaves the connection open, and which no driver retries


class _World:
    """A sync that serves run after run, and is replaced if one leaves it stuck."""

    def __init__(self, case: Case, worlds: Worlds) -> None:
        self._case, self._worlds, self._opened = case, worlds, ExitStack()
        self._rig: Rig | None = None

    def close(self) -> None:
        self._opened.close()

    @property
    def _live(self) -> "LiveRig | None":
        from simulator.live import LiveRig  # too slow for the runs that need no server

        return self._rig if isinstance(self._rig, LiveRig) else None

    @property
    def commits_slowly(self) -> bool:
        return self._live is not None and self._live.sync.observed.commits_slowly

    @property
    def archives(self) -> bool:
        return self._live is not None and "archive" in self._live.target.actions

    def play(self, script: Script, after_round: Callable[[Round], None] = lambda _: None) -> Run:
        brief = script is not self._case.script
        rig = self._live and self._live.another(script.instances, brief=brief)
        if rig is None:
            self._opened.close()
        self._rig = rig or self._opened.enter_context(replace(self._case, script=script).rig(self._worlds))
        return play_and_judge(script, self._rig, after_round)

    def watch(self) -> tuple[Run, list[WirePoint]]:
        """The flow with no strike, and the points of its burst and of a `drain` right after that."""
        points: list[WirePoint] = []
        watching = False

        def note(round: Round) -> None:
            nonlocal watching
            if round.done:
                watching = any(done.fault == EACH_POINT and not done.unavailable for done in _injected(round))
            if watching and self._live:
                points[:] = self._live.points_passed()

        return self.play(self._case.script, note), points

    def learn(self) -> tuple[Run, list[WirePoint]]:
        """The points of two runs in three, which leaves out most of what a timer does."""
        seen: Counter[WirePoint] = Counter()
        for runs in (1, 2, 3):
            run, points = self.watch()
            seen.update(points)
            if run.verdict != "pass" or not run.counts or (runs == 2 and 1 not in seen.values()):
                break
        return run, [point for point, times in seen.items() if times > 1 and point.repeat <= _MOST_REPEATS]


def _injected(round: Round) -> Iterator[Injected]:
    return (done for done in round.done if isinstance(done, Injected))


def _outwaits_retries(run: Run) -> bool:
    published = (message for round in run.history.rounds for message in round.seen.published)
    return any(message.header("ErrorCode") == COUNTRY_NOT_FOUND for message in published)


def _missed(run: Run) -> bool:
    injected = (done for round in run.history.rounds for done in _injected(round))
    return run.verdict == "inconclusive" and any(done.fault.at and done.unavailable for done in injected)


class Aiming:
    def __init__(self, worlds: Worlds, jobs: int) -> None:
        self._worlds, self._jobs, self._room = worlds, jobs, Room()
        self._flow_of: dict[Hashable, int] = {}  # the first to have a statement

    def play(self, case: Case) -> Run:
        with self._room.for_a_flow(), closing(_World(case, self._worlds)) as world:
            began = time.monotonic()
            learnt, points = world.learn()
            if learnt.verdict != "pass" or not learnt.counts:
                return learnt
            long, drains = _outwaits_retries(learnt), any(isinstance(it, Drain) for it in case.script.steps)
            slow = long or (drains and is_over(learnt.seconds, _SLOW_SECONDS))
            due = self._due(points, case, long=long)
            flow = _Flow(
                case.script,
                strikes_at(due, case.script, archives=world.archives),
                commits_slowly=world.commits_slowly,
            )
            work = dict.fromkeys(
                range(min(self._jobs, _MOST_SYNCS) if slow else 1), partial(self._help, flow, case)
            )
            work[0] = partial(flow.strike_in, world)
            deque(side_by_side(work, len(work)), 0)
        results = {
            strike: flow.results[strike] for point in due for strike in flow.results if strike.point == point
        }
        return replace(flow.failure or learnt, strikes=results, seconds=time.monotonic() - began)

    def _help(self, flow: "_Flow", case: Case) -> None:
        self._room.await_idleness(flow.is_dealt_out)
        flow.strike_in(_World(case, self._worlds))

    def _due(self, points: list[WirePoint], case: Case, *, long: bool) -> list[WirePoint]:
        """A statement gets every error in one flow.

        Its loss may show only where it changes what is published, so it also gets one error for each set of topics.
        """
        topics = frozenset(point.name for point in points if point.kind == "produce")
        due: dict[str, WirePoint] = {}  # a fault is aimed by name, which statements may share
        for point in points:
            # In a long flow, every timer has gone off meanwhile.
            if long and (point.repeat > 1 or "select from" in point.name):
                continue
            first, first_here = (
                self._flow_of.setdefault(key, id(case)) == id(case) for key in (point, (point, topics))
            )
            if point.saves or first:
                due[point.name] = point
            elif first_here and point.kind == "statement":
                due.setdefault(point.name, point._replace(errors=_ONE_ERROR))
        return list(due.values())


class _Flow:
    def __init__(self, script: Script, strikes: list[Strike], *, commits_slowly: bool) -> None:
        self._script, self._left, self._commits_slowly = script, deque(strikes), commits_slowly
        self.results = dict.fromkeys(strikes, "not tried")
        self.failure: Run | None = None
        self._chance: set[WirePoint] = set()  # that turned out to come only at times

    def is_dealt_out(self) -> bool:
        return bool(self.failure) or not self._left

    def _next(self) -> Strike | None:
        with suppress(IndexError):  # another thread may take the last
            return None if self.failure else self._left.popleft()
        return None

    def strike_in(self, world: _World) -> None:
        with closing(world):
            while strike := self._next():
                if strike.point in self._chance or not (run := self._strike(strike, world)):
                    self._chance.add(strike.point)
                    self.results[strike] = "did not come"
                    continue
                self.results[strike] = run.verdict
                if run.verdict != "pass":
                    self.failure = self.failure or run

    def _strike(self, strike: Strike, world: _World) -> Run | None:
        """None if the flow can also go by without that point."""
        tries = misses = 0
        while tries < _TRIES and misses < _MISSES:
            slowly = self._commits_slowly or world.commits_slowly
            run = world.play(script_of(strike, self._script, commits_slowly=slowly))
            if _missed(run):
                misses += 1
                if strike.point not in world.watch()[1]:
                    return None
            elif run.verdict == "inconclusive" or rests_on_a_clock(run):
                tries += 1
            else:
                break
        return run
