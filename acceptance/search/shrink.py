"""Cut a script down to the few steps that still show something.

A slice around the record comes first, then delta debugging, which is quick but only deletes. It stops where
a crash must fall just so; Hypothesis then searches order, bursts, crash points and schedules together.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from random import Random
from typing import Any, cast

from hypothesis import HealthCheck, Phase, find, settings
from hypothesis import strategies as st
from hypothesis.configuration import set_hypothesis_home_dir
from hypothesis.errors import NoSuchExample, Unsatisfiable
from msgspec.structs import replace
from platformdirs import user_cache_path

from acceptance.search.scripts import POINTS, Part
from acceptance.search.slices import Piece, RecordKey, all_related, slices
from scenarios.script import Burst, Script, Step, Wait
from simulator.core.actions import Action, Fault
from simulator.core.messages import Message

_FEW = 40  # steps; up to here a run is so cheap that a candidate gets several schedules
_SCHEDULES = 4
_SEARCH = settings(
    database=None,
    deadline=None,
    max_examples=300,
    phases=(Phase.generate, Phase.shrink),
    suppress_health_check=list(HealthCheck),
)


def shrink(
    script: Script, shows: Callable[[Script], bool], *, record: RecordKey | None = None, seconds: float = 60
) -> Script:
    """`script` must show it already. After `seconds`, the smallest script so far is the answer."""
    shrinker = _Shrinker(script, shows, time.monotonic() + seconds)
    if record:
        shrinker.slice(record)
    shrinker.reduce()
    while shrinker.search():
        shrinker.reduce()
    return shrinker.best


def related_to(script: Script, id: str) -> Script:
    return replace(script, steps=_steps(all_related(_pieces(script), id)))


def size_of(script: Script) -> int:
    """Its messages, faults and actions."""
    return sum(isinstance(piece.step, Message | Fault | Action) for piece in _pieces(script))


def _pieces(script: Script) -> list[Piece]:
    pieces: list[Piece] = []
    for index, step in enumerate(script.steps):
        pieces += [Piece(part, index) for part in step.steps] if isinstance(step, Burst) else [Piece(step)]
    return pieces


def _steps(pieces: Iterable[Piece]) -> tuple[Step, ...]:
    steps: list[Step] = []
    for burst, group in groupby(pieces, lambda piece: piece.burst):
        parts = tuple(piece.step for piece in group)
        steps += parts if burst is None or len(parts) == 1 else [Burst(cast(tuple[Part, ...], parts))]
    return tuple(steps)


def _plainer(step: Step) -> Iterator[Step]:
    if isinstance(step, Message):
        yield Message(step.topic, step.key, step.value)
        yield Message(step.topic, step.key, step.value, partition=step.partition)
    elif isinstance(step, Fault):
        yield Fault(step.name)
        yield Fault(step.name, after=step.after)
    elif isinstance(step, Wait):
        yield from (Wait(seconds) for seconds in (1, 10, 60) if seconds < step.seconds)


class _Shrinker:
    def __init__(self, script: Script, shows: Callable[[Script], bool], deadline: float) -> None:
        self.best, self._shows, self._deadline = script, shows, deadline
        self._pieces = _pieces(script)

    def slice(self, record: RecordKey) -> None:
        for pieces in slices(self._pieces, record):
            if len(pieces) < len(self._pieces) and self._try(pieces):
                return

    def reduce(self) -> None:
        before = None
        while self.best != before:
            before = self.best
            self._loosen()
            self._delete()
            self._simplify_steps()

    def search(self) -> bool:
        """Whether Hypothesis found a script with fewer steps."""
        if not 2 < len(self._pieces) <= _FEW or self._out_of_time():
            return False
        # It would otherwise leave a folder of its own in the user's working directory.
        set_hypothesis_home_dir(user_cache_path("synclab") / "hypothesis")
        answers: dict[Script, bool] = {}  # it takes an answer that changes, as at the deadline, for an error

        def shows(script: Script) -> bool:
            if script not in answers:
                answers[script] = not self._out_of_time() and self._shows(script)
            return answers[script]

        with suppress(NoSuchExample, Unsatisfiable):
            self.best = find(self._smaller_scripts(), shows, settings=_SEARCH, random=Random(self.best.seed))
            self._pieces = _pieces(self.best)
            return True
        return False

    def _smaller_scripts(self) -> st.SearchStrategy[Script]:
        @st.composite
        def scripts(draw: st.DrawFn) -> Script:
            everything = range(len(self._pieces))
            indexes = st.sampled_from(everything)
            some = st.lists(indexes, min_size=1, max_size=len(everything) - 1, unique=True)
            all_but_one = indexes.map(lambda dropped: [index for index in everything if index != dropped])
            kept, pieces, burst = draw(some | all_but_one), [], 0
            # Whether a step joins the burst of the one before: none does, all do, or each on its own.
            joins = draw(st.sampled_from((st.just(False), st.just(True), st.booleans())))
            for index in kept if draw(st.booleans()) else sorted(kept):
                step = self._pieces[index].step
                if isinstance(step, Fault) and step.after:
                    step = replace(step, after=draw(st.sampled_from((step.after, *POINTS))))
                burst += not draw(joins)
                pieces.append(Piece(step, burst if isinstance(step, Part) else None))
            seed, instances = draw(st.integers(0, 15)), draw(st.integers(1, self.best.instances))
            return replace(self.best, steps=_steps(pieces), seed=seed, instances=instances)

        return scripts()

    def _out_of_time(self) -> bool:
        return time.monotonic() > self._deadline

    def _try(self, pieces: Sequence[Piece], **changes: Any) -> bool:
        """Adopt the candidate if it shows the same, under this schedule or, where it matters, another."""
        if self._out_of_time():
            return False
        candidate = replace(self.best, steps=_steps(pieces), **changes)
        racy = len(pieces) <= _FEW and any(isinstance(step, Burst | Fault) for step in candidate.steps)
        for seed in dict.fromkeys([candidate.seed, *range(_SCHEDULES if racy else 0)]):
            if self._shows(scheduled := replace(candidate, seed=seed)):
                self.best, self._pieces = scheduled, _pieces(scheduled)
                return True
        return False

    def _loosen(self) -> None:
        """Fewer instances and fewer bursts leave less to the scheduler, so that deleting disturbs less."""
        for instances in range(1, self.best.instances):
            if self._try(self._pieces, instances=instances):
                break
        if any(piece.burst is not None for piece in self._pieces):
            self._try([Piece(piece.step) for piece in self._pieces])

    def _delete(self) -> None:
        """Halves, then quarters and so on; from the end, since what follows a failure has no part in it."""
        width = len(self._pieces)
        while width > 1:
            width = (min(width, len(self._pieces)) + 1) // 2
            end = len(self._pieces)
            while end > 0 and not self._out_of_time():
                start = max(0, end - width)
                if rest := self._pieces[:start] + self._pieces[end:]:
                    self._try(rest)
                end = start

    def _simplify_steps(self) -> None:
        if len(self._pieces) > _FEW:
            return
        for index in range(len(self._pieces)):
            piece = self._pieces[index]
            if piece.burst is not None:
                self._try_instead(index, Piece(piece.step))
            for step in _plainer(piece.step):
                if step == piece.step or self._try_instead(index, Piece(step, self._pieces[index].burst)):
                    break

    def _try_instead(self, index: int, piece: Piece) -> bool:
        return self._try([*self._pieces[:index], piece, *self._pieces[index + 1 :]])
