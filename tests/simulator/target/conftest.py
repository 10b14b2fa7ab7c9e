"""Target files in a scratch folder, and small HTTP servers on loopback."""

import json
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from textwrap import dedent
from threading import Thread
from urllib.parse import unquote, urlsplit

import pytest

from simulator.target import load_target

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


class Registry:
    """The five calls of a Schema Registry that confluent-kafka's serializers make."""

    def __init__(self):
        self.schemas, self.subjects = [], {}
        self.down = False

    def register(self, subject, schema, schema_type="AVRO"):
        entry = {"schema": schema, "schemaType": schema_type}
        if entry not in self.schemas:
            self.schemas.append(entry)
        self.subjects[subject] = entry | {
            "id": self.schemas.index(entry) + 1,
            "subject": subject,
            "version": 1,
        }
        return self.subjects[subject]

    def __call__(self, method, path, headers, body):
        if self.down:
            return 401, {"error_code": 40101, "message": "Unauthorized"}
        sent = json.loads(body or "{}")
        match method, [unquote(part) for part in urlsplit(path).path.split("/")[1:]]:
            case "GET", ["subjects"]:
                return 200, list(self.subjects)
            case "GET", ["schemas", "ids", number] if 0 < int(number) <= len(self.schemas):
                return 200, self.schemas[int(number) - 1]
            case "GET", ["subjects", subject, "versions", "latest"] if subject in self.subjects:
                return 200, self.subjects[subject]
            case "POST", ["subjects", subject, "versions"]:
                return 200, self.register(subject, sent["schema"], sent.get("schemaType", "AVRO"))
            case "POST", ["subjects", subject] if subject in self.subjects:
                if json.loads(self.subjects[subject]["schema"]) == json.loads(sent["schema"]):
                    return 200, self.subjects[subject]
        return 404, {"error_code": 40401, "message": "Not found"}


@pytest.fixture
def registry(serve, monkeypatch):
    registry = Registry()
    monkeypatch.setenv("SCHEMA_REGISTRY_URL", serve(registry))
    return registry
