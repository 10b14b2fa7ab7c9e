"""Traffic cut down to what a contract can spell, and given what it adds or requires.

A history holds the result, so it is judged as sent.
"""

from collections.abc import Container, Iterable
from itertools import permutations, product
from string import ascii_uppercase, digits
from uuid import UUID, uuid5
from zlib import crc32

from msgspec.structs import replace

from simulator.core.envelope import Json, object_in, read_envelope, read_object, ticks_of
from simulator.core.handbooks import HANDBOOKS, ISO_FIELDS, KINDS, ONE_OF, SOURCE_KIND, Field, Kind
from simulator.core.messages import Message
from simulator.core.ticks import TICKS_PER_SECOND, format_ticks
from simulator.core.words import fold
from simulator.target.contract.contract import Contract
from simulator.target.contract.filling import filled, main_code
from simulator.target.documents import write_json
from simulator.target.errors import TargetLimit

RIGHT_VERSION = 2
_REQUIRED_TEXT = {"TimeZone": "Etc/UTC", "Symbol": "¤"}


class ContractFitter:
    """Given all the messages beforehand, it spreads their times. Otherwise it can only cut them."""

    def __init__(self, contract: Contract, messages: Iterable[Message] = ()) -> None:
        self._contract, self._handbooks = contract, contract.handbooks
        cuts = contract.step > 1 or contract.unversioned or any(contract.lacks.values())
        self.is_idle = not (cuts or self._handbooks.declared)
        self.reasons: dict[str, None] = {}  # what the contract has not, of all that the messages had
        self.stood_in: set[tuple[Kind, str]] = set()  # records that were given a code for one that is lacking
        self.given: dict[Kind, set[str]] = {kind: set() for kind in KINDS}  # the fields that any message has
        self._stand_ins: dict[
            tuple[Kind, str, str], str
        ] = {}  # by the field and the code that they stand for
        self._taken: set[tuple[Kind, str, str]] = set()
        times = set()
        for message in () if self.is_idle else messages:
            if kind := SOURCE_KIND.get(message.topic):
                body, payload = read_envelope(message.value, lenient=True)
                times.add(ticks_of(body.get("CreatedAt")))
                self.given[kind].update(self._respelled(kind, payload))
                self._take(kind, payload)
        self._spread = _spread(sorted(ticks for ticks in times if ticks is not None), contract.step)

    def prefer_codes(self, kind: Kind, records: Iterable[Json]) -> None:
        """A code of one of these is then stood in for by that record's other code, and not by a free one."""
        for record in records:
            for one, other in permutations(ISO_FIELDS[kind], 2):
                self._stand_ins[kind, other, record[one].upper()] = record[other]

    def time(self, text: str) -> str:
        if (ticks := ticks_of(text)) is None:
            return text
        moved = self._spread.get(ticks, ticks - ticks % self._contract.step)
        if moved == ticks:
            return text
        self.reasons[f"no times closer than {self._contract.step / TICKS_PER_SECOND:g} s"] = None
        try:
            return format_ticks(moved)
        except ValueError:  # nothing is later than the end of the calendar
            return format_ticks(ticks - ticks % self._contract.step)

    def fit(self, message: Message, unfilled: Container[str] = ()) -> Message:
        kind = SOURCE_KIND.get(message.topic)
        if self.is_idle or kind is None or (given := read_object(message.value)) is None:
            return message
        document = dict(given)
        if isinstance(given.get("CreatedAt"), str):
            document["CreatedAt"] = self.time(given["CreatedAt"])
        if kind in self._contract.unversioned and given.get("ContractVersion") != RIGHT_VERSION:
            document["ContractVersion"] = RIGHT_VERSION
            self.reasons["no ContractVersion"] = None
        if payload := object_in(given, "Payload"):
            payload = self._payload(kind, payload)
            if self._handbooks.declared:
                moment = (ticks_of(document.get("CreatedAt")) or 0) // self._contract.step
                payload = self._completed(kind, payload, moment, unfilled)
            document["Payload"] = payload
        return message if document == given else replace(message, value=write_json(document))

    def _payload(self, kind: Kind, given: Json) -> Json:
        lacks = self._contract.lacks[kind]
        payload = {field: value for field, value in given.items() if field not in lacks}
        for field in lacks:
            if (value := given.get(field)) is None:
                continue
            self.reasons[f"no {field} for a {kind}"] = None
            if field in ONE_OF[kind] and not any(map(payload.get, ONE_OF[kind])):
                other = next(one for one in HANDBOOKS[kind] if one.need == "one of" and one.name not in lacks)
                payload[other.name] = self._stand_in(kind, other, {field: value})
                self.stood_in.add((kind, str(given.get("Id"))))
        return payload

    def _respelled(self, kind: Kind, payload: Json) -> Json:
        """A scenario may write `native_title` for the slot `NativeTitle`."""
        own = {fold(name): name for name in self._handbooks.own[kind]}
        return {own.get(fold(name), name): value for name, value in payload.items()}

    def _completed(self, kind: Kind, given: Json, moment: int, unfilled: Container[str]) -> Json:
        payload = self._respelled(kind, given)
        self._take(kind, payload)
        for field in self._handbooks.declared.get(kind, ()):
            is_empty = (value := payload.get(field.name)) is None or not str(value).strip()
            if is_empty and not field.own and field.name not in unfilled:
                payload[field.name] = self._required(kind, field, payload)
                self.reasons[f"no {kind} without {field.name}"] = None
        if region := object_in(payload, "Region"):
            payload["Region"] = filled(self._handbooks, "region", self._respelled("region", region), 0, ())
        return filled(self._handbooks, kind, payload, moment, unfilled)

    def _required(self, kind: Kind, field: Field, payload: Json) -> object:
        if field.shape == "region":  # one for each country, so that it never changes its country
            return {"Id": str(uuid5(UUID(int=0), ascii(payload.get("CountryId")))), "Name": "Other region"}
        return self._stand_in(kind, field, payload) if field.length else _REQUIRED_TEXT[field.name]

    def _take(self, kind: Kind, payload: Json) -> None:
        for field in HANDBOOKS[kind]:
            if field.length:
                self._taken.add(
                    (kind, field.name, str(payload.get(field.name)).strip().upper().zfill(field.length))
                )

    def _stand_in(self, kind: Kind, field: Field, payload: Json) -> str | None:
        """A code for a record that needs one. Equal codes get equal stand-ins, so the same records clash."""
        if (main := main_code(kind, payload)) is None:
            return None
        if (key := (kind, field.name, main)) not in self._stand_ins:
            codes = map(
                "".join, product(digits if field.shape == "digits" else ascii_uppercase, repeat=field.length)
            )
            if not (
                free := [code for code in codes if (*key[:2], code) not in self._taken and code.strip("0")]
            ):
                raise TargetLimit(f"the run has more {kind} records than there are codes for {field.name}")
            chosen = free[crc32(main.lower().encode()) % len(free)]
            self._stand_ins[key] = chosen.lower() if field.shape == "lower" else chosen
            self._taken.add((*key[:2], chosen))
        return self._stand_ins[key]


def _spread(times: list[int], step: int) -> dict[int, int]:
    """Each time on a tick of the clock, and later than the one before it."""
    spread: dict[int, int] = {}
    for earlier, ticks in zip([None, *times], times, strict=False):
        cut = ticks - ticks % step
        spread[ticks] = cut if earlier is None else max(cut, spread[earlier] + step)
    return spread
