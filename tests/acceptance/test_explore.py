import os
import subprocess
import sys
from dataclasses import replace

import pytest

from acceptance.engine.running import Subject, open_worlds
from acceptance.search.explore import explore
from acceptance.search.goals import failures, shrink_failure
from acceptance.search.scripts import random_script
from acceptance.search.shrink import size_of
from scenarios.loading import parse_scenario
from scenarios.script import Burst
from scenarios.writing import dump_scenario
from simulator.core.actions import Fault
from simulator.core.messages import Message


def parts_of(script):
    return [part for step in script.steps for part in (step.steps if isinstance(step, Burst) else [step])]


def test_a_script_is_long_enough_and_can_be_saved():
    for seed in range(5):
        script, _ = random_script(seed, events=300)
        assert sum(isinstance(part, Message) for part in parts_of(script)) >= 300
        saved = dump_scenario(script)
        assert dump_scenario(parse_scenario(saved, "saved.yaml")) == saved


def test_the_reference_survives_a_search_that_reaches_everything():
    found = explore(None, 1, runs=60)
    assert (found.verdict, found.runs, found.failure) == ("pass", 60, None)
    assert found.not_reached("hostile") == []
    assert len(found.reached["dead_letters"]) == 4


def test_what_a_search_missed_is_named():
    assert {"stop-kafka", "auto-restored", "broken"} <= set(
        explore(None, 1, runs=1, events=1, profile="clean").not_reached("hostile")
    )


def test_a_search_by_time_ends_and_has_run_something():
    assert explore(None, 1, seconds=1e-9, workers=2).runs == 1


def test_the_result_does_not_depend_on_the_workers():
    alone, shared = (explore("iso-checked-before-casing", 1, runs=200, workers=n) for n in (1, 3))
    assert alone.verdict == "fail"
    assert alone.runs > 1
    assert replace(alone, wall_seconds=0) == replace(shared, wall_seconds=0)
    repeated = explore("iso-checked-before-casing", alone.failure.script.seed, runs=1)
    assert repeated.failure.history.sha256() == alone.failure.history.sha256()


def test_a_seed_gives_the_same_histories_in_another_process():
    code = (
        "from acceptance.search.scripts import random_script\n"
        "from acceptance.engine.running import run_and_judge\n"
        "from simulator.virtual import VirtualWorlds\n"
        "for seed in range(12): print(run_and_judge(VirtualWorlds(), random_script(seed)[0]).history.sha256())"
    )
    one, other = (
        subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": salt})
        for salt in ("1", "2")
    )
    assert one == other
    assert len(set(one.split())) == 12


@pytest.mark.parametrize(
    ("mutant", "needs_a_fault"),
    [
        ("no-dedup", False),
        ("region-watermark-left-behind", False),
        ("restore-skips-iso-check", False),
        ("offset-before-commit", True),
        ("relay-skips", True),
    ],
)
def test_a_planted_bug_is_found_and_shrunk(mutant, needs_a_fault):
    run = explore(mutant, 1, runs=100).failure
    with open_worlds(Subject("virtual", mutant=mutant)) as worlds:
        shrunk = shrink_failure(worlds, run)
    assert size_of(shrunk.script) <= 6
    assert failures(run)[0].check in {finding.check for finding in failures(shrunk)}
    assert any(isinstance(part, Fault) for part in parts_of(shrunk.script)) == needs_a_fault
