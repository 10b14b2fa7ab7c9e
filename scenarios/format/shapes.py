"""The parts that the grammar is built from. Each reads a node, and describes itself in JSON Schema.

A schema takes all that its part reads: the usual spellings for an editor to offer, and a pattern for the others.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from scenarios.format import limits
from scenarios.format.nodes import Mistake, Mistakes, Node, raise_all
from simulator.core.words import fold, suggestion, unknown

Schema = dict[str, Any]


class Shape(NamedTuple):
    read: Callable[[Node, str], Any]  # takes the node and its field's name; raises Mistake
    schema: Schema


class Fields(dict[str, Any]):
    """A mapping that was read, which can still point at its place in the file."""

    def __init__(self, line: int, field: str) -> None:
        self.line, self.field = line, field
        self.lines: dict[str, int] = {}

    def mistake(self, problem: str, key: str = "", about: str | None = None) -> Mistake:
        return Mistake(problem, self.lines.get(key, self.line), _join(self.field, key), about)


def _join(field: str, key: str) -> str:
    return ".".join(part for part in (field, key[:60]) if part)


def any_spelling(words: Iterable[str]) -> str:
    """A pattern for all that folds to one of the words. Editors' patterns have no flag for letter case."""
    spelled = (
        "[-_ ]*".join(f"[{c}{c.upper()}]" if c.isalpha() else f"[{c}]" for c in word)
        for word in dict.fromkeys(map(fold, words))
    )
    return f"^[-_ ]*({'|'.join(spelled)})[-_ ]*$"


def _mismatch(expected: str, node: Node, field: str) -> Mistake:
    match node.value:
        case list():
            found = "a list"
        case dict():
            found = "a mapping"
        case None:
            found = "null"
        case text:
            found = repr(text[:60]) if text else "nothing"
    return Mistake(f"expected {expected}, found {found}", node.line, field)


def scalar(expected: str, convert: Callable[[str], Any], schema: Schema) -> Shape:
    """`convert` raises ValueError for text that is not what is expected."""

    def read(node: Node, field: str) -> Any:
        try:
            if isinstance(node.value, str):
                return convert(node.value)
        except (ValueError, OverflowError):
            pass
        raise _mismatch(expected, node, field)

    return Shape(read, schema)


def number(kind: Callable[[str], float], least: int, most: int) -> Shape:
    def convert(text: str) -> float:
        if not least <= (value := kind(text)) <= most:
            raise ValueError(text)
        return value

    types = ["integer" if kind is int else "number", "string"]
    schema = {"type": types, "minimum": least, "maximum": most, "pattern": r"^\s*[-+]?[\d.]"}
    return scalar(f"a {'whole ' * (kind is int)}number from {least:,} to {most:,}", convert, schema)


def keyword(words: Iterable[str] | Mapping[str, Any], also: Mapping[str, Any] | None = None) -> Shape:
    """One of the words, or what it maps to. The spellings in `also` are read, but never suggested."""
    meanings = dict(words) if isinstance(words, Mapping) else {word: word for word in words}
    folded = {fold(word): meaning for word, meaning in (dict(also or {}) | meanings).items()}

    def read(node: Node, field: str) -> Any:
        if not isinstance(node.value, str) or not node.value:
            raise _mismatch(f"one of: {', '.join(meanings)}", node, field)
        if fold(node.value) not in folded:
            raise Mistake(unknown(f"word {node.value[:60]!r}", node.value, meanings), node.line, field)
        return folded[fold(node.value)]

    return Shape(
        read, {"anyOf": [{"enum": list(meanings)}, {"type": "string", "pattern": any_spelling(folded)}]}
    )


def nullable(shape: Shape) -> Shape:
    return Shape(
        lambda node, field: None if node.value is None else shape.read(node, field),
        {"anyOf": [shape.schema, {"type": "null"}]},
    )


def _read_each(parts: Iterable[tuple[Shape, Node, str]]) -> list[Any]:
    """Reads on after a mistake, with None in its place."""
    values: list[Any] = []
    mistakes: list[Mistake] = []
    for shape, node, field in parts:
        try:
            values.append(shape.read(node, field))
        except Mistake as wrong:
            values.append(None)
            mistakes += wrong.all
            if len(mistakes) >= limits.MISTAKES:
                break
    raise_all(mistakes, values)
    return values


def list_of(item: Shape) -> Shape:
    """A single word stands for a list of one."""

    def read(node: Node, field: str) -> list[Any]:
        if isinstance(node.value, list):
            return _read_each((item, child, field) for child in node.value)
        if isinstance(node.value, str) and node.value:
            return [item.read(node, field)]
        raise _mismatch("a list", node, field)

    return Shape(read, {"anyOf": [{"type": "array", "items": item.schema}, item.schema]})


def mapping_of(item: Shape) -> Shape:
    """Any keys, kept as they are spelled."""

    def read(node: Node, field: str) -> dict[str, Any]:
        if not isinstance(node.value, dict):
            raise _mismatch("a mapping such as {key: value}", node, field)
        values = _read_each((item, child, _join(field, key)) for key, child in node.value.items())
        return dict(zip(node.value, values, strict=True))

    return Shape(read, {"type": "object", "additionalProperties": item.schema})


