"""Locust as a child process. Importing it here would patch this process with gevent."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from load.worker.channel import given_key
from load.worker.ledger import Ledger, post
from load.worker.link import TARGET_VARIABLE, Order
from simulator.core.errors import SetupError, UserError
from simulator.core.waiting import MissedDeadline, wait_for
from simulator.stacks.processes import LOOPBACK, Child, Owner

LOCUSTFILE = Path(__file__).parents[1] / "locustfile.py"
_LOCUST = (sys.executable, "-m", "locust", "-f", str(LOCUSTFILE))
MOST_WORKERS = 64
JOIN_SECONDS = 600
Address = tuple[str, int]


def read_address(flag: str, text: str) -> Address:
    host, _, port = text.strip().rpartition(":")
    if not (host and port.isdecimal() and 0 < int(port) < 65536):
        raise UserError(f"{flag} {text!r}: write it as HOST:PORT, like 10.0.0.5:5557")
    if (host := host.strip("[]")) not in (LOOPBACK, "localhost", "::1"):
        given_key()  # else the two machines would wait for each other in vain
    return host, int(port)


@dataclass(frozen=True)
class Swarm:
    locust: Child
    ledger: Ledger
    web_url: str | None

    def wait_for_all(self, files: list[Path], what: str, seconds: float) -> None:
        """Raises SetupError if locust ends first, or hangs."""

        def posted() -> bool:
            return all(file.exists() for file in files)

        with suppress(MissedDeadline):
            wait_for(lambda: self.locust.pid is None or posted(), what, seconds)
        if not posted():
            lines = self.locust.log.read_text(errors="replace").splitlines()
            errors = "\n".join(f"  {line}" for line in lines if "/ERROR/" in line)
            raise SetupError(
                f"locust did not {what}; {self.locust.log} says:\n{errors or self.locust.tail()}"
            )

    def finish(self) -> None:
        """Lets it print its statistics."""
        with suppress(MissedDeadline):
            wait_for(lambda: self.locust.pid is None, "locust to end", 10)


@contextmanager
def start_swarm(
    order: Order, workers: int | None, log: Path, *, web: bool = False, listen: Address | None = None
) -> Iterator[Swarm]:
    """With `workers`, a master and that many workers; else one process that is both.

    With `listen`, the workers are not started: they `join` at that address.
    """
    with Owner() as owner:
        folder = owner.folder()
        post(folder / "order", order)
        command = [*_LOCUST, "--ledger", str(folder), "--only-summary"]
        if listen:
            command += ["--master", "--master-bind-host", listen[0], "--master-bind-port", str(listen[1])]
            command += ["--expect-workers", str(workers or 1), "--expect-workers-max-wait", str(JOIN_SECONDS)]
        elif workers:
            port = str(owner.port())
            command += ["--processes", str(workers), "--expect-workers-max-wait", "60"]
            command += ["--master-bind-port", port, "--master-port", port]
        url = None
        if web:
            host = os.environ.get("LOCUST_WEB_HOST", LOOPBACK)
            port = os.environ.get("LOCUST_WEB_PORT") or str(owner.port())
            command += ["--autostart", "--autoquit", "2", "--web-host", host, "--web-port", port]
            url = f"http://{host}:{port}"
        else:
            command.append("--headless")
        log.unlink(missing_ok=True)
        # In a folder of its own, no locust.conf of the user's and no module that shadows ours is in the way.
        locust = owner.child("locust", command, log, cwd=folder)
        locust.start()
        yield Swarm(locust, Ledger(folder, workers or 1), url)


def join(master: Address, target: Path | None) -> None:
    """Be a worker of a run that another machine leads, until that ends. Raises SetupError."""
    command = [*_LOCUST, "--worker", "--master-host", master[0], "--master-port", str(master[1])]
    with Owner() as owner:
        folder, own_file = owner.folder(), {TARGET_VARIABLE: str(target.resolve())} if target else {}
        owner.child("locust", command, folder / "locust.log", own_file, cwd=folder).finish(math.inf)
