"""Refusing work that cannot fit in memory, as the kernel would end the process without a word."""

import resource
from contextlib import suppress
from pathlib import Path

from simulator.core.errors import UserError

ADVICE = (
    "Dumps are held in memory: take a narrower range (synclab capture --since, --topic, --partition), "
    "keep one record's lines with grep, or use a larger machine."
)
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def memory_limit() -> int:
    """In bytes: the least of the machine's, its container's and this process's."""
    import psutil

    limits = [psutil.virtual_memory().total + psutil.swap_memory().total]
    limits += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    for file in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(file).read_text()))
    return min(limit for limit in limits if limit > 0)


def require_memory(least: int, what: str) -> None:
    if least > (limit := memory_limit()):
        raise UserError(
            f"{what} needs at least {least >> 20:,} MB of memory, and there are {limit >> 20:,}. {ADVICE}"
        )
