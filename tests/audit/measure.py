"""The audit's time and memory, on dumps that are written to FOLDER once.

python -m tests.audit.measure FOLDER scale           one million messages, and ten
python -m tests.audit.measure FOLDER speed SYNCLAB   against `replay --production` of another synclab program
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from tests.audit.large import write_production

OURS = [sys.executable, "-m", "synclab"]
# Without the tables a change that was never published shows as a lost message.
SEEN_IN_TOPICS = {"stalled", "wrongly-rejected", "wrong-value", "lost-message", "never-published"}
SEEN_IN_TOPICS |= {"stale-applied", "duplicate-applied"}


def dump_of(folder, cities, messages):
    folder = Path(folder, f"{cities}-{messages}")
    if not (folder / "planted.json").exists():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "planted.json").write_text(json.dumps(write_production(folder, cities, messages)[1]))
    return folder / "dump.jsonl"


def measured(name, program, command, dump, messages):
    """The seconds and the peak of megabytes."""
    out, began = dump.parent / command[0], time.monotonic()
    process = subprocess.Popen([*program, *command, dump, "--out", out], stdout=subprocess.DEVNULL)
    _, status, used = os.wait4(process.pid, 0)
    seconds, megabytes = time.monotonic() - began, used.ru_maxrss * 1024 / 10**6
    assert os.waitstatus_to_exitcode(status) == 1
    if command == ["audit"]:
        wrong = {f"{it['type']} {it['id']}" for it in json.loads((out / "result.json").read_bytes())["wrong"]}
        planted = json.loads((dump.parent / "planted.json").read_bytes())
        assert (
            {record for record, problem in planted.items() if problem in SEEN_IN_TOPICS}
            <= wrong
            <= set(planted)
        )
    processor = used.ru_utime + used.ru_stime
    print(
        f"{name}: {messages:,} messages in {seconds:.1f} s ({processor:.1f} s of processor), {megabytes:.0f} MB"
    )
    return seconds, megabytes


def scale(folder):
    dumps = {messages: dump_of(folder, 150_000, messages) for messages in (10**6, 10**7)}
    (one, _), (ten, megabytes) = (
        measured("audit", OURS, ["audit"], dump, size) for size, dump in dumps.items()
    )
    print(
        f"Ten times the messages take {ten / one:.1f} times as long (at most 12), in {megabytes:.0f} MB (under 500)"
    )
    return ten <= 12 * one and megabytes < 500


def speed(folder, other):
    dump = dump_of(folder, 30_000, size := 200_000)
    ours = sorted(measured("audit", OURS, ["audit"], dump, size) for _ in range(3))[1][0]
    theirs, _ = measured("replay --production", [other], ["replay", "--production"], dump, size)
    print(f"The audit's middle run is {theirs / ours:.1f} times as fast (at least 10)")
    return theirs >= 10 * ours


if __name__ == "__main__":
    folder, what, *others = sys.argv[1:]
    sys.exit(not {"scale": scale, "speed": speed}[what](folder, *others))
