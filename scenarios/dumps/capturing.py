"""Read a running system for a capture, and change nothing in it."""

from base64 import b64decode
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from time import time
from typing import Any

import msgspec
import psycopg
from psycopg.rows import namedtuple_row

from scenarios.dumps.capture import JournalDecision, JournalEntry, ReplicaRow
from simulator.core.actions import Action, ActionName
from simulator.core.errors import SetupError
from simulator.core.handbooks import DEAD_LETTER_TOPIC, KINDS, SOURCE_KIND, SOURCE_TOPIC
from simulator.core.messages import Message
from simulator.live.topics import Place, Topics, place_name
from simulator.target import Probes, Target

_CONNECT_SECONDS = 10
_OFFSETS_A_READ = 100_000
_JOURNAL = """
    SELECT *, floor(extract(epoch FROM received_at) * 1000)::bigint AS ts FROM journal
    WHERE received_at >= to_timestamp(%s) AND received_at < to_timestamp(%s) AND entity_type = ANY(%s)
    ORDER BY id"""
_ACTIONS: dict[str, ActionName] = {"archived": "archive", "restored": "restore"}


@dataclass(frozen=True)
class CaptureFilter:
    topics: Sequence[str] = ()  # by their default names; none means all
    since: int | None = None  # in milliseconds
    until: int | None = None  # not included
    partitions: Sequence[int] = ()
    first_offset: int = 0
    last_offset: int | None = None


def capture_topics(target: Target, selection: CaptureFilter, notes: list[str]) -> Iterator[Message]:
    """Each partition in turn, as far as it went when the capture began."""
    with closing(Topics(target)) as topics:
        for place, offsets in _ranges(topics, _names(topics, target, selection, notes), selection, notes):
            for start in offsets[::_OFFSETS_A_READ]:
                for message in topics.read(
                    {place: start}, {place: min(start + _OFFSETS_A_READ, offsets.stop)}
                ):
                    # Timestamps need not rise, so a late one does not end the partition.
                    if selection.until is None or (message.timestamp or 0) < selection.until:
                        yield message
    if target.settings.sql.dead_letters and DEAD_LETTER_TOPIC in (selection.topics or target.topics):
        notes.append("dead letters that are rows of sql.dead_letters are not captured")


def _names(topics: Topics, target: Target, selection: CaptureFilter, notes: list[str]) -> list[str]:
    chosen = selection.topics or target.topics
    wanted = list(dict.fromkeys(target.topic(name) for name in chosen if name != DEAD_LETTER_TOPIC))
    wanted += target.letter_topics if DEAD_LETTER_TOPIC in chosen else []
    missing = topics.find(wanted)
    if missing and (selection.topics or set(topics.incoming) <= set(missing)):
        raise SetupError(f"the broker has no topic {missing[0]} that may be read: is --topic-prefix right?")
    if missing:
        notes.append(f"the broker has no {', '.join(missing)}")
    return wanted


def _ranges(
    topics: Topics, names: list[str], selection: CaptureFilter, notes: list[str]
) -> Iterator[tuple[Place, range]]:
    places = topics.places(names)
    if absent := set(selection.partitions) - {number for _, number in places}:
        raise SetupError(f"there is no partition {min(absent)} in these topics")
    # Outputs first: the input of each one that is captured is then captured too.
    ends = topics.stable_ends(set(names) - set(topics.incoming))
    ends |= topics.stable_ends(set(names) & set(topics.incoming))
    oldest = topics.beginnings(names)
    starts = oldest if selection.since is None else topics.first_since(names, max(selection.since, 0))
    for place in places:
        if starts[place] < 0 or (selection.partitions and place[1] not in selection.partitions):
            continue
        if selection.first_offset < oldest[place] == starts[place]:
            notes.append(f"{place_name(place)} no longer holds offsets below {oldest[place]}")
        end = ends[place] if selection.last_offset is None else min(ends[place], selection.last_offset + 1)
        yield place, range(max(starts[place], selection.first_offset), end)


def capture_state(target: Target) -> Iterator[ReplicaRow]:
    if "replica" in target.blind:
        raise SetupError(f"--state needs the queries of sql.replica in {target.file.name}")
    now = round(time() * 1000)
    with Probes(target) as probes:
        # Rows are never deleted: with cities read first, their regions and countries are sure to be found.
        for kind in reversed(KINDS):
            for record in probes.rows_of(kind):
                yield ReplicaRow(kind, now, record)


def capture_journal(target: Target, selection: CaptureFilter) -> Iterator[JournalEntry]:
    """The reference's journal, from one snapshot of its database."""
    bounds = [
        float(end) if milliseconds is None else milliseconds / 1000
        for milliseconds, end in ((selection.since, "-inf"), (selection.until, "inf"))
    ]
    kinds = [kind for topic, kind in SOURCE_KIND.items() if topic in (selection.topics or SOURCE_KIND)]
    kinds += ["region"] if "city" in kinds else []
    try:
        with psycopg.connect(target.database_url, connect_timeout=_CONNECT_SECONDS) as connection:
            connection.read_only = True
            with connection.cursor("journal", row_factory=namedtuple_row, binary=True) as cursor:
                cursor.itersize = 5000
                yield from _entries(cursor.execute(_JOURNAL, (*bounds, kinds)))
    except (psycopg.errors.UndefinedTable, psycopg.errors.UndefinedColumn):
        raise SetupError("this database has no journal: only the reference sync keeps one") from None
    except psycopg.Error as error:
        # libpq's words about a malformed address may quote the password.
        malformed = isinstance(error, psycopg.ProgrammingError) and not error.sqlstate
        problem = "the address is not like postgresql://user@host/database" if malformed else str(error)
        raise SetupError(target.redact(f"cannot read the journal: {problem.splitlines()[0]}")) from None


def _entries(rows: Iterable[Any]) -> Iterator[JournalEntry]:
    """An overwrite needs its message. If that is older than the range, it goes just before it."""
    captured: set[tuple[str, str | None]] = set()
    for row in rows:
        decision = JournalDecision(row.id, row.ts, row.origin, row.outcome, row.error_code)
        if row.origin == "Administrator":
            yield JournalEntry(decision, Action(_ACTIONS[row.outcome], row.entity_type, row.external_id))
            continue
        overwrite = row.origin == "ReplayOverwrite"
        if not (overwrite and (row.entity_type, row.message_id) in captured):
            captured.add((row.entity_type, row.message_id))
            yield JournalEntry(decision, _message(row))
        if overwrite:
            yield JournalEntry(
                decision, Action("overwrite", row.entity_type, row.external_id, row.message_id)
            )


def _message(row: Any) -> Message:
    headers = tuple(
        (name, None if value is None else b64decode(value))
        for name, value in msgspec.json.decode(row.headers or b"[]")
    )
    partition, offset = (-1 if number is None else number for number in (row.partition, row.offset))
    topic = SOURCE_TOPIC[row.entity_type]
    return Message(topic, row.key, row.value, headers, partition, offset, row.broker_time)
