"""Windows, simulated: this platform's name, and none of the modules, calls and signals that it lacks."""

import json
import subprocess
import sys

from tests.released.surface import FILES

# Libraries are loaded first, as they would choose their builds for Windows.
PRETEND = """
import json, os, signal, sys
import alembic.command, confluent_kafka, concurrent.futures.process, faker, filelock, jinja2, jsonschema, platformdirs
import psutil, psycopg, pytest, sqlalchemy, typer, urllib.request, multiprocessing.popen_fork
from typer.testing import CliRunner

sys.modules.update(dict.fromkeys(["pwd", "grp", "fcntl", "termios", "resource"]))
for name in "killpg getpgid setsid geteuid getuid chown sched_getaffinity".split():
    vars(os).pop(name, None)
for name in "SIGKILL SIGQUIT SIGHUP SIGSTOP SIGCONT".split():
    delattr(signal, name)
sys.platform = "win32"

from simulator.core.errors import UserError
from synclab.cli import build_app

ended = {}
for line in sys.argv[1:]:
    done = CliRunner().invoke(build_app(line.split()), line.split())
    ended[line] = str(done.exception) if isinstance(done.exception, UserError) else repr(done.exception)
print(json.dumps(ended))
"""
WORKING = [
    "--help",
    "accept AC3 --stack virtual",
    "run iso-swap --stack virtual",
    f"check {FILES}/typed.yaml {FILES}/target.toml",
    f"replay {FILES}/capture.jsonl",
    f"explain {FILES}/capture.jsonl --id twin",
    f"shrink {FILES}/typed.yaml --id twin",
    "simulate --events 5 --to traffic.jsonl",
]
NEEDING_SERVERS = ["accept AC3", "up", "load --duration 2s", "doctor"]


def test_what_needs_no_server_works_and_the_rest_points_to_wsl(tmp_path, monkeypatch):
    monkeypatch.setenv("SYNCLAB_CACHE", str(tmp_path / "cache"))
    argv = [sys.executable, "-c", PRETEND, *WORKING, *NEEDING_SERVERS]
    done = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    ended = json.loads(done.stdout)
    assert {line: ended[line] for line in WORKING} == dict.fromkeys(WORKING, "None")
    assert [(line, ended[line]) for line in NEEDING_SERVERS if "WSL" not in ended[line]] == []
