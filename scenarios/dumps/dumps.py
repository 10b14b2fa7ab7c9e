"""Any dumps as one capture, which is held in memory."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from scenarios.dumps.archives import add_archives
from scenarios.dumps.capture import Capture, Piece, ReplicaRow, counted
from scenarios.dumps.letters import original_of
from scenarios.dumps.merging import commit_order, merge
from scenarios.dumps.prelude import add_prelude
from scenarios.dumps.reader import Reader
from scenarios.dumps.runs import capture_of
from scenarios.dumps.state import earliest_state
from simulator.core.errors import InputError
from simulator.core.handbooks import DEAD_LETTER_TOPIC, KINDS, SOURCE_KIND, Kind
from simulator.core.messages import Message

MAX_BYTES = 1 << 30
_TOO_LARGE = (
    "is over 1 GiB unpacked, the limit for a replay: capture a narrower range. synclab audit takes any size"
)


def read_captures(paths: Sequence[Path], **options: Any) -> Capture:
    """With the options of a `Reader`."""
    reader = Reader(paths, **options)
    add_prelude(capture := capture_from(reader, every_piece(reader)))
    return capture


def every_piece(reader: Reader) -> list[Piece]:
    pieces = []
    for piece in reader:
        if piece.dump.size > MAX_BYTES:
            raise InputError(_TOO_LARGE, piece.dump.file)
        pieces.append(piece)
    return pieces


def capture_from(reader: Reader, pieces: Iterable[Piece]) -> Capture:
    """Of all that the reader has given, or of some of it."""
    if reader.history:
        return capture_of(reader.history, reader.name)
    pieces, notes = list(pieces), list(reader.notes)
    files = [[it for piece in pieces if piece.dump is dump for it in piece.messages] for dump in reader.dumps]
    messages = merge(files, notes)
    inputs = [message for message in messages if message.topic in SOURCE_KIND]
    journal = [entry for piece in pieces for entry in piece.journal]
    rows = [row for piece in pieces for row in piece.rows]
    state = earliest_state(rows, messages, notes)
    whole = _whole(inputs, rows, reader)
    if not (journal or inputs or state):
        inputs = _originals(messages, notes)
    capture = Capture(
        name=reader.name,
        timeline=commit_order(journal, notes) if journal else [(m.timestamp, m) for m in inputs],
        outputs=[message for message in messages if message.topic not in SOURCE_KIND],
        state=state,
        notes=notes,
        from_journal=bool(journal),
        step=reader.wire.step,
        whole=frozenset(KINDS) if journal and min(entry.decision.id for entry in journal) == 1 else whole,
    )
    undated = sum(message.timestamp is None for message in capture.messages)
    if undated and len(files) > 1 and not journal:
        notes.append(f"with no timestamp, {counted(undated, 'message')} kept the order of the files")
    add_archives(capture)
    return capture


def _originals(messages: list[Message], notes: list[str]) -> list[Message]:
    letters = [original_of(message) for message in messages if message.topic == DEAD_LETTER_TOPIC]
    if letters:
        notes.append("the dumps hold none of Talent's topics, so the dead letters stand for their messages")
    return list({replace(it, timestamp=None): it for it in letters if it.topic and it.value}.values())


def _whole(inputs: list[Message], rows: list[ReplicaRow], reader: Reader) -> frozenset[Kind]:
    offsets: defaultdict[tuple[Kind, int], set[int]] = defaultdict(set)
    for message in inputs:
        offsets[SOURCE_KIND[message.topic], message.partition].add(message.offset)
    cut = {kind for (kind, _), seen in offsets.items() if min(seen) != 0 or max(seen) != len(seen) - 1}
    logged = {kind for kind, _ in offsets} - cut
    # Regions come inside cities, but a table of cities does not hold them.
    kinds = {*KINDS} if any(row.ts for row in rows) else {row.state for row in rows} | logged
    kinds |= {"region"} if "city" in logged else set()
    lacking = {kind for topic, kind in SOURCE_KIND.items() if topic in reader.partial}
    lacking |= {"region"} if "city" in lacking else set()
    return frozenset(() if any(dump.lacking for dump in reader.dumps) else kinds - lacking)
