import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from simulator.core.errors import SetupError
from simulator.core.waiting import wait_for
from simulator.stacks.cache import built_once
from simulator.stacks.processes import Owner

# Stands for a command: it opens a stack, starts a sync and freezes it, and waits to be ended.
HOLDER = """
import json, signal, sys
from simulator.stacks import open_stack
from simulator.stacks.processes import Owner

signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGTERM, signal.default_int_handler)
with open_stack(sys.argv[1], private=True) as stack, Owner() as owner:
    folder = owner.folder()
    sync = owner.child("sync", [sys.executable, "-c", "import signal; signal.pause()"], folder / "log")
    sync.start()
    sync.signal(signal.SIGSTOP)
    print(json.dumps([str(folder), str(stack.postgres.process.log.parent)]), flush=True)
    sys.stdin.read()
"""


def running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.servers
@pytest.mark.parametrize(
    ("name", "ending"), [("local", signal.SIGKILL), ("embedded", signal.SIGINT), ("embedded", signal.SIGTERM)]
)
def test_nothing_outlives_the_command(name, ending):
    command = [sys.executable, "-c", HOLDER, name]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        folders = [Path(path) for path in json.loads(holder.stdout.readline())]
        descendants = psutil.Process(holder.pid).children(recursive=True)
        assert len(descendants) >= 4
        assert all(folder.is_dir() for folder in folders)
        holder.send_signal(ending)
        holder.wait(60)
    wait_for(lambda: not any(map(running, descendants)), "every process to end", 60)
    assert not any(folder.exists() for folder in folders)


def test_a_program_that_fails_is_reported_with_the_end_of_its_log(tmp_path):
    with Owner() as owner, pytest.raises(SetupError, match=r"(?s)the tool failed with exit code 1.*no disk"):
        owner.child("the tool", [sys.executable, "-c", "exit('no disk')"], tmp_path / "log").finish(60)


def test_a_missing_program_is_named(tmp_path):
    with Owner() as owner, pytest.raises(SetupError, match=r"cannot start the sync: .*no-such-program"):
        owner.child("the sync", ["no-such-program"], tmp_path / "log").start()


def test_runs_side_by_side_never_get_the_same_port(monkeypatch):
    with Owner() as first, Owner() as second:
        port = first.port()
        monkeypatch.setattr("random.SystemRandom.sample", lambda *_: [port])
        with pytest.raises(SetupError, match="no free port"):
            second.port()


def test_a_build_that_was_cut_short_is_done_again(tmp_path):
    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        built_once(tmp_path / "tool", interrupted)
    folder = built_once(tmp_path / "tool", lambda folder: (folder / "whole").touch())
    assert (folder / "whole").exists()
    assert not (folder / "half").exists()


def test_runs_that_start_together_build_once(tmp_path):
    builds = []
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: built_once(tmp_path / "tool", builds.append), range(4)))
    assert builds == [tmp_path / "tool"]


def test_a_cache_that_cannot_be_written_says_how_to_move_it(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SetupError, match="SYNCLAB_CACHE"):
        built_once(tmp_path / "file" / "tool", print)
