"""What production published, as far as the dumps hold it: its events, and its dead letters with their inputs."""

from collections import defaultdict
from functools import cached_property

import msgspec
from msgspec import Struct

from acceptance.audit.problems import Key
from acceptance.checker.model import HeldRecord
from scenarios.dumps import Capture
from scenarios.dumps.letters import original_of
from simulator.core.envelope import read_envelope, read_json, ticks_of
from simulator.core.handbooks import DEAD_LETTER_TOPIC, OUT_KIND
from simulator.core.history import Payload
from simulator.core.messages import Message

_ALIKE = 50  # copies of one message that a dead letter is held against


class ProductionEvent(Struct, eq=False, gc=False):
    message: Message
    record: Key
    moment: int  # LastEventAt, in the capture's steps of time
    payload: Payload


class ProductionLetter(Struct, eq=False):
    message: Message
    code: str | None
    # The input that it is for, then any others with the same bytes. Empty if the dumps hold none.
    inputs: list[Message]
    original: Message  # that input, or else the message as the letter holds it

    @property
    def words(self) -> str:
        return self.message.header("ErrorMessage") or ""


class ProductionOutputs:
    def __init__(self, capture: Capture) -> None:
        self._capture = capture
        self.events: list[ProductionEvent] = []  # each once, though R10 lets one be sent again
        self.letters: list[ProductionLetter] = []
        known: set[object] = set()
        for message in capture.outputs:
            identity: object
            if message.topic == DEAD_LETTER_TOPIC:
                original = original_of(message)
                place = (
                    (original.topic, original.partition, original.offset)
                    if original.offset >= 0
                    else id(message)
                )
                if (identity := (place, message.value, message.header("ErrorCode"))) not in known:
                    self.letters.append(self._letter(message, original))
            else:
                body, payload = read_envelope(message.value)
                if (ticks := ticks_of(payload.get("LastEventAt"))) is None or "Id" not in payload:
                    continue
                record = OUT_KIND[message.topic], str(payload["Id"])
                if (identity := (record, ticks, str(body.get("MessageId")))) not in known:
                    self.events.append(ProductionEvent(message, record, ticks // self._capture.step, payload))
            known.add(identity)
        # A letter that does not say where its message was may be for any copy of it.
        unplaced = (letter for letter in self.letters if letter.message.header("SourceOffset") is None)
        self.letter_for = {id(copy): letter for letter in unplaced for copy in letter.inputs}
        self.letter_for |= {id(letter.original): letter for letter in reversed(self.letters)}
        self.events_of: defaultdict[Key, list[ProductionEvent]] = defaultdict(list)
        for event in self.events:
            self.events_of[event.record].append(event)

    def shows(self, held: HeldRecord) -> bool:
        """Whether production is known to have had this state."""
        events = self.events_of.get((held.kind, held.id), ())
        return not held.source or any(
            abs(it.moment - held.state.ticks // self._capture.step) <= 1 for it in events
        )

    def _letter(self, message: Message, original: Message) -> ProductionLetter:
        alike = self._by_bytes.get((message.key, message.value)) or self._by_bytes.get((None, message.value))
        alike = alike or self._by_meaning.get(_meaning(message.value) or b"", [])
        at = self._by_place.get((original.topic, original.partition, original.offset))
        if at and not message.value:  # a sync may leave out a value that it cannot read, or that is too large
            alike = [at]
        own = at if at and (at.value == message.value or at in alike) else next(iter(alike), original)
        inputs = alike and [own, *(other for other in alike[:_ALIKE] if other is not own)]
        return ProductionLetter(message, message.header("ErrorCode"), inputs, own)

    @cached_property
    def _by_place(self) -> dict[tuple[str, int, int], Message]:
        return {(m.topic, m.partition, m.offset): m for m in self._capture.messages if m.offset >= 0}

    @cached_property
    def _by_bytes(self) -> dict[tuple[bytes | None, bytes | None], list[Message]]:
        found = defaultdict(list)
        for message in self._capture.messages:
            found[message.key, message.value].append(message)
        return found

    @cached_property
    def _by_meaning(self) -> dict[bytes, list[Message]]:
        """Some tools lay a JSON value out anew, and some print no key."""
        found = defaultdict(list)
        for message in self._capture.messages:
            if meaning := _meaning(message.value):
                found[meaning].append(message)
        return found


def _meaning(value: bytes | None) -> bytes | None:
    body = read_json(value, lenient=False)
    return msgspec.json.encode(body, order="sorted") if isinstance(body, dict) else None
