"""The machine that a run is on: what it has, and how busy it is."""

import os
import platform
import sys

import psutil

_MOST_SLOWDOWN = 4
_BUSY_PERCENT = 75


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


def has_room() -> bool:
    """Whether the processor is partly idle, as seen over a moment."""
    return psutil.cpu_percent(0.25) < _BUSY_PERCENT
