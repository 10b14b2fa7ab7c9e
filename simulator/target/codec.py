"""The default wire format to a target's, and back.

What is broken on one side stays broken on the other: nothing is added, repaired or raised on.
"""

import re
from typing import Any

from msgspec.structs import replace

from simulator.core.envelope import read_json, read_object
from simulator.core.handbooks import (
    DEAD_LETTER_TOPIC,
    ENVELOPE,
    INCOMING_FIELDS,
    OUT_KIND,
    OUTGOING_FIELDS,
    SOURCE_KIND,
    Kind,
)
from simulator.core.messages import Headers, Message
from simulator.target.carrying import UNCARRIED, looks_valid, spellings
from simulator.target.dead_letters import DeadLetterLayout
from simulator.target.documents import is_integer, write_json
from simulator.target.errors import TargetLimit
from simulator.target.names import (
    DEFAULT_LAYOUT,
    Names,
    layout_of,
)
from simulator.target.settings import Layout
from simulator.target.target import Target

_BODY = (*ENVELOPE, "Payload")
_REGION = ("Id", "Name")


class _Direction:
    def __init__(self, target: Target, layout: Layout, fields: dict[Kind, tuple[str, ...]]) -> None:
        self.is_default = layout == DEFAULT_LAYOUT
        self.in_headers = layout.envelope == "headers"
        self.names = Names(layout)
        self.fields = fields
        self.framing = None
        if layout.encoding != "json":
            # The Schema Registry client takes half a second to import.
            from simulator.target.framing import Framing

            self.framing = Framing(target, layout)

    def body(self, kind: Kind, document: dict[str, Any]) -> Any:
        payload = document.get("Payload")
        if isinstance(payload, dict) and "Region" in payload:
            payload = payload | {"Region": self.names.outward(payload["Region"], _REGION)}
        payload = self.names.outward(payload, self.fields[kind])
        if self.in_headers:
            return payload
        return self.names.outward(
            document | {"Payload": payload} if "Payload" in document else document, _BODY
        )

    def headers(self, document: dict[str, Any], given: Headers) -> Headers:
        if not self.in_headers:
            return given
        names = {self.names.theirs[field]: field for field in ENVELOPE}
        envelope = [(name, _header(field, document.get(field))) for name, field in names.items()]
        return (
            *(pair for pair in given if pair[0] not in names),
            *(pair for pair in envelope if pair[1] is not None),
        )

    def read(self, kind: Kind, message: Message) -> tuple[dict[str, Any], Headers] | None:
        body = self.framing.read(message) if self.framing else read_json(message.value)
        if not isinstance(body, dict):
            return None
        headers = message.headers
        if self.in_headers:
            names = {self.names.theirs[field]: field for field in ENVELOPE}
            document: dict[str, Any] = {
                field: text for name, field in names.items() if (text := message.header(name)) is not None
            }
            if re.fullmatch(r"-?[0-9]{1,18}", document.get("ContractVersion", "")):
                document["ContractVersion"] = int(document["ContractVersion"])
            document["Payload"] = body
            headers = tuple(pair for pair in headers if pair[0] not in names)
        else:
            document = self.names.inward(body, _BODY)
        if isinstance(document.get("Payload"), dict):
            payload = document["Payload"] = self.names.inward(document["Payload"], self.fields[kind])
            if "Region" in payload:
                payload["Region"] = self.names.inward(payload["Region"], _REGION)
        return document, headers


def _header(field: str, value: object) -> bytes | None:
    """A header is always text, so a value of the wrong type is left out rather than made to look right."""
    if is_integer(value) and field != "CreatedAt":
        return str(value).encode()
    if isinstance(value, str) and field != "ContractVersion":
        return value.encode(errors="surrogatepass")
    return None


class Codec:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._default_topics = {name: topic for topic, name in target.topics.items()}
        formats = target.settings.format
        self._incoming = _Direction(target, layout_of(formats, "incoming"), INCOMING_FIELDS)
        self._outgoing = _Direction(target, layout_of(formats, "outgoing"), OUTGOING_FIELDS)
        self._event_types = formats.event_types
        self.dead_letters = DeadLetterLayout(target.settings.dead_letters, self._default_topics)
        self.keeps_inputs = self._incoming.is_default

    def __reduce__(self) -> tuple[type["Codec"], tuple[Target]]:
        # A load worker makes its own registry client.
        return Codec, (self._target,)

    def encode(self, message: Message) -> Message:
        """Raises TargetLimit if the target's schema has no room for a valid message."""
        topic, kind = self._target.topic(message.topic), SOURCE_KIND.get(message.topic)
        if self.keeps_inputs or kind is None or (document := read_object(message.value)) is None:
            return message if topic == message.topic else replace(message, topic=topic)
        incoming = self._incoming
        if incoming.framing is None:
            value = write_json(incoming.body(kind, document))
        else:
            forms = (
                incoming.body(kind, form) for form in spellings(kind, document, avro=incoming.framing.is_avro)
            )
            try:
                value = incoming.framing.write(kind, topic, forms)
            except ValueError as error:
                if looks_valid(kind, document):
                    problem = f"the schema of {topic} cannot carry a {kind} that the run needs: {error}"
                    raise TargetLimit(self._target.redact(problem)) from None
                return replace(message, topic=topic, value=UNCARRIED + (message.value or b""))
        return replace(message, topic=topic, value=value, headers=incoming.headers(document, message.headers))

    def decode(self, message: Message) -> Message:
        """A dead letter's own value is left in the target's format. Raises only if the registry is down."""
        topic = self._default_topics.get(message.topic, message.topic)
        named = message if topic == message.topic else replace(message, topic=topic)
        if topic == DEAD_LETTER_TOPIC:
            return self.dead_letters.decode(named)
        kind = OUT_KIND.get(topic) or SOURCE_KIND.get(topic)
        direction = self._outgoing if topic in OUT_KIND else self._incoming
        if kind is None or message.value is None or (direction.is_default and not self._event_types):
            return named
        if (read := direction.read(kind, message)) is None:
            # Left alone, plain JSON from a sync that should frame it would pass for a good event.
            return replace(named, value=b"unreadable: " + message.value) if direction.framing else named
        document, headers = read
        if kind in self._event_types and document.get("EventType") == self._event_types[kind]:
            document["EventType"] = f"{kind}-upserted"
        return replace(named, value=write_json(document), headers=headers)
