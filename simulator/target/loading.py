"""Read a target file, and say where it is wrong. No message repeats a value that could be a secret."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec

from simulator.core.handbooks import DEAD_LETTER_TOPIC, KINDS, SOURCE_TOPIC, Kind
from simulator.core.words import unknown
from simulator.target import templates
from simulator.target.contract.contract import Side
from simulator.target.contract.dead_letters import STOCK_LAYOUTS, LetterTemplate
from simulator.target.names import Names, layout_of
from simulator.target.settings import Call, Settings
from simulator.target.source import Keys, Source, Wrong
from simulator.target.target import Site, Target, seconds

_STACK_PLACEHOLDERS = frozenset(Site("", "").placeholders())
_RECORD_PLACEHOLDERS = {
    "archive": {"type", "id", "ids"},
    "restore": {"type", "id", "ids"},
    "overwrite": {"type", "id", "message_id"},
}
_CONTRACT_KEYS = ("version", "extends", "name", "topics", "format", "messages", "dead_letters")
_ADDRESS_KEYS = ("bootstrap.servers", "metadata.broker.list")


def load_target(path: Path | str) -> Target:
    return _load(Path(path), ())


def load_contract(path: Path | str) -> Target:
    """Only how a sync's messages look, for a command that reaches no sync."""
    return _load(Path(path), _CONTRACT_KEYS)


def _load(path: Path, only: Keys) -> Target:
    sources = [Source(path, only)]
    try:
        table = sources[0].table
        if "extends" in table:
            sources.append(_base(sources[0], only))
            table = _extended(sources[1].table, table)
        for key, required in (("start", "command"), ("metrics", "url"), ("logs", "command")):
            if key in table and required not in table[key]:
                raise Wrong((key, required), "missing")
        target = Target(path.absolute(), msgspec.convert(table, Settings))
        if only:
            target = target.at(Site("", ""))
        _check_references(table, target.starts or bool(only))
        if not only:
            _check_servers(target)
        _check_encodings(target, whole=not only)
        _check_times(target)
        _check_names(target)
        _check_calls(target.settings)
        _ = target.contract, LetterTemplate(target.settings)
    except Wrong as wrong:
        depths = [source.find(wrong.keys)[0] for source in sources]
        raise sources[depths.index(max(depths))].error(wrong) from None
    return target


def _base(source: Source, only: Keys) -> Source:
    name = source.table["extends"]
    # In one folder, a relative path means the same in both files.
    if Path(name).name != name or not (source.path.parent / name).is_file():
        raise Wrong(("extends",), "must name a file in the same folder")
    base = Source(source.path.parent / name, only)
    if "extends" in base.table:
        raise Wrong(("extends",), f"{name} extends a file itself, which only one of the two may do")
    return base


