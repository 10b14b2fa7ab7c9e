"""The result.json of `run`, `accept`, `load` or `signoff`, of any release, read into one form."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from msgspec import Meta, Struct

from acceptance.checker.verdict import Verdict, worst
from acceptance.compare.figures import CAPACITY, LAG, PART_TIME, TIME, Figure
from acceptance.engine.criteria import CRITERIA
from acceptance.signoff.requirements import REQUIREMENTS
from simulator.core.actions import Fault
from simulator.core.errors import InputError

RESULT_VERSION = 1  # of a sign-off and of a load run
DATE = "%Y-%m-%d %H:%M %z"
Kind = Literal["signoff", "accept", "run", "load", "load --find-capacity"]
# The longest lag is one event's, and so mostly chance.
COMPARED: dict[Literal["p50", "p95", "p99"], int] = {"p50": 50, "p95": 95, "p99": 99}

_FEWEST_IN_A_TAIL = 5
# Any machine stands still for this long now and then, which alone decides the p99 of a short run.
_PAUSE_SECONDS = 0.5
_CROWDED = 0.5
_LARGEST_FILE = 500_000_000
# These parts make up their cases, or name them by what they measured.
_ONE_CASE = {"search": "random hostile traffic", "load": "the load run"}
_WORST_FIRST = ("fail", "inconclusive", "expected failure", "pass", "not applicable")
_Amount = Annotated[float, Meta(ge=0, le=1e15)]


class Outcome(NamedTuple):
    """Of a requirement or a case."""

    status: str  # a verdict, or why it has none
    why: str = ""
    title: str = ""  # of a requirement
    part: str = ""  # of a case


@dataclass(frozen=True)
class SavedRun:
    name: str
    kind: Kind
    verdict: str
    conditions: Mapping[str, str]  # those that its result tells
    date: str = ""
    version: str = ""  # of the sync
    seed: int | None = None
    parts: tuple[str, ...] = ()  # or criteria
    requirements: Mapping[str, Outcome] = field(default_factory=dict)  # of a load run, its gates
    cases: Mapping[str, Outcome] = field(default_factory=dict)
    figures: Mapping[str, Figure] = field(default_factory=dict)
    lag_ms: Mapping[str, float | None] = field(default_factory=dict)  # as saved, with its count
    curve: Sequence[tuple[float, float]] = ()  # of lag by percentile
    crowded: str = ""  # how much of the machine went to other programs, if that was too much
    file: Path | None = None


class _Finding(Struct):
    severity: str
    title: str


class _Case(Struct):
    name: str
    verdict: Verdict
    failed_as_expected: bool = False
    not_applicable: str | None = None
    strict: bool = False
    findings: list[_Finding] = []


class _Group(Struct):
    """A requirement, a criterion, a part or a gate."""

    verdict: Literal["pass", "fail", "inconclusive", "waived"]
    id: str = ""
    name: str = ""
    title: str = ""
    evidence: str = ""
    detail: str = ""
    seconds: _Amount = 0
    cases: list[_Case] = []


class _Plan(Struct):
    rate: _Amount
    duration: _Amount
    shape: str = "steady"
    profile: str = "realistic"
    seed: int | None = None


class _Injected(Struct):
    fault: Fault


class _Trial(Struct):
    rate: _Amount
    verdict: Verdict


class _Load(Struct, kw_only=True):
    plan: _Plan | None = None
    lag_ms: dict[str, _Amount | None] = {}
    generator_delay_ms: dict[str, _Amount | None] = {}
    observer_delay_ms: dict[str, _Amount | None] = {}
    curve: list[tuple[_Amount, _Amount]] = []
    faults: list[_Injected] = []
    fault_times: list[float] = []
    others_share: _Amount = 0
    checks: list[_Group] = []


class _Result(_Load, kw_only=True):
    verdict: Verdict | None = None
    sync: str = ""
    sync_version: str = ""
    stack: str = ""
    machine: str = ""
    environment: str = ""
    versions: dict[str, str] = {}
    date: str = ""
    seed: int | None = None
    seconds: _Amount | None = None
    complete: bool = True
    scenarios: list[_Case] = []
    criteria: list[_Group] = []
    requirements: list[_Group] = []
    parts: list[_Group] = []
    load: _Load | None = None  # of a sign-off
    capacity: _Amount | None = None
    trials: list[_Trial] = []


class _Stamp(Struct):
    version: int = RESULT_VERSION
    compared: str = ""


class IsAComparison(InputError):
    """A pattern such as `runs/*` also finds what `compare` wrote."""


def date_now() -> str:
    return datetime.now().astimezone().strftime(DATE)


def read_run(path: Path, name: str, kind: Kind | None = None) -> SavedRun:
    """`path` is a result file, or the run's folder that holds it. Given a `kind`, it must serve as that."""
    file = path / "result.json" if path.is_dir() else path
    commands = f"`synclab {kind}`" if kind else "`synclab run`, `accept`, `load` or `signoff`"
    wrong = f"this is not a result of {commands}"
    if file.stat().st_size > _LARGEST_FILE:
        raise InputError(f"{wrong}: it is too large", file)
    try:
        text = file.read_text(encoding="utf-8-sig")
        stamp = msgspec.json.decode(text, type=_Stamp)
        if stamp.version != RESULT_VERSION:
            raise InputError(
                f"this release reads {RESULT_VERSION}, not {stamp.version}", file, field="version"
            )
        if stamp.compared:
            raise IsAComparison(f"{wrong}, but of `compare`", file)
        result = msgspec.json.decode(text, type=_Result)
    except UnicodeDecodeError:
        raise InputError("this is not UTF-8 text: use the result.json that the run wrote", file) from None
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{wrong}: {error}", file) from None
    kinds = _kinds(result)
    if not kinds or kind not in (None, *kinds):
        raise InputError(wrong + (f", but of `{kinds[0]}`" if kinds else ""), file)
    if not result.date and (result.criteria or result.scenarios) and file.name == "result.json":
        result.seconds = _seconds_in(file.with_name("junit.xml"))
    return replace(_saved(result, name, kind or kinds[0]), file=file)


