"""Lines of TOML, and a template's JSON, each with its guess beside it."""

import json
import re
from collections.abc import Iterator
from typing import Any

from acceptance.setup.drafting.columns import Place
from acceptance.setup.drafting.sketch import TemplateLine
from simulator.core.text import printable

MARK = "  # guess: "
# Neither TOML nor a terminal should meet these as they are. Three apostrophes would end a template.
_UNSAFE = re.compile(r"[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]|'(?=')")
_SHORT_LINE = 100

Tree = TemplateLine | dict[Any, "Tree"]


def comment(text: str) -> str:
    return " ".join(printable(text).replace("'''", "'").split())


def _mark(guess: str) -> str:
    return MARK + comment(guess) if guess else ""


def _json(value: Any) -> str:
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(value, ensure_ascii=False))


def _string(text: str) -> str:
    text = text.encode(errors="replace").decode()
    return f"'{text}'" if '"' in text and "'" not in text and text.isprintable() else _json(text)


def setting(key: str, line: TemplateLine) -> str:
    name = key if re.fullmatch(r"[\w-]+", key, re.ASCII) else _string(key)
    return f"{name} = {_string(str(line.value))}{_mark(line.guess)}"


def inline_table(keys: dict[str, Any]) -> str:
    return "{ " + ", ".join(f"{key} = {_json(value)}" for key, value in keys.items()) + " }"


def table(name: str, lines: list[str]) -> list[str]:
    return ["", f"[{name}]", *lines] if lines else []


def value_setting(lines: dict[Place, TemplateLine]) -> list[str]:
    root: dict[Any, Any] = {}
    for place, line in lines.items():
        node = root
        for step in place[:-1]:
            node = node.setdefault(step, {}) if isinstance(node, dict) else {}
        if isinstance(node, dict):
            node.setdefault(place[-1], line)
    if "value" not in root:
        return []
    rows = list(_rows(root["value"], "", "", ""))
    if len(rows) == 1:
        return [setting("value", TemplateLine(*rows[0]))]
    return ["value = '''", *(text + _mark(guess) for text, guess in rows), "'''"]


def _parts(tree: dict[Any, Tree]) -> dict[Any, Tree]:
    """A list has all its positions."""
    if all(type(step) is int for step in tree):
        return {number: tree.get(number, TemplateLine(None)) for number in range(max(tree) + 1)}
    return {step: part for step, part in tree.items() if isinstance(step, str)}


def _plain(tree: Tree) -> Any:
    if isinstance(tree, TemplateLine):
        return tree.value
    if None in tree:
        return json.dumps(_plain(tree[None]), ensure_ascii=False)
    parts = {step: _plain(part) for step, part in _parts(tree).items()}
    return list(parts.values()) if 0 in parts else parts


def _guesses(tree: Tree) -> list[str]:
    if isinstance(tree, TemplateLine):
        return [tree.guess] if tree.guess else []
    return list(dict.fromkeys(guess for part in tree.values() for guess in _guesses(part)))


def _rows(tree: Tree, indent: str, name: str, comma: str) -> Iterator[tuple[str, str]]:
    """On one line what is short and sure, and JSON inside a string."""
    whole, guesses = f"{indent}{name}{_json(_plain(tree))}{comma}", _guesses(tree)
    if isinstance(tree, TemplateLine) or None in tree or (len(whole) <= _SHORT_LINE and not guesses):
        yield whole, "; ".join(guesses)
        return
    parts = _parts(tree)
    opening, closing = "[]" if 0 in parts else "{}"
    yield f"{indent}{name}{opening}", ""
    for number, (step, part) in enumerate(parts.items(), 1):
        yield from _rows(
            part, indent + "  ", "" if 0 in parts else f"{_json(step)}: ", "," * (number < len(parts))
        )
    yield f"{indent}{closing}{comma}", ""
