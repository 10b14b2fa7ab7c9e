"""Running out of memory as an error that can be told, where the kernel would end the process without a word."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import current_thread, main_thread

ADVICE = (
    "A replay holds its dumps in memory, and the other commands what they find in them: take a narrower range "
    "(synclab capture --since, --topic, --partition), "
    "keep one record's lines with grep, or use a larger machine."
)
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_SPARE = 24 << 20
_LOOK_SECONDS = 0.02  # of CPU time, in which small objects cannot fill what is spare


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
    """Nearing the limit raises MemoryError. Child processes inherit the limit, which only Linux enforces."""
    if sys.platform != "linux" or current_thread() is not main_thread():
        yield
        return
    import resource

    import psutil

    def look(*_: object) -> None:
        """Python aborts if its very last bytes go, so stop a little sooner."""
        used = psutil.Process().memory_info()
        for kind, size in ((resource.RLIMIT_DATA, used.data), (resource.RLIMIT_AS, used.vms)):
            if 0 < resource.getrlimit(kind)[0] < size + _SPARE:
                raise MemoryError
        signal.setitimer(signal.ITIMER_VIRTUAL, _LOOK_SECONDS)

    soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    if soft == resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_DATA, (_memory_left() - _SPARE, hard))
    signal.signal(signal.SIGVTALRM, look)
    try:
        if signal.getsignal(signal.SIGVTALRM) is look:  # or the timer would end the process
            signal.setitimer(signal.ITIMER_VIRTUAL, _LOOK_SECONDS)
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        resource.setrlimit(resource.RLIMIT_DATA, (soft, hard))
