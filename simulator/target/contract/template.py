"""One handbook's message in one direction: its key, timestamp, headers and value."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from simulator.core.envelope import Json, object_in
from simulator.core.messages import Headers, Message
from simulator.target.contract.nodes import (
    Found,
    List,
    Path,
    Quoted,
    Slot,
    TemplateNode,
    Text,
    is_unreadable,
    value_at,
)
from simulator.target.contract.spellings import spelling_named

ID: Path = ("Payload", "Id")
UNREADABLE = b"unreadable: "


@dataclass(frozen=True)
class Template:
    key: Text
    timestamp: Slot | None
    headers: dict[str, Text]
    value: TemplateNode

    @cached_property
    def slots(self) -> dict[Path, Slot]:
        """Each field's slot that is read: in the value, else a header, else the key or the timestamp."""
        first: dict[Path, Slot] = {}
        for slot in self.all_slots():
            first.setdefault(slot.path, slot)
        return first

    def all_slots(self) -> Iterator[Slot]:
        for node in (self.value, *self.headers.values(), self.key, self.timestamp):
            yield from node.slots if node else ()

    def write_key(self, key: bytes | None, document: Json) -> bytes | None:
        """From the message's own key, so that a wrong one stays wrong."""
        if self._plain_key and (key or ID not in self._only_in_key):
            return key
        if key:
            payload = object_in(document, "Payload") | {"Id": key.decode(errors="surrogateescape")}
            document = document | {"Payload": payload}
        elif self.keyed_by_id and ID not in self._only_in_key:
            return key
        return self.key.write_bytes(document) or None

    def read_key(self, key: bytes | None) -> bytes | None:
        """The id that it holds."""
        if not key or self._plain_key:
            return key
        id = dict(self.key.read_bytes(key)).get(ID)
        if is_unreadable(id):
            return UNREADABLE + key
        return id.encode(errors="backslashreplace") if isinstance(id, str) else None

    def write_headers(self, given: Headers, document: Json) -> Headers:
        written = ((name, text.write_bytes(document)) for name, text in self.headers.items())
        return self.other_headers(given) + tuple(pair for pair in written if pair[1] is not None)

    def other_headers(self, headers: Headers) -> Headers:
        return tuple(pair for pair in headers if pair[0] not in self.headers)

    def write_timestamp(self, document: Json) -> int | None:
        """None also for a time that Kafka cannot hold."""
        written = self.timestamp and self.timestamp.write(document)
        is_time = isinstance(written, int) and isinstance(value_at(document, ("CreatedAt",)), str)
        return written if is_time and written and written > 0 else None

    def fits(self, body: Any) -> bool:
        """Whether it is an object, a list or a string, as the template is."""
        sort = (
            list
            if isinstance(self.value, List)
            else str
            if isinstance(self.value, Quoted | Text | Slot)
            else dict
        )
        return isinstance(body, sort)

    def read(self, body: Any, message: Message) -> Json:
        """The document in the default wire format."""
        document: Json = {}
        for path, value in self._found(body, message):
            for name in reversed(path):
                value = {name: value}
            document = _merged(document, value)
        payload = object_in(document, "Payload")
        if (region := object_in(payload, "Region")) and all(part is None for part in region.values()):
            payload["Region"] = None
        return document

    def _found(self, body: Any, message: Message) -> Found:
        yield from self.value.read(body)
        for name, raw in reversed(message.headers):
            if raw is not None and name in self.headers:
                yield from self.headers[name].read_bytes(raw)
        # Nearly every message has these two, so they never make up for a field that is missing elsewhere.
        if message.key and self._only_in_key:
            yield from (found for found in self.key.read_bytes(message.key) if found[0] in self._only_in_key)
        if self.timestamp and message.timestamp and self.timed_by_kafka:
            yield from self.timestamp.read(message.timestamp)

    @cached_property
    def timed_by_kafka(self) -> bool:
        """The record's timestamp is the only place of a time."""
        return self.timestamp is not None and self.slots[self.timestamp.path] is self.timestamp

    @cached_property
    def _only_in_key(self) -> set[Path]:
        return {slot.path for slot in self.key.slots if self.slots[slot.path] is slot}

    @cached_property
    def keyed_by_id(self) -> bool:
        return any(slot.path == ID for slot in self.key.slots)

    @cached_property
    def _plain_key(self) -> bool:
        return self.key.parts == (Slot(ID, "id", spelling_named(None, "id")),)


def _merged(first: Any, second: Any) -> Any:
    """What was read first stands, unless it is null."""
    if type(first) is dict and type(second) is dict and not is_unreadable(first):
        return first | {name: _merged(first.get(name), item) for name, item in second.items()}
    return second if first is None else first
