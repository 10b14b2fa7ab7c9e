"""Write a script as a scenario that a person can read and edit, and that loads to the same behaviour."""

import json
import re
from base64 import b64encode
from contextlib import suppress
from typing import Any

import msgspec
import yaml

from scenarios.format.message_builder import CONTRACT_VERSION, LAST_TIMESTAMP, default_message_id
from scenarios.format.suspected_mistakes import unsent_ids
from scenarios.format.values import (
    ENVELOPE,
    ERROR_CODES,
    INCOMING,
    JSON_NUMBER,
    NEEDED,
    OUTGOING,
    TALENT_TOPICS,
    VERSION,
    created_at,
)
from scenarios.script import Burst, Drain, ReplayDeadLetters, Script, Step, Subscription, Wait
from simulator.core.actions import Action, Fault
from simulator.core.expectations import (
    ExpectAction,
    Expectation,
    ExpectCandidates,
    ExpectMetric,
    ExpectRecord,
    ExpectSubscriber,
)
from simulator.core.handbooks import OUT_KIND, OUT_TOPIC, PARTITIONS, PLURAL, SOURCE_KIND, Kind
from simulator.core.messages import Message, partition_for
from simulator.core.ticks import ORIGIN_TICKS, TICKS_PER_SECOND, parse_ticks

_TOPIC_WORD = {topic: word for word, topic in TALENT_TOPICS.items()}
_CODE_WORD = {code: word for word, code in ERROR_CODES.items()}
_LONGEST_OFFSET = 86400 * TICKS_PER_SECOND


class _InlineMapping(dict[str, Any]):
    """A mapping that is written on one line."""


class _Dumper(yaml.CSafeDumper):
    """Quotes only the text that the reader could take for something else."""

    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012

    def ignore_aliases(self, data: Any) -> bool:
        return True


for _tag, _pattern in {
    "null": r"(?:null|~|)\Z",
    "bool": r"(?:true|false)\Z",
    "int": r"-?(?:0|[1-9][0-9]*)\Z",
    "float": JSON_NUMBER.pattern,
    "merge": r"<<\Z",
}.items():
    _Dumper.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(_pattern), None)
_Dumper.add_representer(
    _InlineMapping, lambda dumper, line: dumper.represent_mapping("tag:yaml.org,2002:map", line, True)
)
_Dumper.add_representer(
    tuple, lambda dumper, row: dumper.represent_sequence("tag:yaml.org,2002:seq", row, True)
)
_Dumper.add_representer(
    str,
    lambda dumper, text: dumper.represent_scalar(
        "tag:yaml.org,2002:str", text, "" if text.isprintable() else '"'
    ),
)


def dump_scenario(script: Script) -> str:
    writer = _Writer(script.failing_lines if script.known_failure else ())
    heading = {
        "version": VERSION,
        "name": script.name,
        "description": script.description,
        "covers": script.covers,
        "tags": script.tags,
        "known_failure": script.known_failure,
        "fails": script.known_failure and script.failing_checks,
        "unsent": tuple(unsent_ids(script.steps)),
        "seed": script.seed,
        "instances": script.instances if script.instances > 1 else None,
    }
    document = {key: value for key, value in heading.items() if value}
    document["steps"] = [writer.step(step) for step in script.steps]
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**31 - 1)


class _Writer:
    def __init__(self, failing_lines: tuple[int, ...]) -> None:
        self._failing_lines = failing_lines
        self._events = 0

    def step(self, step: Step) -> Any:
        match step:
            case Message():
                return self._message(step)
            case Burst():
                return {"burst": [self.step(part) for part in step.steps]}
            case Action(kind=None):
                return {"resync": step.name.removeprefix("resync-")}
            case Action():
                return {step.name: _given({str(step.kind): step.id, "message_id": step.message_id})}
            case Fault():
                details = _given(
                    {
                        "instance": step.instance or None,
                        "after": step.after,
                        "at": step.at,
                        "error": step.error,
                        "optional": step.optional or None,
                    }
                )
                said = f"{step.name} to {step.rate}B/s" if step.rate else step.name
                return {"fault": _InlineMapping(do=said, **details) if details else said}
            case Wait():
                return {"wait": _duration(step.seconds)}
            case Drain():
                return "drain"
            case ReplayDeadLetters():
                return {"replay": _replay(step) or "all"}
            case Subscription():
                return {"subscriber": _subscription(step)}
        return {"expect": _expectation(step, fails=step.line in self._failing_lines)}

    def _message(self, message: Message) -> dict[str, _InlineMapping]:
        kind = SOURCE_KIND.get(message.topic)
        key = _text_or_base64("key", message.key)
        usual = "key" in key and (message.timestamp or 0) <= LAST_TIMESTAMP
        if kind and usual and (event := _event(kind, message.value)):
            self._events += 1
            if event.get("message_id") == default_message_id(self._events):
                del event["message_id"]
            return {
                kind: _InlineMapping(event | ({} if key["key"] == event["id"] else key) | _delivery(message))
            }
        value = _text_or_base64("value", message.value)
        return {
            "raw": _InlineMapping({"topic": _TOPIC_WORD[message.topic]} | key | _delivery(message) | value)
        }


def _given(parts: dict[str, Any]) -> _InlineMapping:
    return _InlineMapping({key: value for key, value in parts.items() if value is not None})


def _duration(seconds: float) -> str:
    return f"{seconds:.7f}".rstrip("0").rstrip(".") + "s"


def _text_or_base64(key: str, value: bytes | None) -> dict[str, str | None]:
    try:
        return {key: None if value is None else value.decode()}
    except UnicodeDecodeError:
        return {f"{key}_base64": b64encode(value or b"").decode()}


