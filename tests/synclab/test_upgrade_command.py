import json
import subprocess
import sys

import pytest

from simulator.target.reference import REFERENCE_FILE


def synclab(folder, *words):
    command = [sys.executable, "-m", "synclab", *words]
    return subprocess.run(command, capture_output=True, text=True, cwd=folder, timeout=900)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["upgrade"], "--from old.toml"),
        (["upgrade", "--from", "old.toml", "--to", ""], "--to is empty"),
        (["upgrade", "--from", "old.toml", "--stack", "virtual"], "use --stack local"),
        (["upgrade", "--to", "new.toml", "--mutant", "other-locks"], "--to and --mutant"),
        (["signoff", "--only", "upgrade"], "add --from"),
    ],
)
def test_wrong_flags_exit_with_2(tmp_path, words, said):
    ended = synclab(tmp_path, *words)
    assert (ended.returncode, said in ended.stderr, list(tmp_path.iterdir())) == (2, True, [])


@pytest.mark.parametrize(("choice", "code"), [("--skip-tag=slow", 2), ("--tag=upgrade", 3)])
def test_run_takes_the_librarys_upgrades_only_when_asked(tmp_path, choice, code):
    """Or a choice such as `--skip-tag slow` could not pass without an old build."""
    ended = synclab(tmp_path, "run", choice, "--name=upgrade-with-waiting", "--stack=virtual")
    assert ended.returncode == code


@pytest.mark.servers
@pytest.mark.long
def test_the_reference_passes_from_itself_and_really_goes_back(tmp_path):
    result = json.loads(synclab(tmp_path, "upgrade", "--from", REFERENCE_FILE, "--json").stdout)
    assert [row["verdict"] for row in result["requirements"]] == ["pass"] * 5
    assert [case["findings"] for case in result["parts"][0]["cases"]] == [[]] * 6
