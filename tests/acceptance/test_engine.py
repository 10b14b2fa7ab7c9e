"""Cases side by side: their order, what runs alone, and how a run ends early."""

import math
from dataclasses import replace
from threading import Barrier, Event

import pytest

from acceptance.engine.case import Case
from acceptance.engine.jobs import STUCK_CASES_IN_A_ROW, run_cases
from acceptance.engine.running import without_traffic
from scenarios.loading import parse_scenario
from scenarios.script import Script, Wait
from simulator.core import waiting
from simulator.core.errors import UserError
from simulator.core.findings import Finding
from simulator.core.history import Seen
from simulator.core.waiting import MissedDeadline, wait_for
from simulator.target import TargetLimit
from simulator.virtual import VirtualWorlds
from simulator.virtual.rig import VirtualRig

ONE_EVENT = Case(parse_scenario("steps: [currency: {id: euro, code: EUR}]", "one"))


class Many(VirtualWorlds):
    def jobs(self, asked):
        return asked


def case(name, work=lambda: None, steps=(), **more):
    """`work` may give a finding."""

    def play(case, worlds):
        found = work()
        yield without_traffic(case.script, worlds.setup, [found] if isinstance(found, Finding) else [])

    return Case(Script(name, steps), play=play, **more)


def names(runs):
    return [run.script.name for run in runs]


def test_cases_overlap_the_longest_first_and_come_back_in_their_order():
    began, both = [], Barrier(2, timeout=30)

    def meet(name):
        return lambda: (began.append(name), both.wait())

    cases = [
        case("alone", lambda: began.append("alone"), alone=True),
        case("short", lambda: began.append("short")),
        case("long", meet("long"), steps=(Wait(100),)),
        case("longer", meet("long"), seconds=200),
    ]
    assert names(run_cases(cases, Many(), 2)) == ["alone", "short", "long", "longer"]
    assert began == ["long", "long", "short", "alone"]


@pytest.mark.parametrize(
    ("check", "verdict"), [("waited-too-long", "pass"), ("lost", "fail"), ("stuck", "fail")]
)
def test_only_a_failure_that_rests_on_a_clock_is_tried_again_alone(check, verdict):
    once = iter([Finding("fail", check, "R5", "the first time")])
    runs = run_cases([case("flaky", lambda: next(once, None)), case("other")], Many(), 2)
    assert [run.verdict for run in runs] == [verdict, "pass"]


def test_a_sync_that_is_slow_alone_too_fails():
    slow = case("slow", lambda: Finding("fail", "waited-too-long", "R5", "every time"))
    assert [run.verdict for run in run_cases([slow, case("other")], Many(), 2)] == ["fail", "pass"]


@pytest.mark.parametrize("error", [None, KeyError("a bug"), UserError("no server")])
def test_a_failure_or_an_error_calls_off_the_cases_under_way_which_clean_up(error):
    waits, cleaned = Event(), []

    def wait_for_ever():
        try:
            wait_for(lambda: waits.set(), "ever", math.inf)
        finally:
            cleaned.append(wait_for(iter([None, "up"]).__next__, "the clean-up", 30))

    def end():
        assert waits.wait(30)
        if error:
            raise error
        return Finding("fail", "lost", "R10", "lost")

    cases = [case("endless", wait_for_ever), case("failing", end), case("timed", pytest.fail, alone=True)]
    if error:
        with pytest.raises(type(error)):
            run_cases(cases, Many(), 2)
    else:
        assert names(run_cases(cases, Many(), 2, fail_fast=True)) == ["failing"]
    assert cleaned == ["up"]


def test_a_case_that_its_world_cannot_serve_is_inconclusive():
    def exhausted():
        raise TargetLimit("no country Alpha2 is free")

    cases = [case("codes", exhausted), case("logs", pytest.fail, needs=("a process",))]
    codes, logs = run_cases(cases, VirtualWorlds())
    assert (codes.verdict, codes.findings[0].title) == ("inconclusive", "not run: no country Alpha2 is free")
    assert {codes.findings[0].check, logs.findings[0].check} == {"not-run"}
    assert (logs.verdict, "use --stack local" in logs.findings[0].title) == ("inconclusive", True)


def test_a_waived_case_is_not_run():
    (run,) = run_cases([replace(case("standby", pytest.fail), waiver="we have none")], VirtualWorlds())
    assert (run.status, run.counts) == ("waived", False)


def test_a_sync_that_is_always_stuck_is_not_waited_for_in_every_case():
    class Stuck(VirtualRig):
        def settle(self, *, drain):
            return Seen(stuck="no offset was committed")

    worlds = VirtualWorlds(rig_type=Stuck)
    worlds.stack = "local"
    verdicts = [run.verdict for run in run_cases([ONE_EVENT] * (STUCK_CASES_IN_A_ROW + 2), worlds)]
    assert verdicts == ["fail"] * STUCK_CASES_IN_A_ROW + ["inconclusive"] * 2


def test_a_busy_machine_stretches_a_syncs_deadline_and_no_other(monkeypatch):
    monkeypatch.setattr(waiting, "slowdown", lambda: 3)
    assert [waiting.is_over(waited, 10) for waited in (9, 29, 31)] == [False, False, True]
    monkeypatch.setattr(waiting, "slowdown", lambda: math.inf)
    assert wait_for(iter([None, None, "there"]).__next__, "it", 1e-9, lenient=True) == "there"
    with pytest.raises(MissedDeadline):
        wait_for(iter([None, None, "there"]).__next__, "it", 1e-9)