def as_saved(keys: Mapping[str, Any], name: str, kind: Kind) -> SavedRun:
    """The run that is about to be saved with these keys."""
    return _saved(msgspec.convert(msgspec.to_builtins(keys), _Result), name, kind)


def place_conditions(sync: str, stack: str, machine: str, environment: str = "") -> dict[str, str]:
    """A running sync has its own machines, and ours only sends to it."""
    names = ("sending machine", "environment") if stack == "target" else ("machine", "set of servers")
    return {"sync": sync, "stack": stack, **dict(zip(names, (machine, environment), strict=True))}


def load_conditions(
    plan: object, faults: Iterable[Fault], times: Iterable[float], lag_limits: Mapping[Any, float]
) -> dict[str, str]:
    asked = msgspec.convert(msgspec.to_builtins(plan), _Plan)
    named = (f"{it.name} to {it.rate:,} bytes a second" if it.rate else it.name for it in faults)
    return {
        "rate": f"{asked.rate:,.10g} events/s",
        "length": f"{asked.duration:g} s",
        "shape": asked.shape,
        "profile": asked.profile,
        "set of faults": ", ".join(named) or "none",
        "timing of faults": ", ".join(f"{at:g} s" for at in times),
        "lag limit": ", ".join(f"{name} {ms:,.1f} ms" for name, ms in sorted(lag_limits.items())),
    }


def _kinds(result: _Result) -> list[Kind]:
    """What it can serve as, with its own kind first."""
    marks: dict[Kind, object] = {
        "signoff": result.verdict and result.requirements,
        "accept": result.verdict and result.criteria,
        "run": result.verdict and result.scenarios,
        "load --find-capacity": result.plan and result.trials,
        "load": result.plan,
    }
    return [kind for kind, mark in marks.items() if mark]


