"""What a run leaves in its folder and on the machine, however it ends."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from xml.etree import ElementTree

import psutil
import pytest

from simulator.core.machine import usable_cores
from simulator.core.waiting import wait_for
from synclab.render.folder import Conclusion, RunFolder, open_folder
from synclab.render.own_files import RECORD
from tests.released.surface import FILES

EURO = "steps:\n  - currency: {id: euro, name: Euro, code: EUR}\n"
WRONG = EURO + "  - expect: {currency: euro, fields: {name: Evro}}\n"


def files_in(folder):
    files = filter(Path.is_file, Path(folder).rglob("[!.]*"))
    return sorted(file.relative_to(folder).as_posix() for file in files)


def contents(folder):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


def write(folder, *names):
    for file in (Path(folder, name) for name in names):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("the team's own")
    return contents(folder)


@pytest.fixture
def earlier(cli):
    Path("good.yaml").write_text(EURO)
    Path("wrong.yaml").write_text(WRONG)
    Path("mistyped.yaml").write_text("steps: [contry: {}]")
    assert cli("run good.yaml wrong.yaml --stack virtual --out out").code == 1
    RunFolder(Path("out")).put("again/wrong.yaml", WRONG.encode())  # as for a scenario that had no file
    Path("out/notes.txt").write_text("the team's own")


@pytest.mark.parametrize(
    "line",
    [
        "run mistyped.yaml --out out",
        "run good.yaml --stak virtual --out=out",
        "run good.yaml --target absent.toml --out out",
        "acept --out out",
        "accept AC10 --out out",
        "accept --stack virtual --mutant no-such --out out",
        "replay absent.jsonl --out out",
        "load --rate 0 --out out",
        "load --target absent.toml --out out",
        "load --baseline out --out out",
    ],
)
def test_wrong_input_leaves_the_folder_as_it_is(cli, earlier, line):
    before = contents("out")
    assert (cli(line).code, contents("out")) == (2, before)


def test_a_later_run_replaces_the_earlier_one_and_spares_its_input(cli, earlier):
    assert cli("run out/again/wrong.yaml --stack virtual --out out").code == 1
    assert Path("out/again/wrong.yaml").exists()
    assert cli("run good.yaml --stack virtual --out out").code == 0
    assert files_in("out") == ["history.json", "junit.xml", "notes.txt", "report.html", "result.json"]


def test_a_file_that_was_edited_is_the_team_s(cli, earlier):
    Path("out/again/wrong.yaml").write_text(f"# edited\n{WRONG}")
    assert cli("run wrong.yaml --stack virtual --out out").code == 1
    assert "# edited" in Path("out/again/wrong.yaml").read_text()


@pytest.mark.parametrize(
    "line", ["run wrong.yaml --stack virtual", "run good.yaml wrong.yaml --stack virtual", "triage a.jsonl"]
)
def test_a_run_spares_every_file_that_synclab_did_not_write(cli, earlier, line):
    shutil.copy(FILES / "capture.jsonl", "a.jsonl")
    theirs = write("mine", "report.md", "history.json", "again/wrong.yaml", "histories/good.json")
    assert cli(f"{line} --out mine").code in (0, 1)
    first = files_in("mine")
    assert cli(f"{line} --out mine").code in (0, 1)
    assert theirs.items() <= contents("mine").items()
    assert files_in("mine") == first


@pytest.mark.parametrize("name", ["result.json", "report.html", "junit.xml"])
def test_a_run_does_not_start_where_its_report_would_replace_another_s(cli, earlier, name):
    before = write("out", name)
    done = cli("run good.yaml --stack virtual --out out")
    assert (done.code, f"out/{name}" in done.err, contents("out")) == (2, True, before)


def test_logs_go_beside_the_team_s_own_and_are_replaced_by_the_next_run(tmp_path):
    theirs = write(tmp_path, "logs/sync-1.log", "locust.log")
    for broke_off in (True, False, False):
        folder = open_folder(tmp_path)
        logs = [folder.logs / "sync-1.log", folder.log("locust.log")]
        assert logs == [tmp_path / "logs-2/sync-1.log", tmp_path / "locust-2.log"]
        assert not any(map(Path.exists, logs))
        write(tmp_path, *logs)
        if not broke_off:
            folder.conclude(Conclusion("pass", {}, ""))
    assert theirs.items() <= contents(tmp_path).items()


def test_a_folder_s_record_reaches_nothing_outside_it(cli, earlier):
    with Path("out", RECORD).open("a") as record:
        print(json.dumps(["../wrong.yaml", sha256(WRONG.encode()).hexdigest()]), file=record)
    assert (cli("run good.yaml --stack virtual --out out").code, Path("wrong.yaml").exists()) == (0, True)


def test_a_folder_of_the_release_is_used_again(cli):
    Path("good.yaml").write_text(EURO)
    shutil.copytree(FILES / "run", "out")
    write("out", "report.md")
    assert cli("run good.yaml --stack virtual --out out").code == 0
    assert json.loads(Path("out/result.json").read_bytes())["verdict"] == "pass"
    # Its scenario may have been edited, which nothing in such a folder tells.
    kept = ["again/wrong.yaml", "history.json", "junit.xml", "report.html", "report.md", "result.json"]
    assert files_in("out") == kept


def test_a_shrunk_scenario_replaces_none_in_the_run_s_folder(cli, earlier):
    write("out", "shrunk.yaml")
    assert cli("shrink wrong.yaml --out out").code == 0
    assert Path("out/shrunk.yaml.bak").read_text() == "the team's own"


@pytest.mark.parametrize("crash", [MemoryError, RecursionError, EOFError, BrokenPipeError, KeyError])
def test_a_crash_of_the_harness_is_no_failure_of_the_sync(cli, earlier, monkeypatch, crash):
    def judge(_):
        raise crash

    monkeypatch.setattr("acceptance.engine.running.judge", judge)
    done = cli("run good.yaml --stack virtual --out out")
    assert (done.code, files_in("out")) == (2, ["notes.txt"])
    cause = "out of memory" if crash is MemoryError else "synclab crashed"
    assert done.err.splitlines()[-1].startswith(f"error: {cause}, which says nothing of the sync")


def test_a_reader_that_stops_early_changes_no_verdict():
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([sys.executable, "-m", "synclab", "run", "--list"], stdout=writing, timeout=120)
    os.close(writing)
    assert done.returncode == 0


def test_junit_times_are_by_the_clock(cli):
    Path("long.yaml").write_text(EURO + "  - wait: 2h\n")
    assert cli("run long.yaml --stack virtual --out out").code == 0
    assert 0 < float(ElementTree.parse("out/junit.xml").find(".//testcase").get("time")) < 3600


def test_histories_that_are_judged_again_keep_their_own_syncs(cli):
    Path("good.yaml").write_text(EURO)
    cli("run good.yaml --stack virtual --out first")
    history = json.loads(Path("first/history.json").read_bytes())
    history["setup"] |= {"sync": "theirs", "stack": "target", "strict": False}
    Path("theirs.json").write_text(json.dumps(history))
    done = cli("run good.yaml theirs.json --stack virtual --out out")
    cases = json.loads(Path("out/result.json").read_bytes())["scenarios"]
    assert [(case["sync"], case["strict"]) for case in cases] == [("reference", True), ("theirs", False)]
    for report in (done.out, Path("out/report.html").read_text(), Path("out/junit.xml").read_text()):
        assert "theirs on target, held to the use case only" in report


@pytest.mark.parametrize("line", ["simulate --events 3 --to mine", "shrink wrong.yaml --to mine"])
def test_a_file_that_is_replaced_is_kept_beside_the_new_one(cli, line):
    Path("wrong.yaml").write_text(WRONG)
    Path("mine").write_text("a day's work")
    first, written, second = cli(line), Path("mine").read_text(), cli(line)
    assert (first.code, "the earlier mine is kept as mine.bak" in first.err) == (0, True)
    assert (second.code, Path("mine.bak").read_text(), Path("mine.bak2").read_text()) == (
        0,
        "a day's work",
        written,
    )


def test_workers_end_when_a_search_is_killed(tmp_path):
    def alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE
        return False

    search = psutil.Popen([sys.executable, "-m", "synclab", "explore", "--duration", "2m"], cwd=tmp_path)
    workers = []
    try:
        wait_for(lambda: len(search.children()) >= min(usable_cores(), 2), "the workers to start", 60)
        workers = search.children()
        search.kill()
        wait_for(lambda: not any(map(alive, workers)), "the workers to end", 60)
    finally:
        for process in filter(alive, [search, *workers]):
            process.kill()
        search.wait()
