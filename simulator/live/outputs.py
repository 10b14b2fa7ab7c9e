"""One run's view of the outgoing topics."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping
from itertools import count, islice
from typing import Any

from msgspec import Struct

from simulator.core.handbooks import DEAD_LETTER_TOPIC
from simulator.core.messages import Message
from simulator.live.exchange import Content, Exchange
from simulator.live.sync import LiveSync
from simulator.live.topics import Offsets
from simulator.target import TargetLimit, Wire

_OFFSETS_A_READ = 20_000  # of each partition


def _identity(row: dict[str, Any]) -> Hashable:
    """A sync may go on counting its attempts in a row that is already there."""
    return tuple(value for part, value in row.items() if part not in ("Attempts", "ErrorMessage"))


class SyncOutput(Struct, array_like=True, gc=False):
    """An event or a dead letter as the sync wrote it."""

    message: Message
    in_table: bool = False

    def own(self, wire: Wire) -> Message | None:
        """In the run's own format and ids; None if it is another run's."""
        return wire.own_letter(self.message, wrapped=True) if self.in_table else wire.decode(self.message)


Sink = Callable[[SyncOutput, Message | None], None]


class Outputs:
    def __init__(self, sync: LiveSync, wire: Wire, exchange: Exchange) -> None:
        self._sync, self._topics, self._wire, self._exchange = sync, sync.topics, wire, exchange
        self._began = self._reached = self._ends()  # what is there already is not this run's
        self._row_numbers = count()
        self._new: list[Message] = []
        self._letter_rows = Counter(map(_identity, sync.probes.dead_letters() or ()))
        self.sink: Sink | None = None  # gets everything; only a key's last event is then kept here
        self._awaited: set[Content] | None = None  # if set, no dead letter about another input is kept here

    def read(self) -> None:
        """Up to the end offsets of this moment."""
        ends = self._ends()
        kept: dict[Hashable, Message] = {}
        try:
            while any(self._reached.get(place, 0) < end for place, end in ends.items()):
                step = {at: min(end, self._reached.get(at, 0) + _OFFSETS_A_READ) for at, end in ends.items()}
                self._keep(list(map(SyncOutput, self._topics.read(self._reached, step))), kept)
                self._reached = step
            self.refuse_overflow()
            self._keep(self._letters_in_table(), kept)
        finally:
            self._new += kept.values()
            self._exchange.published(kept.values())

    def recall(self, records: Iterator[Message]) -> None:
        """What another reader got earlier, each partition in order. Reading goes on from where that ends."""
        kept: dict[Hashable, Message] = {}
        self._awaited = self._exchange.contents()  # until `take`: a long run has too many dead letters
        while some := list(islice(records, _OFFSETS_A_READ)):
            self._keep(list(map(SyncOutput, some)), kept)
            self._reached = self._reached | {(one.topic, one.partition): one.offset + 1 for one in some}
        self._new += kept.values()
        self._exchange.published(kept.values())

    def _keep(self, outputs: list[SyncOutput], kept: dict[Hashable, Message]) -> None:
        # All are decoded first, since that may fail, and they are then read again.
        for found, own in [(found, found.own(self._wire)) for found in outputs]:
            if self.sink:
                self.sink(found, own)
            if own and own.topic != DEAD_LETTER_TOPIC:
                kept[(own.topic, own.key) if self.sink else len(kept)] = own
            elif own and (self._awaited is None or (own.key, own.value) in self._awaited):
                kept[len(kept)] = own

    def take(self) -> list[Message]:
        """What was read since the last call."""
        new, self._new, self._awaited = self._new, [], None
        return new

    def log(self, topic: str, start: Mapping[int, int]) -> list[Message]:
        name = self._sync.target.topic(topic)
        offsets = self._began | {(name, partition): offset for partition, offset in start.items()}
        return self._ours(self._topics.read(offsets, self._topics.ends([name])))

    def refuse_overflow(self) -> None:
        """librdkafka's broker silently drops a partition's oldest messages, and a sync would be blamed."""
        if self._sync.stack and not self._sync.stack.kafka.real:
            for (topic, _), offset in self._topics.beginnings(self._topics.partitions).items():
                if offset > 0:
                    raise TargetLimit(
                        f"{topic} has outgrown the 5 MiB a partition that the `embedded` broker keeps; "
                        "use --stack local"
                    )

    def _letters_in_table(self) -> list[SyncOutput]:
        """Each row that was not there at the last look is a dead letter."""
        rows, known, letters = self._sync.probes.dead_letters() or [], self._letter_rows.copy(), []
        self._letter_rows = Counter(map(_identity, rows))
        for row in rows:
            known[_identity(row)] -= 1
            if known[_identity(row)] < 0:
                letter = self._sync.codec.dead_letters.from_row(row, next(self._row_numbers))
                letters.append(SyncOutput(letter, in_table=True))
        return letters

    def _ends(self) -> Offsets:
        if unknown := [name for name in self._topics.outgoing if name not in self._topics.partitions]:
            self._topics.find(unknown)
        return self._topics.ends(self._topics.outgoing)

    def _ours(self, messages: list[Message]) -> list[Message]:
        return [own for own in map(self._wire.decode, messages) if own]
