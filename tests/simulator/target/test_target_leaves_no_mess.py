"""Passwords, runaway commands, endless answers and flooded logs."""

import json
import socket
import threading
from contextlib import suppress
from urllib.parse import quote, quote_plus

import psutil
import pytest

from simulator.core.actions import Fault
from simulator.core.waiting import wait_for
from simulator.stacks.logs import KEPT_BYTES
from simulator.stacks.processes import Owner
from simulator.target import ProbeError, Probes
from simulator.target.calls import fetch

PASSWORD = 'Zx9"q \\é+/<😀'
# It starts a child that outlives its parent, and one in a session of its own.
STARTING = """
import subprocess, sys, time
sleep = [sys.executable, "-c", "import time; time.sleep(120)"]
orphan = subprocess.check_output(["sh", "-c", "sleep 120 >/dev/null & echo $!"], text=True)
print(int(orphan), subprocess.Popen(sleep, start_new_session=True).pid, file=open("pids", "w"), flush=True)
time.sleep(float(sys.argv[1]))
"""


@pytest.mark.parametrize(
    "spelled",
    [
        PASSWORD,
        json.dumps(PASSWORD)[1:-1],
        json.dumps(PASSWORD, ensure_ascii=False)[1:-1],
        json.dumps(json.dumps(PASSWORD)[1:-1])[1:-1],
        r"Zx9\u0022q \\\u00E9\u002B\/\u003c\uD83D\uDE00",
        repr(PASSWORD)[1:-1],
        quote(PASSWORD),
        quote_plus(PASSWORD),
        quote(PASSWORD, safe="").replace("%C3%A9", "%c3%a9"),
    ],
)
def test_a_password_is_hidden_however_it_is_escaped(running, monkeypatch, spelled):
    monkeypatch.setenv("DB_PASSWORD", PASSWORD)
    target = running('sql.url = "host=db password=${DB_PASSWORD}"')
    assert target.redact(f'{{"dsn": "{spelled}"}}') == '{"dsn": "${DB_PASSWORD}"}'


def running_now(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.parametrize("seconds", [0, 120])
def test_a_command_that_times_out_takes_its_children_along_and_no_other_does(running, tmp_path, seconds):
    (tmp_path / "starting.py").write_text(STARTING)
    call = f'faults.start.command = ["{{python}}", "starting.py", "{seconds}"]'
    target = running(f'deadline = "{3 if seconds else 60}s"\nretry_budget = ["0s", "0s"]\n{call}')
    problem = Probes(target).fault(Fault("start"))
    pids = list(map(int, (tmp_path / "pids").read_text().split()))
    try:
        if seconds:
            assert "did not end within 3 s" in problem
            wait_for(lambda: not any(map(running_now, pids)), "its children to end", 30)
        else:
            assert (problem, list(map(running_now, pids))) == ("", [True, True])
    finally:
        for pid in filter(running_now, pids):
            psutil.Process(pid).kill()


@pytest.mark.parametrize(
    "start", [b"HTTP/1.1 200 OK\r\nX-Slow: ", b"HTTP/1.1 200 OK\r\n\r\n", b"HTTP/1.1 500 No\r\n\r\n"]
)
def test_an_answer_that_drips_meets_the_deadline(start):
    over = threading.Event()

    def drip(server):
        with suppress(OSError), server.accept()[0] as connection:
            connection.sendall(start)
            while not over.wait(0.02):
                connection.sendall(b"x")

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=drip, args=[server], daemon=True).start()
        try:
            with pytest.raises(ProbeError, match="no whole answer"):
                fetch(f"http://127.0.0.1:{server.getsockname()[1]}/", {}, 0.3)
        finally:
            over.set()


def test_a_flooded_log_keeps_its_two_ends_in_whole_lines(tmp_path):
    log = tmp_path / "sync.log"
    with Owner() as owner:
        flood = "echo first; yes 'a line of a flood' | head -n 1000000; echo last"
        owner.child("the sync", ["sh", "-c", flood], log).finish(120)
    lines = log.read_text().splitlines()
    assert log.stat().st_size < 2 * KEPT_BYTES + 100
    left_out = (1_000_000 - lines.count("a line of a flood")) * 18
    assert [line for line in lines if line != "a line of a flood"] == [
        "first",
        f"... synclab left out {left_out:,} bytes ...",
        "last",
    ]
