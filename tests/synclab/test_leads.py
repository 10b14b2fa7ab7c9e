"""A failure leads to its cause."""

import json
import re
import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from msgspec import structs
from typer.testing import CliRunner

from acceptance.engine.case import Case
from acceptance.engine.jobs import run_cases
from acceptance.engine.running import Subject, open_worlds
from scenarios import library
from scenarios.loading import load_scenario
from synclab.cli import COMMANDS, build_app
from synclab.render.folder import RunFolder
from synclab.render.page import rule_texts
from synclab.render.runs import report_criteria, report_runs

WRONG = """\
name: wrong
steps:
  - currency: {id: euro, name: Euro, code: EUR}
  - expect: {currency: euro, fields: {name: Dollar}}
"""
ROWS = """\
name: named <said>
examples:
  - {said: Euro}
  - {said: Dollar}
steps:
  - currency: {id: euro, name: Euro, code: EUR}
  - expect: {currency: euro, fields: {name: <said>}}
"""


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def synclab(line):
    words = shlex.split(line.removeprefix("synclab "))
    return CliRunner().invoke(build_app(words), words, catch_exceptions=False)


def cases(folder="out"):
    return json.loads(Path(folder, "result.json").read_bytes())["scenarios"]


def played(file, mutant=None):
    with open_worlds(Subject("virtual", None, mutant)) as worlds:
        return run_cases([Case(load_scenario(file), file=file)], worlds)[0]


def on_servers(run, **changed):
    setup = structs.replace(run.history.setup, stack="local", **changed)
    return replace(run, history=structs.replace(run.history, setup=setup))


def test_the_lost_message_comes_first_and_is_marked_and_its_rule_is_in_the_page():
    done = synclab("run soak-short --stack virtual --mutant offset-before-commit --out out")
    lost = re.search(r"(\S+@\d+) .* no effect", done.stdout)[1]
    page = Path("out/report.html").read_text()
    first = page[page.index("The failing record") : page.index("<svg")]
    assert any(f">{lost}<" in row for row in re.findall(r'<tr data-verdict="fail">.*?</tr>', first))
    assert re.search(r'(?s)>the failing record</text>\s*<line[^>]*>\s*<rect class="fail"', page)
    assert 'href="#rule-R10"' in page
    assert re.findall('id="rule-(R\\d+)"', page) == ["R10"]
    assert cases()[0]["again"].startswith("synclab run soak-short --stack virtual --mutant")


def test_every_rule_has_its_text():
    assert [id for id, (rule, _) in rule_texts().items() if rule] == [f"R{n}" for n in range(1, 14)]


def test_an_expectation_that_fails_alone_may_be_wrong():
    Path("mine.yaml").write_text(WRONG)
    done = synclab("run mine.yaml --stack virtual --out out")
    assert done.exit_code == 1
    for report in (done.stdout, *(Path("out", name).read_text() for name in ("report.html", "junit.xml"))):
        assert "the test may be wrong. See the `expect` at mine.yaml:4" in report
    assert cases()[0]["again"] == "synclab run mine.yaml --stack virtual --seed 0"
    assert not Path("out/again").exists()


def test_a_bundled_test_is_not_doubted_and_nor_is_one_that_saw_a_rule_broken(tmp_path):
    Path("mine.yaml").write_text(WRONG)
    run, bundled = played(Path("mine.yaml")), library.path("iso-swap")
    broken = structs.replace(run.findings[0], check="stale-applied")
    both = replace(run, judgement=structs.replace(run.judgement, findings=[*run.findings, broken]))
    done = report_runs([replace(run, file=bundled), both], RunFolder(tmp_path), Subject("virtual"), 0, "x")
    said = [case["no_rule_broken"] for case in done.keys["scenarios"]]
    assert said == ["what failed is the `expect` at iso-swap.yaml:4", None]


def test_again_runs_the_one_row_that_failed():
    Path("my rows.yaml").write_text(ROWS)
    synclab("run 'my rows.yaml' --stack virtual --out out")
    failed = cases()[1]
    assert failed["again"].startswith("synclab run 'my rows.yaml' --name ")
    assert synclab(f"{failed['again']} --out next").exit_code == 1
    assert [case["history_sha256"] for case in cases("next")] == [failed["history_sha256"]]


def test_again_runs_a_copy_of_steps_that_differ_from_their_file(tmp_path):
    Path("mine.yaml").write_text(WRONG)
    run = played(Path("mine.yaml"))
    Path("mine.yaml").write_text(WRONG.replace("Dollar", "Euro"))
    done = report_runs([run], RunFolder(tmp_path), Subject("virtual"), 0, "x")
    assert synclab(f"{done.keys['scenarios'][0]['again']} --out next").exit_code == 1


def test_again_keeps_the_short_retries_where_a_city_waited_and_the_logs_are_named(tmp_path):
    Path("mine.yaml").write_text(WRONG)
    run = replace(on_servers(played(Path("mine.yaml")), logs=("sync-7.log",)), part="AC4")
    waited = structs.replace(run.judgement, findings=[structs.replace(run.findings[0], rule="R5")])
    runs = {"AC4": [run, replace(run, judgement=waited)]}
    done = report_criteria(runs, RunFolder(tmp_path), Subject("local"), 3, "x")
    assert [case["again"] for case in done.keys["criteria"][0]["cases"]] == [
        "synclab run mine.yaml --stack local --seed 0",
        "synclab accept AC4 --stack local --seed 3",
    ]
    assert f"  Logs: {tmp_path / 'logs' / 'sync-7.log'}\n" in done.text


def test_a_sign_off_says_how_long_the_whole_took():
    done = synclab("signoff --stack virtual --only concurrency --out out")
    result = json.loads(Path("out/result.json").read_bytes())
    assert result["seconds"] >= result["parts"][0]["seconds"] > 0  # in memory they run one after another
    assert "The whole took" in done.stdout


def test_help_groups_every_command_by_user_and_imports_none():
    script = (
        "import atexit, sys; from synclab.cli import main; sys.argv[1:] = ['--help'];"
        "atexit.register(lambda: print([m for m in sys.modules if m.startswith('synclab.commands')])); main()"
    )
    shown = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert re.findall(r"^  ([a-z]+)  +[A-Z]", shown, re.MULTILINE) == list(COMMANDS)
    assert re.search(r"For release engineers:\n  signoff +Judge a sync", shown)
    assert shown.endswith("\n[]\n")
