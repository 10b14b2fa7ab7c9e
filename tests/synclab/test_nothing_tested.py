"""A run that would test nothing, or less than was asked, does not exit with 0."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from acceptance.engine.selection import read_files
from acceptance.signoff.requirements import REQUIREMENTS, meant
from scenarios.format.covers import COVERABLE
from simulator.core.errors import UserError

EURO = "steps:\n  - currency: {id: euro, name: Euro, code: EUR}\n"


def put(name, text=EURO):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def listed(cli, folder):
    return [Path(each["name"]).stem for each in cli(f"run --list {folder} --json").result["scenarios"]]


@pytest.mark.parametrize(
    "flag", ["--target pin.toml", "--stack virtual", "--mutant no-dedup", "--seed 0", "--out o"]
)
def test_a_flag_of_a_run_needs_a_scenario(cli, flag):
    done = cli(f"run {flag}")
    assert (done.code, done.out) == (2, "")
    assert flag.split()[0] in done.err


def test_an_empty_name_is_not_the_current_folder(cli):
    put("a.yaml")
    with pytest.raises(UserError, match="empty"):
        read_files([""], None)


def test_only_what_a_run_saved_is_passed_over(cli):
    for name in ("theirs/a", "theirs/seed-1", "out/b", "out/again/copy", "out/shrunk", "out/seed-7"):
        put(f"cases/{name}.yaml")
    put("cases/theirs/result.json", '{"rows": 3}')
    put("cases/out/result.json", '{"verdict":"fail"}')
    assert listed(cli, "cases") == ["b", "a", "seed-1"]


def test_a_linked_folder_is_read_once_and_a_broken_link_is_refused(cli):
    put("cases/a.yaml")
    put("common/b.yaml")
    Path("cases/linked").symlink_to("../common")
    Path("common/back").symlink_to("../cases")
    assert listed(cli, "cases") == ["a", "b"]
    Path("cases/gone").symlink_to("../nowhere")
    done = cli("run --list cases")
    assert (done.code, "cases/gone" in done.err) == (2, True)


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--tag smoke --tag citeis", "--tag citeis: did you mean `cities`?"),
        ("--tag smoke,citeis", "--tag citeis"),
        ("--covers AC4 --covers AC5", "--covers AC5"),
        ("--name euro --name evro", "--name evro"),
    ],
)
def test_each_word_of_a_choice_must_find_a_scenario(cli, flags, said):
    put("euro.yaml", f"tags: [smoke, cities]\ncovers: [AC4]\n{EURO}")
    done = cli(f"run euro.yaml --stack virtual {flags}")
    assert (done.code, said in done.err) == (2, True), done.err


def test_a_history_takes_no_flag_that_chooses_a_sync(cli):
    put("euro.yaml")
    assert cli("run euro.yaml --stack virtual --out first").code == 0
    for flag in ("--target nosuch.toml", "--mutant no-dedup", "--stack local", "--seed 0"):
        done = cli(f"run first/history.json {flag}")
        assert (done.code, flag.split()[0] in done.err) == (2, True), done.err
    assert cli("run first/history.json --out second").code == 0


@pytest.mark.parametrize(
    ("head", "code"),
    [
        ("covers: [AC44]", 2),
        ("covers: [AC4, PIN-12]", 2),
        ("covers: [ac4, r13, Alert_Lag]", 0),
        ("version: 1\ncovers: [AC44]", 2),
        ("version: 1\ncovers: [PIN-12]", 0),
    ],
)
def test_covers_holds_known_ids(cli, head, code):
    put("a.yaml", f"{EURO}{head}")
    done = cli("run a.yaml --stack virtual")
    assert done.code == code
    assert (f"a.yaml:{3 + head.count(chr(10))}: covers" in done.err) == bool(code)


def test_a_scenario_may_cover_just_what_a_sign_off_knows():
    assert all(map(meant, COVERABLE))
    assert REQUIREMENTS.keys() <= set(COVERABLE)


# Only a contract on real servers makes a scenario not applicable, so that part of the answer is put in here.
NO_ROOM = """
from synclab.pytest_plugin import _Harness

def ask(self, request, real=_Harness.ask, **arguments):
    answer = real(self, request, **arguments)
    if request == "run" and "unfit" in arguments["test"]:
        answer["result"]["scenarios"][0]["not_applicable"] = "the contract has no room"
    return answer

_Harness.ask = ask
"""


@pytest.mark.parametrize(
    ("words", "code", "said"),
    [
        ("", 0, "1 passed, 1 skipped"),
        ("-k unfit", 1, "no scenario was applicable"),
        ("--synclab-target=", 4, "--synclab-target is empty"),
    ],
)
def test_a_pytest_session_that_tests_nothing_of_the_sync_fails(cli, words, code, said):
    put("cases/fit.yaml")
    put("cases/unfit.yaml")
    put("conftest.py", NO_ROOM)
    put("pytest.ini", "[pytest]\nsynclab_scenarios = cases\naddopts = --synclab-stack=virtual")
    command = [sys.executable, "-m", "pytest", "-p", "synclab.pytest_plugin", *words.split()]
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert (done.returncode, said in done.stdout + done.stderr) == (code, True), done.stdout
