"""Read a target file, and say where it is wrong. No message repeats a value that could be a secret."""

import os
import re
import tomllib
from collections import Counter
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect

from simulator.errors import InputError
from simulator.handbooks import KINDS
from simulator.target import templates
from simulator.target.names import Names, layout_of, squeezed
from simulator.target.settings import FORMAT_VERSION, Call, Settings
from simulator.target.target import Site, Target, seconds

_LARGEST_FILE = 256 * 1024
_STACK_PLACEHOLDERS = frozenset(Site("", "").placeholders())
_RECORD_PLACEHOLDERS = {
    "archive": {"type", "id", "ids"},
    "restore": {"type", "id", "ids"},
    "overwrite": {"type", "id", "message_id"},
}
_TOML_WORDS = {"object": "a table", "array": "a list", "str": "text in quotes", "bool": "true or false"}
_TOML_WORDS |= {"int": "a whole number", "float": "a number"}

Keys = tuple[str, ...]


class _Wrong(Exception):
    def __init__(self, keys: Keys, problem: str) -> None:
        self.keys, self.problem = keys, problem


def load_target(path: Path | str) -> Target:
    path = Path(path)
    text = _read(path)
    try:
        document = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        place = re.search(r" \(at line (\d+), column \d+\)", str(error))
        problem = str(error).replace(place[0], "") if place else str(error)
        raise InputError(f"this is not TOML: {problem}", path, int(place[1]) if place else None) from None
    try:
        _check_version(document)
        tidy = _tidied(document, inspect.type_info(Settings), ())
        target = Target(path.absolute(), msgspec.convert(tidy, Settings))
        _check_references(tidy, target.starts)
        _check_servers(target)
        _check_times(target)
        _check_names(target)
        _check_calls(target.settings)
    except _Wrong as wrong:
        raise InputError(wrong.problem, path, _line_of(wrong.keys, text), ".".join(wrong.keys)) from None
    return target


