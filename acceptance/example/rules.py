"""The rules, one event a transaction. One lock serialises all writers, so nothing here can race."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from psycopg import Connection
from psycopg.types.json import Jsonb

from .messages import (
    BOOK_OF_TOPIC,
    Entry,
    Event,
    Rejected,
    Row,
    contract,
    message_id_of,
    read_event,
    snapshot,
)

_WRITERS_LOCK = 1
_GIVE_UP_SECONDS = 8
_LONGEST_PAUSE_SECONDS = 0.4

counters = Counter(dict.fromkeys(("stale", "rejected", "clashed", "revived", "odd_version", "parked"), 0))
lag = {"sum": 0.0, "count": 0.0}


class Work:
    """One transaction. What it counts and logs is given out once it has committed."""

    def __init__(self, db: Connection[Row]) -> None:
        self.db = db
        self.counted: list[str] = []
        self.lines: list[str] = []
        self.applied: list[datetime] = []

    def consume(self, record: Entry) -> None:
        if contract().has_odd_version(record):  # R1
            self.counted.append("odd_version")
        if record.value is not None:
            self._attempt(record, tries=1, since=None)

    def retry_one(self) -> None:
        parked = self.db.execute(
            "DELETE FROM parked WHERE id = (SELECT min(id) FROM parked WHERE next_try <= now()) RETURNING *"
        ).fetchone()
        if parked:
            self._attempt(Entry.load(parked["record"]), parked["tries"] + 1, parked["since"])

    def set_retired(self, book: str, source_id: str, retired: bool) -> None:  # R12
        row = self._find(book, source_id)
        if row is None:
            raise Rejected("unknown", f"there is no such {book}")
        if row["retired"] != retired:
            if not retired:
                self._check_codes(row)
            self._save(row | {"retired": retired})

    def _attempt(self, record: Entry, tries: int, since: datetime | None) -> None:
        event = None
        try:
            event = read_event(record)
            self._decide(event)
        except Rejected as why:
            if event is None and self._is_repeat(record):
                return
            if event and why.reason == "no-country" and self._park(event, record, tries, since):
                return
            if event:
                state = "dead_lettered" if why.reason == "no-country" else "conflict"
                self._note(event, state)
                self._log(state, event)
                self.counted += ["clashed"] * (state == "conflict")
            if letter := contract().reject(record, why, tries):
                self._send(letter)
            else:
                key = (record.key or b"").decode(errors="replace").replace("\0", "")
                self.db.execute(
                    "INSERT INTO failed VALUES (%s, %s, %s)",
                    (key, record.value, f"{why.reason}: {why.detail}"),
                )
            self.counted.append("rejected")

    def _decide(self, event: Event) -> None:
        entry, region = event.entry, event.region
        for seen in filter(None, (entry, region)):  # R13
            self.db.execute(
                "INSERT INTO sighting VALUES (%(book)s, %(source_id)s) ON CONFLICT DO NOTHING", seen
            )
        if self._was_handled(entry["book"], event.message_id):  # R2
            self._log("duplicate", event)
            return
        old = self._find(entry["book"], entry["source_id"])
        if old and entry["changed_at"] <= old["changed_at"]:  # R4
            self._note(event, None)
            self._log("stale", event, old["changed_at"])
            self.counted.append("stale")
            return
        if entry["book"] == "city" and not self._find("country", entry["country"]):  # R5
            raise Rejected("no-country", "the city's country is not known")
        self._check_codes(entry)
        if region:
            self._derive(region)
        self._save(entry)  # R8
        self._note(event, "synced")
        self.db.execute("INSERT INTO handled VALUES (%s, %s)", (entry["book"], event.message_id))
        outcome = "created" if not old else "restored" if old["retired"] else "updated"
        self._log(outcome, event, entry["changed_at"])
        self.applied.append(entry["changed_at"])
        if old and old["retired"]:
            self.counted.append("revived")

    def _check_codes(self, row: Row) -> None:  # R6
        holder = self.db.execute(
            """SELECT source_id FROM entry
               WHERE book = %(book)s AND source_id <> %(source_id)s AND NOT retired
               AND (short_code = %(short_code)s OR long_code = %(long_code)s OR number = %(number)s
                    OR details->>'olympicCode' = %(olympic)s)""",
            row | {"olympic": row["details"].get("olympicCode")},
        ).fetchone()
        if holder:
            raise Rejected("code-taken", f"{holder['source_id']} holds one of its ISO codes")

    def _derive(self, region: Row) -> None:
        old = self._find("region", region["source_id"])
        if old and old["country"] != region["country"]:  # R7
            raise Rejected("wrong-country", "the region belongs to another country")
        if old and region["changed_at"] <= old["changed_at"]:  # R9
            return
        self._save(region, publish=not old or old["retired"] or old["title"] != region["title"])
        if old and old["retired"]:
            self.counted.append("revived")

    def _park(self, event: Event, record: Entry, tries: int, since: datetime | None) -> bool:
        parked = self.db.execute(
            """INSERT INTO parked (city, country, record, tries, since, next_try)
               SELECT %s, %s, %s::jsonb, %s, since, now() + make_interval(secs => %s * (1 + random() / 4))
               FROM coalesce(%s::timestamptz, now()) AS since
               WHERE now() < since + make_interval(secs => %s)""",
            (
                event.entry["source_id"],
                event.entry["country"],
                record.dump(),
                tries,
                min(0.05 * 2**tries, _LONGEST_PAUSE_SECONDS),
                since,
                _GIVE_UP_SECONDS,
            ),
        ).rowcount
        self.counted += ["parked"] * parked
        return parked > 0

    def _is_repeat(self, record: Entry) -> bool:
        """R2 holds whatever the body says."""
        try:
            return self._was_handled(BOOK_OF_TOPIC[record.topic], message_id_of(record))
        except Rejected:
            return False

    def _was_handled(self, book: str, message_id: str) -> bool:
        query = "SELECT FROM handled WHERE book = %s AND message_id = %s"
        return self.db.execute(query, (book, message_id)).rowcount > 0

    def _find(self, book: str, source_id: str) -> Row | None:
        return self.db.execute(
            "SELECT * FROM entry WHERE book = %s AND source_id = %s", (book, source_id)
        ).fetchone()

    def _save(self, row: Row, publish: bool = True) -> None:
        self.db.execute(
            """INSERT INTO entry VALUES (%(book)s, %(source_id)s, %(title)s, %(short_code)s, %(long_code)s,
                   %(number)s, %(symbol)s, %(zone)s, %(country)s, %(region)s, %(retired)s, %(changed_at)s,
                   %(details)s)
               ON CONFLICT (book, source_id) DO UPDATE SET title = excluded.title,
                   short_code = excluded.short_code, long_code = excluded.long_code, number = excluded.number,
                   symbol = excluded.symbol, zone = excluded.zone, country = excluded.country,
                   region = excluded.region, retired = excluded.retired, changed_at = excluded.changed_at,
                   details = excluded.details""",
            row | {"details": Jsonb(row["details"])},
        )
        if publish:
            self._send(snapshot(row))

    def _note(self, event: Event, state: str | None) -> None:
        self.db.execute(
            """INSERT INTO progress
               VALUES (%(book)s, %(source_id)s, coalesce(%(state)s, 'synced'), %(message_id)s, %(changed_at)s)
               ON CONFLICT (book, source_id) DO UPDATE SET state = coalesce(%(state)s, progress.state),
                   message_id = excluded.message_id, message_at = excluded.message_at""",
            event.entry | {"state": state, "message_id": event.message_id},
        )

    def _log(self, outcome: str, event: Event, held: datetime | None = None) -> None:
        book, source_id, made = (event.entry[column] for column in ("book", "source_id", "changed_at"))
        self.lines.append(f"{outcome} {book} {source_id!r} by {event.message_id!r} of {made}, holding {held}")

    def _send(self, record: Entry) -> None:  # R10
        self.db.execute("INSERT INTO to_send (record) VALUES (%s::jsonb)", (record.dump(),))


@contextmanager
def work(db: Connection[Row]) -> Iterator[Work]:
    unit = Work(db)
    with db.transaction():
        db.execute("SELECT pg_advisory_xact_lock(%s)", (_WRITERS_LOCK,))
        yield unit
    counters.update(unit.counted)
    for line in unit.lines:
        logging.info(line)
    for made in unit.applied:
        lag["sum"] += (datetime.now(UTC) - made).total_seconds()
        lag["count"] += 1
