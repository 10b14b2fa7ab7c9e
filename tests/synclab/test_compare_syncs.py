"""`synclab compare` plays the same traffic to two syncs."""

from pathlib import Path

import pytest

from acceptance import example
from acceptance.compare.outputs import compare_outputs, fitted_to_both, seeded_script
from acceptance.engine.fitting import fit_script
from acceptance.engine.running import not_run, run_and_judge
from simulator.target import Codec, load_target
from simulator.virtual import VirtualWorlds
from tests.released.surface import FILES


def compared(cli, *mutants, flags="--events 100 --seed 1"):
    done = cli(
        f"compare --stack virtual --json --out out {flags} " + " ".join(f"--mutant {it}" for it in mutants)
    )
    return done.code, done.result


@pytest.mark.parametrize(
    ("variant", "checks"),
    [
        ("redelivering-relay", set()),
        ("per-event-transactions", set()),
        ("other-rulings", {"invalid-dropped", "action-unpublished"}),
        ("microsecond-timestamps", {"time-rounded"}),
    ],
)
def test_a_right_sync_differs_only_by_its_rulings(cli, variant, checks):
    code, result = compared(cli, variant)
    assert (code, {it["check"] for it in result["differences"]}) == (0, checks)
    assert all(it["allowed"] for it in result["differences"]) and result["records"] > 20


def test_a_bug_is_put_on_its_sync_in_every_record_that_it_touches(cli):
    code, result = compared(cli, "stale-republished", "redelivering-relay", flags="--seed 1")
    wrong = [it for it in result["differences"] if it["allowed"] is False]
    assert (code, [it["verdict"] for it in result["syncs"]]) == (1, ["fail", "pass"])
    assert {it["why"].split(":")[0] for it in wrong} == {"A breaks R4"}
    assert len(wrong) > 3, "a report spells out only three findings of a check"
    assert not any(it["allowed"] for it in result["differences"])
    assert "Not allowed" in Path("out/report.html").read_text()


def test_a_dump_is_played_to_both(cli):
    dump = (FILES / "capture.jsonl").read_text().replace(":05Z", ":05.0000007Z")
    Path("dump.jsonl").write_text(dump)
    code, result = compared(cli, "microsecond-timestamps", flags="dump.jsonl")
    first = result["differences"][0]["where"][0]
    assert (code, first["what"], first["a"][-4:], first["b"][-4:]) == (
        0,
        "event 1: LastEventAt",
        '07Z"',
        '00Z"',
    )


def test_a_narrower_contract_narrows_the_traffic_of_both():
    narrow = load_target(Path(example.__file__).with_name("nested.toml"))

    def played(script):
        both = script, fit_script(script, Codec(narrow))[0]
        return compare_outputs(*(run_and_judge(VirtualWorlds(), it) for it in both), (None, narrow))

    script = seeded_script(1, "hostile", 60, ())
    assert "got other messages in A than in B" in played(script).unseen[-1]
    alike = played(fitted_to_both(script, [None, narrow]))
    absent = [f"{name} is not in both contracts" for name in ("country.Alpha3", "city.TimeZone")]
    assert (alike.differences, alike.unseen, alike.verdict) == ([], absent, "pass")


def test_a_sync_that_was_not_run_agrees_with_nothing():
    script, worlds = seeded_script(1, "clean", 5, ()), VirtualWorlds()
    found = compare_outputs(run_and_judge(worlds, script), not_run(script, worlds.setup, "no consent"))
    assert (found.verdict, found.differences, found.unseen) == (
        "inconclusive",
        [],
        ["B was not run: no consent"],
    )


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--mutant a --mutant b --mutant c", "3 are named"),
        ("--target absent.toml", "absent.toml"),
        ("--target a.toml --stack virtual", "leave one out"),
        ("--mutant other-rulings dump.jsonl --events 5", "--events cannot apply"),
        ("--mutant other-rulings --topic cities", "--topic cannot apply"),
    ],
)
def test_wrong_input_is_told_before_anything_runs(cli, flags, said):
    done = cli(f"compare {flags}")
    assert (done.code, said in done.err, Path("runs").exists()) == (2, True, False)
