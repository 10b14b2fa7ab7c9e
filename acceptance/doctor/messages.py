"""Tries the topic names and the mapping of fields on the messages that are there."""

from collections.abc import Iterable
from difflib import get_close_matches
from functools import partial

from acceptance.doctor.checks import Checks
from simulator.core.envelope import read_object
from simulator.core.errors import SetupError
from simulator.core.handbooks import (
    COUNTRY_NOT_FOUND,
    DEAD_LETTER_TOPIC,
    GEO_MISMATCH,
    INCOMING_FIELDS,
    INVALID_EVENT,
    ISO_CONFLICT,
    OUT_TOPIC,
    OUTGOING_FIELDS,
    REQUIRED,
    SOURCE_TOPIC,
    Kind,
)
from simulator.core.messages import Message
from simulator.live.topics import Topics
from simulator.target import Codec
from simulator.target.dead_letters import REASON_HEADERS

_NEWEST = 30  # of each partition
_CODES = {INVALID_EVENT, COUNTRY_NOT_FOUND, ISO_CONFLICT, GEO_MISMATCH}


class Samples:
    def __init__(self, checks: Checks, topics: Topics, codec: Codec) -> None:
        self._checks, self._topics, self._codec = checks, topics, codec
        self._existing = list(topics.admin.list_topics(timeout=10).topics)

    def check(self) -> None:
        for kind, topic in SOURCE_TOPIC.items():
            if messages := self._sample(f"topics.incoming.{kind}", topic):
                fields = partial(_fields, messages, REQUIRED[kind], INCOMING_FIELDS[kind])
                self._checks.attempt(f"topics.incoming.{kind}", fields)
        for kind, topic in OUT_TOPIC.items():
            if messages := self._sample(f"topics.outgoing.{kind}", topic):
                self._checks.attempt(f"topics.outgoing.{kind}", partial(_events, kind, messages))
        if letters := self._sample("topics.dead_letters", DEAD_LETTER_TOPIC):
            self._checks.attempt("topics.dead_letters", partial(self._letters, letters))

    def _newest(self, topic: str) -> list[Message]:
        ends = self._topics.ends([self._checks.target.topic(topic)])
        start = {place: max(0, end - _NEWEST) for place, end in ends.items()}
        return [self._codec.decode(message) for message in self._topics.read(start, ends)]

    def _sample(self, setting: str, topic: str) -> list[Message]:
        name = self._checks.target.topic(topic)
        if name not in self._existing:
            # A sync may create its dead-letter topic when it first needs it.
            near = get_close_matches(name, self._existing, n=1, cutoff=0.8)
            hint = f"; did you mean {near[0]}?" if near else ""
            excused = topic == DEAD_LETTER_TOPIC and not near
            self._checks.add(
                setting, "untried" if excused else "wrong", f"the broker has no topic {name}{hint}"
            )
            return []
        messages = self._newest(topic)
        if not messages:
            self._checks.add(setting, "untried", f"{name} exists, but has no message to try the mapping on")
        return messages

    def _letters(self, letters: list[Message]) -> str:
        expected = [part for part in REASON_HEADERS if part not in self._codec.dead_letters.lacks]
        if absent := [part for part in expected if all(letter.header(part) is None for letter in letters)]:
            raise SetupError(
                f"no dead letter has {_listed(absent)}; they have the headers "
                f"{_listed(name for letter in letters for name, _ in letter.headers)}: see [dead_letters.fields]"
            )
        codes = {code for letter in letters if (code := letter.header("ErrorCode"))}
        if codes and not codes & _CODES:
            raise SetupError(f"their codes are {_listed(codes)}: name them in [dead_letters.codes]")
        return f"read {len(letters)}" + (
            f"; unmapped codes: {_listed(codes - _CODES)}" if codes - _CODES else ""
        )


def _events(kind: Kind, events: list[Message]) -> str:
    return _fields(events, (*REQUIRED[kind], "IsArchived", "LastEventAt"), OUTGOING_FIELDS[kind])


def _fields(messages: list[Message], required: tuple[str, ...], known: tuple[str, ...]) -> str:
    """One good message shows that the mapping is right. Bad ones among the rest are for a run to judge."""
    documents = [document for message in messages if (document := read_object(message.value)) is not None]
    if not documents:
        raise SetupError(f"none of its {len(messages)} newest messages can be read: see format.encoding")
    envelope = {name for document in documents for name in document}
    if absent := {"MessageId", "CreatedAt", "Payload"} - envelope:
        headers = [name for message in messages for name, _ in message.headers]
        raise SetupError(
            f"no message has {_listed(absent)}; they have the fields {_listed(envelope)} and the headers "
            f"{_listed(headers)}: see format.envelope, format.casing and [format.fields]"
        )
    payloads = [payload for document in documents if isinstance(payload := document.get("Payload"), dict)]
    seen = {name for payload in payloads for name in payload}
    unmapped = seen - set(known)
    if absent := set(required) - seen:
        raise SetupError(
            f"no payload has {_listed(absent)}; unmapped fields: {_listed(unmapped)}: "
            "see format.casing and [format.fields]"
        )
    if unmapped and (unseen := set(known) - seen):
        return f"read {len(documents)}; never saw {_listed(unseen)}, but saw the unmapped {_listed(unmapped)}"
    return f"read {len(documents)}"


def _listed(names: Iterable[str]) -> str:
    return ", ".join(sorted({name.removesuffix(" (unmapped)")[:60] for name in names})[:12]) or "(none)"
