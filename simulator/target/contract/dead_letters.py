"""A target's dead letters, brought to the default layout: the original message, and the reason in headers."""

import re
from typing import Any, NamedTuple, get_args

from msgspec.structs import replace

from simulator.core.envelope import Json, read_json
from simulator.core.handbooks import DEAD_LETTER_TOPIC, SOURCE_TOPIC
from simulator.core.messages import Headers, Message
from simulator.target.contract.contract import parsed
from simulator.target.contract.nodes import Found, TemplateNode, Text, is_unreadable
from simulator.target.contract.parsing import Parser
from simulator.target.contract.spellings import Sort
from simulator.target.names import kind_named
from simulator.target.settings import DeadLetterPart, DeadLetterSettings, ErrorCode, Settings

POSITION = ("SourceTopic", "SourcePartition", "SourceOffset")
REASON_HEADERS = ("ErrorCode", "ErrorMessage", *POSITION, "Attempts")
# Where a letter has no position, this tells which message it is about. It does not reach the history.
SOURCE_MESSAGE_ID = "SourceMessageId"

_SORTS: dict[str, Sort] = {
    **dict.fromkeys(("ErrorCode", "ErrorMessage", "SourceTopic"), "text"),
    **dict.fromkeys(("SourcePartition", "SourceOffset", "Attempts"), "count"),
    **dict.fromkeys(("Key", "Value"), "bytes"),
    "MessageId": "id",
}
_PARSER = Parser({part: ((part,), sort) for part, sort in _SORTS.items()})


class _Stock(NamedTuple):
    """The headers that a library writes."""

    prefixes: tuple[str, ...]  # of all of them, whether we read them or not
    headers: list[tuple[str, str]]
    not_always: tuple[str, ...] = ()


def _spring(prefix: str) -> list[tuple[str, str]]:
    return [
        (f"{prefix}exception-message", "<ErrorMessage>"),
        (f"{prefix}exception-message", "<ErrorCode>"),
        (f"{prefix}exception-cause-fqcn", "<ErrorCode>"),
        (f"{prefix}original-topic", "<SourceTopic>"),
        (f"{prefix}original-partition", "<SourcePartition:int32>"),
        (f"{prefix}original-offset", "<SourceOffset:int64>"),
    ]


STOCK_LAYOUTS = {
    # With retry topics Spring leaves `dlt-` out of the names, and only then counts the attempts.
    "spring": _Stock(
        ("kafka_", "retry_topic-"),
        [*_spring("kafka_dlt-"), *_spring("kafka_"), ("retry_topic-attempts", "<Attempts:int32>")],
        not_always=("Attempts",),
    ),
    "connect": _Stock(
        ("__connect.errors.",),
        [
            ("__connect.errors.exception.message", "<ErrorMessage>"),
            ("__connect.errors.exception.message", "<ErrorCode>"),
            ("__connect.errors.exception.class.name", "<ErrorCode>"),
            ("__connect.errors.topic", "<SourceTopic>"),
            ("__connect.errors.partition", "<SourcePartition>"),
            ("__connect.errors.offset", "<SourceOffset>"),
        ],
    ),
}
_OURS = _Stock((), [(part, f"<{part}>") for part in REASON_HEADERS])


class LetterTemplate:
    """`[dead_letters]` as a template, under that of `[messages.dead_letters]`. Raises SettingMistake."""

    def __init__(self, settings: Settings) -> None:
        layout, fields, given = settings.dead_letters.layout, settings.dead_letters.fields, settings.messages
        by_example = bool(given.dead_letters.headers or given.dead_letters.value)
        stock = STOCK_LAYOUTS.get(layout, _OURS if layout == "headers" and not by_example else _Stock((), []))
        self.prefixes = stock.prefixes
        self.value: TemplateNode | None = None
        self.headers = [(name, _PARSER.text(text)) for name, text in stock.headers]
        if layout.startswith("json"):
            self.value = _PARSER.node(_wrapper(settings.dead_letters))
        else:
            renamed = [(name, _PARSER.text(f"<{part}>")) for part, name in fields.items()]
            self._replace_headers([pair for pair in renamed if pair[1].slots[0].sort != "bytes"])
        keys = ("messages", "dead_letters")
        headers = given.dead_letters.headers.items()
        self._replace_headers([(n, parsed((*keys, "headers", n), _PARSER.text, text)) for n, text in headers])
        if given.dead_letters.value:
            self.value = parsed((*keys, "value"), _PARSER.value, given.dead_letters.value)
        nodes: list[TemplateNode] = [*(text for _, text in self.headers), *filter(None, [self.value])]
        has = {slot.path[0] for node in nodes for slot in node.slots} - set(stock.not_always)
        has |= set() if self.value else {part for part in ("Key", "Value") if fields.get(part) != ""}
        self.lacks = set(get_args(DeadLetterPart)) - has

    def _replace_headers(self, new: list[tuple[str, Text]]) -> None:
        parts = {slot.path for _, text in new for slot in text.slots}
        kept = [pair for pair in self.headers if pair[1].slots and pair[1].slots[0].path not in parts]
        self.headers = kept + [pair for pair in new if pair[0]]


def _wrapper(settings: DeadLetterSettings) -> Json:
    wrapper: Json = {}
    for part in get_args(DeadLetterPart):
        node, (*parents, name) = wrapper, settings.fields.get(part, part).split(".")
        for parent in parents:
            node = child if isinstance(child := node.setdefault(parent, {}), dict) else {}
        encoded = settings.layout == "json-base64" and _SORTS[part] == "bytes"
        if name:
            node.setdefault(name, f"<{part}:base64>" if encoded else f"<{part}>")
    return wrapper


