"""One run's messages on their way to a target and back: namespace, then codec."""

from msgspec.structs import replace

from simulator.core.envelope import read_json
from simulator.core.handbooks import DEAD_LETTER_TOPIC
from simulator.core.messages import Message
from simulator.target.carrying import UNCARRIED
from simulator.target.codec import Codec
from simulator.target.dead_letters import REASON_HEADERS
from simulator.target.documents import write_json
from simulator.target.namespace import Namespace

_POSITION = ("SourceTopic", "SourcePartition", "SourceOffset")

# A message as the history has it, and as the broker has it.
_Sent = tuple[Message, Message]


class Wire:
    def __init__(self, codec: Codec, namespace: Namespace) -> None:
        self.namespace = namespace
        self._codec = codec
        self._shared = namespace.real_ids() is not None
        self._translates = self._shared or not (codec.keeps_inputs and codec.dead_letters.is_default)
        self._at: dict[tuple[str | None, ...], _Sent] = {}
        self._unanswered: dict[tuple[bytes | None, bytes | None], list[_Sent]] = {}

    def encode(self, message: Message) -> Message:
        return self._codec.encode(self.namespace.outward(message))

    def sent(self, original: Message, delivered: Message) -> Message:
        """Note where the broker put an encoded message, and give what the history should hold."""
        recorded = replace(
            original, partition=delivered.partition, offset=delivered.offset, timestamp=delivered.timestamp
        )
        if not self._translates:
            return recorded
        value = original.value or b""
        if (delivered.value or b"").startswith(UNCARRIED) and not value.startswith(UNCARRIED):
            # The sync never saw this message's MessageId, so the checker must not either.
            recorded = replace(recorded, value=UNCARRIED + value)
        self._at[_position_of(recorded)] = recorded, delivered
        self._unanswered.setdefault(self._content(delivered), []).append((recorded, delivered))
        return recorded

    def decode(self, message: Message) -> Message | None:
        """None for what is not this run's."""
        decoded = self._codec.decode(message)
        if decoded.topic != DEAD_LETTER_TOPIC:
            return self.namespace.own_event(decoded)
        if not self._translates:
            return decoded
        if (source := self._source_of(decoded)) is None:
            return self.namespace.own_event(decoded)
        return self._restored(decoded, *source)

    def _content(self, message: Message) -> tuple[bytes | None, bytes | None]:
        layout = self._codec.dead_letters
        if "Value" in layout.lacks:
            return message.key, None
        # A wrapper may hold the original as an object, or as text that has lost its bad bytes.
        if layout.is_wrapped and message.value is not None:
            document = read_json(message.value)
            text = message.value.decode(errors="replace").encode()
            return message.key, text if document is None else write_json(document)
        return message.key, message.value

    def _source_of(self, letter: Message) -> _Sent | None:
        position = tuple(letter.header(name) for name in _POSITION)
        if position in self._at:
            return self._at[position]
        if None not in position:
            return None
        # With no position to go by, equal messages are answered in turn.
        equal = self._unanswered.get(self._content(letter), [])
        return equal.pop(0) if len(equal) > 1 else next(iter(equal), None)

    def _restored(self, letter: Message, recorded: Message, delivered: Message) -> Message:
        """Each part that the sync kept becomes the scenario's again. One that it changed stays changed."""
        layout = self._codec.dead_letters
        kept_value = self._content(letter)[1] == self._content(delivered)[1]
        added = [pair for pair in delivered.headers if pair not in recorded.headers]
        headers = [pair for pair in letter.headers if pair not in added]
        if layout.is_wrapped:
            headers = [pair for pair in recorded.headers if pair[0] not in REASON_HEADERS] + [
                pair for pair in headers if pair[0] in REASON_HEADERS
            ]
        elif any(pair not in letter.headers for pair in added):
            kept_value = False  # the envelope is part of the value in the default format
        known = dict(zip(_POSITION, _position_of(recorded), strict=True))
        headers += [(name, text.encode()) for name, text in known.items() if name in layout.lacks]
        return replace(
            letter,
            key=recorded.key if letter.key == delivered.key else letter.key,
            value=recorded.value if kept_value else letter.value,
            headers=tuple(headers),
        )


def _position_of(message: Message) -> tuple[str, str, str]:
    return message.topic, str(message.partition), str(message.offset)