def _seconds_in(junit: Path) -> float | None:
    """Where a result has neither date nor time, its cases ran one at a time, and JUnit has their sum."""
    head = junit.read_bytes()[:200] if junit.is_file() else b""
    found = re.search(rb'<testsuites name="synclab" time="(\d{1,9}(\.\d+)?)"', head)
    return float(found[1]) if found else None


def _saved(result: _Result, name: str, kind: Kind) -> SavedRun:
    servers = ", ".join(f"{name} {version}" for name, version in result.versions.items())
    verdict = result.verdict or worst(check.verdict for check in result.checks if check.verdict != "waived")
    run = SavedRun(
        name,
        kind,
        "incomplete" if verdict == "pass" and not result.complete else verdict,
        place_conditions(result.sync, result.stack, result.machine, result.environment or servers),
        result.date,
        result.sync_version,
        result.plan.seed if result.plan else result.seed,
    )
    if kind == "load --find-capacity":
        run = _with_capacity(_with_load(run, result), result)
    elif kind == "load":
        run = replace(_with_load(run, result), requirements=_gates(result))
    elif kind == "signoff":
        run = _with_cases(_with_load(run, result.load or _load_by_its_name(result)), result)
    else:
        run = _with_cases(run, result)
    return replace(run, conditions={name: value for name, value in run.conditions.items() if value})


def _with_cases(run: SavedRun, result: _Result) -> SavedRun:
    groups = {it.name or it.id: it.cases for it in result.parts or result.criteria}
    found = [(part, case) for part, own in (groups or {"": result.scenarios}).items() for case in own]
    cases: dict[str, Outcome] = {}
    for part, case in found:
        name, outcome = _ONE_CASE.get(part, case.name), _outcome(case, part)
        cases[name] = min(cases.get(name, outcome), outcome, key=lambda it: _WORST_FIRST.index(it.status))
    requirements = {it.id: _requirement(it, groups) for it in result.requirements}
    for it in result.criteria:
        own = (outcome.why for outcome in map(_outcome, it.cases) if outcome.status == it.verdict)
        title = CRITERIA[it.id].title if it.id in CRITERIA else ""
        requirements[it.id] = Outcome(it.verdict, next(own, ""), title)
    summed = sum(part.seconds for part in result.parts)
    seconds = (summed or None) if result.seconds is None else result.seconds
    figures = {} if seconds is None else {"time": Figure(TIME, seconds)}
    # A part that fails stops early, or waits out a deadline.
    figures |= {
        f"time of {it.name}": Figure(PART_TIME, it.seconds) for it in result.parts if it.verdict == "pass"
    }
    strict = any(case.strict for _, case in found)
    conditions = {
        "standard": "the use case and the reference's own choices" if strict else "the use case only",
        "set of parts": ", ".join(groups) or f"{len(cases)} scenarios",
        "schedule": "cases side by side" if summed > (seconds or 0) + 1 else "one case at a time",
    }
    return replace(
        run,
        conditions={**run.conditions, **conditions},
        parts=tuple(groups),
        requirements=requirements,
        cases=cases,
        figures={**run.figures, **figures},
    )


def _outcome(case: _Case, part: str = "") -> Outcome:
    if case.not_applicable or case.failed_as_expected:
        return Outcome("not applicable" if case.not_applicable else "expected failure", part=part)
    why = next((it.title for it in case.findings if it.severity == case.verdict), "")
    return Outcome(case.verdict, why, part=part)


def _requirement(row: _Group, parts: Mapping[str, object]) -> Outcome:
    left_out = (
        row.verdict == "inconclusive" and row.id in REQUIREMENTS and REQUIREMENTS[row.id].part not in parts
    )
    return Outcome("not run" if left_out else row.verdict, row.evidence, row.title)


def _load_by_its_name(result: _Result) -> _Load:
    """A sign-off that has no key `load` tells the rate and the length only in its case's name."""
    for part in result.parts:
        name = part.cases[0].name if part.name == "load" and part.cases else ""
        if named := re.match(r"(\d[\d,]*(?:\.\d+)?) events a second for (\d+(?:\.\d+)?) s", name):
            plan = _Plan(float(named[1].replace(",", "")), float(named[2]), profile="clean")
            pace = _Group(part.verdict, name="harness", detail="its load run was not as asked")
            return _Load(plan=plan, lag_ms=result.lag_ms, checks=[pace])
    return _Load()


