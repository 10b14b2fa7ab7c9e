"""What the judge keeps of a message, an outgoing event, a dead letter and a row. Times are in milliseconds."""

from typing import Any

from msgspec import Struct, field

from acceptance.audit.plain import plain_event, plain_message
from acceptance.checker.inputs import Oddity, Values, read_event
from scenarios.dumps.letters import original_of
from scenarios.dumps.state import one_spelling
from simulator.core.envelope import read_envelope, ticks_of
from simulator.core.handbooks import SOURCE_KIND, Handbooks, Kind
from simulator.core.history import Payload
from simulator.core.messages import Message
from simulator.core.ticks import TICKS_PER_MILLISECOND, parse_ticks

_LONGEST_WORDS = 300


class Fact(Struct, array_like=True, omit_defaults=True, eq=False, gc=False):
    time: int  # the broker's, or else the envelope's; 0 if neither is known
    ticks: int  # CreatedAt, or LastEventAt; 0 if there is none
    values: Values
    partition: int = -1
    offset: int = -1
    message_id: str | None = None


class Sent(Fact, gc=False):
    """A message of Talent's."""

    region: Values = ()
    problem: str = ""  # why R3 rejects it
    oddities: tuple[Oddity, ...] = ()
    incomplete: bool = False
    uncut_name: str = ""
    spelled: str = ""  # its id, if that is not in the one spelling


class Shown(Fact, gc=False):
    """A state of a record: an outgoing event, or a row as it was at `time`."""

    archived: bool = False
    is_row: bool = False
    forced: bool = False  # an operator's overwrite
    problem: str = ""  # the check that an unreadable event fails


class Letter(Fact, gc=False):
    about: Sent = field(default_factory=lambda: Sent(0, 0, ()))  # its message, as far as the letter tells it
    code: str | None = None
    words: str = ""
    attempts: str | None = None
    has_value: bool = True
    is_placed: bool = False  # its message was read, and can only be that one


class FactReader:
    """Gives each with the id of its record. Fields that the contract lacks are blank."""

    def __init__(self, kind: Kind, handbooks: Handbooks, unjudged: list[str]) -> None:
        self._kind, self._handbooks, self._fields = kind, handbooks, handbooks.stored[kind]
        self._blank = [at for at, name in enumerate(self._fields) if name in unjudged]
        self._pointers = [at for at, name in enumerate(self._fields) if name in ("CountryId", "RegionId")]
        self._has_own = bool(handbooks.own[kind])
        self._is_plain = kind == "city" and not (unjudged or {"city", "region"} & handbooks.declared.keys())
        self._has_regions = "RegionId" not in unjudged

    def _even(self, values: Values) -> Values:
        for at in self._pointers:
            if (id := values[at]) is not None and not (type(id) is str and id.islower()):
                values = (*values[:at], one_spelling(str(id)), *values[at + 1 :])
        if self._blank:
            return tuple(None if at in self._blank else value for at, value in enumerate(values))
        return values

    def sent(self, message: Message) -> tuple[str, Sent]:
        if not (self._is_plain and message.value and message.timestamp):
            return self.parsed(message)
        try:
            body = plain_message(message.key, message.value)
            ticks = parse_ticks(body.created_at)
        except ValueError:
            return self.parsed(message)
        city, region = body.payload, body.payload.region
        if not _are_even(city.id, city.country_id, region and region.id):
            return self.parsed(message)
        values = city.name, city.country_id, region and region.id, city.time_zone
        part = (region.name, city.country_id) if region else ()
        return city.id, Sent(
            message.timestamp, ticks, values, message.partition, message.offset, body.message_id, part
        )

    def parsed(self, message: Message) -> tuple[str, Sent]:
        event = read_event(self._kind, message, self._handbooks)
        ticks, id = event.ticks or 0, event.id or ""
        fact = Sent(
            message.timestamp or max(ticks // TICKS_PER_MILLISECOND, 0),
            ticks,
            event.values and self._even(event.values),
            message.partition,
            message.offset,
            event.message_id,
            (),
            event.problem,
            event.oddities,
            event.incomplete,
            event.uncut_name,
        )
        if event.region and self._has_regions and not event.problem:
            name, _, *own = event.region.values
            fact.region = (name, fact.values[1], *own)
        if not id.islower() and (even := one_spelling(id)) != id:
            fact.spelled, id = id, even
        return id, fact

    def published(self, message: Message) -> tuple[str, Shown]:
        if not (self._is_plain and message.value and message.timestamp) or message.headers:
            return self.parsed_event(message)
        try:
            body = plain_event(message.value)
            ticks = parse_ticks((city := body.payload).last_event_at)
        except ValueError:
            return self.parsed_event(message)
        if not _are_even(city.id, city.country_id, city.region_id):
            return self.parsed_event(message)
        values = city.name, city.country_id, city.region_id, city.time_zone
        return city.id, Shown(
            message.timestamp,
            ticks,
            values,
            message.partition,
            message.offset,
            body.message_id,
            city.is_archived,
        )

    def parsed_event(self, message: Message) -> tuple[str, Shown]:
        body, payload = read_envelope(message.value)
        time = message.timestamp or (ticks_of(body.get("CreatedAt")) or 0) // TICKS_PER_MILLISECOND
        id, fact = self._shown(payload, time)
        if id is None:
            id = (message.key or b"").decode(errors="replace")
            fact.problem = "tombstone" if message.value is None else "not-a-snapshot"
        fact.partition, fact.offset = message.partition, message.offset
        fact.message_id = message_id if type(message_id := body.get("MessageId")) is str else None
        if message.headers:
            fact.forced = message.header("Overruled") is not None
        return one_spelling(id), fact

    def row(self, record: Payload, time: int) -> tuple[str, Shown]:
        fact = self._shown(record, time)[1]
        fact.is_row = True
        return one_spelling(str(record["Id"])), fact

    def _shown(self, payload: Payload, time: int) -> tuple[str | None, Shown]:
        if self._has_own:
            payload = self._handbooks.plain(self._kind, payload)
        ticks, id = ticks_of(payload.get("LastEventAt")), payload.get("Id")
        values: tuple[Any, ...] = tuple(map(payload.get, self._fields))
        try:
            hash(values)
        except TypeError:
            values, id = (None,) * len(values), None
        fact = Shown(time, ticks or 0, self._even(values), -1, -1, None, payload.get("IsArchived") is True)
        return None if ticks is None or id is None else str(id), fact


def _are_even(id: str, country: str, region: object) -> bool:
    """Whether they are in the one spelling for sure."""
    return (ids := f"{id}{country}{region or ''}").lower() == ids


def read_letter(message: Message, readers: dict[Kind, FactReader]) -> tuple[Kind | None, str, Letter]:
    """With the handbook and the id, as far as it tells them."""
    original = original_of(message)
    kind = SOURCE_KIND.get(original.topic)
    id, about = readers[kind or "city"].sent(original)
    about.message_id = about.message_id or message.header("SourceMessageId")
    words = (message.header("ErrorMessage") or "")[:_LONGEST_WORDS]
    letter = Letter(
        message.timestamp or 0, 0, (), message.partition, message.offset, about=about, words=words
    )
    letter.code, letter.attempts = message.header("ErrorCode"), message.header("Attempts")
    letter.has_value = bool(message.value)
    return kind, id, letter
