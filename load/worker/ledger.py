"""The files through which locust's workers and the run that started them tell each other what happened."""

from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, TypeVar

import msgspec
from msgspec import Struct

from load.worker.stopwatch import Timing
from simulator.core.messages import Message

T = TypeVar("T")
# The target's topic, the partition and the offset of the last event that an observer must see.
Ends = list[tuple[str, int, int]]


class Batch(Struct, array_like=True):
    left: float  # when the last of them had been handed to the producer
    events: list[tuple[float, Message]]  # each with its due time


class Receipts(Struct):
    """Where Kafka put each event, in the order sent; an offset of -1 if it did not say."""

    partitions: list[int]
    offsets: list[int]
    seconds: float  # from the start until the last was acknowledged


class Observed(Struct):
    timings: list[Timing]
    troubles: list[str]


class Ledger:
    """One worker's part of a folder."""

    def __init__(self, folder: Path, shard: int) -> None:
        self.started = folder / f"{shard}.started"  # holds its time.monotonic()
        self.batches = folder / f"{shard}.batches"
        self.receipts = folder / f"{shard}.receipts"
        self.ends = folder / f"{shard}.ends"  # written by the run, once the sync has drained
        self.observed = folder / f"{shard}.observed"

    def read_batches(self) -> Iterator[Batch]:
        decode = msgspec.msgpack.Decoder(Batch).decode
        with self.batches.open("rb") as file:
            while size := file.read(4):
                yield decode(file.read(int.from_bytes(size)))


def append_batch(file: BinaryIO, batch: Batch) -> None:
    """Written as the run goes: saving all at its end would hold up the observer."""
    data = msgspec.msgpack.encode(batch)
    file.write(len(data).to_bytes(4) + data)


def post(path: Path, content: object) -> None:
    """The file appears whole."""
    draft = path.with_name(f"{path.name}.draft")
    draft.write_bytes(msgspec.msgpack.encode(content))
    draft.replace(path)


def collect(path: Path, kind: type[T]) -> T:
    return msgspec.msgpack.decode(path.read_bytes(), type=kind)
