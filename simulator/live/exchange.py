"""What a run has sent and seen, read just far enough to tell what the sync still owes an answer to.

This only decides how long to wait. Whether an answer is right is for the checker to say.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from simulator.core.envelope import read_envelope, read_payload, ticks_of
from simulator.core.handbooks import DEAD_LETTER_TOPIC, OUT_KIND, SOURCE_KIND, Kind
from simulator.core.history import Payload
from simulator.core.messages import Message
from simulator.core.ticks import TICKS_PER_MILLISECOND

Record = tuple[Kind, str]
Content = tuple[bytes | None, bytes | None]  # key and value, which a dead letter repeats
COARSEST_CLOCK = TICKS_PER_MILLISECOND  # a sync may keep no finer time


@dataclass(frozen=True, slots=True)
class Input:
    message: Message
    record: Record
    message_id: str
    ticks: int
    payload: Payload
    early: bool  # a city whose country had not been seen when it was sent


def read_input(message: Message, snapshots: Mapping[Record, Payload]) -> Input | None:
    kind, (body, payload) = SOURCE_KIND.get(message.topic), read_envelope(message.value, lenient=True)
    if not kind or payload.get("Id") is None or (ticks := ticks_of(body.get("CreatedAt"))) is None:
        return None
    early = kind == "city" and ("country", str(payload.get("CountryId"))) not in snapshots
    return Input(message, (kind, str(payload["Id"])), str(body.get("MessageId")), ticks, payload, early)


class Exchange:
    """Messages are parsed only on demand, as a load run has a million and seldom asks."""

    def __init__(self) -> None:
        self._unread: list[tuple[bool, Iterable[Message]]] = []
        self._inputs: list[Input] = []
        self._snapshots: dict[Record, Payload] = {}
        self._letters: Counter[Content] = Counter()
        self._all_letters: list[Message] = []

    def sent(self, messages: Iterable[Message]) -> None:
        self._unread.append((True, messages))

    def published(self, messages: Iterable[Message]) -> None:
        self._unread.append((False, messages))

    def inputs(self) -> list[Input]:
        self._catch_up()
        return self._inputs

    def contents(self) -> set[Content]:
        """Of the inputs, without parsing them."""
        unread = (one for is_input, messages in self._unread if is_input for one in messages)
        return {(one.key, one.value) for one in (*unread, *(each.message for each in self._inputs))}

    def snapshots(self) -> dict[Record, Payload]:
        """The last event on each key."""
        self._catch_up()
        return self._snapshots

    def letters(self) -> list[Message]:
        self._catch_up()
        return self._all_letters

    def lacks_country(self, city: Input) -> bool:
        return ("country", str(city.payload.get("CountryId"))) not in self.snapshots()

    def rejected(self, one: Input) -> bool:
        self._catch_up()
        return (one.message.key, one.message.value) in self._letters

    def unanswered(self) -> Iterator[Input]:
        """Neither dead-lettered, nor matched or overtaken by an event, nor a repeat of one that was."""
        inputs = self.inputs()
        letters, done = self._letters.copy(), set()
        for one in inputs:
            content, mark = (one.message.key, one.message.value), (one.record[0], one.message_id)
            published = ticks_of(self._snapshots.get(one.record, {}).get("LastEventAt"))
            if letters[content]:
                letters[content] -= 1
            elif published is not None and published + COARSEST_CLOCK > one.ticks:
                done.add(mark)
            elif mark not in done:
                yield one

    def _catch_up(self) -> None:
        unread, self._unread = self._unread, []
        for is_input, messages in unread:
            for message in messages:
                if not is_input:
                    self._read_output(message)
                elif one := read_input(message, self._snapshots):
                    self._inputs.append(one)

    def _read_output(self, message: Message) -> None:
        if message.topic == DEAD_LETTER_TOPIC:
            self._letters[message.key, message.value] += 1
            self._all_letters.append(message)
        elif payload := read_payload(message.value, lenient=True):
            self._snapshots[OUT_KIND[message.topic], str(payload.get("Id"))] = payload