class DeadLetterLayout:
    def __init__(self, settings: Settings, default_topics: dict[str, str], sources: dict[str, str]) -> None:
        """`sources` has each dead-letter topic that is for one source topic alone."""
        self._template = template = LetterTemplate(settings)
        self._names = {name for name, _ in template.headers}
        self._sources, self._types = sources, settings.format.types
        self._topics = {name: topic for name, topic in default_topics.items() if topic != DEAD_LETTER_TOPIC}
        ours = {name: f"HANDBOOK_SYNC_{name.upper()}" for name in get_args(ErrorCode)}
        self._codes = {code: code for code in ours.values()}
        self._codes |= {code: ours[name] for name, code in settings.dead_letters.codes.items()}
        longest_first = "|".join(map(re.escape, sorted(self._codes, key=len, reverse=True)))
        self._code_inside = re.compile(rf"(?<!\w)(?:{longest_first})(?!\w)")
        self.lacks = template.lacks  # what the target file says that this sync never writes
        self.is_wrapped = template.value is not None
        self.is_default = (
            settings.dead_letters == DeadLetterSettings()
            and not (settings.messages.dead_letters.headers or self.is_wrapped)
            and not (settings.sql.dead_letters or sources)
        )

    def decode(self, letter: Message) -> Message:
        """Its key and value stay as the sync got them."""
        if self.is_default:
            headers = tuple(
                (name, self._default_name(name, value))
                for name, value in letter.headers
                if name not in POSITION[1:] or (value or b"").isdigit()
            )
            return replace(letter, topic=DEAD_LETTER_TOPIC, headers=headers)
        template, key, value = self._template, letter.key, letter.value
        found: dict[str, list[Any]] = {}
        for name, text in template.headers:
            for raw in (raw for header, raw in letter.headers if header == name and raw is not None):
                _gather(found, text.read_bytes(raw))
        if template.value and isinstance(wrapper := read_json(value), dict):
            _gather(found, template.value.read(wrapper))
            key, value = (found.get(part, [other])[-1] for part, other in (("Key", key), ("Value", None)))
        others = tuple(
            (name, raw)
            for name, raw in letter.headers
            if name not in (*self._names, *REASON_HEADERS) and not name.startswith(template.prefixes)
        )
        headers = others + self._reason(found, self._sources.get(letter.topic))
        return replace(letter, topic=DEAD_LETTER_TOPIC, key=key, value=value, headers=headers)

    def from_row(self, row: Json, number: int) -> Message:
        """A row of `sql.dead_letters`. Its key is the record's id."""
        found = {part: [value] for part, value in row.items() if value is not None and part != "Id"}
        for part in POSITION[1:]:
            if not str(row.get(part)).isdigit():
                found.pop(part, None)
        key = row["Id"].encode() if row.get("Id") else None
        return Message(DEAD_LETTER_TOPIC, key, row.get("Value"), self._reason(found, None), 0, number)

    def _reason(self, found: dict[str, list[Any]], source: str | None) -> Headers:
        """A part may be there several times, as a library adds its headers at each hop and each replay."""
        parts = {part: values[-1] for part, values in found.items() if _SORTS[part] != "bytes"}
        if "ErrorCode" in found:
            texts = found["ErrorCode"]
            inside = (match[0] for text in reversed(texts) if (match := self._code_inside.search(text)))
            parts["ErrorCode"] = self._codes.get(next(inside, ""), texts[-1])
        topics = list(map(self._source_named, found.get("SourceTopic", ())))
        hop = max((number for number, topic in enumerate(topics) if topic), default=None)
        if hop is not None:
            parts["SourceTopic"] = topics[hop]
            parts |= {
                part: found[part][hop] for part in POSITION[1:] if len(found.get(part, ())) == len(topics)
            }
        elif topics or source:
            # A position in some other topic, such as one for retries, says nothing about ours.
            known = {} if topics else {part: parts[part] for part in POSITION[1:] if part in parts}
            parts = {part: value for part, value in parts.items() if part not in POSITION} | known
            parts |= {"SourceTopic": source} if source else {}
        names = {part: part for part in REASON_HEADERS} | {"MessageId": SOURCE_MESSAGE_ID}
        return tuple(
            (name, str(parts[part]).encode(errors="backslashreplace"))
            for part, name in names.items()
            if part in parts
        )

    def _source_named(self, name: str) -> str | None:
        """In a dump, an environment may have put something before the name. A table may name the handbook."""
        if endings := [known for known in self._topics if name.endswith(known)]:
            return self._topics[max(endings, key=len)]
        kind = kind_named(name, self._types)
        return kind and SOURCE_TOPIC.get(kind)

    def _default_name(self, header: str, value: bytes | None) -> bytes | None:
        topic = header == "SourceTopic" and self._source_named((value or b"").decode(errors="replace"))
        return topic.encode() if topic else value


def _gather(found: dict[str, list[Any]], read: Found) -> None:
    """What cannot be read is left out, so that nothing is built on it."""
    for (part,), value in read:
        if is_unreadable(value) and _SORTS[part] in ("text", "bytes"):
            value = value["unreadable"]
            value = str(value).encode(errors="backslashreplace") if _SORTS[part] == "bytes" else str(value)
        if not (value is None or is_unreadable(value) or (value == "" and _SORTS[part] == "count")):
            found.setdefault(part, []).append(value)
