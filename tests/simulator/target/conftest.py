"""Target files in a scratch folder, commands run on them, and small HTTP servers on loopback."""

import json
import shutil
from contextlib import ExitStack, contextmanager, nullcontext
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from textwrap import dedent
from threading import Thread
from types import SimpleNamespace

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from typer.testing import CliRunner

from acceptance.example import TARGET_FILE
from simulator.target import load_target
from synclab.cli import build_app

RUNNING = 'version = 1\nallow_writes = true\nkafka."bootstrap.servers" = "127.0.0.1:9"\n'


@pytest.fixture
def write_target(tmp_path):
    def write(text, name="target.toml"):
        (tmp_path / name).write_text(dedent(text), encoding="utf-8")
        return tmp_path / name

    return write


@pytest.fixture
def running(write_target):
    """A running sync's target with these further keys. Its Kafka is never asked."""
    return lambda text="": load_target(write_target(RUNNING + dedent(text)))


@contextmanager
def _serving(respond):
    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, reply = respond(self.command, self.path, self.headers, body)
            data = reply.encode() if isinstance(reply, str) else json.dumps(reply).encode()
            self.send_response(status)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

        do_GET = do_POST = do_PUT = answer

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def serve():
    """`serve(respond)` gives the URL at which `respond(method, path, headers, body)` answers."""
    with ExitStack() as servers:
        yield lambda respond: servers.enter_context(_serving(respond))


@pytest.fixture
def registry(stack, monkeypatch):
    """A client of the real registry, which other tests use too."""
    monkeypatch.setenv("SCHEMA_REGISTRY_URL", stack.registry_url())
    return SchemaRegistryClient({"url": stack.registry_url()})


@pytest.fixture
def on_the_session_s_servers(stack, monkeypatch):
    monkeypatch.setattr("simulator.live.worlds.open_stack", lambda *_, **__: nullcontext(stack))


@pytest.fixture
def example(tmp_path):
    """A copy of the example."""
    return shutil.copytree(
        TARGET_FILE.parent, tmp_path / "files", ignore=shutil.ignore_patterns("__pycache__")
    )


@pytest.fixture
def synclab(tmp_path):
    """Runs a command, and gives its JSON and all that it printed or wrote."""
    runs = count()

    def run(command, target, *words):
        out = tmp_path / f"run{next(runs)}"
        (out / "logs").mkdir(parents=True)
        arguments = [command, *words, "--target", str(target), "--json"]
        arguments += ["--seed", "1", "--out", str(out)] if command != "doctor" else []
        ended = CliRunner().invoke(build_app(arguments), arguments, catch_exceptions=False)
        files = "".join(file.read_text() for file in out.rglob("*") if file.is_file())
        result = json.loads(ended.stdout)
        assert ended.exit_code == {"pass": 0, "fail": 1, "inconclusive": 3}[result["verdict"]]
        return SimpleNamespace(**result, shown=ended.output + files)

    return run
