import json
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

from simulator.core.errors import UserError
from simulator.talent import Traffic, event
from simulator.talent.delivery import write_capture
from synclab.cli import build_app

STALE = """\
name: an old name
steps:
  - currency: {id: eur, code: EUR}
  - country: {id: no, name: Norge, alpha2: NO, at: 20s}
  - country: {id: se, alpha2: SE}
  - country: {id: no, name: Norway, alpha2: NO, at: 20s}
  - expect: {country: no, fields: {name: Norge}}
"""


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def synclab(command):
    arguments = [*shlex.split(command.removeprefix("synclab ")), "--json"]
    result = CliRunner().invoke(build_app(arguments), arguments, catch_exceptions=False)
    return result.exit_code, json.loads(result.stdout)


def test_a_search_that_finds_nothing_passes():
    code, result = synclab("explore --seed 1 --runs 3 --out found")
    assert (code, result["verdict"], result["runs"], result["failures"]) == (0, "pass", 3, [])
    assert result["events"] >= 600
    assert result["virtual_seconds"] > 0 < result["wall_seconds"]
    assert json.loads(Path("found/result.json").read_text()) == result


def test_a_failure_is_saved_with_a_command_that_repeats_it():
    code, result = synclab("explore --seed 1 --mutant offset-before-commit --out 'my runs'")
    (failure,) = result["failures"]
    assert (code, result["verdict"]) == (1, "fail")
    assert failure["steps"] <= 6
    assert synclab(failure["again"])[0] == 1
    assert synclab(f"run {shlex.quote(failure['scenario'])} --stack virtual")[0] == 0


def test_a_failing_scenario_is_shrunk():
    Path("stale.yaml").write_text(STALE)
    code, result = synclab("shrink stale.yaml --mutant tie-applies --to small.yaml")
    assert (code, result["steps_before"], result["steps"]) == (0, 4, 2)
    assert synclab(result["again"])[0] == 1
    assert {path.name for path in Path().iterdir()} == {"stale.yaml", "small.yaml", "runs"}


def test_an_unmet_expectation_keeps_the_messages_that_make_it_fair():
    Path("count.yaml").write_text(
        "steps:\n"
        "  - country: {id: no, alpha2: NO}\n"
        "  - country: {id: se, alpha2: SE}\n"
        "  - archive: {country: no}\n"
        "  - country: {id: no, alpha2: NO}\n"
        "  - expect: {metric: auto_restores, at_least: 1}\n"
    )
    _, result = synclab("shrink count.yaml --mutant restore-not-counted")
    assert result["steps"] == 3
    assert synclab(result["again"])[0] == 1
    assert synclab(f"run {result['scenario']} --stack virtual")[0] == 0


@pytest.fixture
def dump():
    traffic = Traffic(1, "clean")
    messages = [*traffic.opening(), *traffic.take(300)]
    holder = next(record.payload for record in traffic.talent.records.values() if record.kind == "country")
    rival = {"Id": "rival", "Name": "Rival", "Alpha2": holder["Alpha2"].lower()}
    messages += [event("country", rival, "clash", traffic.tick()), *traffic.take(300)]
    write_capture(messages, traffic.tick, Path("dump.jsonl"))


@pytest.mark.parametrize("flags", ["--id rival --code HANDBOOK_SYNC_ISO_CONFLICT", "--code iso-conflict"])
def test_a_buried_clash_becomes_a_regression_test(dump, flags):
    code, result = synclab(f"shrink dump.jsonl {flags} --to clash.yaml")
    assert (code, result["steps"]) == (0, 2)
    assert "expect: {country: rival, dead_letter: iso-conflict" in Path("clash.yaml").read_text()
    assert synclab(result["again"])[0] == 0
    assert synclab(result["again"] + " --mutant conflict-not-dead-lettered")[0] == 1


def test_a_symptom_is_not_made_up_by_leaving_the_country_out():
    Path("late.yaml").write_text(
        "steps:\n"
        "  - city: {id: oslo, country: no}\n"
        "  - city: {id: malmo, country: se}\n"
        "  - country: {id: no, alpha2: NO}\n"
    )
    with pytest.raises(UserError, match="'oslo' is never dead-lettered"):
        synclab("shrink late.yaml --id oslo --code country-not-found")
    _, result = synclab("shrink late.yaml --id malmo")
    assert (result["steps"], synclab(result["again"])[0]) == (1, 0)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("", "does not fail"),
        ("--id nobody", "no message .* 'nobody'"),
        ("--id rival --code geo-mismatch", "never dead-lettered .* only with HANDBOOK_SYNC_ISO_CONFLICT"),
        ("--code clash", "choose from"),
        ("--id rival --to dump.jsonl", "would overwrite the input"),
    ],
)
def test_shrink_says_when_there_is_nothing_to_keep(dump, flags, words):
    with pytest.raises(UserError, match=words):
        synclab(f"shrink dump.jsonl {flags}")


@pytest.mark.servers
@pytest.mark.long  # each try starts a sync
def test_a_sync_on_real_servers_is_searched_and_its_failure_shrunk():
    code, result = synclab("explore --stack local --mutant codes-not-cased --seed 1 --events 20 --out found")
    (failure,) = result["failures"]
    assert (code, failure["findings"][0]["check"]) == (1, "code-not-cased")
    assert failure["steps"] <= 2 < failure["steps_before"]
    assert failure["again"].endswith("--stack local --mutant codes-not-cased")