def record(
    shapes: Mapping[str, Shape], required: Iterable[str] = (), also: Mapping[str, str] | None = None
) -> Shape:
    """Known keys, read into Fields. `also` gives other spellings of some."""
    required = list(required)
    names = {fold(name): name for name in shapes} | {fold(word): name for word, name in (also or {}).items()}

    def read(node: Node, field: str) -> Fields:
        if not isinstance(node.value, dict):
            raise _mismatch(f"a mapping such as {{{(required or list(shapes))[0]}: ...}}", node, field)
        fields = Fields(node.line, field)
        mistakes: list[Mistake] = []
        for key, child in node.value.items():
            name = names.get(fold(key))
            try:
                if name is None:
                    raise Mistake(_unknown_key(key, child, shapes), child.line, _join(field, key))
                if name in fields.lines:
                    raise Mistake(
                        f"given twice (first on line {fields.lines[name]})", child.line, _join(field, key)
                    )
                fields.lines[name] = child.line
                fields[name] = shapes[name].read(child, _join(field, name))
            except Mistake as wrong:
                mistakes += wrong.all
                if name and isinstance(wrong, Mistakes) and isinstance(child.value, list):
                    fields[name] = wrong.rest
                if len(mistakes) >= limits.MISTAKES:
                    raise Mistakes(mistakes, fields) from None
        # A missing field that an unknown one is a misspelling of has been told already.
        for name in required:
            if name not in fields.lines and not any(f"mean `{name}`" in each.problem for each in mistakes):
                mistakes.append(fields.mistake("is missing", name))
        raise_all(mistakes, fields)
        return fields

    properties = {name: shape.schema for name, shape in shapes.items()}
    spellings: Schema = {any_spelling(names): {}}
    return Shape(
        read,
        {
            "type": "object",
            "properties": properties,
            "patternProperties": spellings,
            "additionalProperties": False,
        },
    )


def _unknown_key(key: str, child: Node, known: Iterable[str]) -> str:
    if child.value == "" and not child.quoted:
        cause = "put a space after the colon" if ":" in key else "quote text that holds a comma"
        return f"{key[:60]!r} reads as a field with no value; {cause}"
    return unknown(f"field {key[:60]!r}", key, known)


def either(short: Shape, long: Shape, key: str) -> Shape:
    """A mapping, or just the value of its main key."""

    def read(node: Node, field: str) -> Any:
        if isinstance(node.value, dict):
            return long.read(node, field)
        fields = Fields(node.line, field)
        fields[key] = short.read(node, field)
        return fields

    return Shape(read, {"anyOf": [short.schema, long.schema]})


def one_of(forms: Mapping[str, Shape]) -> Shape:
    """A mapping whose form is told by which of these keys it has. Gives that key and the form's value."""
    names = {fold(name): name for name in forms}

    def read(node: Node, field: str) -> tuple[str, Any]:
        if not isinstance(node.value, dict) or not node.value:
            raise _mismatch(f"a mapping with one of: {', '.join(forms)}", node, field)
        found = list(dict.fromkeys(names[fold(key)] for key in node.value if fold(key) in names))
        if len(found) > 1:
            raise Mistake(f"give `{found[0]}` or `{found[1]}`, not both", node.line, field)
        if not found:
            hint = suggestion(next(iter(node.value)), forms)
            raise Mistake(f"needs one of: {', '.join(forms)}" + (hint and f"; {hint}"), node.line, field)
        return found[0], forms[found[0]].read(node, field)

    return Shape(read, {"anyOf": [shape.schema for shape in forms.values()]})


def step(shapes: Mapping[str, Shape], bare: Iterable[str] = (), elsewhere: Iterable[str] = ()) -> Shape:
    """A mapping of one key, or a `bare` word, read into Fields. Steps named in `elsewhere` are refused."""
    bare = list(bare)
    names = {fold(name): name for name in (*shapes, *elsewhere)}

    def read(node: Node, field: str) -> Fields:
        pairs = {node.value: Node("", node.line)} if isinstance(node.value, str) else node.value
        if not isinstance(pairs, dict) or not pairs or "" in pairs:
            raise _mismatch("a step such as `country: {id: norway, alpha2: NO}`", node, field)
        (key, child), *others = pairs.items()
        name = names.get(fold(key))
        if name is None:
            raise Mistake(unknown(f"step {key[:60]!r}", key, shapes), child.line, field)
        if name not in shapes:
            raise Mistake(f"`{name}` cannot be used here; move it after the burst", child.line, field)
        if others:
            problem = (
                f"a step has one key: indent `{others[0][0][:60]}` under `{name}`, or put a dash before it"
            )
            raise Mistake(problem, others[0][1].line, name)
        fields = Fields(child.line, "")
        fields[name] = shapes[name].read(child, name)
        return fields

    keyed = record(shapes).schema | {"minProperties": 1, "maxProperties": 1}
    return Shape(read, {"anyOf": [keyed, keyword(bare).schema]} if bare else keyed)
