"""A repository with its own `load/`, `scenarios/` and tests, in an environment that also holds synclab."""

import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path
from xml.etree import ElementTree

import pytest

ROOT = Path(__file__).parents[2]
EURO = "steps:\n  - currency: {id: euro, name: Euro, code: EUR}\n"
WRONG = EURO + "  - expect: {currency: euro, fields: {name: Evro}}\n"
THEIRS = {
    "pytest.ini": "[pytest]\ntestpaths = tests\npythonpath = .\nmarkers = smoke: quick\n",
    "load/helpers.py": "RATE = 5",
    "scenarios/__init__.py": "OURS = True",
    "simulator/__init__.py": "raise ImportError('theirs')",
    "scenarios/good.yaml": f"tags: [smoke, skip]\n{EURO}",
    "scenarios/known.yaml": "known_failure: PIN-12\n" + WRONG.replace("Evro}", "Evro}, fails: true"),
    "tests/test_theirs.py": """
import sys
import load.helpers, scenarios

def test_as_before():
    assert load.helpers.RATE == 5 and scenarios.OURS
    assert not {"typer", "msgspec", "yaml", "gevent", "synclab.cli"} & sys.modules.keys()
""",
}
OPTED_IN = ["-o", "synclab_scenarios=scenarios"]


@pytest.fixture
def team(tmp_path):
    def run(*words, files=(), **environment):
        for name, text in (THEIRS | dict(files)).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        environment = (
            os.environ
            | {
                "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
                "PYTEST_XDIST_WORKER": "",
                "TMPDIR": str(tmp_path / ".tmp"),
            }
            | environment
        )
        (tmp_path / ".tmp").mkdir(exist_ok=True)
        argv = [sys.executable, "-m", *words]
        return subprocess.run(
            argv, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=300
        )

    return run


@pytest.fixture
def their_pytest(team, tmp_path):
    """Gives what it printed, and how each test ended by its JUnit."""

    def run(*words, **options):
        done = team("pytest", "-p", "synclab.pytest_plugin", "--junitxml=junit.xml", *words, **options)
        cases = ElementTree.parse(tmp_path / "junit.xml").iter("testcase")
        return done, {case.get("name"): next((part.tag for part in case), "pass") for case in cases}

    return run


def test_the_plugin_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert project["entry-points"]["pytest11"] == {"synclab": "synclab.pytest_plugin"}


def test_unasked_it_changes_nothing_and_imports_nothing(their_pytest):
    done, ended = their_pytest()
    assert (done.returncode, ended) == (0, {"test_as_before": "pass"}), done.stdout


def test_their_code_does_not_hide_the_harness(team, tmp_path):
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    hiding = {"typer.py": "raise ImportError('theirs')"}
    done = team("synclab", "run", "scenarios", "--stack", "virtual", files=hiding, PYTHONPATH=path)
    assert done.returncode == 0, done.stderr


def test_each_scenario_is_a_test_and_a_green_run_leaves_nothing(their_pytest, tmp_path):
    done, ended = their_pytest(*OPTED_IN, "--synclab-stack=virtual", "-rx", "--strict-markers")
    assert (done.returncode, ended) == (0, {"test_as_before": "pass", "good": "pass", "known": "skipped"})
    assert "XFAIL scenarios/known.yaml::known - PIN-12" in done.stdout
    assert [*(tmp_path / ".tmp").glob("synclab*"), *tmp_path.glob("runs")] == []
    assert their_pytest(*OPTED_IN, "--synclab-stack=virtual", "-m", "smoke")[1] == {"good": "pass"}


def test_all_that_goes_wrong_is_one_failed_test_each(their_pytest, tmp_path):
    files = {
        "scenarios/mended.yaml": f"known_failure: PIN-3\n{EURO}",
        "scenarios/mistyped.yaml": "steps: [contry: {}]",
        "scenarios/silent.yaml": "steps: [wait: 1s]",
        "scenarios/unsent.yaml": "steps: [expect: {city: x, exists: false}]",
        "scenarios/table.yml": "name: is <name>\nexamples: [name: Euro, name: Evro]\n"
        + WRONG.replace("Evro", "<name>"),
        "tests/test_text.py": f"""
def test_right(synclab_run):
    assert synclab_run({EURO!r})["replica"]["currencies"][0]["Code"] == "EUR"

def test_wrong(synclab_run):
    synclab_run({WRONG!r})
""",
    }
    done, ended = their_pytest(*OPTED_IN, "--synclab-stack=virtual", "--synclab-out=out", files=files)
    assert {name for name, end in ended.items() if end == "failure"} == {
        "mended",
        "mistyped",
        "silent",
        "unsent",
        "is Evro",
        "test_wrong",
    }
    assert {name for name, end in ended.items() if end == "pass"} == {
        "test_as_before",
        "good",
        "is Euro",
        "test_right",
    }
    for words in (
        "it passes now",
        "mistyped.yaml:1: steps: unknown step",
        "no step sends city 'x'",
        "INCONCLUSIVE",
    ):
        assert words in done.stdout
    assert 'Name: expected "Evro", found "Euro"' in done.stdout
    assert len(list(tmp_path.glob("out/*/report.html"))) == 8


def test_a_sync_that_cannot_be_had_is_an_error_and_no_known_failure(their_pytest):
    done, ended = their_pytest(*OPTED_IN, "--synclab-target=absent.toml")
    assert ended == {"test_as_before": "pass", "good": "error", "known": "error"}
    assert "error: absent.toml: cannot read the target file" in done.stdout


@pytest.mark.servers
def test_servers_start_once_for_all_scenarios(their_pytest, tmp_path):
    target = ROOT / "acceptance/example/target.toml"
    flags = ["--synclab-stack=local", f"--synclab-target={target}", "--synclab-out=out"]
    done, ended = their_pytest(*OPTED_IN, *flags, "-m", "synclab", TMPDIR=os.environ.get("TMPDIR", ""))
    assert (done.returncode, ended) == (0, {"good": "pass", "known": "skipped"}), done.stdout
    assert {json.loads(file.read_bytes())["sync"] for file in tmp_path.glob("out/*/result.json")} == {
        "example"
    }
    # There is no such log if the stack of `synclab up` was used.
    for log in tmp_path.glob("out/logs/postgres.log"):
        assert log.read_text().count("ready to accept connections") == 1
