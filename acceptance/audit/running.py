"""A running sync read into the store. It joins no group, moves no offset and writes nothing.

Traffic goes on meanwhile, so the order matters: the rows, then the outputs, and Talent's topics last. Whatever a row
or an event shows then has its cause among the messages, and each row's event has had time to come.
"""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import count, islice

from msgspec.structs import replace

from acceptance.audit.sight import FOREVER, Table, Terms
from acceptance.audit.sources import Progress, Sources, last_time
from acceptance.audit.store import open_store
from scenarios.dumps.state import unit_of
from simulator.core.errors import SetupError
from simulator.core.handbooks import DEAD_LETTER_TOPIC, KINDS, OUT_TOPIC, SOURCE_KIND, Kind
from simulator.core.messages import Message
from simulator.core.ticks import TICKS_PER_MILLISECOND
from simulator.core.waiting import MissedDeadline, wait_for
from simulator.live.rig import setup_of
from simulator.live.topics import Offsets, Topics
from simulator.target import Codec, Probes, Target

_AT_ONCE = 5_000  # rows, or offsets
_OUTBOX_SECONDS = 2, 30  # the least wait and the longest


@contextmanager
def read_running(target: Target, lag: int, progress: Progress) -> Iterator[Sources]:
    contract, setup = target.contract, setup_of(target, None)
    step = max(contract.step, TICKS_PER_MILLISECOND if setup.compares_milliseconds else 10)
    unjudged = {kind: contract.unjudged(kind) for kind in KINDS}
    with open_store(contract.handbooks, unjudged, keeps_messages=False) as store:
        sources = Sources(target.name, store, Terms(setup, contract.handbooks, step, lag))
        with closing(Topics(target)) as topics, Probes(target) as probes:
            _Reading(sources, target, topics, probes, progress).read()
        yield sources


def _now() -> int:
    return time.time_ns() // 10**6


class _Reading:
    def __init__(
        self, sources: Sources, target: Target, topics: Topics, probes: Probes, progress: Progress
    ) -> None:
        self._sources, self._target, self._topics, self._probes = sources, target, topics, probes
        self._codec, self._progress = Codec(target), progress

    def read(self) -> None:
        sources, topics, target = self._sources, self._topics, self._target
        # A topic for dead letters may come with the first of them.
        optional = {
            *target.letter_topics,
            *[target.topic(OUT_TOPIC["region"])] * (not target.contract.has_regions),
        }
        absent = topics.find([*topics.incoming, *topics.outgoing])
        if missing := [name for name in absent if name not in optional]:
            raise SetupError(
                f"the broker has no topic {missing[0]} that may be read: is its name, or the prefix, right?"
            )
        sent_before = topics.stable_ends(topics.incoming)
        for kind in reversed(KINDS):  # with cities first, their regions and countries are sure to be found
            if kind in target.settings.sql.replica:
                self._read_table(kind)
        if "outbox" not in sources.terms.setup.blind:
            self._await_outbox()
        beginnings, first_ends = topics.beginnings(topics.outgoing), topics.stable_ends(topics.outgoing)
        self._read_topics("Outgoing events", beginnings, first_ends)
        # Compaction may have taken a key's last event meanwhile, for a newer one.
        sources.end = _now()
        ends = topics.stable_ends(topics.outgoing)
        self._read_letter_rows()
        self._read_topics("Outgoing events", first_ends, ends)
        sent = topics.stable_ends(topics.incoming)
        self._read_topics("Talent's messages", topics.beginnings(topics.incoming), sent)
        sources.close_logs()
        if sent != sent_before:  # Talent's clock may be behind this machine's
            sources.end = min(sources.end, last_time(sources.logs[topic] for topic in SOURCE_KIND))
        self._widen(beginnings | topics.beginnings(topics.incoming))
        sources.notes += [f"the broker has no {name}" for name in absent]

    def _read_table(self, kind: Kind) -> None:
        table = self._sources.tables[kind] = Table(_now(), TICKS_PER_MILLISECOND)
        rows = self._probes.each_row(kind)
        while records := list(islice(rows, _AT_ONCE)):
            facts = self._sources.store.add_rows(kind, records, table.time, 0)
            table.unit, table.rows = (
                unit_of((fact.ticks for fact in facts), table.unit),
                table.rows + len(facts),
            )
            self._progress("The replica", KINDS[::-1].index(kind), len(KINDS))

    def _await_outbox(self) -> None:
        """An archive has no time, so its event may be on the way until the outbox is empty or the lag has passed."""
        least, longest = _OUTBOX_SECONDS
        seconds = min(max(self._sources.terms.lag / 1000, least), longest)
        try:
            wait_for(lambda: not self._probes.unfinished(), "an empty outbox", seconds)
        except MissedDeadline:
            for table in self._sources.tables.values():
                table.flushed = False

    def _read_letter_rows(self) -> None:
        letters = map(self._codec.dead_letters.from_row, self._probes.dead_letters() or (), count())
        self._sources.store.add_messages(map(self._with_plain_value, letters), 0)

    def _with_plain_value(self, letter: Message) -> Message:
        kind = SOURCE_KIND.get(letter.header("SourceTopic") or "")
        return (
            replace(letter, value=self._codec.decode_input(kind, letter).value)
            if kind and letter.value
            else letter
        )

    def _read_topics(self, what: str, starts: Offsets, ends: Offsets) -> None:
        total, done = sum(end - starts[place] for place, end in ends.items()), 0
        for place, end in ends.items():
            source = self._topics.outgoing.index(place[0]) if place[0] in self._topics.outgoing else 0
            for start in range(starts[place], end, _AT_ONCE):
                stop = min(start + _AT_ONCE, end)
                messages = self._topics.read({place: start}, {place: stop})
                self._sources.store.add_messages(list(map(self._codec.decode, messages)), source)
                self._progress(what, done := done + stop - start, total)

    def _widen(self, beginnings: Offsets) -> None:
        """Every partition was read, even an empty one, and to its end."""
        sources = self._sources
        for topic, log in sources.logs.items():
            names = self._target.letter_topics if topic == DEAD_LETTER_TOPIC else [self._target.topic(topic)]
            if not log.ends:
                log.since, log.unbroken_since, log.gapless = 0, 0, True
            elif topic not in SOURCE_KIND:
                # A first offset above the partition's beginning is compaction's doing.
                log.gapless, log.since = log.gapless and not log.since, 0
            for _, number in (place for place, low in beginnings.items() if place[0] in names and low):
                firsts = (stretch.first for stretch in sources.store.stretches[topic][number].values())
                log.since = max(log.since, max(firsts, default=sources.end))
            log.seen, log.last, log.unbroken_since = True, FOREVER, max(log.unbroken_since, log.since)
