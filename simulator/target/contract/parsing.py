"""A template's text to its parts. Raises ValueError, in words for the author of the file."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from simulator.core.words import fold, suggestion
from simulator.target.contract.nodes import (
    Constant,
    Default,
    List,
    Object,
    Path,
    Quoted,
    Slot,
    TemplateNode,
    Text,
)
from simulator.target.contract.spellings import Sort, spelling_named

# `<<Name>>` stands for the text `<Name>`.
_SLOT = re.compile(r"<(?P<escaped><[^<>]*>)>|<\s*(?P<name>[A-Za-z][\w.-]*)\s*(?::(?P<spelling>[^<>]*))?>")
_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*")|#.*')
# Avro's own JSON form wraps a nullable value in its type's name, as in {"string": "NOR"}.
_UNION_BRANCH = re.compile(r"string|int|long|boolean|bytes|float|double|array|map|\w+(\.\w+)+")


@dataclass(frozen=True)
class Parser:
    slots: dict[str, tuple[Path, Sort]]
    objects: dict[str, Default] = field(default_factory=dict)  # the slots that stand for a whole object
    encoding: str = "json"  # of the value
    own: frozenset[Path] = frozenset()

    def text(self, text: str) -> Text:
        parts: list[str | Slot] = []
        position = 0
        for found in _SLOT.finditer(text):
            parts += [text[position : found.start()], found["escaped"] or self._slot(found)]
            position = found.end()
        node = Text(tuple(part for part in (*parts, text[position:]) if part))
        if len(node.parts) > 1 and any(slot.spelling.binary for slot in node.slots):
            raise ValueError("a slot that is spelled as bytes cannot stand inside text")
        return node

    def timestamp(self, text: str) -> Slot:
        found = _SLOT.fullmatch(text.strip())
        if not (found and found["name"] and found["spelling"] in (None, "unix-ms")):
            raise ValueError("must be a time's slot alone, such as <CreatedAt>; Kafka keeps milliseconds")
        if (slot := self._slot(found)).sort != "time":
            raise ValueError(f"{found[0]} is not a time")
        return Slot(slot.path, "time", spelling_named("unix-ms", "time"))

    def value(self, text: str) -> TemplateNode:
        text = _STRING_OR_COMMENT.sub(lambda found: found[1] or "", text)
        try:
            return self.node(json.loads(text))
        except json.JSONDecodeError as error:
            bare = text[error.pos :].startswith("<")
            problem = 'a slot goes in quotes, as in "<Id:number>"' if bare else error.msg
            place = f"line {error.lineno} of the template, column {error.colno}"
            raise ValueError(f"this is not JSON: {problem} ({place})") from None
        except RecursionError:
            raise ValueError("this is nested too deeply") from None

    def node(self, example: Any) -> TemplateNode:
        node: TemplateNode
        if isinstance(example, dict):
            if self.encoding == "avro" and len(example) == 1 and _UNION_BRANCH.fullmatch(*example):
                return self.node(*example.values())
            node = Object({name: self.node(item) for name, item in example.items()})
        elif isinstance(example, list):
            node = List(tuple(map(self.node, example)))
        else:
            return self._string(example) if isinstance(example, str) else Constant(example)
        if node.slots:
            return node
        parts = node.fields.items() if isinstance(node, Object) else enumerate(node.items)
        written = {place: part.write({}) for place, part in parts}
        return Constant(written if isinstance(node, Object) else list(written.values()))

    def _string(self, text: str) -> TemplateNode:
        whole = _SLOT.fullmatch(text)
        if whole and (default := self._object(whole["name"] or "")):
            if whole["spelling"] not in (None, "json"):
                raise ValueError(f"{text}: an object has no spelling but `json`")
            return Quoted(default) if whole["spelling"] else default
        if re.match(r'\s*\{\s*"', text) and _SLOT.search(text):
            return Quoted(self.value(text))
        node = self.text(text)
        if not node.slots:
            return Constant(node.write({}))
        if node.slots[0].spelling.binary and self.encoding.startswith("json"):
            raise ValueError(f"{text}: JSON cannot hold bytes; this spelling is for keys and headers")
        return node.slots[0] if whole else node

    def _object(self, name: str) -> Default | None:
        return next((node for known, node in self.objects.items() if fold(known) == fold(name)), None)

    def _slot(self, found: re.Match[str]) -> Slot:
        known = {fold(name): name for name in self.slots}
        if self._object(found["name"]):
            raise ValueError(f"{found[0]} is an object, so it must be a whole JSON value")
        if fold(found["name"]) not in known:
            names = [*self.slots, *self.objects]
            hint = suggestion(found["name"], names) or f"choose from {', '.join(names)}"
            raise ValueError(f"unknown slot <{found['name']}>; {hint} (double the brackets to keep text)")
        path, sort = self.slots[known[fold(found["name"])]]
        try:
            return Slot(path, sort, spelling_named(found["spelling"], sort), path in self.own)
        except ValueError as error:
            raise ValueError(f"{found[0]}: {error}") from None
