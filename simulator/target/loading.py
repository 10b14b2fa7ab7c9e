"""Read a target file, and say where it is wrong. No message repeats a value that could be a secret."""

import os
import re
from collections import Counter
from pathlib import Path
from typing import Any

import msgspec

from simulator.core.handbooks import KINDS
from simulator.core.words import unknown
from simulator.target import templates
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
_ADDRESS_KEYS = ("bootstrap.servers", "metadata.broker.list")


def load_target(path: Path | str) -> Target:
    sources = [Source(Path(path))]
    try:
        table = sources[0].table
        if "extends" in table:
            sources.append(_base(sources[0]))
            table = _extended(sources[1].table, table)
        for key, required in (("start", "command"), ("metrics", "url")):
            if key in table and required not in table[key]:
                raise Wrong((key, required), "missing")
        target = Target(Path(path).absolute(), msgspec.convert(table, Settings))
        _check_references(table, target.starts)
        _check_servers(target)
        _check_times(target)
        _check_names(target)
        _check_calls(target.settings)
    except Wrong as wrong:
        depths = [source.find(wrong.keys)[0] for source in sources]
        raise sources[depths.index(max(depths))].error(wrong) from None
    return target


def _base(source: Source) -> Source:
    name = source.table["extends"]
    # In one folder, a relative path means the same in both files.
    if Path(name).name != name or not (source.path.parent / name).is_file():
        raise Wrong(("extends",), "must name a file in the same folder")
    base = Source(source.path.parent / name)
    if "extends" in base.table:
        raise Wrong(("extends",), f"{name} extends a file itself, which only one of the two may do")
    return base


def _extended(base: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    # Consent is for one environment, and an address means that nothing is to be started.
    dropped = {"allow_writes", "name"}
    if any(key in own.get("kafka", {}) for key in _ADDRESS_KEYS):
        dropped.add("start")
    return _merged({key: value for key, value in base.items() if key not in dropped}, own)


def _merged(base: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    inner = {key: _merged(base[key], own[key]) for key in own if isinstance(base.get(key), dict)}
    return base | own | inner


def _check_references(document: dict[str, Any], starts: bool) -> None:
    for keys, text in templates.texts(document):
        keys = tuple(key for key in keys if not key.startswith("-"))
        for name in sorted(templates.variables(text) - set(os.environ)):
            raise Wrong(keys, f"the environment variable {name} is not set")
        allowed = {"python"} | (_STACK_PLACEHOLDERS if starts else set())
        if starts and keys[0] in ("start", "metrics", "actions", "faults") and keys[1] != "folder":
            allowed.add("port")
        if keys[0] == "actions":
            allowed |= _RECORD_PLACEHOLDERS.get(keys[1], set())
        if keys[0] == "faults":
            allowed.add("instance")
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
        and (sql.replica or sql.checkpoints or sql.waiting or sql.unfinished)
    ):
        raise Wrong(("sql", "url"), "missing: the queries need a database")
    if sql.replica and (absent := [kind for kind in KINDS if kind not in sql.replica]):
        raise Wrong(
            ("sql", "replica", absent[0]), "missing: give a query for all five handbooks, or for none"
        )
    encodings = {layout_of(settings.format, side).encoding for side in ("incoming", "outgoing")}
    if encodings != {"json"} and "url" not in settings.format.registry:
        raise Wrong(("format", "registry", "url"), "missing: this encoding needs a Schema Registry")
    for kind, file in settings.format.schemas.items():
        if not (target.file.parent / file).is_file():
            raise Wrong(("format", "schemas", kind), f"there is no file {file} beside the target file")
    if settings.start and not templates.placeholders(settings.start.folder) and not target.folder.is_dir():
        raise Wrong(("start", "folder"), "there is no such folder (it is relative to the target file)")


def _check_times(target: Target) -> None:
    settings = target.settings
    for key, duration in [
        ("deadline", settings.deadline),
        *(("retry_budget", d) for d in settings.retry_budget),
    ]:
        try:
            seconds(duration)
        except ValueError as error:
            raise Wrong((key,), str(error)) from None
    if not 0 < target.deadline <= 86400:
        raise Wrong(("deadline",), "must be more than 0s, and a day at most")
    if target.retry_seconds[0] > target.retry_seconds[1]:
        raise Wrong(("retry_budget",), "give the shortest time first, then the longest")


def _check_names(target: Target) -> None:
    placed = target.at(Site("", ""))
    for name, count in Counter(placed.topics.values()).items():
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
