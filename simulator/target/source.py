"""TOML text to `Settings`, forgiving in how keys are spelled. No message repeats a value."""

import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import inspect

from simulator.core.errors import InputError
from simulator.core.handbooks import Scalar
from simulator.core.words import choose, fold
from simulator.target import templates
from simulator.target.settings import FORMAT_VERSION, Settings

_LARGEST_FILE = 256 * 1024
_MISPLACED = "belongs at the top of the file, above the first [table]"
_TOML_WORDS = {"object": "a table", "array": "a list", "str": "text in quotes", "bool": "true or false"}
_TOML_WORDS |= {"int": "a whole number", "float": "a number"}
BACKSLASH_HINT = "a backslash in double quotes begins an escape: use single quotes, or forward slashes"
# What may be on the line of a syntax error, and what to do about it.
_HINTS = {
    r"^\s*(```|~~~)": "remove the Markdown fence",
    "[\xa0\u202f]": "replace the no-break spaces here with plain ones",
    r"=\s*\[?\s*[“”„«‘’]": "replace the curly quotes here with plain ones",
    r'"[^"]*\\': BACKSLASH_HINT,
}

Keys = tuple[str, ...]


class SettingMistake(Exception):
    def __init__(self, keys: Keys, problem: str) -> None:
        self.keys, self.problem = keys, problem


class Source:
    """One file. Its `table` may lack required keys, which another file can give, and lacks its `mistakes`."""

    def __init__(self, path: Path, only: Iterable[str] = ()) -> None:
        """With `only`, its other tables are passed over."""
        self.path = path
        self._text = _read(path)
        try:
            document = tomllib.loads(self._text)
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise self._syntax_error(str(error)) from None
        self.mistakes: list[SettingMistake] = []
        try:
            _check_version(document, self.mistakes)
        except SettingMistake as wrong:
            raise self.error(wrong) from None
        unused = {fold(key) for key in Settings.__struct_fields__ if only and key not in only}
        document = {key: value for key, value in document.items() if fold(key) not in unused}
        self.table: dict[str, Any] = _tidied(document, inspect.type_info(Settings), (), self.mistakes)

    def _syntax_error(self, problem: str) -> InputError:
        place = re.search(r" \(at line (\d+), column \d+\)", problem)
        if not place:
            return InputError(f"this is not TOML: {problem}", self.path)
        line = self._text.split("\n")[int(place[1]) - 1]
        hint = next((f"; {hint}" for sign, hint in _HINTS.items() if re.search(sign, line)), "")
        return InputError(
            f"this is not TOML: {problem.replace(place[0], '')}{hint}", self.path, int(place[1])
        )

    def error(self, wrong: SettingMistake) -> InputError:
        return InputError(wrong.problem, self.path, self.find(wrong.keys)[1], ".".join(wrong.keys))

    def find(self, keys: Keys) -> tuple[int, int | None]:
        """How many of the keys the best line spells, and its number. tomllib keeps no positions."""
        wanted = [fold(part) for key in keys for part in key.split(".")]
        best, best_depth = None, 0
        table: list[str] = []
        text = re.sub(r"(?s)('{3}|\"{3}).*?\1", lambda long: "\n" * long[0].count("\n"), self._text)
        for number, line in enumerate(text.split("\n"), 1):
            found = re.match(r"""\s*(?:\[([^=\]\[,]+)\]\s*(?:#|$)|([\w"'. -]+)=)""", line)
            if not found:
                continue
            parts = [fold(part.strip("\"' ")) for part in (found[1] or found[2]).split(".")]
            table, spelled = (parts, parts) if found[1] else (table, table + parts)
            depth = min(len(spelled), len(wanted))
            if depth > best_depth and spelled[:depth] == wanted[:depth]:
                best, best_depth = number, depth
        return best_depth, best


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


def _check_version(document: dict[str, Any], mistakes: list[SettingMistake]) -> None:
    """Raises SettingMistake for another version, whose keys we cannot judge."""
    version = next((value for key, value in document.items() if key.lower() == "version"), None)
    if version is None:
        mistakes.append(
            SettingMistake(("version",), f"missing: begin the file with `version = {FORMAT_VERSION}`")
        )
    if isinstance(version, int) and version != FORMAT_VERSION:
        raise SettingMistake(("version",), f"this synclab reads version {FORMAT_VERSION}, not {version}")


