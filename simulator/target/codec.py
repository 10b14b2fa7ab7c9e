"""The default wire format to a target's, and back.

What is broken on one side stays broken on the other: nothing is added, repaired or raised on.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from simulator.core.envelope import SCHEMA_ID_HEADER, Json, object_in, read_json, read_object
from simulator.core.handbooks import (
    DEAD_LETTER_TOPIC,
    OUT_KIND,
    SOURCE_KIND,
    SOURCE_TOPIC,
    Handbooks,
    Kind,
)
from simulator.core.messages import Message
from simulator.target.contract.dead_letters import DeadLetterLayout
from simulator.target.contract.fitting import RIGHT_VERSION, ContractFitter
from simulator.target.contract.template import UNREADABLE, Template
from simulator.target.contract.validity import UNCARRIED, looks_valid, plainest
from simulator.target.documents import is_integer, write_json
from simulator.target.encodings import Encoding, encoding_of
from simulator.target.errors import TargetLimit
from simulator.target.namespace import Namespace
from simulator.target.target import Target


class Codec:
    def __init__(self, target: Target) -> None:
        self.target, self.contract = target, target.contract
        self._handbooks = target.contract.handbooks
        self._carried: set[tuple[Kind, tuple[str, ...]]] = set()  # own fields that were seen to stay null
        self._event_types = target.settings.format.event_types
        self.dead_letters = DeadLetterLayout(target.settings, target.default_topics, target.letter_sources)
        self.keeps_inputs = "incoming" in self.contract.plain
        narrow = any(self.contract.lacks.values())
        self._keeps_events = "outgoing" in self.contract.plain and not (self._event_types or narrow)
        self._keeps_events &= self.contract.ids != "integer"

    @cached_property
    def _incoming(self) -> Encoding | None:
        return encoding_of(self.target, "incoming")

    @cached_property
    def _outgoing(self) -> Encoding | None:
        return encoding_of(self.target, "outgoing")

    def without_encoding(self) -> "Codec":
        """For a dump whose values are JSON already: a tool has decoded them, or their frame is gone."""
        codec = Codec(self.target)
        codec._incoming = codec._outgoing = None
        return codec

    def encode(self, message: Message) -> Message:
        """Raises TargetLimit if the target's schema has no room for a valid message."""
        topic, kind = self.target.topic(message.topic), SOURCE_KIND.get(message.topic)
        named = message if topic == message.topic else replace(message, topic=topic)
        if self.keeps_inputs or kind is None:
            return named
        template = self.contract.incoming[kind]
        if (document := read_object(message.value)) is None:
            return _bare(template, named)
        if kind in self.contract.typed:
            document.setdefault("EventType", f"{kind}-upserted")
        valid = looks_valid(kind, message.key, document, self._handbooks)
        written = _addressed(template, named, document)
        if self._incoming:  # the value gets a frame, and a reader that found this header would not skip it
            headers = tuple(pair for pair in written.headers if pair[0] != SCHEMA_ID_HEADER)
            written = replace(written, headers=headers)
        try:
            written = replace(written, value=self._value(kind, topic, document, valid))
            if valid and self._incoming:
                self._require_nulls(kind, written, object_in(document, "Payload"), self._incoming)
        except ValueError as error:
            if valid:
                problem = f"the schema of {topic} cannot carry a {kind} that the run needs: {error}"
                raise TargetLimit(self.target.redact(problem)) from None
        else:
            if self._is_faithful(kind, written, valid, self._incoming):
                return written
        return _bare(template, replace(named, value=UNCARRIED + (message.value or b"")))

    def _require_nulls(self, kind: Kind, written: Message, payload: Json, encoding: Encoding) -> None:
        """A schema may put its default in place of a null, which the sync would then be blamed for keeping."""
        own = self._handbooks.own[kind]
        nulls = tuple(name for name in own if payload.get(name) is None)
        if nulls and (kind, nulls) not in self._carried:
            arrives = object_in(
                self.contract.incoming[kind].read(encoding.read(kind, written), written), "Payload"
            )
            if filled := [name for name in nulls if own[name].plain(arrives.get(name)) is not None]:
                raise ValueError(
                    f"it has no null for {filled[0]}: set messages.slots.{kind}.{filled[0]}.required = true"
                )
            self._carried.add((kind, nulls))

    def warm_up(self) -> None:
        """Fetch and compile the schemas now, so that the first messages are not late for it."""
        for kind, topic in SOURCE_TOPIC.items() if self._incoming else ():
            with suppress(ValueError):
                self._value(kind, self.target.topic(topic), {}, valid=False)
        _ = self._outgoing

    def spoken(self, messages: Iterable[Message], foreseen: Iterable[Message] = ()) -> Iterator[Message]:
        """Traffic as Talent would send it in this contract, for where no run has to read it back."""
        fit, ids = ContractFitter(self.contract, foreseen).fit, Namespace(self.contract)
        return (self.encode(ids.outward(fit(message))) for message in messages)

    def can_spell(self, message: Message) -> bool:
        """False for what the templates would mend or lose, such as a missing time that is Kafka's own."""
        kind, document = SOURCE_KIND.get(message.topic), read_object(message.value)
        if self.keeps_inputs or kind is None or document is None:
            return True
        template = self.contract.incoming[kind]
        written = replace(
            _addressed(template, message, document), value=write_json(template.value.write(document))
        )
        return self._is_faithful(
            kind, written, looks_valid(kind, message.key, document, self._handbooks), None
        )

    def _is_faithful(self, kind: Kind, written: Message, valid: bool, encoding: Encoding | None) -> bool:
        template = self.contract.incoming[kind]
        if template.timed_by_kafka and written.timestamp is None:
            return False
        if valid:
            return True
        body = encoding.read(kind, written) if encoding else read_json(written.value)
        read_back = read_object(write_json(template.read(body, written))) or {}
        return not looks_valid(kind, template.read_key(written.key), read_back, self._handbooks)

    def _value(self, kind: Kind, topic: str, document: Json, valid: bool) -> bytes:
        write = self.contract.incoming[kind].value.write
        if self._incoming is None:
            return write_json(write(document))
        refusals = []
        for form in _forms(kind, document, self._handbooks, self._incoming.keeps_unknown_fields, valid):
            try:
                return self._incoming.write(kind, topic, write(form), valid=valid)
            except ValueError as refusal:
                refusals.append(refusal)
        raise refusals[self._incoming.keeps_unknown_fields]  # that of the plainest form

    def decode(self, message: Message) -> Message:
        """Raises only if the registry is down."""
        topic = self.target.default_topics.get(message.topic, message.topic)
        if topic == DEAD_LETTER_TOPIC:
            letter = self.dead_letters.decode(message)
            kind = SOURCE_KIND.get(letter.header("SourceTopic") or "")
            value = self.decode_input(kind, letter).value if kind else letter.value
            return replace(letter, key=self.letter_key(letter), value=value)
        named = message if topic == message.topic else replace(message, topic=topic)
        if kind := SOURCE_KIND.get(topic):
            return self.decode_input(kind, named)
        return self._decode_event(kind, named) if (kind := OUT_KIND.get(topic)) else named

    def is_dead_letter(self, message: Message) -> bool:
        return self.target.default_topics.get(message.topic, message.topic) == DEAD_LETTER_TOPIC

    def letter_key(self, letter: Message) -> bytes | None:
        """The id in the key that a dead letter kept. Any source's template may do, if it names none."""
        kind = SOURCE_KIND.get(letter.header("SourceTopic") or "")
        keys = (
            self.contract.incoming[one].read_key(letter.key) for one in ([kind] if kind else SOURCE_TOPIC)
        )
        return next((key for key in keys if key and not key.startswith(UNREADABLE)), letter.key)

    def decode_input(self, kind: Kind, message: Message) -> Message:
        if self.keeps_inputs:
            return message
        message, document = _read(self.contract.incoming[kind], self._incoming, kind, message)
        if document is None:
            return message
        if kind in self.contract.unversioned:
            document["ContractVersion"] = RIGHT_VERSION
        if not self.contract.incoming[kind].keyed_by_id:
            id = object_in(document, "Payload").get("Id")
            message = replace(message, key=id.encode(errors="backslashreplace") if type(id) is str else None)
        return replace(message, value=write_json(document))

    def _decode_event(self, kind: Kind, message: Message) -> Message:
        if self._keeps_events:
            return message
        template = self.contract.outgoing[kind]
        message, document = _read(template, self._outgoing, kind, message)
        if document is None:
            return message
        if kind in self._event_types and document.get("EventType") == self._event_types[kind]:
            document["EventType"] = f"{kind}-upserted"
        if payload := object_in(document, "Payload"):
            payload |= {
                name: str(id) for name, id in payload.items() if name.endswith("Id") and is_integer(id)
            }
            payload |= dict.fromkeys(self.contract.unjudged(kind))
        # What the contract has no place for counts as right.
        unspoken = {
            "MessageId": f"{message.topic}-{message.partition}-{message.offset}",
            "CreatedAt": payload.get("LastEventAt"),
            "ContractVersion": 1,
            "EventType": f"{kind}-upserted",
        }
        document |= {name: value for name, value in unspoken.items() if (name,) not in template.slots}
        return replace(message, value=write_json(document))


