import json
import subprocess
import sys

import pytest

from simulator.target.reference import REFERENCE_FILE


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["upgrade"], "--from old.toml"),
        (["upgrade", "--from", "old.toml", "--to", ""], "--to is empty"),
        (["upgrade", "--from", "old.toml", "--stack", "virtual"], "use --stack local"),
        (["signoff", "--only", "upgrade"], "add --from"),
    ],
)
def test_wrong_flags_exit_with_2(tmp_path, words, said):
    command = [sys.executable, "-m", "synclab", *words]
    ended = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert (ended.returncode, said in ended.stderr, (tmp_path / "runs").exists()) == (2, True, False)


@pytest.mark.parametrize(("flag", "code"), [("--name", 2), ("--tag", 3)])
def test_run_takes_the_librarys_upgrades_only_when_asked(tmp_path, flag, code):
    """Or a choice such as `--skip-tag slow` could not pass without an old build."""
    command = [
        sys.executable,
        "-m",
        "synclab",
        "run",
        flag,
        "upgrade",
        "--name=waiting-cities",
        "--stack=virtual",
    ]
    assert subprocess.run(command, capture_output=True, cwd=tmp_path).returncode == code


@pytest.mark.servers
@pytest.mark.long
def test_the_reference_passes_from_itself_and_really_goes_back(tmp_path):
    command = [
        sys.executable,
        "-m",
        "synclab",
        "upgrade",
        "--from",
        REFERENCE_FILE,
        "--json",
        "--out",
        tmp_path,
    ]
    result = json.loads(subprocess.run(command, capture_output=True, timeout=900).stdout)
    assert [row["verdict"] for row in result["requirements"]] == ["pass"] * 5
    assert [case["findings"] for case in result["parts"][0]["cases"]] == [[]] * 6
