"""Tries a contract on real messages, part by part: the key, each field and each header.

A topic may hold broken messages, and those are for a run to judge. So a part is wrong only if it is wrong in every
message that has it.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from acceptance.engine.schemas import event_problems
from simulator.core.envelope import SCHEMA_ID_HEADER, Json, object_in, read_json, read_object, ticks_of
from simulator.core.errors import SetupError
from simulator.core.handbooks import (
    COUNTRY_NOT_FOUND,
    GEO_MISMATCH,
    INVALID_EVENT,
    ISO_CONFLICT,
    OUT_KIND,
    REQUIRED,
    SOURCE_KIND,
    Handbooks,
    Kind,
)
from simulator.core.messages import Message
from simulator.core.ticks import parse_ticks
from simulator.target import Codec
from simulator.target.contract.dead_letters import REASON_HEADERS
from simulator.target.contract.nodes import is_unreadable, value_at
from simulator.target.contract.template import UNREADABLE
from simulator.target.contract.validity import TEXT_OR_NUMBER, UNSTORABLE, looks_valid
from simulator.target.documents import is_integer

Trials = Iterator[tuple[str, str]]  # a part, and what is wrong with it, if anything

_CODES = {INVALID_EVENT, COUNTRY_NOT_FOUND, ISO_CONFLICT, GEO_MISMATCH}
# A count in the wrong unit falls outside these.
_LIKELY_TIMES = range(parse_ticks("1980-01-01T00:00:00Z"), parse_ticks("3000-01-01T00:00:00Z"))
_TIMES = ("CreatedAt", "LastEventAt")
_WAY = "see [messages], which `synclab init` drafts"


class Mapping:
    def __init__(self, codec: Codec) -> None:
        self.codec, self._handbooks = codec, codec.contract.handbooks

    def tried_on(self, messages: Sequence[Message]) -> str:
        """They are of one topic, as the broker has them. Raises SetupError."""
        decoded = [self.codec.decode(message) for message in messages]
        if self.codec.is_dead_letter(messages[0]):
            return self._letters(messages, decoded)
        read = [
            (raw, one, document)
            for raw, one in zip(messages, decoded, strict=True)
            if (document := read_object(one.value)) is not None
        ]
        if not read:
            raise SetupError(f"none of its {len(messages)} newest messages can be read: see format.encoding")
        documents = [document for _, _, document in read]
        if kind := SOURCE_KIND.get(decoded[0].topic):
            remark = _names(decoded, documents, REQUIRED[kind], self._handbooks.incoming[kind])
            require(trial for one in read for trial in self._input(kind, *one))
        else:
            kind = OUT_KIND[decoded[0].topic]
            remark = _names(
                decoded,
                documents,
                (*REQUIRED[kind], "IsArchived", "LastEventAt"),
                self._handbooks.outgoing[kind],
            )
            require(trial for _, event, document in read for trial in self._event(kind, event, document))
        return f"read {len(read)}{remark}"

    def unsent_headers(self, kind: Kind, messages: Sequence[Message]) -> set[str]:
        """Those that all of Talent's messages have alike, and a run's would lack."""
        alike = set.intersection(*(set(message.headers) for message in messages))
        return {name for name, _ in alike} - {*self.codec.contract.incoming[kind].headers, SCHEMA_ID_HEADER}

    def _input(self, kind: Kind, raw: Message, message: Message, document: Json) -> Trials:
        yield from _parts(kind, message.key, document, self._handbooks)
        if not looks_valid(kind, message.key, document, self._handbooks):
            return
        # A run must also write as Talent does. It has ids and codes as text.
        theirs = read_json(raw.value)
        ours = self.codec.contract.incoming[kind].value.write(_as_a_run_has_it(document))
        for path, real, sent in _pairs(theirs, ours, ""):
            differs = is_integer(real) != is_integer(sent) and not str(real)[10:].isdigit()
            spelling = "number" if is_integer(real) else "text"
            problem = f"{path} is {_shown(real)}, but a run would send {_shown(sent)} (spell it :{spelling})"
            yield f"type of {path}", problem if differs else ""

    def _event(self, kind: Kind, event: Message, document: Json) -> Trials:
        parts = dict(_parts(kind, event.key or b"(none)", document, self._handbooks))
        for problem, binding in event_problems(kind, event):
            where, _, what = problem.partition(": ")
            name = where.removeprefix("Payload.")
            if not parts.get(name):
                hint = " (spell it :number)" if re.match(r"\d+ is not of type", what) else ""
                parts[name] = f"{name}: {what[:80]}{hint}" * (binding or self.codec.target.strict)
        strict = self.codec.target.strict
        return ((name, problem) for name, problem in parts.items() if strict or name not in document)

    def _letters(self, raw: Sequence[Message], letters: Sequence[Message]) -> str:
        expected = [part for part in REASON_HEADERS if part not in self.codec.dead_letters.lacks]
        if absent := [part for part in expected if all(letter.header(part) is None for letter in letters)]:
            headers = [pair for letter in raw for pair in letter.headers]
            binary = _listed(
                name
                for name, value in headers
                if not (value or b"").decode("latin-1").isprintable() and len(value or b"") in (4, 8)
            )
            way = (
                f"; {binary} may be binary, as in <SourceOffset:int64>: {_WAY}"
                if binary != "(none)"
                else ": see [dead_letters.fields]"
            )
            raise SetupError(
                f"no dead letter has a readable {_listed(absent)}; they have the headers "
                f"{_listed(name for name, _ in headers)}{way}"
            )
        require(trial for letter in letters for trial in _reason(letter))
        codes = {code for letter in letters if (code := letter.header("ErrorCode"))}
        if codes and not codes & _CODES:
            raise SetupError(f"their codes are {_listed(codes)}: name them in [dead_letters.codes]")
        return f"read {len(letters)}" + (
            f"; unmapped codes: {_listed(codes - _CODES)}" if codes - _CODES else ""
        )


def require(trials: Iterable[tuple[str, str]], way: str = _WAY) -> None:
    problems: dict[str, list[str]] = {}
    for part, problem in trials:
        problems.setdefault(part, []).append(problem)
    if wrong := [found[-1] for found in problems.values() if all(found)]:
        raise SetupError(f"{'; '.join(wrong)}: {way}")


def _parts(kind: Kind, key: bytes | None, document: Json, handbooks: Handbooks) -> Trials:
    payload = object_in(document, "Payload")
    region = {f"Region.{name}": part for name, part in object_in(payload, "Region").items()}
    envelope = {name: document.get(name) for name in ("MessageId", "CreatedAt", "ContractVersion")}
    known = {name: payload.get(name) for name in (*handbooks.incoming[kind], *handbooks.outgoing[kind])}
    lengths = {field.name: field.length for field in handbooks.fields[kind] if field.length}
    for name, value in (envelope | known | region).items():
        if is_unreadable(value):
            yield name, f"{name} is {_shown(value_at(value, ('unreadable',)))}, which its slot cannot read"
        elif (own := handbooks.own[kind].get(name)) and value is not None:
            fits = own.holds(own.plain(value))
            yield (
                name,
                ""
                if fits or own.plain(value) is None
                else f"{name} is {_shown(value)}, which is not of the type {own.shape}",
            )
        elif name in _TIMES and value is not None:
            is_time = (ticks_of(value) or 0) in _LIKELY_TIMES
            yield name, "" if is_time else f"{name} reads as {_shown(value)}, which is no likely time"
        elif name in lengths and isinstance(value, str) and value.strip():
            fits = value.strip().isdigit() if name == "Numeric" else len(value.strip()) == lengths[name]
            yield name, "" if fits else f"{name} is {_shown(value)}, which is no such code"
        elif name.endswith("Id") and value is not None:
            is_text = is_integer(value) or (
                isinstance(value, str) and not re.search(r'[\0-\x1f"\ufffd]', value)
            )
            fits = is_text and not UNSTORABLE.search(str(value))
            yield name, "" if fits else f"{name} is {_shown(value)}, which is no plain id"
        elif value is not None:
            yield name, ""
    for field in handbooks.declared.get(kind, ()):
        if field.need == "required" and not field.zero_is_null and field.shape != "region":
            yield (
                f"need of {field.name}",
                f"{field.name} is required, but empty" * (known[field.name] is None),
            )
    if key and (id := payload.get("Id")) is not None and not is_unreadable(id):
        hint = " (spell it <Id:json>)" if key == f'"{id}"'.encode() else ""
        problem = f"the key {_shown(key.removeprefix(UNREADABLE))} is not the id {_shown(id)}{hint}"
        yield "the key", "" if key == str(id).encode(errors="replace") else problem


def _reason(letter: Message) -> Trials:
    if (attempts := letter.header("Attempts")) is not None:
        yield (
            "Attempts",
            "" if attempts.isdigit() else f"Attempts is {_shown(attempts)} (spell it :int32 if it is binary)",
        )
    if (topic := letter.header("SourceTopic")) is not None:
        yield (
            "SourceTopic",
            ""
            if topic in SOURCE_KIND
            else f"SourceTopic is {_shown(topic)}, which is none of [topics.incoming]",
        )


def _as_a_run_has_it(node: Any, name: str = "") -> Any:
    if isinstance(node, dict):
        return {field: _as_a_run_has_it(value, field) for field, value in node.items()}
    return str(node) if is_integer(node) and name in TEXT_OR_NUMBER else node


def _pairs(theirs: Any, ours: Any, path: str) -> Iterator[tuple[str, Any, Any]]:
    """The numbers and texts that stand at the same place in both."""
    if isinstance(theirs, list) and isinstance(ours, list):
        theirs, ours = dict(enumerate(theirs)), dict(enumerate(ours))
    if isinstance(theirs, dict) and isinstance(ours, dict):
        for name in (name for name in theirs if name in ours):
            yield from _pairs(theirs[name], ours[name], f"{path}.{name}" if path else str(name))
    elif {type(theirs), type(ours)} <= {int, str} and str(theirs).lstrip("0") == str(ours).lstrip("0"):
        yield path, theirs, ours


def _names(
    messages: Sequence[Message], documents: list[Json], required: tuple[str, ...], known: tuple[str, ...]
) -> str:
    envelope = {name for document in documents for name in document}
    if absent := {"MessageId", "CreatedAt", "Payload"} - envelope:
        headers = [name for message in messages for name, _ in message.headers]
        raise SetupError(
            f"no message has {_listed(absent)}; they have the fields {_listed(envelope)} and the headers "
            f"{_listed(headers)}: see [messages], or format.envelope, casing and fields"
        )
    seen = {name for document in documents for name in object_in(document, "Payload")}
    unmapped = seen - set(known)
    if absent := set(required) - seen:
        raise SetupError(
            f"no payload has {_listed(absent)}; unmapped fields: {_listed(unmapped)}: "
            "see [messages], or format.casing and [format.fields]"
        )
    if unmapped and (unseen := set(known) - seen):
        return f"; never saw {_listed(unseen)}, but saw the unmapped {_listed(unmapped)}"
    return ""


def _shown(value: Any) -> str:
    return repr(value)[:70].removeprefix("b" * isinstance(value, bytes))


def _listed(names: Iterable[str]) -> str:
    return ", ".join(sorted({name.removesuffix(" (unmapped)")[:60] for name in names})[:12]) or "(none)"
