"""Locust as a child process. Importing it here would patch this process with gevent."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from load.worker.ledger import Ledger, post
from load.worker.link import Order
from simulator.core.errors import SetupError
from simulator.core.waiting import MissedDeadline, wait_for
from simulator.stacks.processes import LOOPBACK, Child, Owner

LOCUSTFILE = Path(__file__).parents[1] / "locustfile.py"
MOST_WORKERS = 64


@dataclass(frozen=True)
class Swarm:
    locust: Child
    ledgers: list[Ledger]
    web_url: str | None

    def wait_for_all(self, file: Callable[[Ledger], Path], what: str, seconds: float) -> None:
        """Until every worker has posted that file. Raises SetupError if locust ends first, or hangs."""

        def posted() -> bool:
            return all(file(ledger).exists() for ledger in self.ledgers)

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
def start_swarm(order: Order, workers: int | None, log: Path, *, web: bool = False) -> Iterator[Swarm]:
    """With `workers`, a master and that many workers; else one process that is both."""
    with Owner() as owner:
        folder = owner.folder()
        post(folder / "order", order)
        command = [
            sys.executable,
            "-m",
            "locust",
            "-f",
            str(LOCUSTFILE),
            "--ledger",
            str(folder),
            "--only-summary",
        ]
        if workers:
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
        yield Swarm(locust, [Ledger(folder, shard) for shard in range(workers or 1)], url)
