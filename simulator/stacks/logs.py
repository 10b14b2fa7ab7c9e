"""A child's log, as it is kept."""

import os
from pathlib import Path

KEPT_BYTES = 5_000_000  # of each end


def shorten_log(log: Path) -> None:
    """Keeps the beginning and the end of a flooded log. It cuts between lines, so as to split no password."""
    if not log.is_file() or (size := log.stat().st_size) <= 2 * KEPT_BYTES + 100:
        return
    with log.open("r+b") as file:
        head = file.read(KEPT_BYTES).rpartition(b"\n")[0]
        file.seek(-KEPT_BYTES, os.SEEK_END)
        tail = file.read(KEPT_BYTES).partition(b"\n")[2]
        file.seek(len(head))
        file.write(f"\n... synclab left out {size - len(head) - len(tail) - 1:,} bytes ...\n".encode() + tail)
        file.truncate()
