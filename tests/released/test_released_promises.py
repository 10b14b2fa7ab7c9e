"""Programs written against the released commit keep working, and what users stored with it opens whole.

`files/` was written by that commit: see `write.py`. Its database is in `test_released_database.py`.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest

from acceptance.engine.selection import load_history
from acceptance.proof import EXAMPLE, choose_rows
from load.driver.gates import Gates, read_baseline
from load.driver.result import Result
from load.worker.plan import Plan
from reference_sync.cli import main
from simulator.stacks.cache import cache_folder
from synclab.render.folder import RunFolder
from synclab.render.load import report_load
from synclab.render.matrix import report_matrix
from tests.released.surface import FILES, answer, flags, key_paths, synclab

RELEASED = json.loads((FILES / "surface.json").read_bytes())
# These are no settings, or take any text. The database's test gives the latter as variables.
NOT_CHECKED_SETTINGS = {"-X", "--migrate"}
NOT_CHECKED_SETTINGS |= {"--database-url", "--bootstrap-servers", "--topic-prefix", "--http-host"}
ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def _among_the_files(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FILES, tmp_path / "files"))


def result_of(*words):
    return json.loads(synclab(*words, "--json").stdout)


def holds(now, before):
    """Whether all that was stored is still there. A newer format may add keys."""
    if isinstance(before, dict):
        return all(key in now and holds(now[key], value) for key, value in before.items())
    if isinstance(before, list):
        return len(now) == len(before) and all(map(holds, now, before))
    return now == before


@pytest.mark.parametrize("command", RELEASED["flags"])
def test_each_command_keeps_its_flags(command):
    assert set(RELEASED["flags"][command]) <= set(flags(command))


@pytest.mark.parametrize("command", RELEASED["answers"])
def test_each_command_keeps_its_exit_code_and_json_keys(command):
    before, now = RELEASED["answers"][command], answer(command)
    assert (now["exit"], set(before["keys"]) - set(now["keys"])) == (before["exit"], set())


def test_the_matrix_keeps_its_json_keys():
    matrix = report_matrix(list(choose_rows(["guards-on-broker-time", EXAMPLE]).values()), "virtual", 1)
    assert set(RELEASED["keys of the matrix"]) <= key_paths(json.loads(matrix.json()))


@pytest.mark.parametrize("flag", sorted(set(RELEASED["flags"]["handbook-sync run"]) - NOT_CHECKED_SETTINGS))
def test_each_setting_is_still_a_variable(flag, monkeypatch, capsys):
    monkeypatch.setenv("HANDBOOK_SYNC_" + flag[2:].upper().replace("-", "_"), "nonsense")
    with pytest.raises(SystemExit) as stop:
        main(["run"])
    assert (stop.value.code, f"{flag}: 'nonsense'" in capsys.readouterr().err) == (2, True)


def test_the_cache_is_still_moved_by_its_variable(monkeypatch, tmp_path):
    monkeypatch.setenv("SYNCLAB_CACHE", str(tmp_path))
    assert cache_folder() == tmp_path


def test_load_is_imported_and_its_locustfile_takes_its_options():
    options = [
        "--rate",
        "5",
        "--duration",
        "2s",
        "--warm-up",
        "1s",
        "--shape",
        "ramp",
        "--seed",
        "1",
        "--linger",
        "1s",
        "--target",
        "target.toml",
    ]
    for words in (["-c", "import load"], ["-m", "locust", "-f", "load/locustfile.py", *options, "--list"]):
        done = subprocess.run([sys.executable, *words], cwd=ROOT, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("file", ["typed.yaml", "written.yaml", "history.json"])
def test_a_scenario_and_its_history_give_the_same_replica(file):
    result = result_of("run", file, *(() if str(file).endswith(".json") else ("--stack", "virtual")))
    assert result["verdict"] == "pass"
    assert holds(result["replica"], RELEASED["replica of typed.yaml"])


@pytest.mark.parametrize("file", ["history.json", "failed-history.json"])
def test_a_history_opens_whole(file):
    assert holds(json.loads(load_history(Path(file)).encode()), json.loads(Path(file).read_bytes()))


def test_a_failed_history_still_fails_by_its_rule():
    (case,) = result_of("run", "failed-history.json")["scenarios"]
    assert (case["verdict"], case["findings"][0]["rule"]) == ("fail", "R4")


def test_a_load_result_opens_whole_and_serves_as_a_baseline(tmp_path):
    before = json.loads(Path("load-result.json").read_bytes())
    baseline = read_baseline(Path("load-result.json"), Plan(20, 2), {"stack": "local", "machine": "2 cores"})
    now = report_load(
        msgspec.convert(before, Result),
        Gates(baseline=baseline),
        None,
        RunFolder(tmp_path),
        before["command"],
    )
    assert holds(msgspec.json.decode(now.json()), before)


def test_a_capture_replays_as_its_production_ran():
    result = result_of("replay", "capture.jsonl")
    assert (result["verdict"], result["messages"], result["production"]["differences"]) == ("pass", 7, 0)
    assert result["production"]["compared"] > 0
    assert [row["Name"] for row in result["replica"]["regions"]] == ["Øst"]


@pytest.mark.servers
def test_a_target_file_still_starts_and_judges_the_example(stack, tmp_path):
    from acceptance.engine.running import run_and_judge
    from scenarios import library
    from scenarios.loading import load_scenario
    from simulator.live import LiveWorlds
    from simulator.target import load_target

    assert '["{python}", "-m", "acceptance.example"]' in Path("target.toml").read_text()
    with LiveWorlds(stack, load_target(Path("target.toml")), tmp_path) as worlds:
        run = run_and_judge(worlds, load_scenario(library.path("auto-restore")))
    assert run.judgement.verdict == "pass", run.judgement.findings
