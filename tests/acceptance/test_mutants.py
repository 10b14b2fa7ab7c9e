import json
import subprocess
import sys
from collections import Counter
from typing import get_args

import pytest

from acceptance.engine.criteria import CRITERIA
from acceptance.engine.jobs import Engine
from acceptance.engine.running import Subject, open_worlds, run_and_judge
from acceptance.mutants import MUTANTS, VARIANTS, find
from acceptance.proof import EXAMPLE, MutantResult, build_matrix
from acceptance.signoff.parts import cases_of
from acceptance.signoff.requirements import Part, meant
from acceptance.signoff.settings import SignOffPlan
from scenarios import library
from scenarios.loading import load_scenario
from scenarios.script import Burst, Script
from simulator.core.errors import UserError
from simulator.core.ticks import ORIGIN_TICKS
from simulator.talent import event
from synclab.render.matrix import matrix_text

USUAL = [each.name for each in MUTANTS if not each.needs_servers]


@pytest.fixture(scope="module")
def cases():
    """Of a sign-off, but for those that make their own traffic."""
    return [case for part in get_args(Part) for case in cases_of(part, SignOffPlan(None), 1) if case.file]


@pytest.mark.parametrize("name", USUAL)
def test_a_sign_off_fails_the_mutant_where_it_declared(cases, name):
    """The likeliest case comes first, and one is enough. The matrix, which runs them all, is the last resort."""
    breaks = find(name).breaks

    def unlikeliness(case):
        size = len(case.script.messages)
        return size > 500, meant(breaks) not in case.script.covers, size

    def catches(run):
        cited = {finding.rule for finding in run.findings if finding.severity == "fail"}
        return run.verdict == "fail" and breaks in (run.script.covers if breaks in CRITERIA else cited)

    with open_worlds(Subject("virtual", mutant=name)) as worlds:
        runs = (run for case in sorted(cases, key=unlikeliness) for run in Engine(worlds).play(case))
        assert any(map(catches, runs)) or [row.caught for row in build_matrix([name], "virtual", 1)] == [True]


@pytest.mark.servers
@pytest.mark.parametrize(
    "mutants", [pytest.param(["no-dedup"], id="one"), pytest.param(USUAL, id="all", marks=pytest.mark.long)]
)
def test_the_matrix_catches_its_mutants_and_every_variant_passes(tmp_path, mutants):
    names = [*mutants, *(each.name for each in VARIANTS if not each.needs_servers), EXAMPLE]
    command = [sys.executable, "-m", "synclab", "mutants", "--json", "--seed=1", f"--out={tmp_path}"]
    command += [] if mutants is USUAL else names
    finished = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert finished.returncode == 0, finished.stderr
    result = json.loads(finished.stdout)
    assert [each["name"] for each in result["mutants"] if each["caught"]] == mutants
    assert [each["verdict"] for each in result["variants"]] == ["pass"] * 10


def test_each_criterion_has_at_least_two_mutants():
    declared = Counter(each.breaks for each in MUTANTS if not each.strict)
    assert min(declared[criterion] for criterion in CRITERIA) >= 2
    assert declared.total() >= 36


@pytest.mark.parametrize("verdicts", [{"AC2": "inconclusive"}, {"AC2": "pass", "AC3": "fail"}])
def test_only_a_fail_at_the_declared_criterion_counts(verdicts):
    row = MutantResult("sly", "It hides.", "AC2", verdicts=verdicts, part="criteria")
    assert row.verdict == "fail"
    assert "sly was NOT caught at AC2" in matrix_text([row])


def test_a_misspelt_name_gets_the_near_one():
    assert find(" No_Dedup").name == "no-dedup"
    with pytest.raises(UserError, match="Did you mean no-dedup"):
        find("no-dedupe")


def test_no_outbox_is_not_caught_merely_for_having_two_instances():
    with open_worlds(Subject("virtual", mutant="no-outbox")) as worlds:
        assert run_and_judge(worlds, load_scenario(library.path("iso-race"))).judgement.verdict == "pass"


def test_the_rare_city_is_dropped_even_if_it_had_to_wait():
    cities = [
        event("city", {"Id": f"c{n}", "Name": "City", "CountryId": "late"}, f"m{n}", ORIGIN_TICKS)
        for n in range(10_000)
    ]
    country = event("country", {"Id": "late", "Name": "Late", "Alpha2": "XL"}, "m", ORIGIN_TICKS)
    with open_worlds(Subject("virtual", mutant="drops-rare-city")) as worlds:
        judgement = run_and_judge(worlds, Script("late country", (Burst(tuple(cities)), country))).judgement
    assert [judged.outcome for judged in judgement.judged_inputs].count("lost") == 1
