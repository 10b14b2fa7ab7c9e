"""The machine that a run is on: what it has, and how busy it is."""

import os
import platform
import sys
import time
from contextlib import suppress

import psutil

LOOPBACK = "127.0.0.1"
_MOST_SLOWDOWN = 4


def describe_machine() -> str:
    memory = psutil.virtual_memory().total / 2**30
    return f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, {memory:.0f} GB"


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def free_gigabytes() -> float:
    return psutil.virtual_memory().available / 2**30


def slowdown() -> float:
    """How many times longer work has taken in the last minute than it would on an idle machine."""
    return min(max(1, psutil.getloadavg()[0] / (os.cpu_count() or 1)), _MOST_SLOWDOWN)


class Neighbours:
    """The programs that this one did not start."""

    def __init__(self) -> None:
        self._all, self._theirs = self._seconds()

    def share(self) -> float:
        """Of all the processors' time since this was made."""
        every, theirs = self._seconds()
        return round(min(max((theirs - self._theirs) / (every - self._all or 1), 0), 1), 2)

    def _seconds(self) -> tuple[float, float]:
        ours, times = 0.0, psutil.cpu_times()
        for process in (me := psutil.Process(), *me.children(recursive=True)):
            with suppress(psutil.Error):  # it has ended, and its parent has its time
                ours += sum(process.cpu_times()[:4])
        return sum(times), times.user + times.system - ours


class Processor:
    def __init__(self, room_cores: float = 0.5, stretch_seconds: float = 0.5) -> None:
        self._room_cores, self._stretch_seconds = room_cores, stretch_seconds
        self._at, self._idle, self._had_room = time.monotonic(), psutil.cpu_times().idle, False

    def has_room(self) -> bool:
        """Whether it was partly idle in the last stretch of time that was long enough to tell."""
        if (seconds := time.monotonic() - self._at) >= self._stretch_seconds:
            idle = psutil.cpu_times().idle
            self._had_room = (idle - self._idle) / seconds >= self._room_cores
            self._at, self._idle = self._at + seconds, idle
        return self._had_room
