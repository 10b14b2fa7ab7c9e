"""Run a target's command, without a shell, or make its HTTP request."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, replace
from http.client import HTTPException, HTTPResponse
from tempfile import TemporaryFile
from threading import Thread
from typing import Any, Literal
from urllib.error import HTTPError
from urllib.parse import quote, urlsplit
from urllib.request import HTTPRedirectHandler, ProxyHandler, Request, build_opener

import psutil

from simulator.target.errors import ProbeError
from simulator.target.pages import page_values, paging_of, whole_report
from simulator.target.settings import Call
from simulator.target.target import Target
from simulator.target.templates import placeholders

_REFUSING_EXIT_CODES = [1]
_REFUSING_STATUSES = [404, 409, 422]
_LONGEST_DETAIL = 600
_LARGEST_ANSWER = 200_000_000
_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_RUNNING: dict[int, Target] = {}  # commands, by their process id


@dataclass(frozen=True)
class Answer:
    result: Literal["done", "refused", "error"]
    output: bytes = b""
    detail: str = ""
    may_be_broken: bool = False  # most programs crash with exit code 1, and any wrong URL gives 404
    status: int | None = None  # of a request that was not done


class _NoRedirects(HTTPRedirectHandler):
    """A redirect would take the file's credentials to a host that the file does not name."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def fetch(
    url: str, headers: dict[str, str], seconds: float, method: str = "GET", body: bytes | None = None
) -> tuple[int, bytes]:
    """Status and body, within `seconds` in all. Raises ProbeError, which the caller must redact."""
    outcome: Future[tuple[int, bytes]] = Future()
    deadline = time.monotonic() + seconds

    def read(response: HTTPResponse) -> bytes:
        content = bytearray()
        while time.monotonic() < deadline:
            if not (part := response.read1(1 << 16)):
                if response.length:
                    raise HTTPException("the answer was cut short")
                return bytes(content)
            content += part
            if len(content) > _LARGEST_ANSWER:
                raise HTTPException(f"the answer is over {_LARGEST_ANSWER:,} bytes")
        raise TimeoutError

    def exchange() -> None:
        try:
            with _open(url, headers, seconds, method, body) as response:
                outcome.set_result((response.status, read(response)))
        except Exception as error:
            outcome.set_exception(error)

    # A socket's own timeout starts again with every byte, even among the headers.
    Thread(target=exchange, daemon=True).start()
    try:
        return outcome.result(seconds)
    except TimeoutError:
        raise ProbeError(f"{method} {url}: timed out, with no whole answer in {seconds:g} s") from None
    except (OSError, ValueError, HTTPException) as error:
        raise ProbeError(f"{method} {url}: {getattr(error, 'reason', error)}") from None


def _open(url: str, headers: dict[str, str], seconds: float, method: str, body: bytes | None) -> Any:
    address = urlsplit(url)
    if address.scheme not in ("http", "https"):
        raise ValueError("the URL must begin with http:// or https://")
    opener = build_opener(_NoRedirects, ProxyHandler({} if address.hostname in _LOOPBACK else None))
    try:
        return opener.open(Request(url, body, headers, method=method), timeout=seconds)
    except HTTPError as answer:
        return answer


def make_call(target: Target, call: Call, values: dict[str, str], ids: Sequence[str] = ()) -> Answer:
    def once(page: dict[str, str]) -> Answer:
        filled = values | page
        return _command(target, call, filled, ids) if call.command else _request(target, call, filled)

    def further(page: dict[str, str]) -> bytes | None:
        if (answer := once(page)).result == "done":
            return answer.output
        if "page" in paging_of(call) and answer.status == 404:  # as Django answers past the end
            return None
        raise ProbeError(f"a further page of the report could not be read: {answer.detail}")

    try:
        answer = once(page_values(call))
        if answer.result == "done" and (
            call.gives_report or call is target.settings.actions.get("reconcile")
        ):
            answer = replace(answer, output=whole_report(call, answer.output, further))
    except ProbeError as error:
        answer = Answer("error", detail=str(error))
    return replace(answer, detail=target.redact(answer.detail.strip())[-_LONGEST_DETAIL:])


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
        ended = _run(argv, target, os.environ | env, seconds)
    except subprocess.TimeoutExpired:
        raise ProbeError(f"{argv[0]} did not end within {seconds:g} s") from None
    except (OSError, ValueError) as error:
        raise ProbeError(f"cannot run {argv[0]}: {error}") from None
    if ended.returncode == 0:
        return Answer("done", ended.stdout)
    words = (ended.stderr or ended.stdout).decode(errors="replace")
    refusing = _REFUSING_EXIT_CODES if call.refused is None else call.refused
    if ended.returncode in refusing:
        return Answer("refused", detail=words, may_be_broken=call.refused is None)
    return Answer("error", detail=f"{words.strip()} (exit code {ended.returncode})")


def _run(
    argv: list[str], target: Target, env: dict[str, str], seconds: float
) -> subprocess.CompletedProcess[bytes]:
    """What a command that ends in time has started lives on, as a restarted sync must. A pipe would wait for it."""
    with TemporaryFile() as out, TemporaryFile() as errors:
        process = subprocess.Popen(
            argv,
            cwd=target.folder,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=errors,
            start_new_session=True,
        )
        _RUNNING[process.pid] = target
        try:
            process.wait(seconds)
        except BaseException:
            _kill_with_children(process.pid)
            process.wait()
            raise
        finally:
            del _RUNNING[process.pid]
        out.seek(0)
        errors.seek(0)
        return subprocess.CompletedProcess(argv, process.returncode, out.read(), errors.read())


def kill_commands(target: Target) -> None:
    """Those of that very target that other threads are waiting for."""
    for pid in (pid for pid, its in _RUNNING.copy().items() if its is target):
        _kill_with_children(pid)


def _kill_with_children(pid: int) -> None:
    """A child may have left the group, or have lost its parent."""
    with suppress(psutil.Error):
        for process in [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]:
            with suppress(psutil.Error):
                process.kill()
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)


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
    if status in refusing:
        return Answer(
            "refused", detail=detail, may_be_broken=status == 404 and call.refused is None, status=status
        )
    return Answer("error", detail=detail, status=status)
