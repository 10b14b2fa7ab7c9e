"""One run's view of the outgoing topics."""

from collections import Counter
from collections.abc import Hashable, Mapping
from itertools import count
from typing import Any

from simulator.core.messages import Message
from simulator.live.exchange import Exchange
from simulator.live.sync import LiveSync
from simulator.live.topics import Offsets
from simulator.target import TargetLimit, Wire


def _identity(row: dict[str, Any]) -> Hashable:
    """A sync may go on counting its attempts in a row that is already there."""
    return tuple(value for part, value in row.items() if part not in ("Attempts", "ErrorMessage"))


class Outputs:
    def __init__(self, sync: LiveSync, wire: Wire, exchange: Exchange) -> None:
        self._sync, self._topics, self._wire, self._exchange = sync, sync.topics, wire, exchange
        self._began = self._reached = self._ends()  # what is there already is not this run's
        self._row_numbers = count()
        self._new: list[Message] = []
        self._letter_rows = Counter(map(_identity, sync.probes.dead_letters() or ()))

    def read(self) -> None:
        """Up to the end offsets of this moment."""
        ends = self._ends()
        messages = self._ours(self._topics.read(self._reached, ends))
        self.refuse_overflow()
        messages += self._letters_in_table()
        self._reached = ends
        self._new += messages
        self._exchange.published(messages)

    def take(self) -> list[Message]:
        """What was read since the last call."""
        new, self._new = self._new, []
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

    def _letters_in_table(self) -> list[Message]:
        """Each row that was not there at the last look is a dead letter."""
        rows, known, letters = self._sync.probes.dead_letters() or [], self._letter_rows.copy(), []
        self._letter_rows = Counter(map(_identity, rows))
        for row in rows:
            known[_identity(row)] -= 1
            if known[_identity(row)] < 0:
                letter = self._sync.codec.dead_letters.from_row(row, next(self._row_numbers))
                letters.append(self._wire.own_letter(letter, wrapped=True))
        return [letter for letter in letters if letter]

    def _ends(self) -> Offsets:
        if unknown := [name for name in self._topics.outgoing if name not in self._topics.partitions]:
            self._topics.find(unknown)
        return self._topics.ends(self._topics.outgoing)

    def _ours(self, messages: list[Message]) -> list[Message]:
        return [own for own in map(self._wire.decode, messages) if own]
