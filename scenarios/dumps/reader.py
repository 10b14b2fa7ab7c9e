"""The one reader of dumps. It gives them a piece at a time, so their size does not matter.

What only a whole file tells, such as its columns or its wire format, is told from its first piece.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from msgspec.structs import replace

from scenarios.dumps.capture import Dump, DumpFormat, JournalEntry, Piece, counted
from scenarios.dumps.clocks import to_milliseconds
from scenarios.dumps.console_dumps import read_console_dump
from scenarios.dumps.json_dumps import read_json_dump
from scenarios.dumps.letters import unquoted
from scenarios.dumps.partitions import Keys
from scenarios.dumps.restoring import (
    count_frames,
    date_avro_times,
    drop_aborted,
    has_frames,
    long_ids,
    strip_frames,
    undo_decoding,
)
from scenarios.dumps.runs import HISTORY_START
from scenarios.dumps.tables import ForeignKeys, find_header, read_table
from scenarios.dumps.text import Block, read_blocks
from scenarios.dumps.topics import named_topic, recognise
from scenarios.dumps.wire_format import WireFormat
from simulator.core.errors import InputError, UserError
from simulator.core.handbooks import DEAD_LETTER_TOPIC, DEFAULT_HANDBOOKS, SOURCE_KIND, Handbooks
from simulator.core.history import History, decode_history
from simulator.core.messages import Message

# Whichever comes first tells the console consumer's bare values from exports that wrap them.
_TELLTALE = re.compile(
    r"(?P<console>^(?:CreateTime:|LogAppendTime:|NO_TIMESTAMP|Partition:\d|Offset:\d|NO_HEADERS)|\S\t\{|^null$"
    r'|"(?:[Mm]essageId|[Cc]reatedAt)"\s*:)'
    r'|"(?:synclab_capture|topic|payload|payload_base64|partitionID|Value|Offset|offset|record)"\s*:',
    re.MULTILINE,
)
_SHAPES = "kcat -J, rpk, Kafka's console consumer, Kafbat UI, Redpanda Console, AKHQ or synclab capture"


class Reader:
    """`topic` is for files that name none: one for all of them, or one for each in turn.

    `target` is the target file of the sync that the dumps are from, if its names or format differ. Only the headers
    that it needs keep their values, unless `every_header` is set.
    """

    def __init__(
        self,
        paths: Sequence[Path],
        *,
        topic: str | Sequence[str] | None = None,
        format: DumpFormat | str | None = None,
        encoding: str | None = None,
        target: Path | None = None,
        every_header: bool = False,
    ) -> None:
        self.wire, self._every_header = WireFormat(target), every_header
        self.handbooks = self.wire.contract.handbooks if self.wire.contract else DEFAULT_HANDBOOKS
        names = [topic] if isinstance(topic, str) else topic or ()
        given = [named_topic(name, self.wire.renamed) for name in names]
        self.dumps = [Dump(Path(path)) for path in paths]
        self.name = ", ".join(dump.file.name for dump in self.dumps)
        chosen = DumpFormat(format) if format else None
        self._rest = [_read(dump, chosen, encoding, self.handbooks) for dump in self.dumps]
        for dump, rest in zip(self.dumps, self._rest, strict=True):
            for _ in rest:
                # Other files may need the keys of these, so they are read whole.
                is_needed = dump.holds in ("country", "region") or dump.decoded == "rounded"
                if (dump.messages or dump.journal or dump.rows) and not is_needed:
                    break
            if dump.history and len(self.dumps) > 1:
                raise InputError(
                    "a run's history cannot be merged with other files: give it alone", dump.file
                )
        self._names = _topic_names(self.dumps, given, self.wire.renamed)
        self._exact_ids, self._foreign_keys = long_ids(self.dumps), ForeignKeys(self.dumps)
        self._framed: Counter[str] = Counter()
        self._keys = Keys()
        # These two are known once every piece has been taken.
        self.notes: list[str] = []
        self.partial: list[str] = []  # topics of which the dumps hold only some partitions

    @property
    def history(self) -> History | None:
        return self.dumps[0].history

    def __iter__(self) -> Iterator[Piece]:
        found: set[str] = set()
        for dump, names in zip(self.dumps, self._names, strict=True):
            self._restore(dump, names)
            count_frames(dump, self._framed)
        for dump, names, rest in zip(self.dumps, self._names, self._rest, strict=True):
            for is_first in chain([True], (False for _ in rest)):
                if not is_first:
                    self._restore(dump, names)
                piece = self._take(dump, is_first)
                found |= {message.topic for message in piece.messages}
                found |= {"journal"} if piece.journal else {"rows"} if piece.rows else set()
                yield piece
        self.notes = [note for dump in self.dumps for note in dump.notes()]
        self.partial = self._keys.partial_topics()
        if self.partial:
            self.notes.append(
                f"by their keys, the dumps hold only some partitions of {', '.join(self.partial)}: "
                "what they lack is not held against production"
            )
        if "journal" in found and found & SOURCE_KIND.keys():
            raise UserError("a journal and dumps of Talent's topics give two orders: replay one or the other")
        if not (self.history or found & {"journal", "rows", DEAD_LETTER_TOPIC, *SOURCE_KIND}):
            why = "; ".join(self.notes) or "there are only outgoing events"
            raise InputError(
                f"no message of Talent's topics in a dump of {_SHAPES} ({why})", self.dumps[0].file
            )

    def _restore(self, dump: Dump, names: dict[str, str | None]) -> None:
        """Gives each message its default topic name, and leaves out those that are not the sync's."""
        undo_decoding(dump, self._exact_ids)
        drop_aborted(dump)
        topics = Counter(message.topic for message in dump.messages)
        for name, count in topics.items():
            if name not in names and not name:
                raise InputError(
                    "this export does not name its topic: add --topic, such as --topic countries", dump.file
                )
            if (
                names[name] if name in names else names.setdefault(name, recognise(name, self.wire.renamed))
            ) is None:
                said = f"left out {{}} of {name}, which the sync does not use (--topic or --contract can say otherwise)"
                dump.counts[said] += count
        dump.taken += topics.total()
        if any(names[name] != name for name in topics):
            named = ((message, names[message.topic]) for message in dump.messages)
            dump.messages = [replace(message, topic=topic) for message, topic in named if topic]
        dump.journal = [_name_entry(entry, dump) for entry in dump.journal]

    def _take(self, dump: Dump, is_first: bool) -> Piece:
        if has_frames(dump):
            if not is_first:
                count_frames(dump, self._framed)
            strip_frames(dump, self._framed)
        to_milliseconds(dump)
        dump.messages = [unquoted(it) if it.topic == DEAD_LETTER_TOPIC else it for it in dump.messages]
        if not self._every_header:
            self.wire.headers.dump(dump)
        self.wire.decode(dump)
        date_avro_times(dump)
        self._foreign_keys.point_at_talent_ids(dump)
        self._keys.add(dump.messages)
        piece = Piece(dump, dump.messages, dump.journal, dump.rows)
        dump.taken += len(dump.journal) + len(dump.rows)
        dump.messages, dump.journal, dump.rows = [], [], []
        return piece


