"""A scenario, with what it needs of a world."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from acceptance.engine.running import Run, play_and_judge
from acceptance.engine.strikes import is_flow
from scenarios.script import Drain, Script, Wait
from simulator.core.actions import Action
from simulator.core.history import Setup
from simulator.core.rig import Fresh, Need, Rig, Worlds
from simulator.faults.kinds import FAULTS

# Guesses, which only decide the order.
_SESSION_SECONDS = 20
_FLOW_SECONDS = 25
_MESSAGES_A_SECOND = 500


def play_once(case: "Case", worlds: Worlds) -> Iterator[Run]:
    with case.rig(worlds) as rig:
        yield play_and_judge(case.script, rig)


@dataclass(frozen=True)
class Case:
    script: Script
    part: str = ""  # the criterion, or the part of a sign-off, that it is listed under
    file: Path | None = None
    fresh: Fresh = True
    needs: tuple[Need, ...] = ()  # beside the faults and the instances of its script
    alone: bool = False  # it is timed, so nothing may run beside it
    waiver: str = ""  # why the team wants it left out
    # For a case that watches more than a history holds, or makes its own traffic.
    play: Callable[["Case", Worlds], Iterable[Run]] = play_once
    seconds: float = 0  # that it takes beyond its script

    def rig(self, worlds: Worlds) -> AbstractContextManager[Rig]:
        script = self.script
        return worlds.rig(
            seed=script.seed, instances=script.instances, fresh=self.fresh, faults=script.faults
        )

    def likely_seconds(self, setup: Setup) -> float:
        script = self.script
        waits = sum(step.seconds for step in script.parts() if isinstance(step, Wait))
        drains = sum(isinstance(step, Drain) for step in script.steps)
        deaths = sum(
            fault.name in FAULTS and FAULTS[fault.name].hits in ("instance", "build")
            for fault in script.faults
        )
        work = len(script.messages) / _MESSAGES_A_SECOND + sum(
            isinstance(it, Action) for it in script.parts()
        )
        work += _FLOW_SECONDS * is_flow(script)
        return self.seconds + waits + drains * setup.retry_seconds[1] + deaths * _SESSION_SECONDS + work
