"""A run's record on disk. Workers send their pages to locust's master, which writes them for the driver."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, Literal, TypeVar

import msgspec
from msgspec import Struct

from simulator.core.messages import Message

T = TypeVar("T")
# The target's topic, the partition and the offset of the last event that an observer must see.
Ends = list[tuple[str, int, int]]
# The first three grow as the run goes; each of the others is written once.
Page = Literal["batches", "timings", "outputs", "receipt", "observed"]
Tell = Callable[[Page, bytes], None]
UNANSWERED, REFUSED = -1, -2


class SentBatch(Struct, array_like=True, gc=False):
    left: float  # when the last of them had been handed to the producer
    events: list[tuple[float, Message]]  # each with its due time
    partitions: list[int]
    offsets: list[int]  # or UNANSWERED or REFUSED


class Receipt(Struct):
    acknowledged: int
    seconds: float  # from the start until the last was
    making_seconds: float | None = None  # before the start; None if events were made as they were sent


class Observed(Struct):
    last_arrival: float
    troubles: list[str]


class Ledger:
    def __init__(self, folder: Path, workers: int) -> None:
        self.folder, self.workers = folder, range(workers)
        self.started = folder / "started"  # holds the master's time.monotonic()
        # The driver writes these two: to end the sending early, and once the sync has drained.
        self.stop, self.ends = folder / "stop", folder / "ends"

    def page(self, worker: int, name: Page) -> Path:
        return self.folder / f"{worker:d}.{name}"

    def pages(self, name: Page) -> list[Path]:
        return [self.page(worker, name) for worker in self.workers]

    def write(self, worker: int, name: Page, data: bytes) -> None:
        (post if name in ("receipt", "observed") else append)(self.page(worker, name), msgspec.Raw(data))


def write_piece(file: IO[bytes], data: bytes) -> None:
    file.write(len(data).to_bytes(4) + data)


def read_pieces(file: IO[bytes]) -> Iterator[bytes]:
    """Those that have been written whole."""
    while len(head := file.read(4)) == 4 and len(data := file.read(size := int.from_bytes(head))) == size:
        yield data


def append(path: Path, items: object) -> None:
    with path.open("ab") as file:
        write_piece(file, msgspec.msgpack.encode(items))


def appended(path: Path, kind: type[T]) -> Iterator[T]:
    """The items of every list that has been appended whole."""
    lists: Any = list
    decode = msgspec.msgpack.Decoder(lists[kind]).decode
    path.touch()
    with path.open("rb") as file:
        for data in read_pieces(file):
            yield from decode(data)


def post(path: Path, content: object) -> None:
    """The file appears whole."""
    draft = path.with_name(f"{path.name}.draft")
    draft.write_bytes(msgspec.msgpack.encode(content))
    draft.replace(path)


def collect(path: Path, kind: type[T]) -> T:
    return msgspec.msgpack.decode(path.read_bytes(), type=kind)
