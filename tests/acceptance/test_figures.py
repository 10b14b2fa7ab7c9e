"""When a figure is worse, and when that may be noise."""

from collections import namedtuple
from unittest.mock import Mock

import pytest

from acceptance.compare.changes import changes_of
from acceptance.compare.saved import as_saved
from simulator.core.machine import Neighbours


def load(p99, *, body=None, seconds=30, count=27_000, name="a run", **keys):
    """Unless the `body` is given, every event is as late as the p99."""
    body = body or p99
    lag = {"count": count, "p50": body, "p95": body, "p99": p99}
    plan = {"rate": 1000, "duration": seconds}
    return as_saved({"plan": plan, "lag_ms": lag, "curve": [(98, body)], **keys}, name, "load")


def last_move(*runs):
    change = changes_of(runs[-1], runs[:-1]).figures[-1]
    return change.move, change.why


@pytest.mark.parametrize(
    ("lags", "move", "why"),
    [
        ([100, 135], "same", ""),
        ([100, 136], "worse", ""),
        ([136, 100], "better", ""),
        ([1, 11], "same", ""),
        ([100, 300, 300], "same", ""),
        ([1000, 100, 100, 900], "worse", ""),
        ([100, 300, 110, 290], "unsure", "run 2 went as far and came back"),
        ([100, 300, 110, 900], "worse", ""),
        ([100, 120, 145, 175], "worse", "in every run since run 1, which had 100 ms"),
        ([100, 120, 145], "same", ""),
        ([100, 120, 119, 145], "same", ""),
        ([100, 101, 102, 103], "same", ""),
    ],
)
def test_lag_is_held_to_the_runs_before(lags, move, why):
    found, said = last_move(*(load(ms, name=f"run {number}") for number, ms in enumerate(lags, 1)))
    assert (found, why in said, bool(said)) == (move, True, bool(why))


@pytest.mark.parametrize(
    ("now", "move", "why"),
    [
        (load(400, body=80), "unsure", "one short pause"),
        (load(400, body=80, seconds=600), "worse", ""),
        (load(9000, stack="local", others_share=0.7), "unsure", "other programs took 70%"),
        (load(9000, stack="local", others_share=0.2), "worse", ""),
        (load(9000, stack="docker", others_share=0.7), "worse", ""),
        (load(400, count=36), "unsure", "36 events are too few"),
        (load(150, generator_delay_ms={"p99": 40}), "unsure", "harness's own 40.0 ms"),
        (
            load(400, checks=[{"name": "harness", "verdict": "inconclusive", "detail": "late"}]),
            "apart",
            "late",
        ),
    ],
)
def test_what_chance_or_the_harness_explains_is_no_regression(now, move, why):
    found, said = last_move(load(100), now)
    assert (found, why in said) == (move, True)


def test_what_we_started_is_no_other_program(monkeypatch):
    times = namedtuple("times", "user system idle")
    child = Mock(**{"cpu_times.side_effect": [(0, 0, 0, 0), (2, 1, 1, 0)]})
    me = Mock(**{"cpu_times.side_effect": [(5, 0, 0, 0), (6, 0, 0, 0)], "children.return_value": [child]})
    monkeypatch.setattr("psutil.cpu_times", Mock(side_effect=[times(50, 50, 50), times(60, 55, 55)]))
    monkeypatch.setattr("psutil.Process", lambda: me)
    assert Neighbours().share() == 0.5


def test_a_pause_in_the_earlier_run_is_no_gain():
    assert last_move(load(400, body=80), load(100))[0] == "same"


def test_a_figure_is_held_to_the_last_run_under_the_same_conditions():
    here, there = {"machine": "2 cores"}, {"machine": "64 cores"}
    assert last_move(load(100, **here), load(5, **there), load(110, **here))[0] == "same"
    assert last_move(load(100, **here), load(900, **there), load(300, **here))[0] == "worse"


def test_a_running_sync_does_not_depend_on_the_machine_that_sends_to_it():
    runs = [load(ms, stack="target", machine=machine) for ms, machine in ((100, "laptop"), (300, "runner"))]
    changes = changes_of(runs[1], runs[:1])
    assert (changes.verdict, changes.unlike) == ("fail", ["sending machine"])


def search(held, failed=None):
    trials = [
        {"rate": held, "verdict": "pass"},
        {"rate": failed or held * 2, "verdict": "fail" if failed else "inconclusive"},
    ]
    keys = {"plan": {"rate": held, "duration": 20}, "capacity": held, "trials": trials}
    return as_saved(keys, "a search", "load --find-capacity")


@pytest.mark.parametrize(
    ("before", "now", "move"),
    [
        (search(1000, 1090), search(800, 870), "same"),
        (search(1000, 1090), search(750, 800), "worse"),
        (search(1000, 1090), search(780, 850), "unsure"),
        (search(1000, 1090), search(400), "unsure"),
        (search(1000, 1090), search(2000, 2190), "better"),
        (search(1000), search(2000, 2190), "same"),
    ],
)
def test_a_capacity_is_known_only_between_two_rates(before, now, move):
    assert last_move(before, now)[0] == move
