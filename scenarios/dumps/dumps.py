"""Read any dumps into one capture."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from scenarios.dumps.archives import add_archives
from scenarios.dumps.capture import Capture, Dump, DumpFormat, JournalEntry, ReplicaRow, counted
from scenarios.dumps.clocks import to_milliseconds
from scenarios.dumps.console_dumps import read_console_dump
from scenarios.dumps.json_dumps import read_json_dump
from scenarios.dumps.letters import original_of
from scenarios.dumps.merging import commit_order, merge
from scenarios.dumps.partitions import partial_topics
from scenarios.dumps.prelude import prelude
from scenarios.dumps.restoring import date_avro_times, strip_frames, undo_decoding
from scenarios.dumps.runs import HISTORY_START, capture_of
from scenarios.dumps.tables import find_header, read_table, table_rows
from scenarios.dumps.text import read_text
from scenarios.dumps.topics import named_topic, recognise
from scenarios.dumps.wire_format import WireFormat
from simulator.core.errors import InputError, UserError
from simulator.core.handbooks import DEAD_LETTER_TOPIC, KINDS, SOURCE_KIND, Kind
from simulator.core.history import decode_history
from simulator.core.messages import Message

# Whichever comes first tells the console consumer's bare values from exports that wrap them.
_TELLTALE = re.compile(
    r"(?P<console>^(?:CreateTime:|LogAppendTime:|NO_TIMESTAMP|Partition:\d|Offset:\d|NO_HEADERS)|\S\t\{|^null$"
    r'|"(?:[Mm]essageId|[Cc]reatedAt)"\s*:)'
    r'|"(?:synclab_capture|topic|payload|payload_base64|partitionID|Value|Offset|offset|record)"\s*:',
    re.MULTILINE,
)
_SHAPES = "kcat -J, rpk, Kafka's console consumer, Kafbat UI, Redpanda Console, AKHQ or synclab capture"


def read_captures(
    paths: Sequence[Path],
    *,
    topic: str | Sequence[str] | None = None,
    format: DumpFormat | str | None = None,
    encoding: str | None = None,
    target: Path | None = None,
    every_header: bool = False,
) -> Capture:
    """`topic` is for files that name none: one for all of them, or one for each in turn.

    `target` is the target file of the sync that the dumps are from, if its names or format differ. Only the headers
    that it needs keep their values, unless `every_header` is set.
    """
    wire = WireFormat(target)
    renamed = wire.renamed
    given = [named_topic(name, renamed) for name in ([topic] if isinstance(topic, str) else topic or ())]
    dumps = [_read_dump(Path(path), DumpFormat(format) if format else None, encoding) for path in paths]
    for dump in dumps:
        if dump.history and len(dumps) > 1:
            raise InputError("a run's history cannot be merged with other files: give it alone", dump.file)
        if dump.history:
            return capture_of(dump.history, dump.file.name)
    mended: list[str] = []
    undo_decoding(dumps, mended)
    notes = [note for dump in dumps for note in dump.notes()] + mended
    _name_topics(dumps, given, renamed, notes)
    strip_frames(dumps, notes)
    for dump in dumps:
        to_milliseconds(dump, notes)
        if not every_header:
            wire.headers.dump(dump)
        dump.messages = wire.decode(dump, notes)
        date_avro_times(dump, notes)

    messages = merge([dump.messages for dump in dumps], notes)
    inputs = [message for message in messages if message.topic in SOURCE_KIND]
    journal = [entry for dump in dumps for entry in dump.journal]
    if journal and inputs:
        raise UserError("a journal and dumps of Talent's topics give two orders: replay one or the other")
    captured = _earliest_state([row for dump in dumps for row in dump.rows], notes)
    state = table_rows(dumps, captured, max((message.timestamp or 0 for message in messages), default=0))
    partial = partial_topics(messages, notes)
    whole = _whole(inputs, captured, state, partial, complete=not any(dump.lacking for dump in dumps))
    if not (journal or inputs or state):
        inputs = _originals(messages, notes)
    if not (journal or inputs or state or any(message.topic == DEAD_LETTER_TOPIC for message in messages)):
        why = "; ".join(notes) or "there are only outgoing events"
        raise InputError(f"no message of Talent's topics in a dump of {_SHAPES} ({why})", paths[0])

    capture = Capture(
        name=", ".join(Path(path).name for path in paths),
        timeline=commit_order(journal, notes) if journal else [(m.timestamp, m) for m in inputs],
        outputs=[message for message in messages if message.topic not in SOURCE_KIND],
        state=state,
        prelude=prelude(state, notes),
        notes=notes,
        from_journal=bool(journal),
        partial=partial,
        step=wire.step,
        unjudged=wire.unjudged,
        whole=frozenset(KINDS) if journal and min(entry.decision.id for entry in journal) == 1 else whole,
    )
    _note_order(capture, len(dumps))
    add_archives(capture)
    return capture


def _read_dump(file: Path, format: DumpFormat | None, encoding: str | None) -> Dump:
    text, dump = read_text(file, encoding), Dump(file)
    if not format and HISTORY_START.match(text):
        try:
            return Dump(file, history=decode_history(text, file))
        except (ValueError, RecursionError) as error:
            raise InputError(f"this is not a saved history ({error})", file) from None
    # Files that were joined with `cat` have a BOM each. So has each value of some producers.
    boms, text = text.count("\n\ufeff"), text.replace("\n\ufeff", "\n")
    if not format and (header := find_header(text)):
        read_table(text, dump, *header)
        return dump
    if format:
        console = format.startswith(DumpFormat.console)
    elif telltale := _TELLTALE.search(text):
        console = bool(telltale["console"])
    elif text.strip("[] \t\n") and not all(line.startswith("%") for line in text.splitlines() if line):
        hints = "if it is, name its format with --format or its encoding with --encoding"
        raise InputError(f"this is not a dump of {_SHAPES}; {hints}", file, 1)
    else:
        console = False
    if console and boms:
        dump.remarks.append(
            f"dropped a byte order mark (BOM) from the start of {counted(boms, 'later line')}; if "
            "the values on the topic have one, a sync may reject them as not JSON, which kcat -J would show"
        )
    (read_console_dump if console else read_json_dump)(text, dump, format)
    return dump


def _name_topics(dumps: list[Dump], given: list[str], renamed: dict[str, str], notes: list[str]) -> None:
    """Give every message its default topic name, and leave out those that are not the sync's."""
    counts = [Counter(message.topic for message in dump.messages) for dump in dumps]
    nameless = sum("" in count for count in counts)
    if len(given) > 1 and len(given) != nameless:
        raise UserError(
            f"give --topic once, or once for each file that names no topic (there are {nameless})"
        )
    in_turn = iter(given if len(given) > 1 else given * len(dumps))
    for dump, count in zip(dumps, counts, strict=True):
        names = {name: recognise(name, renamed) for name in count}
        if "" in names:
            names[""] = next(in_turn, None)
            if not given:
                problem = "this export does not name its topic: add --topic, such as --topic countries"
                raise InputError(problem, dump.file)
        elif given and not nameless and list(names.values()) == [None]:
            names = dict.fromkeys(names, given[0])
            notes.append(f"{dump.file}: read {next(iter(names))} as {given[0]}")
        elif given and not nameless and count:
            notes.append(f"{dump.file}: names its own topics, so --topic is not used")
        for name, ours in names.items():
            if ours is None:
                notes.append(
                    f"{dump.file}: left out {counted(count[name], 'message')} of {name}, which the sync does "
                    "not use (--topic or --contract can say otherwise)"
                )
        dump.messages = [
            message if ours == message.topic else replace(message, topic=ours)
            for message in dump.messages
            if (ours := names[message.topic])
        ]
        dump.journal = [_name_entry(entry, dump) for entry in dump.journal]


