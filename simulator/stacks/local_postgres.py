"""PostgreSQL as a child process."""

import os
import re
import secrets
import shutil
import signal
import stat
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import platformdirs

from simulator.stacks.cache import cache_folder, conda_package
from simulator.stacks.processes import LOOPBACK, Child, Owner, listening
from simulator.stacks.servers import Postgres

OLDEST_POSTGRES = 14
USER = "synclab"
_SETTINGS = {
    "listen_addresses": LOOPBACK,
    "unix_socket_directories": "",
    "fsync": "on",
    "max_connections": 300,
    # Room for the indexes of a million cities. Memory is taken only as it is used.
    "shared_buffers": "1GB",
    "max_wal_size": "8GB",
    "dynamic_shared_memory_type": "mmap",  # in the data folder, so that it goes with it
    "track_commit_timestamp": "on",  # by which a standby is told where to stop
    "timezone": "UTC",
}


def _account() -> dict[str, Any]:
    """PostgreSQL refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    import pwd  # Windows has none

    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def _within_reach(folder: Path) -> bool:
    """Of the account that PostgreSQL will run as. Root's home usually is not."""
    folder = folder.resolve()
    above = [path for path in (folder, *folder.parents) if path.exists()]
    return not _account() or all(path.stat().st_mode & stat.S_IXOTH for path in above)


def temporary_parent() -> Path:
    usual = Path(tempfile.gettempdir())
    return usual if _within_reach(usual) else Path("/tmp")


def _major_version(programs: Path) -> int:
    if not all((programs / name).exists() for name in ("initdb", "postgres")) or not _within_reach(programs):
        return 0
    shown = subprocess.run([programs / "postgres", "--version"], capture_output=True, text=True, timeout=60)
    number = re.search(r"\d+", shown.stdout)
    return int(number[0]) if number else 0


def postgres_programs() -> Path:
    on_path = [Path(found).resolve().parent] if (found := shutil.which("initdb")) else []
    for programs in on_path + sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True):
        if _major_version(programs) >= OLDEST_POSTGRES:
            return programs
    cache = cache_folder() if _within_reach(cache_folder()) else platformdirs.site_cache_path("synclab")
    return conda_package("postgresql", "17", cache) / "bin"


def private_folder(folder: Path) -> Path:
    """A new folder that belongs to the account that PostgreSQL runs as."""
    folder.mkdir(mode=0o700)
    if account := _account():
        folder.parent.chmod(0o711)
        os.chown(folder, account["user"], account["group"])
    return folder


class LocalPostgres(Postgres):
    def __init__(self, owner: Owner, folder: Path, logs: Path) -> None:
        self.programs, self.account = postgres_programs(), _account()
        self._password = secrets.token_hex(12)
        super().__init__(f"postgresql://{USER}:{self._password}@{LOOPBACK}:{owner.port()}/postgres")
        (private_folder(folder) / "password").write_text(self._password)
        if self.account:
            os.chown(folder / "password", self.account["user"], self.account["group"])
        log = logs / "postgres.log"
        initdb: list[str | Path] = [
            self.programs / "initdb",
            "--pgdata=data",
            f"--username={USER}",
            "--pwfile=password",
        ]
        initdb += ["--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-sync", "--no-instructions"]
        owner.child("PostgreSQL's initdb", initdb, log, {"TZ": "UTC"}, cwd=folder, **self.account).finish(300)
        self.process = self.server(owner, folder, log, {"port": self.port})

    def server(self, owner: Owner, folder: Path, log: Path, settings: Mapping[str, object]) -> Child:
        """On the data in that folder; not yet started."""
        command: list[str | Path] = [self.programs / "postgres"]
        command += [f"--{name}={value}" for name, value in {**_SETTINGS, **settings}.items()]
        command += ["-D", folder / "data"]
        # On SIGQUIT it ends its backends at once and frees its shared memory, which SIGKILL would leave.
        return owner.child(
            "PostgreSQL",
            command,
            log,
            {"LC_ALL": "C"},
            last_signal=signal.SIGQUIT,
            cwd=folder,
            **self.account,
        )

    def client_variables(self) -> dict[str, str]:
        return {"PGHOST": LOOPBACK, "PGPORT": str(self.port), "PGUSER": USER, "PGPASSWORD": self._password}

    def start(self) -> None:
        if self.process.pid is None:
            self.process.start()
        self.process.wait_until(lambda: listening(self.port) and self.answers())

    def stop(self) -> None:
        """With no checkpoint, as in a crash: the next start recovers from the log."""
        self.process.end()