def _read(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise InputError(f"cannot read the target file: {error.strerror}", path) from None
    except UnicodeDecodeError:
        raise InputError("a target file must be saved as UTF-8", path) from None
    if len(text) > _LARGEST_FILE:
        raise InputError(f"a target file may hold {_LARGEST_FILE // 1024} KiB at most", path)
    return text


def _check_version(document: dict[str, Any]) -> None:
    version = next((value for key, value in document.items() if key.lower() == "version"), None)
    if version is None:
        raise _Wrong(("version",), f"missing: begin the file with `version = {FORMAT_VERSION}`")
    if isinstance(version, int) and version != FORMAT_VERSION:
        raise _Wrong(("version",), f"this synclab reads version {FORMAT_VERSION}, not {version}")


def _choose(word: str, choices: Iterable[Any], keys: Keys, what: str) -> str:
    """The choice that `word` spells, whatever its case, dashes and underscores."""
    known = {squeezed(choice): str(choice) for choice in choices}
    if squeezed(word) in known:
        return known[squeezed(word)]
    near = get_close_matches(squeezed(word), known, n=1)
    hint = f"did you mean `{known[near[0]]}`?" if near else f"choose from {', '.join(known.values())}"
    raise _Wrong(keys, f"unknown {what}; {hint}")


def _tidied(value: Any, expected: inspect.Type, keys: Keys) -> Any:
    """The value with its keys and choices spelled as `Settings` has them, and of the right type."""
    if isinstance(expected, inspect.UnionType):
        options = [option for option in expected.types if not isinstance(option, inspect.NoneType)]
        # The only true union is a duration, which is checked by reading it.
        return _tidied(value, options[0], keys) if len(options) == 1 else str(value)
    match expected:
        case inspect.StructType(fields=fields):
            types = {field.name: field.type for field in fields}
            table = _table(value, types, keys)
            for field in fields:
                if field.required and field.name not in table:
                    raise _Wrong((*keys, field.name), "missing")
            return table
        case inspect.DictType(key_type=inspect.LiteralType(values=names), value_type=value_type):
            return _table(value, dict.fromkeys(map(str, names), value_type), keys)
        case inspect.DictType():
            return _properties(_typed(value, dict, keys), keys)
        case inspect.LiteralType(values=choices):
            return _choose(_typed(value, str, keys), choices, keys, "value")
        case inspect.ListType(item_type=item_type, min_length=shortest):
            if len(_typed(value, list, keys)) < (shortest or 0):
                raise _Wrong(keys, "must not be empty")
            return [_tidied(item, item_type, keys) for item in value]
        case inspect.TupleType(item_types=item_types):
            if len(_typed(value, list, keys)) != len(item_types):
                raise _Wrong(keys, f"expected a list of {len(item_types)}")
            return [_tidied(item, item_type, keys) for item, item_type in zip(value, item_types, strict=True)]
        case inspect.StrType(min_length=shortest):
            if len(_typed(value, str, keys).strip()) < (shortest or 0):
                raise _Wrong(keys, "must not be empty")
            return value
    return _typed(value, bool if isinstance(expected, inspect.BoolType) else int, keys)


def _typed(value: Any, expected: type, keys: Keys) -> Any:
    try:
        return msgspec.convert(value, expected)
    except msgspec.ValidationError as error:
        problem = re.sub(r"`(\w+)`", lambda word: _TOML_WORDS.get(word[1], word[1]), str(error))
        raise _Wrong(keys, problem.lower().replace("toml", "TOML")) from None


def _table(value: Any, types: dict[str, inspect.Type], keys: Keys) -> dict[str, Any]:
    table = {}
    for written, item in _typed(value, dict, keys).items():
        top_level = written not in types and written in Settings.__struct_fields__
        if keys and top_level and not isinstance(item, dict):
            raise _Wrong((*keys, written), "belongs at the top of the file, above the first [table]")
        key = _choose(written, types, (*keys, written), "key")
        if key in table:
            raise _Wrong((*keys, written), "given twice")
        table[key] = _tidied(item, types[key], (*keys, key))
    return table


def _properties(table: dict[str, Any], keys: Keys) -> dict[str, str]:
    """TOML reads an unquoted `bootstrap.servers` as a table in a table."""
    flat = {}
    for key, value in table.items():
        if isinstance(value, dict):
            flat |= {f"{key}.{inner}": text for inner, text in _properties(value, (*keys, key)).items()}
        elif isinstance(value, int | float):
            flat[key] = str(value).lower()
        else:
            flat[key] = _typed(value, str, (*keys, key))
    return flat


def _check_references(document: dict[str, Any], starts: bool) -> None:
    for keys, text in templates.texts(document):
        keys = tuple(key for key in keys if not key.startswith("-"))
        for name in sorted(templates.variables(text) - set(os.environ)):
            raise _Wrong(keys, f"the environment variable {name} is not set")
        allowed = {"python"} | (_STACK_PLACEHOLDERS if starts else set())
        if starts and keys[0] in ("start", "metrics", "actions", "faults") and keys[1] != "folder":
            allowed.add("port")
        if keys[0] == "actions":
            allowed |= _RECORD_PLACEHOLDERS.get(keys[1], set())
        if keys[0] == "faults":
            allowed.add("instance")
        for name in sorted(templates.placeholders(text) - allowed):
            if not starts and name in _STACK_PLACEHOLDERS | {"port"}:
                raise _Wrong(keys, f"{{{name}}} has a value only in a file with [start]")
            near = get_close_matches(name, allowed, n=1)
            hint = (
                f"did you mean {{{near[0]}}}?" if near else f"these work here: {', '.join(sorted(allowed))}"
            )
            raise _Wrong(keys, f"unknown placeholder; {hint} (double the braces to keep them as text)")
        if "ids" in templates.placeholders(text) and (text != "{ids}" or keys[-1] != "command"):
            raise _Wrong(keys, "{ids} must be a whole word of a command; elsewhere use {id}")


def _check_servers(target: Target) -> None:
    settings, sql = target.settings, target.settings.sql
    addresses = [key for key in ("bootstrap.servers", "metadata.broker.list") if key in settings.kafka]
    if target.starts and addresses:
        problem = "a file with [start] runs on the harness's own Kafka: leave one of the two out"
        raise _Wrong(("kafka", addresses[0]), problem)
    if not target.starts and not addresses:
        problem = "missing: give the Kafka of a running sync, or a [start] table with its command"
        raise _Wrong(("kafka", "bootstrap.servers"), problem)
    if (
        not target.starts
        and not sql.url
        and (sql.replica or sql.checkpoints or sql.waiting or sql.unfinished)
    ):
        raise _Wrong(("sql", "url"), "missing: the queries need a database")
    if sql.replica and (absent := [kind for kind in KINDS if kind not in sql.replica]):
        raise _Wrong(
            ("sql", "replica", absent[0]), "missing: give a query for all five handbooks, or for none"
        )
    encodings = {layout_of(settings.format, side).encoding for side in ("incoming", "outgoing")}
    if encodings != {"json"} and "url" not in settings.format.registry:
        raise _Wrong(("format", "registry", "url"), "missing: this encoding needs a Schema Registry")
    for kind, file in settings.format.schemas.items():
        if not (target.file.parent / file).is_file():
            raise _Wrong(("format", "schemas", kind), f"there is no file {file} beside the target file")
    if settings.start and not templates.placeholders(settings.start.folder) and not target.folder.is_dir():
        raise _Wrong(("start", "folder"), "there is no such folder (it is relative to the target file)")


def _check_times(target: Target) -> None:
    settings = target.settings
    for key, duration in [
        ("deadline", settings.deadline),
        *(("retry_budget", d) for d in settings.retry_budget),
    ]:
        try:
            seconds(duration)
        except ValueError as error:
            raise _Wrong((key,), str(error)) from None
    if not 0 < target.deadline <= 86400:
        raise _Wrong(("deadline",), "must be more than 0s, and a day at most")
    if target.retry_seconds[0] > target.retry_seconds[1]:
        raise _Wrong(("retry_budget",), "give the shortest time first, then the longest")


def _check_names(target: Target) -> None:
    placed = target.at(Site("", ""))
    for name, count in Counter(placed.topics.values()).items():
        if count > 1:
            raise _Wrong(("topics",), f"two topics are both named {placed.redact(name)}")
        if not re.fullmatch(r"[\w.-]{1,249}", name, re.ASCII):
            raise _Wrong(("topics",), f"Kafka allows no topic named {placed.redact(name)!r}")
    for side in ("incoming", "outgoing"):
        if clash := Names(layout_of(target.settings.format, side)).clash():
            raise _Wrong(("format", "fields"), f"two fields of one object are both named {clash}")


def _check_calls(settings: Settings) -> None:
    calls: list[tuple[Keys, Call]] = [(("actions", name), call) for name, call in settings.actions.items()]
    calls += [(("faults", name), call) for name, call in settings.faults.items()]
    for keys, call in calls:
        if bool(call.command) == bool(call.url):
            raise _Wrong(keys, "give either `command` or `url`")
        used = {
            name
            for _, text in templates.texts(msgspec.to_builtins(call))
            for name in templates.placeholders(text)
        }
        if keys[1] in _RECORD_PLACEHOLDERS and not used & {"id", "ids"}:
            raise _Wrong(keys, "must name the record with {id}, or it could touch other people's")


def _line_of(keys: Keys, text: str) -> int | None:
    """The line that spells most of the keys. tomllib keeps no positions."""
    wanted = [squeezed(part) for key in keys for part in key.split(".")]
    best, best_depth = None, 0
    table: list[str] = []
    for number, line in enumerate(text.split("\n"), 1):
        found = re.match(r"""\s*(?:\[([^=\]\[,]+)\]\s*(?:#|$)|([\w"'. -]+)=)""", line)
        if not found:
            continue
        parts = [squeezed(part.strip("\"' ")) for part in (found[1] or found[2]).split(".")]
        table, spelled = (parts, parts) if found[1] else (table, table + parts)
        depth = min(len(spelled), len(wanted))
        if depth > best_depth and spelled[:depth] == wanted[:depth]:
            best, best_depth = number, depth
    return best