def _extended(base: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    # Consent is for one environment, and an address means that nothing is to be started.
    dropped = {"allow_writes", "name"}
    if any(key in own.get("kafka", {}) for key in _ADDRESS_KEYS):
        dropped.add("start")
    if own.get("dead_letters", {}).get("layout") in STOCK_LAYOUTS:  # which name their headers themselves
        base = base | {"dead_letters": base.get("dead_letters", {}) | {"fields": {}}}
    return _merged({key: value for key, value in base.items() if key not in dropped}, own)


def _merged(base: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    inner = {key: _merged(base[key], own[key]) for key in own if isinstance(base.get(key), dict)}
    return base | own | inner


def _check_references(document: dict[str, Any], starts: bool) -> None:
    # A template's text is sent as it is written.
    for keys, text in templates.texts({key: item for key, item in document.items() if key != "messages"}):
        keys = tuple(key for key in keys if not key.startswith("-"))
        for name in sorted(templates.variables(text) - set(os.environ)):
            raise Wrong(keys, f"the environment variable {name} is not set")
        allowed = {"python"} | (_STACK_PLACEHOLDERS if starts else set())
        if starts and keys[0] in ("start", "metrics", "actions", "faults") and keys[1] != "folder":
            allowed.add("port")
        if keys[0] == "actions":
            allowed |= _RECORD_PLACEHOLDERS.get(keys[1], set())
        if keys[:2] == ("topics", "dead_letters"):
            allowed.add("topic")
        if "start" in document and not document["start"].get("registry") and "{registry_url}" in text:
            raise Wrong(keys, "{registry_url} has a value only with `registry = true` in [start]")
        if keys[0] == "faults":
            allowed |= {"instance", "rate"}
        for name in sorted(templates.placeholders(text) - allowed):
            if not starts and name in _STACK_PLACEHOLDERS | {"port"}:
                raise Wrong(keys, f"{{{name}}} has a value only in a file with [start]")
            problem = unknown("placeholder", f"{{{name}}}", [f"{{{each}}}" for each in sorted(allowed)])
            raise Wrong(keys, f"{problem} (double the braces to keep them as text)")
        if "ids" in templates.placeholders(text) and (text != "{ids}" or keys[-1] != "command"):
            raise Wrong(keys, "{ids} must be a whole word of a command; elsewhere use {id}")


def _check_servers(target: Target) -> None:
    settings, sql = target.settings, target.settings.sql
    addresses = [key for key in _ADDRESS_KEYS if key in settings.kafka]
    if target.starts and addresses:
        problem = "a file with [start] runs on the harness's own Kafka: leave one of the two out"
        raise Wrong(("kafka", addresses[0]), problem)
    if not target.starts and not addresses:
        problem = "missing: give the Kafka of a running sync, or a [start] table with its command"
        raise Wrong(("kafka", "bootstrap.servers"), problem)
    if (
        not target.starts
        and not sql.url
        and (sql.replica or sql.checkpoints or sql.waiting or sql.unfinished or sql.dead_letters)
    ):
        raise Wrong(("sql", "url"), "missing: the queries need a database")
    if sql.replica and (absent := [kind for kind in KINDS if kind not in sql.replica]):
        raise Wrong(
            ("sql", "replica", absent[0]), "missing: give a query for all five handbooks, or for none"
        )
    if settings.start and not templates.placeholders(settings.start.folder) and not target.folder.is_dir():
        raise Wrong(("start", "folder"), "there is no such folder (it is relative to the target file)")


def _check_encodings(target: Target, *, whole: bool) -> None:
    formats = target.settings.format
    sides: dict[Side, Iterable[Kind]] = {"incoming": SOURCE_TOPIC, "outgoing": KINDS}
    for side, kinds in sides.items():
        if whole and target.is_framed(side) and not (target.wants_registry or "url" in formats.registry):
            problem = (
                "missing: this encoding needs a Schema Registry; `registry = true` in [start] starts one"
            )
            raise Wrong(("format", "registry", "url"), problem)
        own, files = getattr(formats, side).schemas, target.schema_files(side)
        is_plain = str(layout_of(formats, side).encoding).startswith("protobuf") and not target.is_framed(
            side
        )
        for kind in kinds:
            keys = ("format", *([side] if kind in own or side == "outgoing" else []), "schemas", kind)
            if kind in files and not files[kind].is_file():
                name = (formats.schemas | own)[kind]
                raise Wrong(keys, f"there is no file {name} beside the target file")
            # A contract may be used on dumps of Talent's topics alone.
            if kind not in files and is_plain and (whole or side == "incoming"):
                raise Wrong(
                    keys, "missing: Protobuf without a registry needs a .proto file for each handbook"
                )


def _check_times(target: Target) -> None:
    settings = target.settings
    for key, duration in [
        ("deadline", settings.deadline),
        ("commit_interval", settings.commit_interval),
        ("session_timeout", settings.session_timeout),
        ("signoff.duration", settings.signoff.duration),
        ("signoff.search", settings.signoff.search),
        *(("retry_budget", d) for d in settings.retry_budget),
    ]:
        try:
            seconds(duration)
        except ValueError as error:
            raise Wrong(tuple(key.split(".")), str(error)) from None
    if not 0 < target.deadline <= 86400:
        raise Wrong(("deadline",), "must be more than 0s, and a day at most")
    for key, span in (
        ("commit_interval", target.commit_seconds),
        ("session_timeout", target.session_seconds),
    ):
        if not 0 <= span <= 86400:
            raise Wrong((key,), "must be from 0s to a day")
    if target.retry_seconds[0] > target.retry_seconds[1]:
        raise Wrong(("retry_budget",), "give the shortest time first, then the longest")


def _check_names(target: Target) -> None:
    placed = target.at(Site("", ""))
    names = [name for topic, name in placed.topics.items() if topic != DEAD_LETTER_TOPIC]
    for name, count in Counter(names + placed.letter_topics).items():
        if count > 1:
            raise Wrong(("topics",), f"two topics are both named {placed.redact(name)}")
        if not re.fullmatch(r"[\w.-]{1,249}", name, re.ASCII):
            raise Wrong(("topics",), f"Kafka allows no topic named {placed.redact(name)!r}")
    for side in ("incoming", "outgoing"):
        if clash := Names(layout_of(target.settings.format, side)).clash():
            raise Wrong(("format", "fields"), f"two fields of one object are both named {clash}")


def _check_calls(settings: Settings) -> None:
    calls: list[tuple[Keys, Call]] = [(("actions", name), call) for name, call in settings.actions.items()]
    calls += [(("faults", name), call) for name, call in settings.faults.items()]
    for keys, call in calls:
        if bool(call.command) == bool(call.url):
            raise Wrong(keys, "give either `command` or `url`")
        used = {
            name
            for _, text in templates.texts(msgspec.to_builtins(call))
            for name in templates.placeholders(text)
        }
        if keys[1] in _RECORD_PLACEHOLDERS and not used & {"id", "ids"}:
            raise Wrong(keys, "must name the record with {id}, or it could touch other people's")
