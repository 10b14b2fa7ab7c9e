"""Flows and their strikes. The whole sign-off shows that the reference passes them all."""

import json
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

from acceptance.engine.aiming import Aiming
from acceptance.engine.case import Case
from acceptance.engine.jobs import run_cases
from acceptance.engine.running import run_and_judge
from acceptance.engine.strikes import Strike, points_struck, script_of, strikes_at
from scenarios import library
from scenarios.loading import load_scenario, parse_scenario
from scenarios.writing import dump_scenario
from simulator.core.actions import Fault
from simulator.core.errors import InputError
from simulator.proxy.reader import WirePoint
from simulator.virtual import VirtualWorlds
from synclab.cli import build_app

COMMIT = WirePoint("commit", "commit of cities + outbox", ("40001",))
INSERT = WirePoint("statement", "insert into cities", ("40001",))
OFFSETS = WirePoint("offsets", "offset commit", ("REQUEST_TIMED_OUT",))
PRODUCE = WirePoint("produce", "produce to cities", ())
FLOWS = library.tagged("aimed")


def flow(name):
    return load_scenario(library.path(f"aimed-{name}"))


def scenario(*lines):
    return parse_scenario("steps:\n" + "".join(f"  - {line}\n" for line in lines), "s.yaml")


def ways(name, point, **more):
    strikes = strikes_at([INSERT, COMMIT, OFFSETS, PRODUCE], flow(name), **({"archives": True} | more))
    return [strike.way for strike in strikes if strike.point == point]


def test_each_point_gets_the_strikes_that_can_show_something_there():
    losses, crashes = ["lose-request", "lose-answer"], ["crash-before", "crash-after"]
    at_a_commit = [*losses, "40001", *crashes]
    assert ways("city-updated", COMMIT) == [*at_a_commit, "later writes", "rivals", "archive", "rebalance"]
    assert "archive" not in ways("city-created", COMMIT) + ways("city-updated", COMMIT, archives=False)
    assert ways("city-updated", OFFSETS) == [*losses, "REQUEST_TIMED_OUT", *crashes, "rebalance"]
    assert ways("city-updated", PRODUCE) == [*losses, *crashes, "rivals"]
    assert ways("city-updated", INSERT) == ["40001"]
    assert ways("archive", COMMIT) == at_a_commit


def test_a_statement_gets_every_error_once_and_one_more_where_other_topics_are_published_to():
    aiming, region = Aiming(VirtualWorlds(), 1), PRODUCE._replace(name="produce to regions")
    cases = [Case(flow("city-created")) for _ in range(3)]
    flows = [INSERT, COMMIT, PRODUCE], [INSERT, COMMIT, PRODUCE], [INSERT, COMMIT, PRODUCE, region]
    due = [aiming._due(points, case, long=False) for points, case in zip(flows, cases, strict=True)]
    assert due == [flows[0], flows[1][1:], [INSERT._replace(errors=("57014",)), *flows[2][1:]]]


@pytest.mark.parametrize("script", [script for _, script in FLOWS], ids=lambda script: script.name[:30])
def test_a_flow_does_what_it_says_and_each_of_its_strikes_can_be_saved(script):
    [run] = run_cases([Case(script)], VirtualWorlds())
    assert [(each.check, "use --stack local" in each.title) for each in run.findings] == [
        ("unavailable", True)
    ]
    for strike in strikes_at([COMMIT, OFFSETS], script, archives=True)[::2]:
        made = script_of(strike, script, commits_slowly=strike.point == COMMIT)
        read = parse_scenario(dump_scenario(made), "again.yaml")
        assert (read.faults, len(read.messages)) == (made.faults, len(made.messages))


@pytest.mark.parametrize(
    ("strike", "slowly", "added"),
    [
        (Strike(COMMIT, "40001"), False, []),
        (Strike(OFFSETS, "crash-before"), False, []),
        (Strike(OFFSETS, "lose-request"), False, ["country", "city"]),
        (Strike(COMMIT, "crash-before"), True, ["country", "city", "city"]),
    ],
)
def test_a_new_record_follows_where_an_offset_would_be_waited_for_in_vain(strike, slowly, added):
    script = script_of(strike, flow("city-created"), commits_slowly=slowly)
    inputs = run_and_judge(VirtualWorlds(), script).judgement.judged_inputs
    assert [it.kind for it in inputs if "bystander" in it.id and it.outcome == "created"] == added
    assert not added or {it.message.partition for it in inputs if it.kind == "city"} == {0}


def test_a_point_counts_once_all_its_strikes_are_made():
    first = {
        Strike(COMMIT, "40001"): "pass",
        Strike(COMMIT, "rivals"): "fail",
        Strike(OFFSETS, "x"): "not tried",
    }
    second = {Strike(COMMIT, "40001"): "pass", Strike(PRODUCE, "rivals"): "did not come"}
    assert points_struck(first, second) == "struck at 2 of 3 points"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("fault: crash-before", "s.yaml:2.*say where"),
        ("fault: {do: refuse, at: offset commit}", "say with which `error`"),
        ("fault: {do: refuse, at: offset commit, error: timed_out}", "did you mean `REQUEST_TIMED_OUT`"),
        ("fault: {do: crash, at: offset commit}", "at: goes only with one of crash-before"),
        ("fault: {do: hold, at: offset commit, error: 40001}", "goes only with refuse"),
        ("burst: [{fault: strike-each-point}, {fault: {do: hold, at: x}}]", "only one fault"),
        ("traffic: {events: 9, faults: {hold: 1}}", "use one of: crash"),
    ],
)
def test_a_wrongly_aimed_fault_is_explained(line, words):
    with pytest.raises(InputError, match=words):
        scenario(line)


def test_an_error_is_spelled_as_people_type_it():
    [fault] = scenario("fault: {do: Refuse, at: produce to *, error: not-enough-replicas}").faults
    assert fault == Fault("refuse", at="produce to *", error="NOT_ENOUGH_REPLICAS")


@pytest.mark.servers
def test_a_point_that_does_not_come_is_inconclusive_and_those_that_did_are_named(live_worlds):
    script = scenario("burst: [{country: {id: peru, alpha2: PE}}, {fault: {do: hold, at: commit of cities}}]")
    [finding] = run_and_judge(live_worlds, script).findings
    assert finding.severity == "inconclusive"
    assert "`commit of cities` did not come" in finding.title and "`offset commit`" in finding.title


def synclab(line):
    words = [*shlex.split(line.removeprefix("synclab ")), "--json"]
    done = CliRunner().invoke(build_app(words), words, catch_exceptions=False)
    return done.exit_code, json.loads(done.stdout)["scenarios"][0]


@pytest.mark.servers
@pytest.mark.long
@pytest.mark.parametrize(
    ("mutant", "name", "words"),
    [
        (
            "region-event-later",
            "region-created",
            "was never published: the answer to the commit of",
        ),
        ("skips-on-full-disk", "iso-conflict", "was refused with 53100"),
    ],
)
def test_a_failure_names_its_point_and_repeats_with_that_one_fault(
    mutant, name, words, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    code, case = synclab(f"run aimed-{name} --mutant {mutant} --stack local")
    assert code == 1 and words in case["findings"][0]["title"]
    assert [each["result"] for each in case["strikes"]].count("fail") == 1
    assert len(load_scenario(Path(shlex.split(case["again"])[2])).faults) == 1
    code, again = synclab(case["again"])
    assert code == 1 and words in again["findings"][0]["title"]
