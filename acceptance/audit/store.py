"""The facts on disk, in a table for each handbook. SQLite sorts them, and deletes the file however the process ends."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Any

import msgspec
from msgspec import Struct

from acceptance.audit.facts import Fact, FactReader, Letter, Sent, Shown, read_letter
from acceptance.audit.sight import Stretch
from simulator.core.errors import SetupError
from simulator.core.handbooks import KINDS, OUT_KIND, SOURCE_KIND, SOURCE_TOPIC, Handbooks, Kind
from simulator.core.history import Payload
from simulator.core.messages import Message
from simulator.core.text import encodable

SENT, PUBLISHED, LETTER, ROW = range(4)
_SETTINGS = (
    "page_size = 16384",
    "cache_size = -32768",
    "journal_mode = OFF",
    "synchronous = OFF",
    "temp_store = FILE",
)
_OF_THE_DISK = {sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN}
_TRAILS = "SELECT id, {} FROM {{}} {{}} GROUP BY id".format(
    ", ".join(f"CAST(group_concat(fact, char(10)) FILTER (WHERE role = {role}) AS BLOB)" for role in range(4))
)
_encode = msgspec.json.Encoder().encode
_SENT = msgspec.json.Decoder(Sent).decode_lines
_SHOWN = msgspec.json.Decoder(Shown).decode_lines
_LETTERS = msgspec.json.Decoder(Letter).decode_lines


class Trail(Struct, gc=False):
    """All that was read about one record."""

    id: str
    sent: list[Sent]
    events: list[Shown]
    letters: list[Letter]
    rows: list[Shown]


class Store:
    """With `keeps_messages`, each can be had again whole."""

    def __init__(
        self,
        database: sqlite3.Connection,
        handbooks: Handbooks,
        unjudged: dict[Kind, list[str]],
        keeps_messages: bool,
    ) -> None:
        self._database, self._keeps_messages = database, keeps_messages
        self.unjudged = unjudged
        self._readers = {kind: FactReader(kind, handbooks, unjudged.get(kind, [])) for kind in KINDS}
        self.stretches: defaultdict[str, defaultdict[int, dict[int, Stretch]]] = defaultdict(
            lambda: defaultdict(dict)
        )
        self.counts: Counter[tuple[Kind | None, int]] = Counter()  # by role
        self.readable: set[tuple[Kind, int]] = set()
        self._loose: list[tuple[Kind | None, str, Letter, int, bytes | None]] = []
        self._number = 0
        for setting in _SETTINGS:
            database.execute(f"PRAGMA {setting}")
        for kind in KINDS:
            # `mark` is a hash of the MessageId, and `number` the order of reading.
            database.execute(
                f"CREATE TABLE {kind} (id TEXT, role INT, mark INT, fact BLOB, number INT, whole BLOB)"
            )

    def add_messages(self, messages: Iterable[Message], source: int) -> None:
        partitions: defaultdict[tuple[str, int], list[Message]] = defaultdict(list)
        wholes: dict[int, tuple[int, bytes]] = {}
        for message in messages:
            partitions[message.topic, message.partition].append(message)
            if self._keeps_messages:
                wholes[id(message)] = self._whole(source, message)
        for (topic, partition), own in partitions.items():
            kept = [wholes[id(message)] for message in own] if wholes else [(0, None)] * len(own)
            facts = self._add(topic, own, kept)
            start = Stretch(facts[0].offset, facts[0].offset, facts[0].time, facts[0].time)
            self.stretches[topic][partition].setdefault(source, start).add(facts)

    def _whole(self, source: int, part: Message | Payload) -> tuple[int, bytes]:
        self._number += 1
        return self._number, msgspec.msgpack.encode((source, part))

    def _add(self, topic: str, messages: list[Message], kept: list[Any]) -> list[Any]:
        read: list[tuple[str, Any]]
        if kind := SOURCE_KIND.get(topic):
            role, read = SENT, list(map(self._readers[kind].sent, messages))
        elif kind := OUT_KIND.get(topic):
            role, read = PUBLISHED, list(map(self._readers[kind].published, messages))
        else:
            return [self._add_letter(message, *whole) for message, whole in zip(messages, kept, strict=True)]
        if (kind, role) not in self.readable and not all(fact.problem for _, fact in read):
            self.readable.add((kind, role))
        self._insert(kind, role, read, kept)
        return [fact for _, fact in read]

    def _add_letter(self, message: Message, number: int, whole: bytes | None) -> Letter:
        kind, id, letter = read_letter(message, self._readers)
        if kind and letter.has_value:
            self._insert(kind, LETTER, [(id, letter)], [(number, whole)])
        else:
            self._loose.append((kind, id, letter, number, whole))
        return letter

    def add_rows(self, kind: Kind, records: Iterable[Payload], time: int, source: int) -> list[Shown]:
        records = list(records)
        read = [self._readers[kind].row(record, time) for record in records]
        whole = (self._whole(source, {"state": kind, "ts": time, "record": record}) for record in records)
        self._insert(kind, ROW, read, list(whole) if self._keeps_messages else [(0, None)] * len(read))
        return [fact for _, fact in read]

    def _insert(self, kind: Kind, role: int, read: list[tuple[str, Any]], kept: list[Any]) -> None:
        try:
            # sqlite3 binds a bytearray at once, but first looks for an adapter of bytes.
            lines: list[Any] = [(id, hash(fact.message_id), bytearray(_encode(fact))) for id, fact in read]
            "".join([id for id, _ in read]).encode()
        except UnicodeEncodeError:
            lines = [(encodable(id), hash(fact.message_id), _encode(_encodable(fact))) for id, fact in read]
        if self._keeps_messages:
            lines = [line + whole for line, whole in zip(lines, kept, strict=True)]
        whole = "?, ?" if self._keeps_messages else "NULL, NULL"
        self._database.executemany(f"INSERT INTO {kind} VALUES (?, {role}, ?, ?, {whole})", lines)
        self.counts[kind, role] += len(lines)

    def place_letters(self) -> None:
        """Those without their message, as a table may have them, tell it by its place, its MessageId or its id."""
        wanted: defaultdict[object, list[int]] = defaultdict(list)
        for at, (kind, id, letter, _, _) in enumerate(self._loose):
            placed = kind and letter.about.offset >= 0 and letter.about.partition >= 0
            place = kind, letter.about.partition, letter.about.offset
            wanted[
                place if placed else ("MessageId", it) if (it := letter.about.message_id) else ("Id", id)
            ].append(at)
        found: dict[int, tuple[Kind, str]] = {}
        for kind in SOURCE_TOPIC if wanted else ():
            for id, fact in self._database.execute(f"SELECT id, fact FROM {kind} WHERE role = {SENT}"):
                (sent,) = _SENT(fact)
                for key in ((kind, sent.partition, sent.offset), ("MessageId", sent.message_id), ("Id", id)):
                    for at in wanted.get(key, ()):
                        if self._loose[at][0] in (None, kind) and (
                            at not in found or id == self._loose[at][1]
                        ):
                            found[at] = kind, id
        for at, (kind, id, letter, number, whole) in enumerate(self._loose):
            kind, id = found.get(at, (kind, id))
            self._insert(kind or "city", LETTER, [(id if kind else "", letter)], [(number, whole)])
        self._loose = []

    def trails(self, kind: Kind, only: str | None = None) -> Iterator[Trail]:
        query = _TRAILS.format(kind, "" if only is None else "WHERE id = ?")
        for id, sent, events, letters, rows in self._database.execute(query, () if only is None else (only,)):
            yield Trail(
                id,
                _SENT(sent) if sent else [],
                _SHOWN(events) if events else [],
                _LETTERS(letters) if letters else [],
                _SHOWN(rows) if rows else [],
            )

    def shared_message_ids(self, kind: Kind) -> dict[str | None, str]:
        """Those that came with several records, each with the record of its first valid message."""
        of_talent = f"FROM {kind} WHERE role = {SENT}"
        shared = f"SELECT mark {of_talent} GROUP BY mark HAVING count(*) > 1 AND min(id) != max(id)"
        first: dict[str | None, tuple[str, Sent]] = {}
        self._choose(mark for (mark,) in self._database.execute(shared).fetchall())
        if self._database.execute("SELECT 1 FROM chosen").fetchone():
            for id, fact in self._database.execute(f"SELECT id, fact {of_talent} AND mark IN chosen"):
                (sent,) = _SENT(fact)
                if not sent.problem and sent.time < first.setdefault(sent.message_id, (id, sent))[1].time:
                    first[sent.message_id] = id, sent
        return {mark: id for mark, (id, _) in first.items()}

    def wholes(self, kind: Kind, ids: Collection[str] | None) -> Iterator[tuple[int, int, Any]]:
        """Each message and row of these records, or of all: its number, its source, and its fields."""
        self._choose(ids or ())
        query = f"SELECT number, whole FROM {kind}" + " WHERE id IN chosen" * (ids is not None)
        for number, whole in self._database.execute(query):
            yield number, *msgspec.msgpack.decode(whole)

    def _choose(self, keys: Iterable[object]) -> None:
        self._database.execute("CREATE TABLE IF NOT EXISTS chosen (key PRIMARY KEY) WITHOUT ROWID")
        self._database.execute("DELETE FROM chosen")
        self._database.executemany("INSERT OR IGNORE INTO chosen VALUES (?)", zip(keys))


def _encodable(part: Any) -> Any:
    """With lone surrogates spelled out."""
    if isinstance(part, Fact):
        return type(part)(*map(_encodable, msgspec.structs.astuple(part)))
    return (
        tuple(map(_encodable, part))
        if isinstance(part, tuple)
        else encodable(part)
        if type(part) is str
        else part
    )


@contextmanager
def open_store(
    handbooks: Handbooks, unjudged: dict[Kind, list[str]], *, keeps_messages: bool
) -> Iterator[Store]:
    try:
        with closing(sqlite3.connect("")) as database:
            yield Store(database, handbooks, unjudged, keeps_messages)
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode & 0xFF not in _OF_THE_DISK:
            raise
        raise SetupError(
            f"the disk for temporary files is full, or cannot be written ({error}). The store needs about as much "
            "room as the dumps, unpacked: free some, or name a folder on another disk in TMPDIR"
        ) from None