def _delivery(message: Message) -> _InlineMapping:
    usual = -1 if message.key is None else partition_for(message.key, PARTITIONS)
    values = [_text_or_base64("value", value) for _, value in message.headers]
    listed = [{"name": name} | value for (name, _), value in zip(message.headers, values, strict=True)]
    mapped = {header["name"]: header["value"] for header in listed if "value" in header}
    return _given(
        {
            "partition": None if message.partition in (-1, usual) else message.partition,
            "headers": (mapped if len(mapped) == len(listed) else listed) or None,
            "timestamp": message.timestamp,
        }
    )


def _event(kind: Kind, value: bytes | None) -> dict[str, Any] | None:
    """The fields of an event step that sends the same JSON, if there is one."""
    envelope = _plain_json(value)
    if not isinstance(envelope, dict) or not isinstance(payload := envelope.pop("Payload", None), dict):
        return None
    version = envelope.get("ContractVersion")
    if (
        not isinstance(payload.get("Id"), str)
        or envelope.keys() - ENVELOPE.values()
        or not all(isinstance(envelope.get(name), str | None) for name in ("MessageId", "CreatedAt"))
        or not (version is None or (type(version) is int and 0 <= version <= 10**9))
    ):
        return None

    fields: dict[str, Any] = {"id": payload.pop("Id")}
    for word, name in INCOMING[kind].items():
        part = payload.get(name, ...)
        if word == "region" and isinstance(part, dict):
            if part.keys() == {"Id", "Name"} and all(isinstance(text, str) for text in part.values()):
                fields[word] = {"id": part["Id"], "name": payload.pop(name)["Name"]}
        elif part is None or (isinstance(part, str) and word != "region"):
            fields[word] = payload.pop(name)
    absent = [] if "name" in fields else ["name"]
    absent += [] if fields.keys() & NEEDED[kind] else NEEDED[kind]
    absent += [word for word, name in ENVELOPE.items() if name not in envelope]

    if "CreatedAt" in envelope:
        fields |= _time(envelope["CreatedAt"])
    if "MessageId" in envelope:
        fields["message_id"] = envelope["MessageId"]
    if envelope.get("ContractVersion", CONTRACT_VERSION) != CONTRACT_VERSION:
        fields["contract_version"] = version
    if not all(map(_survives, payload.values())):
        return None
    return fields | _given({"extra": payload or None, "absent": absent or None})


def _plain_json(value: bytes | None) -> Any:
    """None unless every parser would read it alike: strict JSON in UTF-8, with no key given twice."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(parsed := dict(pairs)) < len(pairs):
            raise ValueError
        return parsed

    try:
        msgspec.json.decode(value or b"")
        return json.loads((value or b"").decode(), object_pairs_hook=unique)
    except (ValueError, msgspec.DecodeError, RecursionError):
        return None


def _survives(value: Any, depth: int = 5) -> bool:
    """Whether `extra` gives this JSON value back exactly."""
    if isinstance(value, dict | list):
        parts = value.values() if isinstance(value, dict) else value
        return depth > 0 and all(_survives(part, depth - 1) for part in parts)
    return isinstance(value, str | bool | None) or bool(JSON_NUMBER.match(repr(value)))


def _time(text: str | None) -> dict[str, str | None]:
    with suppress(ValueError):
        for spelling in (_offset(text or ""), text):
            if spelling and created_at(spelling) == text:
                return {"at": spelling}
    return {"created_at": text}


def _offset(text: str) -> str | None:
    ticks = parse_ticks(text) - ORIGIN_TICKS
    return (
        "-" * (ticks < 0) + _duration(abs(ticks) / TICKS_PER_SECOND)
        if abs(ticks) <= _LONGEST_OFFSET
        else None
    )


def _replay(step: ReplayDeadLetters) -> _InlineMapping:
    code = {"code": step.code and _CODE_WORD[step.code]}
    if step.kind and step.id is not None:
        return _given({step.kind: step.id, **code})
    return _given({"handbook": step.kind and PLURAL[step.kind], "id": step.id, **code})


def _subscription(step: Subscription) -> _InlineMapping:
    line = _InlineMapping(name=step.name, do=step.move)
    if step.move in ("register", "replace", "edit"):
        if step.topics != tuple(OUT_TOPIC.values()):
            line["to"] = [PLURAL[OUT_KIND[topic]] if topic in OUT_KIND else topic for topic in step.topics]
        if step.every is not None:
            line["every"] = _duration(step.every)
    elif step.move in ("fail", "crash"):
        line["after"] = step.after
    return line


def _expectation(step: Expectation, *, fails: bool) -> _InlineMapping:
    parts = msgspec.structs.asdict(step)
    del parts["line"]
    grounds = {"rule": parts.pop("rule"), "ruling": parts.pop("ruling") or None, "fails": fails or None}
    match step:
        case ExpectRecord():
            words = {name: word for word, name in OUTGOING[step.kind].items()}
            fields = {words[name]: value for name, value in (step.fields or {}).items() if name in words}
            extra = {name: value for name, value in (step.fields or {}).items() if name not in words}
            if isinstance(at := fields.get("at"), str):
                fields["at"] = _offset(at) or at
            parts |= {
                "fields": fields or None,
                "extra": extra or None,
                "dead_letter": step.dead_letter and _CODE_WORD.get(step.dead_letter, step.dead_letter),
            }
            parts = {parts.pop("kind"): parts.pop("id")} | parts
        case ExpectSubscriber():
            parts = {"subscriber": parts.pop("name")} | parts
        case ExpectCandidates():
            parts = {"candidates": [{kind: id} for kind, id in step.records]}
        case ExpectAction():
            parts = {"action": step.result}
        case ExpectMetric():
            pass
        case _:
            parts = {"talent_readers": "none"}
    return _given(parts | grounds)
