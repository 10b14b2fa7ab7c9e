"""Dumps, or a run's history, read into the store."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from heapq import nlargest
from itertools import groupby

from acceptance.audit.sight import FOREVER, Log, Table, Terms, log_of
from acceptance.audit.store import Store, open_store
from acceptance.checker.timeline import FAR_FUTURE_SECONDS
from scenarios.dumps import Reader
from scenarios.dumps.capture import Dump, Piece
from scenarios.dumps.runs import capture_of
from scenarios.dumps.state import TIME_UNITS, time_of_export, unit_of
from scenarios.dumps.topics import TOPICS
from simulator.core.handbooks import KINDS, SOURCE_KIND, Handbooks, Kind
from simulator.core.history import History, Setup
from simulator.core.messages import Message
from simulator.core.ticks import TICKS_PER_MILLISECOND

Progress = Callable[[str, int, int], None]  # what is being done, how much of it is, and how much there is
_NEWEST_KEPT = 1000  # times of rows, among which one is not of a frozen record


@dataclass
class Sources:
    """What was read of production, and how much of it that shows."""

    name: str
    store: Store
    terms: Terms
    logs: dict[str, Log] = field(default_factory=dict)  # by the topic's default name
    tables: dict[Kind, Table] = field(default_factory=dict)
    end: int = 0  # now, if that is not the time of the last message
    notes: list[str] = field(default_factory=list)

    def close_logs(self) -> None:
        """Once all is in the store."""
        self.store.place_letters()
        for topic in TOPICS:
            stretches = {
                number: list(by_source.values()) for number, by_source in self.store.stretches[topic].items()
            }
            self.logs[topic] = log_of(stretches) if stretches else Log()


@contextmanager
def read_dumps(
    reader: Reader,
    pieces: Iterable[Piece],
    *,
    lag: int,
    in_turn: bool,
    tables_are_now: bool,
    keeps_messages: bool,
) -> Iterator[Sources]:
    """A CSV export is as of the dumps' end if `tables_are_now`, and else as of its newest record."""
    contract, history = reader.wire.contract, reader.history
    setup = Setup(
        "production", "", False, (0, 0), {"outbox": "a dump"}, left_out=contract.left_out if contract else {}
    )
    terms = Terms(setup, reader.handbooks, reader.wire.step, lag, in_turn)
    terms = _terms_of_run(history) if history else terms
    unjudged = {kind: contract.unjudged(kind) for kind in KINDS} if contract else {}
    with open_store(terms.handbooks, unjudged, keeps_messages=keeps_messages) as store:
        sources = Sources(reader.name, store, terms)
        if history:
            _read_run(sources, history)
            yield sources
            return
        newest: list[int] = []
        for piece in pieces:
            source = next(at for at, dump in enumerate(reader.dumps) if dump is piece.dump)
            steps = (entry.step for entry in piece.journal)
            store.add_messages(
                [*piece.messages, *(step for step in steps if isinstance(step, Message))], source
            )
            newest = (
                nlargest(_NEWEST_KEPT, [*newest, *_add_rows(sources, piece, source)])
                if piece.rows
                else newest
            )
        for kind in (dump.holds for dump in reader.dumps if dump.holds):  # a table may have been emptied
            sources.tables.setdefault(kind, Table(0, TIME_UNITS[0], exported=True))
        sources.close_logs()
        sources.notes = reader.notes
        _narrow(sources, reader)
        end = last_time(sources.logs.values())
        for table in (table for table in sources.tables.values() if not table.time):
            table.time = (tables_are_now and end) or time_of_export(newest, end) or 1
        yield sources


def last_time(logs: Iterable[Log], now: float | None = None) -> int:
    """What is yet to come cannot be right."""
    latest = ((now or time.time()) + 24 * FAR_FUTURE_SECONDS) * 1000
    ends = [end for log in logs for end in log.ends.values()]
    return max([end for end in ends if end < latest] or [min(ends, default=0)])


def _add_rows(sources: Sources, piece: Piece, source: int) -> Iterator[int]:
    for (kind, ts), rows in groupby(piece.rows, lambda row: (row.state, row.ts)):
        records = [row.record for row in rows]
        ticks = [fact.ticks for fact in sources.store.add_rows(kind, records, ts, source)]
        table = sources.tables.setdefault(
            kind, Table(ts, TICKS_PER_MILLISECOND if ts else TIME_UNITS[0], exported=True)
        )
        table.time, table.unit, table.rows = (
            max(table.time, ts),
            unit_of(ticks, table.unit),
            table.rows + len(ticks),
        )
        table.lacks |= {
            *piece.dump.lacks,
            *(name for name in sources.terms.handbooks.own[kind] if name not in records[0]),
        }
        yield from (it // TICKS_PER_MILLISECOND for it in ticks)


def _narrow(sources: Sources, reader: Reader) -> None:
    """By what the files lack."""
    logs = [log for log in sources.logs.values() if log.ends]
    cuts = [sources.logs[topic].first for topic in SOURCE_KIND if 0 < sources.logs[topic].since < FOREVER]
    for log in logs if cuts else ():
        # A dump of a range shows nothing of a partition that has been quiet since.
        if log.whole and len(log.ends) < max(len(it.ends) for it in logs):
            log.since = min(log.first, *cuts) or 1
            log.unbroken_since = max(log.since, log.unbroken_since)
    for topic, partitions in (item for item in sources.store.stretches.items() if item[1]):
        log = sources.logs[topic]
        dumps: list[Dump] = [reader.dumps[at] for at in {at for own in partitions.values() for at in own}]
        log.seen = topic not in reader.partial and not any(dump.lacking for dump in dumps)
        if any(dump.cut_at or dump.lacking for dump in dumps):
            log.until = min(log.ends.values()) * (not any(dump.lacking for dump in dumps))
        # Only a transaction leaves gaps in a topic that still has a key's older events.
        log.may_hold_aborted = topic not in SOURCE_KIND and not (
            log.gapless or all(it.committed for it in dumps)
        )


def _terms_of_run(history: History) -> Terms:
    """Its barriers have waited for every answer."""
    setup = history.setup
    step = TICKS_PER_MILLISECOND if setup.compares_milliseconds else 10
    return Terms(setup, Handbooks(setup.fields), step, lag=0, in_turn=True)


def _read_run(sources: Sources, history: History) -> None:
    """A run begins with none of its records, so it shows each of them whole."""
    capture = capture_of(history, sources.name)
    sources.store.add_messages([*capture.messages, *capture.outputs], 0)
    sources.close_logs()
    sources.end, sources.notes = FOREVER - 1, capture.notes
    for topic, log in sources.logs.items():
        sources.logs[topic] = replace(
            log, seen=True, first=0, since=0, unbroken_since=0, last=FOREVER, gapless=True
        )
