"""Run a target's command, without a shell, or make its HTTP request."""

import json
import os
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from http.client import HTTPException
from typing import Literal
from urllib.error import HTTPError
from urllib.parse import quote, urlsplit
from urllib.request import HTTPRedirectHandler, ProxyHandler, Request, build_opener

from simulator.target.errors import ProbeError
from simulator.target.settings import Call
from simulator.target.target import Target
from simulator.target.templates import placeholders

_REFUSING_EXIT_CODES = [1]
_REFUSING_STATUSES = [404, 409, 422]
_LONGEST_DETAIL = 600
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


@dataclass(frozen=True)
class Answer:
    result: Literal["done", "refused", "error"]
    output: bytes = b""
    detail: str = ""


class _NoRedirects(HTTPRedirectHandler):
    """A redirect would take the file's credentials to a host that the file does not name."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def fetch(
    url: str, headers: dict[str, str], seconds: float, method: str = "GET", body: bytes | None = None
) -> tuple[int, bytes]:
    """Status and body. Raises ProbeError, which the caller must redact."""
    try:
        address = urlsplit(url)
        if address.scheme not in ("http", "https"):
            raise ValueError("the URL must begin with http:// or https://")
        opener = build_opener(_NoRedirects, ProxyHandler({} if address.hostname in _LOOPBACK else None))
        with opener.open(Request(url, body, headers, method=method), timeout=seconds) as response:
            return response.status, response.read()
    except HTTPError as error:
        with error:
            return error.code, error.read()
    except (OSError, ValueError, HTTPException) as error:
        raise ProbeError(f"{method} {url}: {getattr(error, 'reason', error)}") from None


def make_call(target: Target, call: Call, values: dict[str, str], ids: Sequence[str] = ()) -> Answer:
    try:
        answer = _command(target, call, values, ids) if call.command else _request(target, call, values)
    except ProbeError as error:
        answer = Answer("error", detail=str(error))
    return Answer(answer.result, answer.output, target.redact(answer.detail.strip())[-_LONGEST_DETAIL:])


def _command(target: Target, call: Call, values: dict[str, str], ids: Sequence[str]) -> Answer:
    argv: list[str] = []
    for word in call.command or ():
        if word == "{ids}":
            argv += ids
        elif values.get("message_id") or "message_id" not in placeholders(word):
            argv.append(target.fill(word, **values))
        elif word == "{message_id}" and argv[-1].startswith("-"):
            argv.pop()  # the flag of a value that is left out
    env = target.fill_all(target.settings.start.env, **values) if target.settings.start else {}
    # Closing a resync may have to wait out a city's retries.
    seconds = target.deadline + target.retry_seconds[1]
    try:
        ended = subprocess.run(
            argv,
            cwd=target.folder,
            env=os.environ | env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=seconds,
        )
    except subprocess.TimeoutExpired:
        raise ProbeError(f"{argv[0]} did not end within {seconds:g} s") from None
    except (OSError, ValueError) as error:
        raise ProbeError(f"cannot run {argv[0]}: {error}") from None
    if ended.returncode == 0:
        return Answer("done", ended.stdout)
    words = (ended.stderr or ended.stdout).decode(errors="replace")
    refusing = _REFUSING_EXIT_CODES if call.refused is None else call.refused
    if ended.returncode in refusing:
        return Answer("refused", detail=words)
    return Answer("error", detail=f"{words.strip()} (exit code {ended.returncode})")


def _request(target: Target, call: Call, values: dict[str, str]) -> Answer:
    in_url = {name: quote(value, safe="", errors="surrogatepass") for name, value in values.items()}
    in_json = {name: json.dumps(value)[1:-1] for name, value in values.items()}
    headers = {} if call.body is None else {"Content-Type": "application/json"}
    status, body = fetch(
        target.fill(call.url or "", **in_url),
        headers | target.fill_all(call.headers, **in_url),
        target.deadline + target.retry_seconds[1],
        call.method,
        None if call.body is None else target.fill(call.body, **in_json).encode(),
    )
    if 200 <= status < 300:
        return Answer("done", body)
    refusing = _REFUSING_STATUSES if call.refused is None else call.refused
    detail = f"{body.decode(errors='replace').strip()} (HTTP {status})"
    return Answer("refused" if status in refusing else "error", detail=detail)