def _choose(word: str, choices: Iterable[Any], keys: Keys, what: str) -> str:
    try:
        return str(choose(what, word, choices))
    except ValueError as error:
        raise SettingMistake(keys, str(error)) from None


def _tidied(value: Any, expected: inspect.Type, keys: Keys, mistakes: list[SettingMistake]) -> Any:
    """The value with its keys and choices spelled as `Settings` has them, and of the right type."""
    if isinstance(expected, inspect.UnionType):
        options = [option for option in expected.types if not isinstance(option, inspect.NoneType)]
        if len(options) > 1 and any(isinstance(option, inspect.BoolType) for option in options):
            return _typed(value, Scalar, keys)
        if len(options) > 1 and isinstance(options[1], inspect.FloatType):
            return str(value)  # a duration, which is checked by reading it
        return _tidied(value, options[-1 if isinstance(value, dict | list) else 0], keys, mistakes)
    match expected:
        case inspect.StructType(fields=fields):
            return _table(value, {field.name: field.type for field in fields}, keys, mistakes)
        case inspect.DictType(key_type=inspect.LiteralType(values=names), value_type=value_type):
            return _table(value, dict.fromkeys(map(str, names), value_type), keys, mistakes)
        # Under names of the user's choice. `false` is no reason for a waiver.
        case inspect.DictType(value_type=inspect.StrType(min_length=1) | inspect.StructType() as inner):
            return {k: _tidied(v, inner, (*keys, k), mistakes) for k, v in _typed(value, dict, keys).items()}
        case inspect.DictType():
            return _properties(_typed(value, dict, keys), keys)
        case inspect.LiteralType(values=choices):
            return _choose(_typed(value, str, keys), choices, keys, "value")
        case inspect.ListType(item_type=item_type, min_length=shortest):
            if len(_typed(value, list, keys)) < (shortest or 0):
                raise SettingMistake(keys, "must not be empty")
            items = [_tidied(item, item_type, keys, mistakes) for item in value]
            return templates.leave_defaults_to_shell(items) if keys[-1] == "command" else items
        case inspect.TupleType(item_types=item_types):
            if len(_typed(value, list, keys)) != len(item_types):
                raise SettingMistake(keys, f"expected a list of {len(item_types)}")
            return [_tidied(item, kind, keys, mistakes) for item, kind in zip(value, item_types, strict=True)]
        case inspect.StrType(min_length=shortest):
            if len(_typed(value, str, keys).strip()) < (shortest or 0):
                raise SettingMistake(keys, "must not be empty")
            return value
        case inspect.IntType(ge=int(least), le=int(most)):
            return _typed(value, Annotated[int, msgspec.Meta(ge=least, le=most)], keys)
    return _typed(value, bool if isinstance(expected, inspect.BoolType) else int, keys)


def _typed(value: Any, expected: Any, keys: Keys) -> Any:
    try:
        return msgspec.convert(value, expected)
    except msgspec.ValidationError as error:
        problem = re.sub(r"`(\w+)`", lambda word: _TOML_WORDS.get(word[1], word[1]), str(error))
        raise SettingMistake(keys, problem.lower().replace("toml", "TOML")) from None


def _table(
    value: Any, types: dict[str, inspect.Type], keys: Keys, mistakes: list[SettingMistake]
) -> dict[str, Any]:
    table = {}
    for written, item in _typed(value, dict, keys).items():
        try:
            top_level = written not in types and written in Settings.__struct_fields__
            if keys and top_level and not isinstance(item, dict):
                raise SettingMistake((*keys, written), _MISPLACED)
            key = _choose(written, types, (*keys, written), "key")
            if key in table:
                raise SettingMistake((*keys, written), "given twice")
            table[key] = _tidied(item, types[key], (*keys, key), mistakes)
        except SettingMistake as wrong:
            mistakes.append(wrong)
    return table


def _properties(table: dict[str, Any], keys: Keys) -> dict[str, str]:
    """TOML reads an unquoted `bootstrap.servers` as a table in a table."""
    flat: dict[str, str] = {}
    for key, value in table.items():
        if key in Settings.__struct_fields__ and not isinstance(value, dict) and len(keys) == 1:
            raise SettingMistake((*keys, key), _MISPLACED)
        if isinstance(value, dict):
            flat |= {f"{key}.{inner}": text for inner, text in _properties(value, (*keys, key)).items()}
        elif isinstance(value, int | float):
            flat[key] = str(value).lower()
        else:
            flat[key] = _typed(value, str, (*keys, key))
    return flat
