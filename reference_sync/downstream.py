"""Keeps each outgoing topic equal to the replica, whatever befalls the topic or the database (R10).

With each delete from the outbox, the database notes where the topic ended. An event past that end, and not in the
outbox, is from a commit that the database has lost. A topic with another id, or more partitions, lacks records.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import islice

from msgspec.structs import replace

from reference_sync.contract import OUT_TOPIC, Kind
from reference_sync.model import Changes, Place, Published, Record, Sent, Topic
from reference_sync.operations import REPUBLISH_SLICE, Operations
from reference_sync.outgoing import overruled_by
from reference_sync.ports import Outbox, Publisher, Topics, Transaction
from reference_sync.recovery import LastEvent, read_event, shows, take_back, wanted_for
from reference_sync.writer import Writer


class TopicKeeper:
    """For the relay that leads, once it has shut out the others. Every method may raise an Outage."""

    def __init__(self, topics: Topics, outbox: Outbox, writer: Writer) -> None:
        self._topics, self._outbox, self._writer = topics, outbox, writer
        self._checked: dict[str, Published] = {}

    def forget(self) -> None:
        """Another relay may publish, or another database answer, before the next look."""
        self._checked.clear()

    def look(self, publisher: Publisher) -> dict[str, str]:
        """Puts right what it can. Returns the topics that must not be published to, each with the reason."""
        stored = self._outbox.published()
        topics = self._topics.describe({name: len(each.ends) for name, each in stored.items()})
        for kind, name in OUT_TOPIC.items():  # a city needs its country and region
            topic, before = topics[name], stored.get(name)
            if topic.problem:
                self._checked.pop(name, None)
                if topic.expires and before and before.topic_id:
                    self._outbox.save_published(name, replace(before, topic_id=""))
            elif not (before and before == self._checked.get(name) and before.is_of(topic)):
                if before and not before.is_of(topic):
                    publisher.resign()  # its producer knows the old partitions
                self._checked[name] = self._put_right(kind, topic, before)
        return {name: topic.problem for name, topic in topics.items() if topic.problem}

    def database_went_back(self) -> bool:
        """A backup can be restored under a session that lives on. A flush would then bury the lost events."""
        return not self._checked.items() <= self._outbox.published().items()

    def moved(self, ends: Mapping[Place, int]) -> dict[str, tuple[Published, Published]]:
        """Each topic before and after a flush that left its partitions at these ends."""
        moves = {}
        for name in self._checked.keys() & {name for name, _ in ends}:
            before = self._checked[name]
            after = tuple(ends.get((name, number), end) for number, end in enumerate(before.ends))
            self._checked[name] = replace(before, ends=after)
            moves[name] = before, self._checked[name]
        return moves

    def _put_right(self, kind: Kind, topic: Topic, before: Published | None) -> Published:
        name, watcher = OUT_TOPIC[kind], self._writer.watcher
        now = Published(topic.id, self._topics.ends(name, topic.partitions))
        known = before.ends if before and before.topic_id == topic.id else ()
        if any(start > end for start, end in zip(known, now.ends, strict=False)):
            known = ()  # the broker has lost its tail
        tail = _Tail(kind)
        for number, event in enumerate(self._topics.read(name, known, now.ends), 1):
            tail.add(event)
            if number % REPUBLISH_SLICE == 0:
                self._outbox.published()  # a silent relay loses the lead
        keys, taken = iter(tail.last), 0
        while some := list(islice(keys, REPUBLISH_SLICE)):
            queued = {row.value for row in self._outbox.rows_of(name, some)}
            if unknown := [key for key in some if tail.last[key].row.value not in queued]:
                work = partial(self._take_back, tail, unknown, bool(known))
                taken += len(self._writer.transact((kind,), work).records[kind])
        if taken:
            watcher.repaired("took back records that the database had lost", topic=name, count=taken)
        if before and len(known) != topic.partitions:
            same_partitions = len(before.ends) in (0, topic.partitions)
            if count := self._refill(kind, tail if same_partitions else _Tail(kind)):
                watcher.repaired("refilled a topic", topic=name, count=count)
        if now != before:
            self._outbox.save_published(name, now)
        return now

    def _take_back(self, tail: "_Tail", keys: list[bytes], lost: bool, transaction: Transaction) -> Changes:
        """`lost` says that these events are surely from lost commits, and not merely of unknown age."""
        events = [tail.found(key) for key in keys]
        batch = self._writer.begin(transaction, wanted_for(tail.kind, events))
        # Asked under the writers' lock, and on the leader's session, which shows that it still leads.
        rows = self._outbox.rows_of(OUT_TOPIC[tail.kind], keys)
        queued = {(row.key or b"").decode() for row in rows}
        acted_on = {(row.key or b"").decode() for row in rows if hash(row.value) not in tail.values}
        if lost:  # a reread queues the record as it was before its archive
            acted_on -= {found.id for found in events if found.record and found.record.archived}
        take_back(batch, tail.kind, events, queued, acted_on)
        return batch.changes

    def _refill(self, kind: Kind, tail: "_Tail") -> int:
        def lacking(records: list[Record]) -> Iterator[Record]:
            # Asked under the writers' lock, or a record that has just changed would be published twice.
            rows = self._outbox.rows_of(OUT_TOPIC[kind], [record.id.encode() for record in records])
            queued = {row.key for row in rows}
            for record in records:
                key = record.id.encode()
                if key not in queued and not (key in tail.last and shows(tail.found(key).record, record)):
                    yield record

        return Operations(self._writer).republish(kind, lacking)


class _Tail:
    """What was read of a topic."""

    def __init__(self, kind: Kind) -> None:
        self.kind = kind
        self.last: dict[bytes, Sent] = {}
        self.values: set[int] = set()  # their hashes
        self._overruled: defaultdict[bytes, dict[str, int]] = defaultdict(dict)

    def add(self, event: Sent) -> None:
        if not (key := event.row.key):
            return
        self.values.add(hash(event.row.value))
        if overruled := overruled_by(event.row):
            self._overruled[key] |= overruled
        other = self.last.get(key, event)
        if other.partition == event.partition or other.time <= event.time:  # partitions may have been added
            self.last[key] = event

    def found(self, key: bytes) -> LastEvent:
        return read_event(self.kind, key, self.last[key].row.value, self._overruled.get(key, {}))