def _name_entry(entry: JournalEntry, dump: Dump) -> JournalEntry:
    if not isinstance(entry.step, Message) or entry.step.topic in SOURCE_KIND:
        return entry
    topic = recognise(entry.step.topic, {})
    if topic not in SOURCE_KIND:
        raise InputError(f"journal entry {entry.decision.id} is not of Talent's topics", dump.file)
    return replace(entry, step=replace(entry.step, topic=topic))


def _originals(messages: list[Message], notes: list[str]) -> list[Message]:
    letters = [original_of(message) for message in messages if message.topic == DEAD_LETTER_TOPIC]
    if letters:
        notes.append("the dumps hold none of Talent's topics, so the dead letters stand for their messages")
    return list({replace(it, timestamp=None): it for it in letters if it.topic}.values())


def _whole(
    inputs: list[Message],
    captured: list[ReplicaRow],
    state: list[ReplicaRow],
    partial: frozenset[str],
    *,
    complete: bool,
) -> frozenset[Kind]:
    offsets: defaultdict[tuple[Kind, int], set[int]] = defaultdict(set)
    for message in inputs:
        offsets[SOURCE_KIND[message.topic], message.partition].add(message.offset)
    cut = {kind for (kind, _), seen in offsets.items() if min(seen) != 0 or max(seen) != len(seen) - 1}
    logged = {kind for kind, _ in offsets} - cut
    # Regions come inside cities, but a table of cities does not hold them.
    kinds = {*KINDS} if captured else {row.state for row in state} | logged
    kinds |= {"region"} if "city" in logged else set()
    lacking = {kind for topic, kind in SOURCE_KIND.items() if topic in partial}
    return frozenset(kinds - lacking - ({"region"} if "city" in lacking else set()) if complete else ())


def _earliest_state(rows: list[ReplicaRow], notes: list[str]) -> list[ReplicaRow]:
    times = {row.ts for row in rows}
    if len(times) > 1:
        notes.append(
            f"the replica's state was captured {len(times)} times: the replay starts from the earliest"
        )
    earliest = min(times, default=0)
    return list({(row.state, row.record["Id"]): row for row in rows if row.ts == earliest}.values())


def _note_order(capture: Capture, files: int) -> None:
    undated = sum(message.timestamp is None for message in capture.messages)
    if undated and files > 1 and not capture.from_journal:
        capture.notes.append(f"with no timestamp, {counted(undated, 'message')} kept the order of the files")
    stood = capture.state[0].ts if capture.state else 0
    if early := sum(isinstance(step, Message) and (time or stood) < stood for time, step in capture.timeline):
        capture.notes.append(
            f"the replica's state is newer than {counted(early, 'message')}: "
            "those that production applied are stale in this replay"
        )
