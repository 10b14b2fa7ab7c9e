"""How many syncs are struck at once. This one process carries all their traffic, and too many would choke it."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Lock

from simulator.core.machine import Processor, usable_cores
from simulator.core.waiting import wait_for

_MOST_FLOWS = 5  # on a busy machine


class Room:
    def __init__(self) -> None:
        self._lock, self._flows = Lock(), 0
        self._watch_anew()

    def _watch_anew(self) -> None:
        self._processor = Processor(usable_cores() / 2, stretch_seconds=2)

    def _take(self, *, anyway: bool = False) -> bool:
        if taken := anyway or self._processor.has_room():
            self._watch_anew()  # what it has seen is without this sync
        return taken

    @contextmanager
    def for_a_flow(self) -> Iterator[None]:
        def enter() -> bool:
            with self._lock:
                if entered := self._take(anyway=self._flows < _MOST_FLOWS):
                    self._flows += 1
                return entered

        wait_for(enter, "room", math.inf)
        try:
            yield
        finally:
            with self._lock:
                self._flows -= 1

    def await_idleness(self, needless: Callable[[], bool]) -> None:
        """Before a flow gets one more sync: until half the machine is idle."""

        def take() -> bool:
            with self._lock:
                return needless() or self._take()

        wait_for(take, "room", math.inf)