def read_dump(file: Path, format: DumpFormat | None, encoding: str | None) -> Dump:
    """Whole, and as it was exported."""
    dump = Dump(file)
    for _ in _read(dump, format, encoding, DEFAULT_HANDBOOKS):
        pass
    return dump


def _read(
    dump: Dump, format: DumpFormat | None, encoding: str | None, handbooks: Handbooks
) -> Iterator[None]:
    """Adds to the dump, and pauses after each piece."""
    blocks = read_blocks(dump, encoding)
    first = next(blocks, Block(dump, b"", 1, 0, "strict"))
    head, dump.boms, blocks = first.text(), 0, chain([first], blocks)
    if not format and HISTORY_START.match(head):
        try:
            dump.history = decode_history("".join(block.text() for block in blocks), dump.file)
        except (ValueError, RecursionError) as error:
            raise InputError(f"this is not a saved history ({error})", dump.file) from None
        return
    if not format and (header := find_header(head)):
        yield from read_table(blocks, dump, *header, handbooks)
    elif format.startswith(DumpFormat.console) if format else _is_console(head, dump):
        yield from read_console_dump(blocks, dump, format)
        if dump.boms:
            dump.remarks.append(
                f"dropped a byte order mark (BOM) from the start of {counted(dump.boms, 'later line')}; if "
                "the values on the topic have one, a sync may reject them as not JSON, which kcat -J would show"
            )
    else:
        yield from read_json_dump(blocks, dump, format)
    yield


def _is_console(head: str, dump: Dump) -> bool:
    if telltale := _TELLTALE.search(head):
        return bool(telltale["console"])
    if head.strip("[] \t\n") and not all(line.startswith("%") for line in head.splitlines() if line):
        hints = "if it is, name its format with --format or its encoding with --encoding"
        raise InputError(f"this is not a dump of {_SHAPES}; {hints}", dump.file, 1)
    return False


def _topic_names(dumps: list[Dump], given: list[str], renamed: dict[str, str]) -> list[dict[str, str | None]]:
    """What `--topic` says of each dump."""
    named = [{message.topic for message in dump.messages} for dump in dumps]
    nameless = sum("" in names for names in named)
    if len(given) > 1 and len(given) != nameless:
        raise UserError(
            f"give --topic once, or once for each file that names no topic (there are {nameless})"
        )
    in_turn = iter(given if len(given) > 1 else given * len(dumps))
    found: list[dict[str, str | None]] = [{} for _ in dumps]
    for dump, names, ours in zip(dumps, named, found, strict=True) if given else ():
        if "" in names:
            ours[""] = next(in_turn)
        elif not nameless and [recognise(name, renamed) for name in names] == [None]:
            ours[min(names)] = given[0]
            dump.remarks.append(f"read {min(names)} as {given[0]}")
        elif not nameless and names:
            dump.remarks.append("names its own topics, so --topic is not used")
    return found


def _name_entry(entry: JournalEntry, dump: Dump) -> JournalEntry:
    if not isinstance(entry.step, Message) or entry.step.topic in SOURCE_KIND:
        return entry
    topic = recognise(entry.step.topic, {})
    if topic not in SOURCE_KIND:
        raise InputError(f"journal entry {entry.decision.id} is not of Talent's topics", dump.file)
    return replace(entry, step=replace(entry.step, topic=topic))
