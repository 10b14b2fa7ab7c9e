"""A worker's events, made before the clock starts and kept on disk, so that the sync has the processor.

They are made for a run that begins at the origin. As they are read back, each CreatedAt moves by the same number
of whole seconds. That keeps its length, its spelling and its order among the others, and needs no parsing.
"""

import re
import tempfile
import time
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from functools import lru_cache, partial
from itertools import islice

from msgspec.msgpack import Decoder, encode

from load.worker.events import Events
from load.worker.ledger import read_pieces, write_piece
from load.worker.plan import Plan
from simulator.core.messages import Message
from simulator.core.ticks import ORIGIN_SECONDS, ORIGIN_TICKS

Due = list[tuple[float, Message]]

# For a worker. More would hold up the start for minutes, so a longer run makes all its events as it goes.
MOST_AHEAD = 5_000_000
# Sending and watching pause while these are read, or made.
_READ_AT_ONCE, _MADE_AT_ONCE = 500, 16
# Not year 1, which stands for a time that was never set.
_STAMP = re.compile(rb'("CreatedAt": ?"2\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d)')
_read_parts, _read_events = Decoder(list[bytes]).decode, Decoder(Due).decode


def made_ahead(plan: Plan, workers: int) -> int:
    """How many events, for each worker."""
    each = plan.scheduled() // workers
    return each if each <= MOST_AHEAD else 0


def _moved(seconds: int, stamp: bytes) -> bytes:
    name, _, moment = stamp.rpartition(b'"')
    later = datetime.fromisoformat(moment.decode()) + timedelta(seconds=seconds)
    return b'%b"%b' % (name, later.isoformat().encode())


def _cut_at_stamps(events: Events, count: int) -> Iterator[list[bytes]]:
    """Some events at a time, encoded together. Every second part is a stamp."""
    made = events.from_epoch(ORIGIN_TICKS)
    while some := list(islice(made, count)):
        yield _STAMP.split(encode(some))


class Supply:
    def __init__(self, events: Events, *, ahead: bool, clock_seconds: int = 1) -> None:
        """`clock_seconds` is the grain of the contract's clock, if that is coarser than a second."""
        self._clock_seconds = clock_seconds
        self._parts = _cut_at_stamps(events, _READ_AT_ONCE if ahead else _MADE_AT_ONCE)
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self.making_seconds: float | None = None
        if ahead:
            began = time.monotonic()
            for parts in self._parts:
                write_piece(self._file, encode(parts))
                time.sleep(0)  # locust's heartbeat runs here
            self._file.seek(0)
            self._parts, self.making_seconds = (
                map(_read_parts, read_pieces(self._file)),
                time.monotonic() - began,
            )

    def from_second(self, start: int) -> Iterator[Due]:
        """Some events at a time, for a run that begins at that Unix time. Only once."""
        move: Callable[[bytes], bytes] = lru_cache(1024)(
            partial(_moved, start - start % self._clock_seconds - ORIGIN_SECONDS)
        )
        for parts in self._parts:
            parts[1::2] = map(move, parts[1::2])
            yield _read_events(b"".join(parts))

    def close(self) -> None:
        self._file.close()
