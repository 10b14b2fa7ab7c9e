"""A file's templates for all handbooks, and what follows from them. Raises SettingMistake, with the key."""

import json
from collections.abc import Callable, Mapping
from typing import Literal, TypeVar

from simulator.core.handbooks import (
    ENVELOPE,
    HANDBOOKS,
    KINDS,
    ONE_OF,
    REQUIRED,
    SOURCE_TOPIC,
    Handbooks,
    Kind,
)
from simulator.core.words import choose, fold
from simulator.target import settings as file
from simulator.target.contract.nodes import Default, Path, Slot, TemplateNode, Text
from simulator.target.contract.parsing import Parser
from simulator.target.contract.slots import handbooks_of
from simulator.target.contract.spellings import Sort, spelling_named
from simulator.target.contract.template import ID, Template
from simulator.target.names import DEFAULT_LAYOUT, Names, layout_of
from simulator.target.settings import IdStyle
from simulator.target.source import Keys, SettingMistake

T = TypeVar("T")
Side = Literal["incoming", "outgoing"]

_OWN_SORTS: dict[str, Sort] = {"text": "text", "integer": "amount", "decimal": "amount", "boolean": "flag"}
_SORTS: dict[str, Sort] = {
    **{field.name: "digits" for fields in HANDBOOKS.values() for field in fields if field.shape == "digits"},
    **dict.fromkeys(("CreatedAt", "LastEventAt"), "time"),
    "ContractVersion": "count",
    "IsArchived": "flag",
}
_REGION: Path = ("Payload", "Region")


class Contract:
    def __init__(self, settings: file.Settings) -> None:
        self.handbooks = books = handbooks_of(settings)
        self.incoming = {kind: _Builder(settings, books, "incoming", kind).build() for kind in SOURCE_TOPIC}
        self.outgoing = {kind: _Builder(settings, books, "outgoing", kind).build() for kind in KINDS}
        self._require_declared()
        # The sides that are in the default wire format, and so need no translation.
        self.plain = {
            side
            for side in ("incoming", "outgoing")
            if layout_of(settings.format, side) == DEFAULT_LAYOUT
            and getattr(settings.messages, side) == getattr(file.Messages(), side)
        }
        # Optional fields, by their incoming names. One that does not come out again is not sent either.
        self.lacks = {kind: self._lacking(kind) for kind in SOURCE_TOPIC}
        self.has_regions = "Region" not in self.lacks["city"]
        self.unversioned = {
            kind for kind, one in self.incoming.items() if ("ContractVersion",) not in one.slots
        }
        self.unsent, self.left_out = self._left_out(settings.messages.absent)
        # Talent's own messages name no EventType, so one is sent only where a template asks for it.
        self.typed = {kind for kind in SOURCE_TOPIC if _asks_for_event_type(settings.messages.incoming, kind)}
        self.ids = self._id_style("ids", settings.messages.ids, lambda path: path != ("MessageId",))
        self.message_ids = self._id_style(
            "message_ids", settings.messages.message_ids, lambda path: path == ("MessageId",)
        )
        times = [one.slots["CreatedAt",] for one in self.incoming.values()]
        times += [one.slots["Payload", "LastEventAt"] for one in self.outgoing.values()]
        self.step = max(slot.spelling.step for slot in times)  # of its coarsest clock, in ticks

    def unjudged(self, kind: Kind) -> list[str]:
        """What it lacks, by the names that events and rows have."""
        return [name + "Id" * (name == "Region") for name in self.lacks.get(kind, ())]

    def _require_declared(self) -> None:
        """What is declared is judged, which takes a slot in both directions."""
        for kind, fields in self.handbooks.declared.items():
            for field in fields:
                incoming = (*_REGION, field.name) if kind == "region" else _paths(field.name)[0]
                outgoing = ("Payload", field.name + "Id" * (field.shape == "region"))
                for side, path, template in (
                    ("incoming", incoming, self.incoming["city" if kind == "region" else kind]),
                    ("outgoing", outgoing, self.outgoing[kind]),
                ):
                    if path not in template.slots:
                        problem = f"messages.{side} has no slot <{_name(path)}> for a {kind}"
                        raise SettingMistake(("messages", "slots", kind, field.name), problem)

    def _left_out(self, declared: list[str]) -> tuple[list[str], dict[Kind, tuple[str, ...]]]:
        """What never comes in, which alone can be declared absent, and why each handbook is not judged in full."""
        unsent: dict[Kind, list[str]] = {}
        reasons: dict[Kind, list[str]] = {}
        for kind, template in self.incoming.items():
            dropped = [name for name in self.lacks[kind] if _paths(name)[0] in template.slots]
            unsent[kind] = [f"{kind}.{name}" for name in self.lacks[kind] if name not in dropped]
            unsent[kind] += ["ContractVersion"] * (kind in self.unversioned)
            reasons[kind] = [
                f"{kind}.{name} comes in, but messages.outgoing has no slot for it: give it one"
                for name in dropped
            ]
        every = list(dict.fromkeys(name for names in unsent.values() for name in names))
        absent = {_absent(word, every) for word in declared}
        for kind, names in unsent.items():
            if undeclared := [name for name in names if name not in absent]:
                reasons[kind].append(
                    f"messages.incoming has no slot for {', '.join(undeclared)}: add it, or if Talent sends "
                    f"no such field, write `absent = {json.dumps(every)}` in [messages]"
                )
        return every, {kind: tuple(each) for kind, each in reasons.items() if each}

    def _lacking(self, kind: Kind) -> list[str]:
        lacking = [
            incoming
            for incoming, outgoing in zip(
                self.handbooks.incoming[kind], self.handbooks.outgoing[kind], strict=False
            )
            if _paths(incoming)[0] not in self.incoming[kind].slots
            or ("Payload", outgoing) not in self.outgoing[kind].slots
        ]
        if ONE_OF[kind] and set(ONE_OF[kind]) <= set(lacking):
            raise SettingMistake(
                ("messages", "outgoing", kind), "has none of the codes that the incoming template has"
            )
        return lacking

    def _id_style(self, key: str, given: IdStyle | None, chosen: Callable[[Path], bool]) -> IdStyle | None:
        """A spelling such as `int64` says it too."""
        slots = (slot for one in self.incoming.values() for slot in one.all_slots())
        styles = {slot.spelling.ids for slot in slots if slot.sort == "id" and chosen(slot.path)} | {given}
        named = sorted(filter(None, styles))
        if len(named) > 1:
            keys = ("messages", key if given else "incoming")
            raise SettingMistake(
                keys, f"{key} cannot be both {' and '.join(named)}: see the spellings of their slots"
            )
        return named[0] if named else None