def _with_load(run: SavedRun, load: _Load) -> SavedRun:
    if not load.plan:
        return run
    limits = {
        check.name.removeprefix("lag "): float(allowed[1].replace(",", ""))
        for check in load.checks
        if check.name.startswith("lag ")
        and (allowed := re.search(r"(\d[\d,]*\.\d) ms allowed", check.detail))
    }
    asked = load_conditions(load.plan, (it.fault for it in load.faults), load.fault_times, limits)
    figures = {
        f"lag {name}": _lag(load, name, share, ms, load.plan.duration)
        for name, share in COMPARED.items()
        if (ms := load.lag_ms.get(name)) is not None
    }
    # On any other stack, the servers would count as other programs.
    if run.conditions["stack"] == "local" and load.others_share >= _CROWDED:
        run = replace(run, crowded=f"other programs took {load.others_share:.0%} of the machine")
        figures = {name: replace(it, best=0, margin=run.crowded) for name, it in figures.items()}
    conditions = {**run.conditions, **asked}
    return replace(run, conditions=conditions, figures=figures, lag_ms=load.lag_ms, curve=load.curve)


def _lag(load: _Load, name: str, share: int, ms: float, seconds: float) -> Figure:
    troubles = (it.detail for it in load.checks if it.name == "harness" and it.verdict == "inconclusive")
    spoiled, count = next(troubles, ""), load.lag_ms.get("count")
    if count is not None and count * (100 - share) < 100 * _FEWEST_IN_A_TAIL:
        return Figure(LAG, ms, 0, f"{count:,.0f} events are too few to be sure of a {name}", spoiled)
    own = sum(delay.get(name) or 0 for delay in (load.generator_delay_ms, load.observer_delay_ms))
    # The lag of the other events, had a single pause held up the slowest.
    known = [(at, lag) for key, at in COMPARED.items() if (lag := load.lag_ms.get(key)) is not None]
    unpaused = _read_off(sorted([*load.curve, *known]), share - 100 * _PAUSE_SECONDS / max(seconds, 1))
    margin = f"one short pause of the machine, and the harness's own {own:,.1f} ms, could explain it: run it for longer"
    return Figure(LAG, ms, min(ms, unpaused) - own, margin, spoiled)


def _read_off(curve: Sequence[tuple[float, float]], percentile: float) -> float:
    for (low, below), (high, above) in pairwise(curve):
        if low < percentile <= high:
            return below + (above - below) * (percentile - low) / (high - low)
    return curve[0][1]


def _gates(load: _Load) -> dict[str, Outcome]:
    """What a run found beside a baseline of its own is no part of another comparison."""
    own = (check for check in load.checks if not check.name.startswith("baseline"))
    return {f"gate {check.name}": Outcome(check.verdict, check.detail) for check in own}


def _with_capacity(run: SavedRun, result: _Result) -> SavedRun:
    """Its lag is that of whichever rate was tried last."""
    gates = {name: it for name, it in _gates(result).items() if name in ("gate correctness", "gate loss")}
    failed = min((trial.rate for trial in result.trials if trial.verdict == "fail"), default=math.inf)
    margin = "no higher rate could be measured" if failed == math.inf else f"it may be nearly {failed:,.10g}"
    figure = Figure(CAPACITY, result.capacity or 0, math.nextafter(failed, 0), margin)
    if run.crowded:
        figure = replace(figure, best=math.inf, margin=run.crowded)
    if not result.capacity:
        broke = any(gate.status == "fail" for gate in gates.values())
        figure = replace(figure, spoiled="it found no capacity" * (broke or failed == math.inf))
    conditions = {name: value for name, value in run.conditions.items() if name != "rate"}
    return replace(
        run, conditions=conditions, requirements=gates, figures={"capacity": figure}, lag_ms={}, curve=()
    )