def _addressed(template: Template, message: Message, document: Json) -> Message:
    """With all that the template says, but for the value."""
    return replace(
        message,
        key=template.write_key(message.key, document),
        headers=template.write_headers(message.headers, document),
        timestamp=template.write_timestamp(document) if template.timestamp else message.timestamp,
    )


def _bare(template: Template, message: Message) -> Message:
    """A value that is no event still gets the constant headers, without which a library may never see it."""
    given = {name for name, _ in message.headers}
    constants = tuple(pair for pair in template.write_headers((), {}) if pair[0] not in given)
    return replace(message, key=template.write_key(message.key, {}), headers=message.headers + constants)


def _read(template: Template, encoding: Encoding | None, kind: Kind, message: Message) -> tuple[Message, Any]:
    keyed = replace(message, key=template.read_key(message.key))
    if message.value is None:
        return keyed, None
    body = encoding.read(kind, message) if encoding else read_json(message.value)
    if not template.fits(body):
        # Left alone, plain JSON from a sync that should frame it would pass for a good event.
        passes = encoding is not None or isinstance(body, dict)
        return replace(keyed, value=UNREADABLE + message.value) if passes else keyed, None
    return replace(keyed, headers=template.other_headers(message.headers)), template.read(body, message)


def _forms(
    kind: Kind, document: Json, handbooks: Handbooks, as_it_is_too: bool, valid: bool
) -> Iterator[Json]:
    """Documents that mean the same to a sync, for a schema that refuses the first."""
    if as_it_is_too:
        yield document
    yield (plain := plainest(kind, document, handbooks))
    if as_it_is_too and valid:
        payload = plain["Payload"]
        yield plain | {"Payload": dict.fromkeys(handbooks.incoming[kind]) | payload}
        if re.fullmatch("[0-9]{1,3}", numeric := str(payload.get("Numeric", "")).strip()):
            yield plain | {"Payload": payload | {"Numeric": int(numeric)}}
