"""Gives a run ids that its sync can take, apart from all else on a shared one, and maps them back."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple, Self
from uuid import UUID, uuid4, uuid5

from msgspec.structs import replace

from simulator.core.envelope import Json, object_in, read_object
from simulator.core.handbooks import DEFAULT_HANDBOOKS, OUT_KIND, SOURCE_KIND, Kind
from simulator.core.history import Payload
from simulator.core.messages import Message
from simulator.target.codes import ChosenCodes, Codes, HeldCodes
from simulator.target.contract.contract import Contract
from simulator.target.contract.validity import UNSTORABLE
from simulator.target.documents import is_integer, write_json
from simulator.target.settings import IdStyle

_LONGEST_ID = 256
_ALL_ZERO = re.compile("[-{}]*0[-0{}]*")
_REFERENCES = ("Id", "CountryId", "RegionId")
_UUID = "-".join(f"[0-9a-f]{{{length}}}" for length in (8, 4, 4, 4, 12))
_HALF = 2**30  # of the integers that a contract allows
_FITS: dict[IdStyle | None, Callable[[str], object]] = {
    "text": bool,
    "uuid": re.compile(_UUID).fullmatch,
    "integer": lambda id: re.fullmatch("[1-9][0-9]{0,9}", id) and int(id) < 2 * _HALF,
    None: re.compile(f"[0-9]+|{_UUID}", re.I).fullmatch,
}


class Namespace:
    """For a sync that serves one run alone: an id stands for itself, if the contract can spell it.

    Processes that send at once each take a `shard`, as (its number, how many), and so choose apart.
    """

    def __init__(self, contract: Contract | None = None, shard: tuple[int, int] = (0, 1)) -> None:
        self._styles = (contract.ids, contract.message_ids) if contract else ("text", "text")
        self._shard, self._run = shard, UUID(int=0)
        self._left_alone: set[str] | None = None
        self._own: dict[str, str] = {}
        self.forgetful = False  # of MessageIds, which a long run's sender has no room for

    @property
    def translates(self) -> bool:
        return any(map(self._changes, self._styles))

    def send_words_as_uuids(self, but_for: Iterable[Message]) -> None:
        """Where the contract does not say what its ids are. Those of these messages stay, in any message."""
        self._left_alone = set()
        for message in but_for if None in self._styles else ():
            document = read_object(message.value) or {}
            self._left_alone |= {str(node[field]) for node, field in _id_fields(document)}
            self._left_alone.add(_text(message.key or b""))

    def id(self, own: str) -> str:
        return self._real(own, self._styles[0])

    def message_id(self, own: str) -> str:
        if _ALL_ZERO.fullmatch(own):
            return "0" if self._styles[1] == "integer" else own
        real = self._real(own, self._styles[1])
        if self.forgetful and self._styles[1] != "integer":  # numbers must be kept apart
            self._own.pop(real, None)
        return real

    def own_id(self, real: str) -> str | None:
        """The scenario's name for an id or MessageId; None if it is not this run's."""
        return self._own.get(real, real)

    def real_ids(self) -> list[str] | None:
        """Every id that the run has used; None if all are its own."""
        return None

    def outward(self, message: Message) -> Message:
        if not self.translates:
            return message
        key = message.key and self.id(_text(message.key)).encode(errors="surrogateescape")
        kind, document = SOURCE_KIND.get(message.topic), read_object(message.value)
        changed = kind and document and self._swap(kind, document)
        return replace(message, key=key, value=write_json(document) if changed else message.value)

    def own_event(self, event: Message) -> Message | None:
        """An event is the run's if its key or its payload says so: either may be the sync's mistake."""
        if not self._own and self.real_ids() is None:
            return event
        own_key = self.own_id(_text(event.key or b""))
        key = event.key and (event.key if own_key is None else own_key.encode(errors="surrogateescape"))
        kind, document = OUT_KIND.get(event.topic), read_object(event.value) or {}
        payload = document.get("Payload")
        if kind is None or not isinstance(payload, dict):
            return None if own_key is None else replace(event, key=key)
        if own_key is None and self.own_id(str(payload.get("Id"))) is None:
            return None
        document["Payload"] = self.own_record(kind, payload)
        if (message_id := self._own.get(str(document.get("MessageId")))) is not None:
            document["MessageId"] = message_id
        return replace(event, key=key, value=write_json(document))

    def own_record(self, kind: Kind, record: Payload) -> Payload:
        return record | {
            name: self._own.get(str(record[name]), record[name]) for name in _REFERENCES if name in record
        }

    def _swap(self, kind: Kind, document: Json) -> bool:
        """Whether anything changed."""
        changed = False
        for node, field in _id_fields(document):
            own = str(node[field])
            if (real := self.message_id(own) if field == "MessageId" else self.id(own)) != own:
                node[field], changed = real, True
        return changed

    def _changes(self, style: IdStyle | None) -> bool:
        return style != "text" and (style is not None or self._left_alone is not None)

    def _keeps(self, own: str, style: IdStyle | None) -> bool:
        if not self._changes(style) or (style is None and own in (self._left_alone or ())):
            return True
        # Digits are noted too, so that no word is given the same ones.
        return bool(_FITS[style](own)) and (style != "integer" or self._own.setdefault(own, own) == own)

    def _real(self, own: str, style: IdStyle | None) -> str:
        """An id that no sync should accept stays as it is."""
        if not own.strip() or len(own) > _LONGEST_ID or UNSTORABLE.search(own) or self._keeps(own, style):
            return own
        digest = uuid5(self._run, own)
        if style != "integer":
            real = str(UUID(bytes=digest.bytes, version=4))
            self._own[real] = own
            return real
        number = self._number(own, digest.int)
        while self._own.setdefault(str(number), own) != own:
            number += self._shard[1]
        return str(number)

    def _number(self, own: str, digest: int) -> int:
        """Well below 2^30, which leaves room to step past those that are taken."""
        shard, shards = self._shard
        return (1 + digest % (_HALF * 7 // 8 // shards)) * shards + shard


class RunChoices(NamedTuple):
    """As plain data, for another process that sends in the same run."""

    run: UUID
    own_ids: dict[str, str]
    codes: ChosenCodes


class RunNamespace(Namespace):
    """For a shared sync. `any_code` is for the harness's own servers, where no real record wants a code."""

    def __init__(
        self, held_codes: HeldCodes, contract: Contract | None = None, *, any_code: bool = False
    ) -> None:
        super().__init__(contract)
        self._run = uuid4()
        self._handbooks = contract.handbooks if contract else DEFAULT_HANDBOOKS
        self._codes = Codes(held_codes, self._handbooks, any_code=any_code)
        self._record_ids: set[str] = set()

    def choices(self) -> RunChoices:
        return RunChoices(self._run, dict(self._own), self._codes.chosen())

    @classmethod
    def resumed(cls, choices: RunChoices, contract: Contract) -> Self:
        namespace = cls(set(), contract)
        namespace._run, namespace._own = choices.run, dict(choices.own_ids)
        namespace._codes = Codes.resumed(choices.codes, contract.handbooks)
        return namespace

    def send_words_as_uuids(self, but_for: Iterable[Message]) -> None:
        """Every id is replaced anyway."""

    def id(self, own: str) -> str:
        if (real := super().id(own)) != own:
            self._record_ids.add(real)
        return real

    def own_id(self, real: str) -> str | None:
        return self._own.get(real)

    def real_ids(self) -> list[str]:
        return list(self._record_ids)

    def own_record(self, kind: Kind, record: Payload) -> Payload:
        codes = {
            name: self._codes.inward(kind, name, record[name])
            for name in self._handbooks.codes[kind]
            if name in record
        }
        return super().own_record(kind, record) | codes

    def _swap(self, kind: Kind, document: Json) -> bool:
        super()._swap(kind, document)
        payload = object_in(document, "Payload")
        for field in self._handbooks.codes[kind]:
            if field in payload:
                payload[field] = self._codes.outward(kind, field, payload[field])
        return True

    def _changes(self, style: IdStyle | None) -> bool:
        return True

    def _keeps(self, own: str, style: IdStyle | None) -> bool:
        return False

    def _number(self, own: str, digest: int) -> int:
        """In the upper half, clear of real serial numbers. Digits only shift, so all workers of a load agree."""
        number = int(own) + self._run.int if _FITS["integer"](own) else digest
        return _HALF + number % (_HALF * 15 // 16)


def _id_fields(document: Json) -> list[tuple[Json, str]]:
    payload = object_in(document, "Payload")
    places = (
        (document, "MessageId"),
        (payload, "Id"),
        (payload, "CountryId"),
        (object_in(payload, "Region"), "Id"),
    )
    return [
        (node, field)
        for node, field in places
        if isinstance(node.get(field), str) or is_integer(node.get(field))
    ]


def _text(key: bytes) -> str:
    return key.decode(errors="surrogateescape")
