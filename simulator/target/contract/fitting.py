"""Traffic cut down to what a contract can spell. A history holds the result, so it is judged as sent."""

from collections.abc import Iterable
from itertools import permutations, product
from string import ascii_lowercase
from zlib import crc32

from msgspec.structs import replace

from simulator.core.envelope import Json, object_in, read_envelope, read_object, ticks_of
from simulator.core.handbooks import HANDBOOKS, ONE_OF, SOURCE_KIND, Kind
from simulator.core.messages import Message
from simulator.core.ticks import TICKS_PER_SECOND, format_ticks
from simulator.target.contract.contract import Contract
from simulator.target.documents import write_json
from simulator.target.errors import TargetLimit

RIGHT_VERSION = 2


class ContractFitter:
    """Given all the messages beforehand, it spreads their times. Otherwise it can only cut them."""

    def __init__(self, contract: Contract, messages: Iterable[Message] = ()) -> None:
        self._contract = contract
        self.is_idle = not (contract.step > 1 or contract.unversioned or any(contract.lacks.values()))
        self.reasons: dict[str, None] = {}  # what the contract has not, of all that the messages had
        self.stood_in: set[tuple[Kind, str]] = set()  # records that were given a code for one that is lacking
        self._stand_ins: dict[tuple[Kind, str], str] = {}
        self._taken: set[str] = set()
        times = set()
        for message in () if self.is_idle else messages:
            if kind := SOURCE_KIND.get(message.topic):
                body, payload = read_envelope(message.value, lenient=True)
                times.add(ticks_of(body.get("CreatedAt")))
                self._taken |= {str(payload.get(field)).strip().lower() for field in ONE_OF[kind]}
        self._spread = _spread(sorted(ticks for ticks in times if ticks is not None), contract.step)

    def prefer_codes(self, kind: Kind, records: Iterable[Json]) -> None:
        """A code of one of these is then stood in for by that record's other code, and not by a free one."""
        for record in records:
            for one, other in permutations(ONE_OF[kind], 2):
                self._stand_ins[kind, record[one]] = record[other]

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

    def fit(self, message: Message) -> Message:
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
            document["Payload"] = self._payload(kind, payload)
        return message if document == given else replace(message, value=write_json(document))

    def _payload(self, kind: Kind, given: Json) -> Json:
        lacks = self._contract.lacks[kind]
        payload = {field: value for field, value in given.items() if field not in lacks}
        for field in lacks:
            if (value := given.get(field)) is None:
                continue
            self.reasons[f"no {field} for a {kind}"] = None
            if field in ONE_OF[kind] and not any(map(payload.get, ONE_OF[kind])):
                other = next(name for name in ONE_OF[kind] if name not in lacks)
                payload[other] = self._stand_in(kind, field, other, value)
                self.stood_in.add((kind, str(given.get("Id"))))
        return payload

    def _stand_in(self, kind: Kind, lacking: str, other: str, code: object) -> object:
        """A language needs some code. Equal codes get equal stand-ins, so the same records clash."""
        lengths = {field.name: field.length for field in HANDBOOKS[kind]}
        text = code.strip().lower() if isinstance(code, str) else ""
        if not (len(text) == lengths[lacking] and text.isascii() and text.isalpha()):
            return None
        if (kind, text) not in self._stand_ins:
            codes = map("".join, product(ascii_lowercase, repeat=lengths[other]))
            if not (free := [code for code in codes if code not in self._taken]):
                raise TargetLimit(f"the run has more {kind} records than there are codes for {other}")
            self._stand_ins[kind, text] = chosen = free[crc32(text.encode()) % len(free)]
            self._taken.add(chosen)
        return self._stand_ins[kind, text]


def _spread(times: list[int], step: int) -> dict[int, int]:
    """Each time on a tick of the clock, and later than the one before it."""
    spread: dict[int, int] = {}
    for earlier, ticks in zip([None, *times], times, strict=False):
        cut = ticks - ticks % step
        spread[ticks] = cut if earlier is None else max(cut, spread[earlier] + step)
    return spread