def _absent(word: str, unsent: list[str]) -> str:
    try:
        return choose("field", word, unsent)
    except ValueError:
        known = ", ".join(unsent) or "there are none"
        problem = f"{word[:60]!r} is none of the fields that have no incoming slot: {known}"
        raise SettingMistake(("messages", "absent"), problem) from None


def _asks_for_event_type(shared: file.TemplateSettings, kind: Kind) -> bool:
    tables = filter(None, (shared, getattr(shared, kind)))
    texts = (text for one in tables for text in (one.key, one.value, *one.headers.values()))
    return any("<eventtype" in fold(text or "") for text in texts)


def _paths(field: str) -> list[Path]:
    return [(*_REGION, part) for part in REQUIRED["region"]] if field == "Region" else [("Payload", field)]


def _name(path: Path) -> str:
    return ".".join(path[1:] or path)


def sort_of(path: Path) -> Sort:
    return _SORTS.get(path[-1], "id" if path[-1].endswith("Id") else "text")


def _slots(paths: list[Path], own: Mapping[Path, Sort] = {}) -> tuple[Slot, ...]:
    sorts = {path: own.get(path) or sort_of(path) for path in paths}
    return tuple(Slot(path, sort, spelling_named(None, sort)) for path, sort in sorts.items())


class _Builder:
    """The shorthand of `[format]`, under the direction's table, under the handbook's own."""

    def __init__(self, settings: file.Settings, handbooks: Handbooks, side: Side, kind: Kind) -> None:
        self._side, self._kind, self._handbooks = side, kind, handbooks
        self._fields = handbooks.incoming if side == "incoming" else handbooks.outgoing
        self._layout = layout_of(settings.format, side)
        self._names = Names(self._layout, [name for own in handbooks.own.values() for name in own]).theirs
        shared = getattr(settings.messages, side)
        self._tables: list[tuple[Keys, file.TemplateSettings]] = [(("messages", side), shared)]
        if own := getattr(shared, kind):
            self._tables.append((("messages", side, kind), own))
        self._payload_paths = list(self._sorts(kind))
        parts = (*REQUIRED["region"], *handbooks.own["region"])
        region = self._default(_REGION, parts, {}, [(*_REGION, part) for part in parts])
        inner = {"Region": region} if "Region" in self._fields[kind] else {}
        self._payload = self._default(("Payload",), self._fields[kind], inner, self._payload_paths)
        self._objects = {"Payload": self._payload} | inner

    def build(self) -> Template:
        key, timestamp = Text(_slots([ID])), None
        headers, value = self._shorthand()
        for keys, table in self._tables:
            parser = self._parser(shared=len(keys) == 2)
            if table.key is not None:
                key = parsed((*keys, "key"), parser.text, table.key)
                if self._side == "outgoing" and all(slot.path != ID for slot in key.slots):
                    raise SettingMistake(
                        (*keys, "key"), "needs the slot <Id>, as a compacted topic keeps one event a key"
                    )
            if table.timestamp is not None:
                timestamp = parsed((*keys, "timestamp"), parser.timestamp, table.timestamp)
            if table.value is not None:
                value = parsed((*keys, "value"), parser.value, table.value)
            for name, text in table.headers.items():
                headers[name] = parsed((*keys, "headers", name), parser.text, text)
        template = Template(key, timestamp, headers, value)
        self._require_slots(template)
        return template

    def _own(self, kind: Kind) -> dict[Path, Sort]:
        homes: dict[Kind, Path] = {kind: ("Payload",)}
        homes |= {"region": _REGION} if "Region" in self._fields[kind] else {}
        own = ((home, field) for its, home in homes.items() for field in self._handbooks.own[its].values())
        return {(*home, field.name): _OWN_SORTS[field.shape] for home, field in own}

    def _sorts(self, kind: Kind) -> dict[Path, Sort]:
        """Of each slot of its payload."""
        return {path: sort_of(path) for field in self._fields[kind] for path in _paths(field)} | self._own(
            kind
        )

    def _shorthand(self) -> tuple[dict[str, Text], TemplateNode]:
        envelope: list[Path] = [(name,) for name in ENVELOPE]
        if self._layout.envelope == "headers":
            return {self._names[slot.path[0]]: Text((slot,)) for slot in _slots(envelope)}, self._payload
        inner = {"Payload": self._payload}
        return {}, self._default((), (*ENVELOPE, "Payload"), inner, envelope + self._payload_paths)

    def _default(
        self, path: Path, fields: tuple[str, ...], inner: dict[str, Default], paths: list[Path]
    ) -> Default:
        names = {field: self._names[field] for field in fields}
        return Default(path, names, inner, _slots(paths, self._own(self._kind)))

    def _parser(self, *, shared: bool) -> Parser:
        """A template for all handbooks may hold the fields of each. Those of the others are null."""
        kinds = (SOURCE_TOPIC if self._side == "incoming" else KINDS) if shared else [self._kind]
        slots: dict[str, tuple[Path, Sort]] = {name: ((name,), sort_of((name,))) for name in ENVELOPE}
        for kind in (*kinds, self._kind):  # two handbooks may mean different things by one name
            slots |= {_name(path): (path, sort) for path, sort in self._sorts(kind).items()}
        return Parser(slots, self._objects, self._layout.encoding or "json", frozenset(self._own(self._kind)))

    def _require_slots(self, template: Template) -> None:
        kind, present = self._kind, {_name(path) for path in template.slots}
        if self._side == "incoming":
            needed = ["MessageId", "CreatedAt", *REQUIRED[kind]]
            region = [_name(path) for path in _paths("Region")]
            needed += region if present.intersection(region) else []
        else:
            needed = [
                *REQUIRED[kind],
                *(["CountryId"] if kind == "region" else []),
                "IsArchived",
                "LastEventAt",
            ]
        missing = [f"<{name}>" for name in needed if name not in present]
        if ONE_OF[kind] and not present.intersection(ONE_OF[kind]):
            missing.append(" or ".join(f"<{name}>" for name in ONE_OF[kind]))
        if missing:
            keys = [keys for keys, table in self._tables if table.value is not None][-1]
            raise SettingMistake(
                (*keys, "value"), f"the template of a {kind} has no slot for {', '.join(missing)}"
            )


def parsed(keys: Keys, parse: Callable[[str], T], text: str) -> T:
    try:
        return parse(text)
    except ValueError as error:
        raise SettingMistake(keys, str(error)) from None
