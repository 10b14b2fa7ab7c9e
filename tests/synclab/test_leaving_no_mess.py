"""What a run leaves in its folder and on the machine, however it ends."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

import psutil
import pytest

from acceptance.harness.workers import usable_cores
from simulator.core.waiting import wait_for

EURO = "steps:\n  - currency: {id: euro, name: Euro, code: EUR}\n"
WRONG = EURO + "  - expect: {currency: euro, fields: {name: Evro}}\n"


def files_in(folder):
    return sorted(file.relative_to(folder).as_posix() for file in Path(folder).rglob("*") if file.is_file())


@pytest.fixture
def earlier(cli):
    Path("good.yaml").write_text(EURO)
    Path("wrong.yaml").write_text(WRONG)
    Path("mistyped.yaml").write_text("steps: [contry: {}]")
    assert cli("run good.yaml wrong.yaml --stack virtual --out out").code == 1
    Path("out/notes.txt").write_text("the team's own")


@pytest.mark.parametrize(
    ("line", "kept"),
    [
        ("run mistyped.yaml --out out", []),
        ("run good.yaml --stak virtual --out=out", []),
        ("acept --out out", []),
        ("accept AC10 --out out", []),
        ("replay absent.jsonl --out out", []),
        ("load --rate 0 --out out", []),
        ("run out/again/wrong.yaml --target absent.toml --out out", ["again/wrong.yaml"]),
        ("run out/again mistyped.yaml --out ./out", ["again/wrong.yaml"]),
        ("run out/histories/good.json absent.yaml --out out", ["histories/good.json"]),
        ("load --baseline out --out out", ["result.json"]),
    ],
)
def test_exit_2_leaves_nothing_of_an_earlier_run_but_its_own_input(cli, earlier, line, kept):
    assert cli(line).code == 2
    assert files_in("out") == sorted([*kept, "notes.txt"])


def test_a_later_run_replaces_the_earlier_one_and_spares_its_input(cli, earlier):
    Path("out/again/wrong.yaml").write_text(f"name: wrong\n# edited\n{WRONG}")
    assert cli("run out/again/wrong.yaml --stack virtual --out out").code == 1
    assert "# edited" in Path("out/again/wrong.yaml").read_text()
    assert cli("run good.yaml --stack virtual --out out").code == 0
    assert files_in("out") == ["history.json", "junit.xml", "notes.txt", "report.html", "result.json"]


@pytest.mark.parametrize("crash", [MemoryError, RecursionError, EOFError, BrokenPipeError, KeyError])
def test_a_crash_of_the_harness_is_no_failure_of_the_sync(cli, earlier, monkeypatch, crash):
    def judge(_):
        raise crash

    monkeypatch.setattr("acceptance.harness.running.judge", judge)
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
