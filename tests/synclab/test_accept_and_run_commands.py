import json
import os
import shlex
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

import acceptance
from acceptance.engine.criteria import CRITERIA
from acceptance.engine.selection import read_files
from scenarios import library
from simulator.core.errors import UserError

EURO = "steps:\n  - currency: {id: euro, name: Euro, code: EUR}\n"
WRONG = EURO + "  - expect: {currency: euro, fields: {name: Evro}}\n"
STALE_BUG = "guards-on-broker-time"


@pytest.fixture
def python(tmp_path):
    def run(*arguments, **environment):
        return subprocess.run(
            [sys.executable, "-m", *map(str, arguments)],
            cwd=tmp_path,
            env=os.environ | environment,
            capture_output=True,
            text=True,
            timeout=600,
        )

    return run


@pytest.mark.servers
@pytest.mark.parametrize("criteria", [["AC5"], pytest.param([], marks=pytest.mark.long)], ids=["one", "all"])
def test_the_reference_passes_on_real_servers(python, criteria):
    """The whole sign-off runs all nine too."""
    done = python("synclab", "accept", *criteria, "--stack", "local", "--json")
    result = json.loads(done.stdout)
    unwanted = [case for each in result["criteria"] for case in each["cases"] if case["verdict"] != "pass"]
    assert unwanted == []
    assert (done.returncode, result["verdict"], result["stack"]) == (0, "pass", "local")
    verdicts = [(each["id"], each["verdict"]) for each in result["criteria"]]
    assert verdicts == [(id, "pass") for id in criteria or CRITERIA]


def test_output_is_utf8_in_any_locale(python, tmp_path):
    (tmp_path / "euro.yaml").write_text(EURO.replace("Euro", "Евро"), encoding="utf-8")
    done = python("synclab", "run", "euro.yaml", "--stack", "virtual", "--json", PYTHONIOENCODING="ascii")
    assert json.loads(done.stdout)["replica"]["currencies"][0]["Name"] == "Евро"


def test_accept_ignores_the_pytest_set_up_around_it(python, tmp_path):
    (tmp_path / "pytest.ini").write_text("[pytest]\naddopts = --no-such-flag\n")
    (tmp_path / "conftest.py").write_text("raise SystemExit(9)")
    around = {"PYTEST_ADDOPTS": "-k nothing", "PYTEST_PLUGINS": "no_such_plugin"}
    done = python("synclab", "accept", "ac5", "Ac2", "--stack", "virtual", "--json", "--out", "out", **around)

    result = json.loads(done.stdout)
    assert done.returncode == 0
    assert done.stderr.startswith(f"Seed: {result['seed']}\n")
    assert [(each["id"], each["verdict"]) for each in result["criteria"]] == [
        ("AC2", "pass"),
        ("AC5", "pass"),
    ]
    assert result == json.loads((tmp_path / "out" / "result.json").read_bytes())
    assert {path.name for path in tmp_path.iterdir()} == {"pytest.ini", "conftest.py", "out"}


def test_a_failure_is_repeated_by_its_command_and_by_its_history(python, tmp_path):
    done = python("synclab", "accept", "AC2", "--stack", "virtual", "--mutant", STALE_BUG, "--out", "my run")
    assert done.returncode == 1
    assert done.stdout.startswith("AC2 failed: ")
    assert int(ElementTree.parse(tmp_path / "my run" / "junit.xml").getroot().get("failures")) > 0
    assert '<body data-verdict="fail">' in (tmp_path / "my run" / "report.html").read_text(encoding="utf-8")

    cases = json.loads((tmp_path / "my run" / "result.json").read_bytes())["criteria"][0]["cases"]
    case = next(case for case in cases if case["verdict"] == "fail")
    assert f"  Again: {case['again']}\n" in done.stdout
    for command in (shlex.split(case["again"]), ["synclab", "run", case["history"]]):
        again = python(*command, "--json")
        first = json.loads(again.stdout)["scenarios"][0]["findings"][0]
        assert again.returncode == 1
        assert first["title"].startswith(case["findings"][0]["title"])


def test_plain_pytest_fails_a_planted_bug_in_words(python):
    suite = Path(acceptance.__path__[0])
    flags = ["--stack=virtual", f"--mutant={STALE_BUG}", "--seed=5", "-pno:cacheprovider"]
    done = python("pytest", suite, "-k", "ac2 or ac9", *flags)
    assert done.returncode == 1
    for words in (
        "Seed: 5",
        "AC2 failed: ",
        "(rule R4)",
        "Again: synclab accept AC2",
        " passed",
    ):
        assert words in done.stdout


def test_a_set_up_problem_is_one_message(python):
    done = python("synclab", "accept", "--target", "missing.toml", "--seed", "1", "--json")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("error: missing.toml")
    assert len(done.stderr.splitlines()) == 1


def test_run_gives_each_scenario_a_fresh_sync_and_takes_the_worst_verdict(python, tmp_path):
    (tmp_path / "cases").mkdir()
    (tmp_path / "cases" / "a.yaml").write_text(EURO)
    (tmp_path / "cases" / "b.YML").write_text(WRONG)
    done = python("synclab", "run", "cases", "--stack", "virtual", "--json")

    result = json.loads(done.stdout)
    assert (done.returncode, result["verdict"]) == (1, "fail")
    assert [(each["name"], each["verdict"]) for each in result["scenarios"]] == [("a", "pass"), ("b", "fail")]
    assert [event["value"]["Payload"]["Code"] for event in result["published"]] == ["EUR", "EUR"]
    assert [each.name for _, each in read_files([str(tmp_path)], None)] == ["a", "b"]


def test_a_history_that_shows_nothing_is_inconclusive(python, tmp_path):
    setup = {"sync": "theirs", "stack": "target", "strict": False, "retry_seconds": [1, 2]}
    history = {"version": 1, "name": "silence", "seed": 0, "setup": setup, "rounds": []}
    (tmp_path / "history.json").write_text(json.dumps(history), encoding="utf-8-sig")
    done = python("synclab", "run", "history.json", "--out", "out")
    assert done.returncode == 3
    assert ElementTree.parse(tmp_path / "out" / "junit.xml").getroot().get("errors") == "1"


def test_every_file_is_read_before_anything_starts(python, tmp_path):
    (tmp_path / "good.yaml").write_text(EURO)
    (tmp_path / "bad.yaml").write_text(EURO + "  - curency: {id: x}\n")
    done = python("synclab", "run", "good.yaml", "bad.yaml")
    assert done.returncode == 2
    assert done.stderr.startswith("error: bad.yaml:3")
    assert not (tmp_path / "runs").exists()


def test_run_alone_lists_the_library(python):
    assert (
        list({line.split()[0]: 1 for line in python("synclab", "run").stdout.splitlines()}) == library.names()
    )


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("stale-evnt", None, "did you mean stale-event?"),
        ("zzz", None, "--list"),
        (".", None, "holds no .yaml"),
        ("h.json", '{"version": 4, "rounds": {}}', "h.json: version: is 4"),
        ("h.json", '{"version": 1, "rounds": [', "not a saved history"),
        ("h.json", '{"verdict": "pass"}', "not a saved history"),
    ],
)
def test_what_cannot_be_run_is_named(tmp_path, monkeypatch, name, content, message):
    monkeypatch.chdir(tmp_path)
    if content:
        Path(name).write_text(content)
    with pytest.raises(UserError) as raised:
        read_files([name], None)
    assert message in str(raised.value)
