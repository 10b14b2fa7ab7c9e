"""The `local` stack that `synclab up` leaves running, and the record by which later commands find it."""

import shutil
import signal
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, urlsplit

import msgspec
import psutil
from filelock import FileLock
from msgspec import Struct

from simulator.core.errors import SetupError
from simulator.core.handbooks import CONTACTS_TOPIC, SOURCE_TOPIC
from simulator.core.waiting import wait_for
from simulator.stacks.cache import cache_folder
from simulator.stacks.local import start_servers
from simulator.stacks.local_postgres import temporary_parent
from simulator.stacks.processes import Child, Owner
from simulator.stacks.servers import Broker, Postgres
from simulator.stacks.stack import Stack
from simulator.target import Sasl

FORMAT_VERSION = 1
DATABASE = "handbooks"
TOPICS = (*SOURCE_TOPIC.values(), CONTACTS_TOPIC)


class _Process(Struct):
    pid: int
    last_argument: str  # a path in the stack's folder, which no later process with that pid has

    @classmethod
    def of(cls, child: Child) -> "_Process":
        process = psutil.Process(child.pid)
        return cls(process.pid, process.cmdline()[-1])

    def find(self) -> psutil.Process | None:
        with suppress(psutil.Error):
            process = psutil.Process(self.pid)
            if process.cmdline()[-1:] == [self.last_argument]:
                return process
        return None


class KeptStack(Struct):
    folder: str
    bootstrap_servers: str
    kafka_version: str
    sasl: Sasl | None
    postgres_url: str
    kafka: _Process
    postgres: _Process
    version: int = FORMAT_VERSION

    def running(self) -> bool:
        return bool(self.kafka.find() and self.postgres.find())

    def stack(self) -> Stack:
        broker = Broker(self.bootstrap_servers, self.kafka_version, self.sasl)
        return Stack("local", broker, Postgres(self.postgres_url), kept=True)

    @property
    def password_file(self) -> Path:
        return Path(self.folder, "pgpass")

    @property
    def database_url(self) -> str:
        """Fit to print: it names the file that holds the password."""
        url = urlsplit(self.postgres_url)
        address = f"{url.username}@{url.hostname}:{url.port}"
        return f"postgresql://{address}/{DATABASE}?passfile={quote(str(self.password_file))}"


def _record() -> Path:
    return cache_folder() / "kept-stack.json"


def _lock() -> FileLock:
    cache_folder().mkdir(parents=True, exist_ok=True)
    return FileLock(_record().with_suffix(".lock"))


def _write_secret(path: Path, content: bytes) -> None:
    draft = path.with_suffix(".draft")
    draft.touch(mode=0o600)
    draft.write_bytes(content)
    draft.replace(path)


def _read() -> KeptStack | None:
    try:
        kept = msgspec.json.decode(_record().read_bytes(), type=KeptStack)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except msgspec.DecodeError as error:
        raise SetupError(f"{_record()} is damaged ({error}); delete it") from None
    if kept.version != FORMAT_VERSION:
        raise SetupError(f"{_record()} is from another version of synclab; run `synclab down` with that one")
    return kept


def find_kept() -> KeptStack | None:
    kept = _read()
    return kept if kept and kept.running() else None


def bring_up() -> tuple[KeptStack, bool]:
    """The kept stack, and whether this call started it."""
    with _lock():
        if kept := find_kept():
            return kept, False
        _remove()
        with Owner() as owner:
            folder = owner.folder(temporary_parent())
            kafka, postgres = start_servers(owner, folder, folder)
            kafka.create_topics(TOPICS)
            url = urlsplit(postgres.create_database(DATABASE))
            kept = KeptStack(
                str(folder),
                kafka.bootstrap_servers,
                kafka.version,
                kafka.sasl,
                postgres.url(),
                _Process.of(kafka.process),
                _Process.of(postgres.process),
            )
            _write_secret(kept.password_file, f"*:*:*:{url.username}:{url.password}\n".encode())
            _write_secret(_record(), msgspec.json.encode(kept))
            owner.release()
        return kept, True


def take_down() -> bool:
    """Whether there was anything to remove."""
    with _lock():
        return _remove()


def _remove() -> bool:
    kept = _read()
    if not kept:
        return False
    for server, number in ((kept.kafka, signal.SIGKILL), (kept.postgres, signal.SIGQUIT)):
        if process := server.find():
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)
                process.resume()
    wait_for(lambda: not kept.kafka.find() and not kept.postgres.find(), "the kept servers to end", 60)
    shutil.rmtree(kept.folder, ignore_errors=True)
    _record().unlink()
    return True
