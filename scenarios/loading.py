"""Read a scenario file into a script. Every mistake in it is an InputError."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from scenarios.format import limits
from scenarios.format.grammar import SCENARIO
from scenarios.format.nodes import Node, Wrong, read_tree
from scenarios.format.shapes import Fields
from scenarios.format.steps import build_steps
from scenarios.script import Script
from simulator.core.errors import InputError
from simulator.core.words import fold


def load_scenario(path: Path, seed: int | None = None) -> Script:
    return parse_scenario(_read_text(path), path, seed)


def parse_scenario(text: str, file: Path | str, seed: int | None = None) -> Script:
    """`seed` overrides the file's."""
    with _blaming(file):
        fields = _read_fields(text)
        script = _heading(fields, file)
        seed = script.seed if seed is None else seed
        return replace(script, seed=seed, steps=build_steps(fields["steps"], seed, script.instances))


def load_heading(path: Path) -> Script:
    """The scenario without its steps, so that no traffic is generated."""
    with _blaming(path):
        return _heading(_read_fields(_read_text(path)), path)


@contextmanager
def _blaming(file: Path | str) -> Iterator[None]:
    try:
        yield
    except Wrong as wrong:
        raise InputError(wrong.problem, file, wrong.line, wrong.field) from None


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(limits.FILE_BYTES + 1)
        if len(content) > limits.FILE_BYTES:
            raise InputError(f"a scenario may be at most {limits.FILE_BYTES:,} bytes", path)
        return content.decode("utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", path) from None
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise InputError("this is not UTF-8; save the file as UTF-8", path, line) from None


def _read_fields(text: str) -> Fields:
    tree = read_tree(text)
    if not isinstance(tree.value, dict):
        raise Wrong("a scenario is a mapping with `name:` and `steps:`", tree.line)
    # The version is read first, since a later one may have fields that this one does not know.
    pairs = sorted(tree.value.items(), key=lambda pair: fold(pair[0]) != "version")
    fields: Fields = SCENARIO.read(Node(dict(pairs), tree.line), "")
    return fields


def _heading(fields: Fields, file: Path | str) -> Script:
    return Script(
        name=fields.get("name") or Path(file).stem,
        steps=(),
        seed=fields.get("seed", 0),
        instances=fields.get("instances", 1),
        covers=tuple(label.upper() for labels in fields.get("covers", ()) for label in _words(labels)),
        description=fields.get("description", "").strip(),
    )


def _words(text: str) -> list[str]:
    return text.replace(",", " ").split()
