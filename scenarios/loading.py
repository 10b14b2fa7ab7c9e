"""Read a scenario file into scripts, with all of its mistakes."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from scenarios.format import limits
from scenarios.format.covers import unknown_covers
from scenarios.format.examples import expand
from scenarios.format.grammar import SCENARIO
from scenarios.format.nodes import Mistake, Mistakes, Node, names_in, read_tree
from scenarios.format.repeats import written_out
from scenarios.format.shapes import Fields
from scenarios.format.steps import StepBuilder
from scenarios.format.suspected_mistakes import PossibleMistake, blank_values, unsent_records
from scenarios.format.values import VERSION
from scenarios.script import Script
from simulator.core.errors import InputError, refuse
from simulator.core.words import fold


@dataclass
class LoadedFile:
    """It holds one scenario, or one for each of its examples. With any mistake it holds none."""

    scripts: list[Script] = field(default_factory=list)
    mistakes: list[InputError] = field(default_factory=list)


def load_scenario(path: Path, seed: int | None = None) -> Script:
    return _only(read_file(path, seed), path)


def parse_scenario(text: str, file: Path | str, seed: int | None = None) -> Script:
    return _only(read_text(text, file, seed), file)


def _only(read: LoadedFile, file: Path | str) -> Script:
    refuse(read.mistakes)
    if read.scripts[1:]:
        raise InputError(
            "one scenario is needed here: `synclab run` saves each that fails in again/",
            file,
            field="examples",
        )
    return read.scripts[0]


def read_file(path: Path, seed: int | None = None, *, steps: bool = True) -> LoadedFile:
    try:
        with path.open("rb") as file:
            content = file.read(limits.FILE_BYTES + 1)
        if len(content) <= limits.FILE_BYTES:
            return read_text(content.decode("utf-8-sig"), path, seed, steps=steps)
        mistake = InputError(f"a scenario may be at most {limits.FILE_BYTES:,} bytes", path)
    except OSError as error:
        mistake = InputError(f"cannot be read: {error.strerror}", path)
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        mistake = InputError("this is not UTF-8; save the file as UTF-8", path, line)
    return LoadedFile(mistakes=[mistake])


def read_text(text: str, file: Path | str, seed: int | None = None, *, steps: bool = True) -> LoadedFile:
    """`seed` overrides the file's. Without `steps` the scripts have none, and no traffic is generated."""
    reader = _Reader(Path(file).stem, seed, steps)
    try:
        reader.read(text)
    except Mistake as wrong:
        reader.mistakes += wrong.all
    wrong_lines = {mistake.line for mistake in reader.mistakes}
    suspected = [
        suspect
        for suspect in reader.suspected
        if suspect.line not in wrong_lines
        and not (reader.version == 1 and isinstance(suspect, PossibleMistake))
    ]
    mistakes = _input_errors(reader.mistakes + suspected, file)
    return LoadedFile([] if mistakes else reader.scripts, mistakes)


def _input_errors(found: list[Mistake], file: Path | str) -> list[InputError]:
    """By line, and once, however many examples or aliases repeat it."""
    distinct = sorted({(wrong.line or 0, wrong.field, wrong.problem) for wrong in found})
    return [InputError(problem, file, line, field) for line, field, problem in distinct[: limits.MISTAKES]]


class _Reader:
    def __init__(self, stem: str, seed: int | None, steps: bool) -> None:
        self._stem, self._seed, self._with_steps = stem, seed, steps
        self._messages = 0
        self.scripts: list[Script] = []
        self.mistakes: list[Mistake] = []
        self.suspected: list[Mistake] = []
        self.version = VERSION

    def read(self, text: str) -> None:
        tree = read_tree(text, self.mistakes)
        if not isinstance(tree.value, dict):
            raise Mistake("a scenario is a mapping with `name:` and `steps:`", tree.line)
        self.suspected += blank_values(tree)
        examples = expand(written_out(tree.value, self.mistakes), self.suspected)
        rows = [(label, self._script(Node(pairs, tree.line))) for label, pairs in examples]
        names = Counter(script.name for _, script in rows)
        self.scripts = [
            replace(script, name=f"{script.name} [{label}]") if names[script.name] > 1 else script
            for label, script in rows
        ]

    def _script(self, node: Node) -> Script:
        try:
            fields: Fields = SCENARIO.read(node, "")
        except Mistakes as wrongs:
            # A later version may have fields that this one does not know.
            for wrong in wrongs.all:
                if fold(wrong.field) == "version":
                    self.mistakes.clear()
                    raise wrong from None
            self.mistakes += wrongs.all
            fields = wrongs.rest
        self.version = fields.get("version", VERSION)
        script = Script(
            name=fields.get("name") or self._stem,
            steps=(),
            seed=fields.get("seed", 0) if self._seed is None else self._seed,
            instances=fields.get("instances", 1),
            covers=tuple(label.upper() for label in _words(fields.get("covers", ()))),
            description=fields.get("description", "").strip(),
            tags=tuple(_words(fields.get("tags", ()))),
            known_failure=(fields.get("known_failure") or "").strip(),
            failing_checks=tuple(_words(fields.get("fails", ()))),
        )
        self.suspected += islice(unknown_covers(script.covers, fields.lines.get("covers")), limits.MISTAKES)
        if "expectation" in map(fold, script.failing_checks):
            problem = "`expectation` would cover them all; add `fails: true` to each `expect` that fails"
            self.mistakes.append(fields.mistake(problem, "fails"))
        return self._with_its_steps(script, fields, node) if self._with_steps else script

    def _with_its_steps(self, script: Script, fields: Fields, tree: Node) -> Script:
        written: list[Fields | None] = fields.get("steps", [])
        readable = [step for step in written if step is not None]
        builder = StepBuilder(script.seed, script.instances, self._messages)
        steps = builder.build(readable)
        self._messages = builder.messages
        # What a step that could not be read may have given, later steps are not blamed for lacking.
        unread = {
            text
            for step, node in zip(written, _step_nodes(tree), strict=False)
            if not step
            for text in names_in(node)
        }
        self.mistakes += [wrong for wrong in builder.mistakes if wrong.about not in unread]
        unread |= {wrong.about or "" for wrong in builder.mistakes}
        # Looking for the nearest id is slow, so only as many are looked at as can be told.
        meant = [*fields.get("unsent", ()), *unread]
        self.suspected += islice(unsent_records(readable, steps, meant), limits.MISTAKES)
        for marked in (fields, *builder.failing) if "known_failure" not in fields.lines else ():
            if "fails" in marked:
                self.mistakes.append(marked.mistake("goes only with `known_failure`", "fails"))
        lines = tuple(marked.line for marked in builder.failing)
        return replace(script, steps=steps, verbatim=tuple(builder.verbatim), failing_lines=lines)


def _step_nodes(tree: Node) -> list[Node]:
    pairs = tree.value if isinstance(tree.value, dict) else {}
    steps = next((node.value for key, node in pairs.items() if fold(key) == "steps"), None)
    return steps if isinstance(steps, list) else []


def _words(texts: list[str | None]) -> list[str]:
    return " ".join(filter(None, texts)).replace(",", " ").split()
