"""A small sync that shares no code with the harness or the reference, and its target files.

It is correct, but answers several † rulings in its own way:
- times are kept to the microsecond, and names are cut at 250 characters;
- a stale message is not marked, and its older time goes into the checkpoint;
- a tombstone is skipped, not dead-lettered;
- a waiting city is retried on a short timer for 8 s, not at once when its country comes;
- regions have no checkpoints;
- events leave nulls out, and are partitioned by CRC32.
"""

from pathlib import Path

TARGET_FILE = Path(__file__).with_name("target.toml")
