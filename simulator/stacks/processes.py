"""Child processes, ports and temporary folders that never outlive the program that asked for them."""

import json
import os
import random
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from simulator.core.errors import SetupError
from simulator.core.machine import LOOPBACK as LOOPBACK
from simulator.core.waiting import MissedDeadline, wait_for
from simulator.stacks import guardian
from simulator.stacks.logs import shorten_log

# Below the range that the system gives to outgoing connections, one of which could otherwise take the
# port of a server that is stopped for a while.
_PORTS = range(20000, 32000)


class Child:
    """A program in a process group of its own, which can be started again."""

    def __init__(
        self,
        owner: "Owner",
        name: str,
        command: Sequence[str | Path],
        log: Path,
        *,
        last_signal: int | None = None,
        **options: Any,
    ) -> None:
        self.name, self.log = name, log
        self._owner, self._command, self._options = owner, command, options
        self._last_signal = last_signal or signal.SIGKILL
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def pid(self) -> int | None:
        """None unless it is running."""
        return self._process.pid if self._process and self._process.poll() is None else None

    @property
    def exit_code(self) -> int | None:
        """Set only when it ended by itself."""
        return self._process.poll() if self._process else None

    def start(self) -> None:
        self.end()
        with self.log.open("ab") as log:
            try:
                self._process = subprocess.Popen(
                    self._command,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                    **self._options,
                )
            except OSError as error:
                problem = f"{error.strerror}: {error.filename or self._command[0]}"
                raise SetupError(f"cannot start {self.name}: {problem}") from None
        self._owner.tell("group", self._process.pid, self._last_signal)

    def signal(self, number: int) -> None:
        if self._process:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, number)

    def end(self, number: int | None = None, seconds: float = 30) -> None:
        """Send a signal and wait for the end; after `seconds`, kill."""
        if not self._process:
            return
        self.signal(number or self._last_signal)
        self.signal(signal.SIGCONT)
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)
        self.signal(signal.SIGKILL)
        self._process.wait()
        self._owner.tell("ended", self._process.pid)
        self._process = None
        shorten_log(self.log)

    def finish(self, seconds: float) -> None:
        """Run it to its end. Raises SetupError if it fails."""
        self.start()
        with suppress(MissedDeadline):
            wait_for(lambda: self.pid is None, self.name, seconds)
        code = self.exit_code
        self.end()
        if code != 0:
            how = f"did not end in {seconds:g} s" if code is None else f"failed with exit code {code}"
            raise SetupError(f"{self.name} {how}; its log ends:\n{self.tail()}")

    def wait_until(self, ready: Callable[[], object], seconds: float = 120) -> None:
        """Raises SetupError if it ends, or is still not ready."""
        with suppress(MissedDeadline):
            wait_for(lambda: self.pid is None or ready(), self.name, seconds)
            if self.pid is not None:
                return
        raise SetupError(f"{self.name} did not start; its log ends:\n{self.tail()}")

    def tail(self, lines: int = 12) -> str:
        with self.log.open("rb") as log:
            log.seek(max(0, self.log.stat().st_size - 8000))
            text = log.read().decode(errors="replace")
        # Java's stack frames would crowd out the cause.
        last = [line for line in text.splitlines() if not line.startswith("\tat ")][-lines:]
        return "\n".join(f"  {line}" for line in last) or "  (nothing)"


class Owner:
    """Gives out children, ports and folders, and takes them back when closed or when its process dies."""

    def __init__(self) -> None:
        if sys.platform == "win32":
            raise SetupError(
                "on Windows synclab cannot start a server, a sync or locust: run it in WSL (`wsl --install`), "
                "or use --stack virtual, or the target file of a running sync"
            )
        self._children: list[Child] = []
        self._claims: list[socket.socket] = []
        self._guardian = subprocess.Popen(
            [sys.executable, "-I", "-S", guardian.__file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            for child in reversed(self._children):
                child.end()
        finally:
            for claim in self._claims:
                claim.close()
            self._guardian.communicate()

    def tell(self, *change: str | int) -> None:
        assert self._guardian.stdin
        with suppress(BrokenPipeError):
            self._guardian.stdin.write(json.dumps(change).encode() + b"\n")

    def release(self) -> None:
        """Let everything live on."""
        self._children.clear()
        self.tell("release")

    def child(
        self,
        name: str,
        command: Sequence[str | Path],
        log: Path,
        environment: Mapping[str, str] | None = None,
        **options: Any,
    ) -> Child:
        """Not yet started. `options` go to Popen, and `environment` adds to this process's."""
        child = Child(self, name, command, log, env={**os.environ, **(environment or {})}, **options)
        self._children.append(child)
        return child

    def folder(self, parent: Path | None = None) -> Path:
        path = tempfile.mkdtemp(prefix="synclab-", dir=parent)
        self.tell("folder", path)
        return Path(path)

    def port(self) -> int:
        """A free TCP port. Holding the UDP port of that number keeps other runs from choosing it too."""
        for port in random.SystemRandom().sample(_PORTS, 200):
            claim = socket.socket(type=socket.SOCK_DGRAM)
            try:
                claim.bind((LOOPBACK, port))
                with socket.socket() as trial:
                    trial.bind((LOOPBACK, port))
            except OSError:
                claim.close()
                continue
            self._claims.append(claim)
            return port
        raise SetupError(f"no free port on {LOOPBACK} between {_PORTS.start} and {_PORTS.stop}")


def listening(port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(1)
        return probe.connect_ex((LOOPBACK, port)) == 0
