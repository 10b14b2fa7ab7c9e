"""The catalogue is whole and true, and the checker keeps to its three parts."""

import re
from pathlib import Path

import pytest

from acceptance import checker
from acceptance.checker.catalogue import CHECKS
from acceptance.checker.inference import infer
from acceptance.checker.page import page
from acceptance.checker.rules import RULES
from acceptance.engine.running import Subject, open_worlds
from acceptance.search.scripts import random_script
from scenarios.runner import record
from simulator.core.history import Setup

ROOT = Path(__file__).parents[2]


def names_in(files):
    return {name for file in files for name in re.findall(r'"([a-z-]+)"', file.read_text())}


def test_the_manual_lists_the_catalogue():
    assert (ROOT / "docs" / "checks.md").read_text() == page(), "run `make docs`"


def test_each_check_is_made_somewhere_and_named_by_a_test():
    judges = [*(ROOT / "acceptance").rglob("*.py"), *(ROOT / "load").rglob("*.py")]
    sources = [file for file in judges if file.name != "catalogue.py"]
    tests = [file for file in (ROOT / "tests").rglob("test_*.py") if file != Path(__file__)]
    assert CHECKS.keys() - names_in(sources) == set()
    assert CHECKS.keys() - names_in(tests) == set()


@pytest.mark.parametrize(
    ("name", "excused", "blind", "theirs", "ours"),
    [
        ("stale-applied", False, {}, "fail", "fail"),
        ("stale-applied", True, {}, "note", "fail"),
        ("time-rounded", False, {}, "note", "fail"),
        ("partition-paused", False, {}, "note", "note"),
        ("unavailable", False, {}, "inconclusive", "inconclusive"),
        ("row-deleted", False, {"replica": "sql.replica"}, "inconclusive", "inconclusive"),
    ],
)
def test_severity(name, excused, blind, theirs, ours):
    setups = [Setup("", "local", strict, (0, 60), blind) for strict in (False, True)]
    assert [CHECKS[name].severity(setup, excused=excused) for setup in setups] == [theirs, ours]


@pytest.mark.parametrize("mutant", [None, "relay-reorders", "compares-whole-seconds", "no-dedup"])
def test_the_rules_change_no_fact_and_need_no_order(mutant):
    script, _ = random_script(3)
    with (
        open_worlds(Subject("virtual", mutant=mutant)) as worlds,
        worlds.rig(seed=3, instances=script.instances) as rig,
    ):
        facts = infer(history := record(script, rig))
    known = repr((facts.records, facts.precision, facts.gaps, facts.losses))
    forwards = [repr(list(rule(facts))) for rule in RULES]
    assert [repr(list(rule(facts))) for rule in reversed(RULES)] == forwards[::-1]
    assert repr((facts.records, facts.precision, facts.gaps, facts.losses)) == known
    assert mutant or checker.judge(history).verdict == "pass"
