"""What one dump holds, and what several hold once they are merged."""

from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct

from scenarios.script import Drain, Step
from simulator.core.actions import Action
from simulator.core.handbooks import Kind
from simulator.core.history import History, Payload
from simulator.core.messages import Message

FORMAT_VERSION = 1
_LINES_NAMED = 5


class DumpFormat(StrEnum):
    kcat = "kcat"  # our own captures too
    rpk = "rpk"
    kafbat = "kafbat"
    redpanda = "redpanda"
    akhq = "akhq"
    console = "console"
    # The console consumer with one column before the value, when it could be either.
    console_key = "console-key"
    console_headers = "console-headers"


class JournalDecision(Struct, frozen=True, omit_defaults=True):
    """What the reference's journal says of an entry."""

    id: int  # rises in commit order
    ts: int  # when it was decided, in milliseconds
    origin: str
    outcome: str
    error_code: str | None = None


class JournalEntry(Struct, frozen=True):
    decision: JournalDecision
    step: Message | Action


class ReplicaRow(Struct, frozen=True):
    """A record of the replica, as it stood at `ts`."""

    state: Kind
    ts: int
    record: Payload


@dataclass
class Dump:
    """One file, in its own order and with its own topic names (empty where the export has none).

    A reader adds to the lists, and pauses now and then, so that they can be taken and emptied.
    """

    file: Path
    messages: list[Message] = field(default_factory=list)
    journal: list[JournalEntry] = field(default_factory=list)
    rows: list[ReplicaRow] = field(default_factory=list)  # those of a table have no time
    holds: Kind | None = None  # the handbook of a table
    lacks: list[str] = field(default_factory=list)  # the fields for which a table has no column
    talent_ids: dict[str, str] = field(default_factory=dict)  # by the table's own key, if it has one
    skipped: int = 0  # lines that hold no message
    first_skipped: list[int] = field(default_factory=list)
    cut_at: int | None = None  # the line where an unfinished last message begins
    maybe_cut: bool = False  # the last value is unfinished, but may have been sent so
    # How far the export is from the topic's bytes: it holds text, perhaps a schema's or a browser's.
    decoded: Literal["", "as text", "by schema", "rounded"] = ""
    lacking: int = 0  # messages that are left out, as the export does not hold their whole value
    remarks: list[str] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)  # remarks, in which {} stands for so many messages
    history: History | None = None  # if the file is a run's, in place of all else
    committed: bool = False  # it is known to hold no record of an aborted transaction
    boms: int = 0  # at the start of later lines
    size: int = 0  # unpacked, so far
    position: int = 0  # in the file
    taken: int = 0  # from the lists

    def skip(self, line: int) -> None:
        self.skipped += 1
        self.first_skipped += [line] * (self.skipped <= _LINES_NAMED)

    def notes(self) -> list[str]:
        notes = [f"{self.file}: {remark}" for remark in self.remarks]
        if self.lacking:
            notes.append(
                f"{self.file}: left out {counted(self.lacking, 'message')} whose value the export has cut or "
                "dropped as too large; kcat -J keeps any"
            )
        if self.skipped:
            named = ", ".join(map(str, self.first_skipped))
            more = ", ..." if self.skipped > _LINES_NAMED else ""
            lines = counted(self.skipped, "line")
            notes.append(f"{self.file}: skipped {lines} of title, banner or log (line {named}{more})")
        if self.cut_at:
            notes.append(
                f"{self.file}:{self.cut_at}: the file is cut off here; what is unfinished is left out"
            )
        if self.maybe_cut:
            notes.append(
                f"{self.file}: the last value is broken JSON and is kept; remove it if it was cut off"
            )
        if not (self.taken or self.holds or self.messages or self.journal or self.rows):
            notes.append(f"{self.file}: holds no message")
        counts = ((said, count) for said, count in self.counts.items() if count)
        return notes + [
            f"{self.file}: {said.replace('{}', counted(count, 'message'), 1)}" for said, count in counts
        ]


class Piece(NamedTuple):
    """Some of a file, in the default wire format."""

    dump: Dump
    messages: list[Message]
    journal: list[JournalEntry]
    rows: list[ReplicaRow]


@dataclass
class Capture:
    """In the default wire format, with production's partitions, offsets and timestamps."""

    name: str
    # What reached the sync, in order, each with its time in milliseconds if that is known.
    timeline: list[tuple[int | None, Message | Action | Drain]]
    outputs: list[Message]  # production's outgoing events and dead letters
    state: list[ReplicaRow]  # where the replica stood
    notes: list[str]
    prelude: list[Step] = field(
        default_factory=list
    )  # for a replay: brings a sync to that state, a round each
    from_journal: bool = False
    # The handbooks of which the capture tells every record: by a state, or by a log from its beginning.
    whole: frozenset[Kind] = frozenset()
    step: int = 10  # ticks between two times that production's events tell apart

    @cached_property
    def messages(self) -> list[Message]:
        """Talent's messages, in the order that they are replayed."""
        return [step for _, step in self.timeline if isinstance(step, Message)]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
