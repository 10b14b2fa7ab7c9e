"""Write our own capture: a line with its version, then lines as near to those of `kcat -J` as can be."""

import gzip
from collections import Counter
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec

from scenarios.dumps.capture import FORMAT_VERSION, JournalEntry, ReplicaRow
from simulator.core.errors import UserError
from simulator.core.kcat import kcat_fields
from simulator.core.messages import Message


def save_capture(
    parts: Iterable[Message | JournalEntry | ReplicaRow], file: Path, *, overwrite: bool
) -> Counter[str]:
    """The file appears whole or not at all. Returns how many lines it has of each topic or other kind."""
    _check_place(file, overwrite)
    counts: Counter[str] = Counter()
    with TemporaryDirectory(dir=file.parent, prefix=".capture-") as folder:
        draft = Path(folder, file.name)
        with (
            draft.open("wb") as raw,
            gzip.open(raw, "wb", 6) if file.suffix.lower() == ".gz" else nullcontext(raw) as stream,
        ):
            stream.write(msgspec.json.encode({"synclab_capture": FORMAT_VERSION}) + b"\n")
            for part in parts:
                fields = _fields(part)
                counts[fields.get("topic") or ("state" if isinstance(part, ReplicaRow) else "actions")] += 1
                stream.write(msgspec.json.encode(fields) + b"\n")
        if not counts:
            raise UserError("there is nothing in this range, so no file was written (times are UTC)")
        _check_place(file, overwrite)
        draft.replace(file)
    return counts


def _check_place(file: Path, overwrite: bool) -> None:
    if not file.parent.is_dir():
        raise UserError(f"there is no folder {file.parent}")
    if file.exists() and not file.is_file():
        raise UserError(f"{file} is not a plain file: name one to write the capture to")
    if file.exists() and not overwrite:
        raise UserError(f"{file} exists: choose another name, or replace it with --force")


def _fields(part: Message | JournalEntry | ReplicaRow) -> dict[str, Any]:
    if isinstance(part, Message):
        return kcat_fields(part)
    if isinstance(part, ReplicaRow):
        return msgspec.structs.asdict(part)
    step = part.step
    if isinstance(step, Message):
        return kcat_fields(step) | {"journal": part.decision}
    action = {"action": step.name, "type": step.kind, "id": step.id, "message_id": step.message_id}
    return {name: value for name, value in action.items() if value is not None} | {"journal": part.decision}
