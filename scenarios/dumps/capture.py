"""What one dump holds, and what several hold once they are merged."""

from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Literal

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
    """One file, in its own order and with its own topic names (empty where the export has none)."""

    file: Path
    messages: list[Message] = field(default_factory=list)
    journal: list[JournalEntry] = field(default_factory=list)
    rows: list[ReplicaRow] = field(default_factory=list)
    table: list[ReplicaRow] = field(default_factory=list)  # of a CSV export, which has no time
    talent_ids: dict[str, str] = field(default_factory=dict)  # by the table's own key, if it has one
    skipped: list[int] = field(default_factory=list)  # lines that hold no message
    cut_at: int | None = None  # the line where an unfinished last message begins
    maybe_cut: bool = False  # the last value is unfinished, but may have been sent so
    # How far the export is from the topic's bytes: it holds text, perhaps a schema's or a browser's.
    decoded: Literal["", "as text", "by schema", "rounded"] = ""
    lacking: int = 0  # messages that are left out, as the export does not hold their whole value
    remarks: list[str] = field(default_factory=list)
    history: History | None = None  # if the file is a run's, in place of all else

    def notes(self) -> list[str]:
        notes = [f"{self.file}: {remark}" for remark in self.remarks]
        if self.lacking:
            notes.append(
                f"{self.file}: left out {counted(self.lacking, 'message')} whose value the export has cut or "
                "dropped as too large; kcat -J keeps any"
            )
        if self.skipped:
            named = ", ".join(map(str, self.skipped[:_LINES_NAMED]))
            more = ", ..." if len(self.skipped) > _LINES_NAMED else ""
            lines = counted(len(self.skipped), "line")
            notes.append(f"{self.file}: skipped {lines} of title, banner or log (line {named}{more})")
        if self.cut_at:
            notes.append(
                f"{self.file}:{self.cut_at}: the file is cut off here; what is unfinished is left out"
            )
        if self.maybe_cut:
            notes.append(
                f"{self.file}: the last value is broken JSON and is kept; remove it if it was cut off"
            )
        if not (self.messages or self.journal or self.rows or self.table):
            notes.append(f"{self.file}: holds no message")
        return notes


@dataclass
class Capture:
    """In the default wire format, with production's partitions, offsets and timestamps."""

    name: str
    # What reached the sync, in order, each with its time in milliseconds if that is known.
    timeline: list[tuple[int | None, Message | Action | Drain]]
    outputs: list[Message]  # production's outgoing events and dead letters
    state: list[ReplicaRow]  # where the replica stood
    prelude: list[Step]  # brings a sync to that state; a round each
    notes: list[str]
    from_journal: bool = False
    from_run: bool = False
    # The handbooks of which the capture tells every record: by a state, or by a log from its beginning.
    whole: frozenset[Kind] = frozenset()
    partial: frozenset[str] = frozenset()  # topics of which it holds only some partitions
    step: int = 10  # ticks between two times that production's events tell apart
    unjudged: dict[Kind, list[str]] = field(default_factory=dict)  # fields that its contract lacks

    @cached_property
    def messages(self) -> list[Message]:
        """Talent's messages, in the order that they are replayed."""
        return [step for _, step in self.timeline if isinstance(step, Message)]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
