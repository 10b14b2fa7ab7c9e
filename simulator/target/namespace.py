"""Keeps a run apart from all else on a shared sync, and maps what comes back to the scenario's names."""

import re
from typing import Any
from uuid import UUID, uuid4, uuid5

from msgspec.structs import replace

from simulator.core.envelope import read_object
from simulator.core.handbooks import ISO_FIELDS, OUT_KIND, SOURCE_KIND, Kind
from simulator.core.history import Payload
from simulator.core.messages import Message
from simulator.target.codes import Codes, HeldCodes
from simulator.target.documents import is_integer, write_json

_LONGEST_ID = 256
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_ALL_ZERO = re.compile(r"[{(]?0[0-]*[)}]?")
_REFERENCES = ("Id", "CountryId", "RegionId")


class Namespace:
    """For a sync that serves one run alone: every name stands for itself."""

    def id(self, own: str) -> str:
        return own

    def message_id(self, own: str) -> str:
        return own

    def own_id(self, real: str) -> str | None:
        """The scenario's name for an id or MessageId; None if it is not this run's."""
        return real

    def real_ids(self) -> list[str] | None:
        """Every id that the run has used; None if all are its own."""
        return None

    def outward(self, message: Message) -> Message:
        return message

    def own_event(self, event: Message) -> Message | None:
        return event

    def own_record(self, kind: Kind, record: Payload) -> Payload:
        return record


class RunNamespace(Namespace):
    """`any_code` is for the harness's own servers, where no real record will ever want a code."""

    def __init__(self, held_codes: HeldCodes, *, any_code: bool = False) -> None:
        self._run = uuid4()
        self._codes = Codes(held_codes, any_code=any_code)
        self._own: dict[str, str] = {}
        self._record_ids: set[str] = set()

    def id(self, own: str) -> str:
        if (real := self._unique(own)) != own:
            self._record_ids.add(real)
        return real

    def message_id(self, own: str) -> str:
        return own if _ALL_ZERO.fullmatch(own) else self._unique(own)

    def own_id(self, real: str) -> str | None:
        return self._own.get(real)

    def real_ids(self) -> list[str]:
        return list(self._record_ids)

    def outward(self, message: Message) -> Message:
        key = message.key and self.id(_text(message.key)).encode(errors="surrogateescape")
        kind, document = SOURCE_KIND.get(message.topic), read_object(message.value)
        if kind is None or document is None:
            return replace(message, key=key)
        if _is_id(document.get("MessageId")):
            document["MessageId"] = self.message_id(str(document["MessageId"]))
        if isinstance(payload := document.get("Payload"), dict):
            region = payload.get("Region")
            for node, field in ((payload, "Id"), (payload, "CountryId"), (region, "Id")):
                if isinstance(node, dict) and _is_id(node.get(field)):
                    node[field] = self.id(str(node[field]))
            for field in ISO_FIELDS[kind]:
                if field in payload:
                    payload[field] = self._codes.outward(kind, field, payload[field])
        return replace(message, key=key, value=write_json(document))

    def own_event(self, event: Message) -> Message | None:
        """An event is the run's if its key or its payload says so: either may be the sync's mistake."""
        own_key = self.own_id(_text(event.key or b""))
        key = event.key if own_key is None else own_key.encode()
        kind, document = OUT_KIND.get(event.topic), read_object(event.value) or {}
        payload = document.get("Payload")
        if kind is None or not isinstance(payload, dict):
            return None if own_key is None else replace(event, key=key)
        if own_key is None and self.own_id(str(payload.get("Id"))) is None:
            return None
        document["Payload"] = self.own_record(kind, payload)
        if (message_id := self.own_id(str(document.get("MessageId")))) is not None:
            document["MessageId"] = message_id
        return replace(event, key=key, value=write_json(document))

    def own_record(self, kind: Kind, record: Payload) -> Payload:
        ids = {
            field: self._own.get(str(record[field]), record[field])
            for field in _REFERENCES
            if field in record
        }
        codes = {
            field: self._codes.inward(kind, field, record[field])
            for field in ISO_FIELDS[kind]
            if field in record
        }
        return record | ids | codes

    def _unique(self, own: str) -> str:
        """An id that no sync should accept stays as it is."""
        if not own.strip() or len(own) > _LONGEST_ID or _UNSTORABLE.search(own):
            return own
        real = str(UUID(bytes=uuid5(self._run, own).bytes, version=4))
        self._own[real] = own
        return real


def _text(key: bytes) -> str:
    return key.decode(errors="surrogateescape")


def _is_id(value: Any) -> bool:
    return isinstance(value, str) or is_integer(value)
