"""A script that ends processes and removes folders once the program that started it is gone.

It reads one JSON line for each change, and acts when its input closes, which even kill -9 causes.
"""

import json
import os
import shutil
import signal
import sys
import time
from contextlib import suppress

GRACE_SECONDS = 5


def _signal_group(leader: int, number: int) -> bool:
    try:
        os.killpg(leader, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True


def main() -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    groups: dict[int, int] = {}
    folders: list[str] = []
    for line in sys.stdin:
        with suppress(ValueError):  # a line cut short by the writer's death
            match json.loads(line):
                case ["group", leader, number]:
                    groups[leader] = number
                case ["ended", leader]:
                    groups.pop(leader, None)
                case ["folder", path]:
                    folders.append(path)
                case ["release"]:
                    return
    left = [leader for leader, number in groups.items() if _signal_group(leader, number)]
    deadline = time.monotonic() + GRACE_SECONDS
    while left and time.monotonic() < deadline:
        time.sleep(0.01)
        left = [leader for leader in left if _signal_group(leader, 0)]
    for leader in left:
        _signal_group(leader, signal.SIGKILL)
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main()
