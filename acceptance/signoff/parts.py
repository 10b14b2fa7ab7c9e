"""The cases of a sign-off. A bundled scenario joins a part by carrying its name as a tag."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from msgspec import structs

from acceptance.engine.case import Case
from acceptance.engine.criteria import CRITERIA
from acceptance.engine.jobs import run_cases
from acceptance.engine.running import Run, Subject, open_worlds
from acceptance.search.live import search
from acceptance.signoff.alerts import ALERTS
from acceptance.signoff.compaction import play_compaction
from acceptance.signoff.observability import play_lag_and_alerts, play_with_logs
from acceptance.signoff.replicas import play_with_replicas
from acceptance.signoff.requirements import LAG, Part, named
from acceptance.signoff.results import SignOff
from acceptance.signoff.settings import SignOffPlan
from scenarios import library
from scenarios.script import Burst, Script
from simulator.core.actions import Fault
from simulator.faults.kinds import FaultName
from simulator.target import Target

# A case with one of these tags is left out of the sign-off of a sync that it does not suit.
_SUITS: dict[str, Callable[[Target], bool]] = {
    # It would leave too many records on a shared environment.
    "bulk": lambda target: target.starts,
    # The brokers of a shared environment are not ours to kill.
    "cluster": lambda target: target.starts,
    # A command takes so long to start that it seldom meets an event.
    "quick-archive": lambda target: not ((call := target.settings.actions.get("archive")) and call.command),
    "rolling": lambda target: target.settings.upgrade.rolling,
    "rollback": lambda target: target.settings.upgrade.rollback,
}
# In memory, a server that does not answer is one that is stopped.
_ON_VIRTUAL: dict[FaultName, FaultName] = {
    "black-hole-postgres": "stop-postgres",
    "reach-postgres": "start-postgres",
    "black-hole-kafka": "stop-kafka",
    "reach-kafka": "start-kafka",
}


def sign_off(
    subject: Subject,
    plan: SignOffPlan,
    cases: Sequence[Case],
    *,
    logs: Path | None = None,
    jobs: int | None = None,
    fail_fast: bool = False,
    on_case: Callable[[Case, list[Run]], object] = lambda *_: None,
) -> SignOff:
    result = SignOff(plan.waivers, cases, {file for file, _ in plan.scenarios}, plan.parts)

    def count(case: Case, runs: list[Run]) -> None:
        result.add(case, runs)
        on_case(case, runs)

    began = time.monotonic()
    with open_worlds(subject, logs, target=plan.target) as worlds:
        run_cases(cases, worlds, jobs, count, fail_fast=fail_fast)
    result.elapsed = time.monotonic() - began
    return result


def cases_of(part: Part, plan: SignOffPlan, seed: int) -> list[Case]:
    """Those of `load` come from the folder above."""
    cases = (*_bundled(part, plan, seed), *_others(part, plan, seed))
    return [replace(case, part=part) for case in cases]


def _bundled(part: Part, plan: SignOffPlan, seed: int) -> Iterator[Case]:
    target = plan.target
    for file, script in library.tagged(part, seed):
        if target and not all(suits(target) for tag, suits in _SUITS.items() if tag in script.tags):
            continue
        # The criteria and rules that it covers besides are judged by cases of their own.
        own = [
            id for word in script.covers if (id := named(word)) and (id in CRITERIA) == (part == "criteria")
        ]
        script = structs.replace(script if target else _in_memory(script), covers=tuple(own))
        fresh = part not in ("criteria", "flows")
        case = Case(script, file=file, fresh=fresh, waiver=plan.waivers.get(file.stem, ""))
        if target and "replicas" in script.tags:
            case = replace(case, play=play_with_replicas)
        yield replace(case, play=play_with_logs) if target and part == "observability" else case


def _others(part: Part, plan: SignOffPlan, seed: int) -> Iterator[Case]:
    """The team's scenarios, and the cases that make their own traffic."""

    def case(name: str, *covers: str) -> Case:
        return Case(Script(name, (), seed, covers=covers))

    if part == "flows":
        yield from (Case(script, file=file) for file, script in plan.scenarios)
    elif part == "observability":
        # Some counters appear only with their first count, which an alert must not miss.
        watched = replace(
            case("logs, lag and alerts", "logs", LAG, *ALERTS), fresh="always", needs=("a process",)
        )
        yield replace(watched, play=partial(play_lag_and_alerts, plan.rules), seconds=60)
        if plan.target:
            topics = case("the outgoing topics are compacted", "step-7")
            yield replace(topics, fresh="always", play=play_compaction, seconds=10)
    elif part == "search":
        seconds = plan.search_seconds
        yield replace(case("search"), play=partial(search, plan.target, seconds), seconds=2 * seconds)


def _in_memory(script: Script) -> Script:
    def swap(step: object) -> object:
        if isinstance(step, Burst):
            return structs.replace(step, steps=tuple(map(swap, step.steps)))
        if isinstance(step, Fault):
            return structs.replace(step, name=_ON_VIRTUAL.get(step.name, step.name))
        return step

    return structs.replace(script, steps=tuple(map(swap, script.steps)))
