"""Tries the topic names and the mapping of fields on the messages that are there."""

from collections.abc import Iterable
from difflib import get_close_matches
from functools import partial

from acceptance.doctor.checks import Checks
from simulator.core.envelope import Json, object_in, read_object
from simulator.core.errors import SetupError
from simulator.core.handbooks import (
    COUNTRY_NOT_FOUND,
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
from simulator.target.contract.dead_letters import REASON_HEADERS
from simulator.target.contract.nodes import is_unreadable
from simulator.target.contract.template import UNREADABLE

_NEWEST = 30  # of each partition
_CODES = {INVALID_EVENT, COUNTRY_NOT_FOUND, ISO_CONFLICT, GEO_MISMATCH}


class Samples:
    def __init__(self, checks: Checks, topics: Topics, codec: Codec) -> None:
        self._checks, self._topics, self._codec = checks, topics, codec
        self._existing = list(topics.admin.list_topics(timeout=10).topics)

    def check(self) -> None:
        for kind, topic in SOURCE_TOPIC.items():
            if messages := self._sample(f"topics.incoming.{kind}", self._checks.target.topic(topic)):
                fields = partial(_fields, messages, REQUIRED[kind], INCOMING_FIELDS[kind])
                self._checks.attempt(f"topics.incoming.{kind}", fields)
        for kind, topic in OUT_TOPIC.items():
            if messages := self._sample(f"topics.outgoing.{kind}", self._checks.target.topic(topic)):
                self._checks.attempt(f"topics.outgoing.{kind}", partial(_events, kind, messages))
        names = self._checks.target.letter_topics
        # Of several, those that have had no dead letter yet say nothing.
        used = [name for name in names if name in self._existing and self._newest(name)] or names[:1]
        if letters := [letter for name in used for letter in self._sample("topics.dead_letters", name)]:
            self._checks.attempt("topics.dead_letters", partial(self._letters, letters))

    def _newest(self, name: str) -> list[Message]:
        ends = self._topics.ends([name])
        start = {place: max(0, end - _NEWEST) for place, end in ends.items()}
        return [self._codec.decode(message) for message in self._topics.read(start, ends)]

    def _sample(self, setting: str, name: str) -> list[Message]:
        if name not in self._existing:
            # A sync may create its dead-letter topic when it first needs it.
            near = get_close_matches(name, self._existing, n=1, cutoff=0.8)
            hint = f"; did you mean {near[0]}?" if near else ""
            excused = setting == "topics.dead_letters" and not near
            self._checks.add(
                setting, "untried" if excused else "wrong", f"the broker has no topic {name}{hint}"
            )
            return []
        messages = self._newest(name)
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
    misread = [
        _misread(message.key, document) for message in messages if (document := read_object(message.value))
    ]
    if misread and all(misread):
        raise SetupError(f"no message is as its template says, as in {misread[-1]}: see [messages]")
    envelope = {name for document in documents for name in document}
    if absent := {"MessageId", "CreatedAt", "Payload"} - envelope:
        headers = [name for message in messages for name, _ in message.headers]
        raise SetupError(
            f"no message has {_listed(absent)}; they have the fields {_listed(envelope)} and the headers "
            f"{_listed(headers)}: see [messages], or format.envelope, casing and fields"
        )
    payloads = [payload for document in documents if isinstance(payload := document.get("Payload"), dict)]
    seen = {name for payload in payloads for name in payload}
    unmapped = seen - set(known)
    if absent := set(required) - seen:
        raise SetupError(
            f"no payload has {_listed(absent)}; unmapped fields: {_listed(unmapped)}: "
            "see [messages], or format.casing and [format.fields]"
        )
    if unmapped and (unseen := set(known) - seen):
        return f"read {len(documents)}; never saw {_listed(unseen)}, but saw the unmapped {_listed(unmapped)}"
    return f"read {len(documents)}"


def _misread(key: bytes | None, document: Json) -> str:
    """The first part that its template could not read."""
    if key and key.startswith(UNREADABLE):
        return f"the key {key.removeprefix(UNREADABLE)[:60]!r}"
    parts = document | object_in(document, "Payload")
    wrong = ((name, part) for name, part in parts.items() if is_unreadable(part))
    return next((f"{name}, which is {str(*part.values())[:60]}" for name, part in wrong), "")


def _listed(names: Iterable[str]) -> str:
    return ", ".join(sorted({name.removesuffix(" (unmapped)")[:60] for name in names})[:12]) or "(none)"
