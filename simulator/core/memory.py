"""Running out of memory as an error that can be told, where the kernel would end the process without a word."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

ADVICE = (
    "Dumps are held in memory: take a narrower range (synclab capture --since, --topic, --partition), "
    "keep one record's lines with grep, or use a larger machine."
)
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_SPARE = 32 << 20  # for the program's code and the kernel's tables


def _memory_left() -> int:
    """In bytes, with what this process has: the least of the machine's and its container's."""
    import psutil

    limits = [
        psutil.virtual_memory().available + psutil.swap_memory().free + psutil.Process().memory_info().rss
    ]
    for file in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(file).read_text()))
    return min(limits)


@contextmanager
def within_memory() -> Iterator[None]:
    """Asking for more raises MemoryError. Child processes inherit the limit, which only Linux enforces."""
    if sys.platform != "linux":
        yield
        return
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    if soft == resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_DATA, (_memory_left() - _SPARE, hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, (soft, hard))
