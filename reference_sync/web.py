"""/metrics and /healthz."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from reference_sync.ports import OperatorError
from reference_sync.telemetry import Telemetry


@contextmanager
def serving(host: str, port: int, telemetry: Telemetry) -> Iterator[None]:
    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            route = self.path.partition("?")[0]
            if route == "/metrics":
                self.answer(200, CONTENT_TYPE_LATEST, generate_latest(telemetry.registry))
            elif route == "/healthz":
                health = telemetry.health()
                self.answer(
                    200 if health["status"] == "ok" else 503, "application/json", json.dumps(health).encode()
                )
            else:
                self.answer(404, "text/plain", b"Try /metrics or /healthz.\n")

        def answer(self, status: int, content_type: str, body: bytes) -> None:
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            """Scrapes are not news."""

    try:
        server = ThreadingHTTPServer((host, port), Handler)
    except (OSError, OverflowError) as error:
        raise OperatorError(f"cannot listen on {host}:{port}: {error}; choose another --http-port") from None
    with server:
        Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
