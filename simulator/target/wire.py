"""One run's messages on their way to a target and back: fitted to its contract, given its ids, encoded."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from msgspec.structs import replace

from simulator.core.envelope import read_envelope, read_json, read_payload
from simulator.core.handbooks import SOURCE_KIND
from simulator.core.messages import Message
from simulator.target.codec import Codec
from simulator.target.contract.dead_letters import POSITION, REASON_HEADERS, SOURCE_MESSAGE_ID
from simulator.target.contract.fitting import ContractFitter
from simulator.target.contract.validity import UNCARRIED
from simulator.target.namespace import Namespace


class _Sent(NamedTuple):
    recorded: Message  # as the history has it
    delivered: Message  # as the broker has it


class Wire:
    def __init__(self, codec: Codec, namespace: Namespace) -> None:
        self.codec, self.namespace = codec, namespace
        self._fitter = ContractFitter(codec.contract)
        self.fitted: set[bytes | None] = (
            set()
        )  # the values of messages that were fitted with their whole script
        self._at: dict[tuple[str | None, ...], _Sent] = {}
        self._unindexed: list[_Sent] = []
        self._index: dict[Hashable, list[_Sent]] = {}

    @property
    def _translates(self) -> bool:
        return self.namespace.translates or not (
            self.codec.keeps_inputs and self.codec.dead_letters.is_default
        )

    def fit(self, message: Message) -> Message:
        return message if message.value in self.fitted else self._fitter.fit(message)

    def encode(self, message: Message) -> Message:
        return self.codec.encode(self.namespace.outward(message))

    def encoder(self) -> Callable[[Message], Message] | None:
        """None if encoding changes only a message's topic, which a generator can do faster itself."""
        return self.encode if self.namespace.translates or not self.codec.keeps_inputs else None

    def sent(self, original: Message, delivered: Message) -> Message:
        """Note where the broker put an encoded message, and give what the history should hold."""
        recorded = replace(
            original, partition=delivered.partition, offset=delivered.offset, timestamp=delivered.timestamp
        )
        if not self._translates or original.topic not in SOURCE_KIND:
            return recorded
        value = original.value or b""
        if (delivered.value or b"").startswith(UNCARRIED) and not value.startswith(UNCARRIED):
            # The sync never saw this message's MessageId, so the checker must not either.
            recorded = replace(recorded, value=UNCARRIED + value)
        sent = self._at[recorded.topic, str(recorded.partition), str(recorded.offset)] = _Sent(
            recorded, delivered
        )
        self._unindexed.append(sent)
        return recorded

    def decode(self, message: Message) -> Message | None:
        """None for what is not this run's."""
        if not self.codec.is_dead_letter(message):
            return self.namespace.own_event(self.codec.decode(message))
        letter = self.codec.dead_letters.decode(message)
        if not self._translates:
            return letter
        wrapped = self.codec.dead_letters.is_wrapped
        return self.own_letter(replace(letter, key=self.codec.letter_key(letter)), wrapped=wrapped)

    def own_letter(self, letter: Message, *, wrapped: bool) -> Message | None:
        """For one in the default layout, whose value is still the sync's. A wrapped one has lost its headers."""
        sources = self._sources_of(letter, wrapped)
        letter = replace(
            letter, headers=tuple(pair for pair in letter.headers if pair[0] != SOURCE_MESSAGE_ID)
        )
        if not sources:
            return self.namespace.own_event(letter)
        recorded, delivered = sent = sources[-1]
        its_keys = {None, *self._real_ids(sent)} if wrapped else {self._real_key(sent)}
        key = recorded.key if letter.key in its_keys else letter.key
        reason = tuple(pair for pair in letter.headers if pair[0] in REASON_HEADERS)
        if wrapped and letter.value is None and len({one.recorded.value for one in sources}) > 1:
            return replace(letter, key=key, headers=(*reason, ("ValueOmitted", b"true")))
        # Each part that the sync kept becomes the scenario's again. One that it changed stays changed.
        kept = (wrapped and letter.value is None) or self._keeps_value(letter, sent, wrapped)
        if wrapped:
            headers = tuple(pair for pair in recorded.headers if pair[0] not in REASON_HEADERS) + reason
        else:
            added = [pair for pair in delivered.headers if pair not in recorded.headers]
            headers = tuple(pair for pair in letter.headers if pair not in added)
        return replace(letter, key=key, value=recorded.value if kept else letter.value, headers=headers)

    def _sources_of(self, letter: Message, wrapped: bool) -> list[_Sent]:
        """The messages that it may be about. No position is made up: the checker weighs them for itself."""
        position = tuple(letter.header(name) for name in POSITION)
        if None not in position:
            return [self._at[position]] if position in self._at else []
        self._catch_up()
        if message_id := letter.header(SOURCE_MESSAGE_ID):
            sources = self._index.get(("MessageId", self.namespace.own_id(message_id)), [])
        else:
            sources = self._index.get(("key", letter.key) if letter.key else _meaning(letter.value), [])
        sources = [
            sent
            for sent in sources
            if position[0] in (None, sent.recorded.topic)
            and position[1] in (None, str(sent.recorded.partition))
            and position[2] in (None, str(sent.recorded.offset))
            and letter.key in (None, *self._real_ids(sent))
        ]
        if wrapped and letter.value is None:
            return sources
        return [sent for sent in sources if self._keeps_value(letter, sent, wrapped)] or sources

    def _catch_up(self) -> None:
        """On demand, as a load run has a million messages and most dead letters give their position."""
        unindexed, self._unindexed = self._unindexed, []
        for sent in unindexed:
            message_id = str(read_envelope(sent.recorded.value)[0].get("MessageId"))
            keys = (("key", id) for id in self._real_ids(sent))
            for entry in (("MessageId", message_id), _meaning(sent.delivered.value), *keys):
                self._index.setdefault(entry, []).append(sent)

    def _real_ids(self, sent: _Sent) -> set[bytes | None]:
        """A table may hold the payload's id, where the key was absent or another."""
        id = read_payload(sent.recorded.value).get("Id")
        return {self._real_key(sent), *([] if id is None else [self.namespace.id(str(id)).encode()])}

    def _real_key(self, sent: _Sent) -> bytes | None:
        source = (("SourceTopic", sent.recorded.topic.encode()),)
        return self.codec.letter_key(replace(sent.delivered, headers=source))

    def _keeps_value(self, letter: Message, sent: _Sent, wrapped: bool) -> bool:
        """A library may have parsed the value and written it again. Headers may hold a part of it too."""
        kind, delivered = SOURCE_KIND[sent.recorded.topic], sent.delivered
        again = replace(
            delivered, value=letter.value, headers=delivered.headers if wrapped else letter.headers
        )
        ours, theirs = (self.codec.decode_input(kind, one).value for one in (delivered, again))
        return _meaning(ours) == _meaning(theirs)


def _meaning(value: bytes | None) -> str | None:
    """Equal for JSON that differs only in layout and nulls, and for text that has lost its bad bytes."""
    if (document := read_json(value)) is None:
        return None if value is None else value.decode(errors="replace")
    try:
        return repr(_sorted(document))
    except RecursionError:
        return repr(value)


def _sorted(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    return {name: _sorted(node[name]) for name in sorted(node) if node[name] is not None}
