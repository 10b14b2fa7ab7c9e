"""What `synclab run` was given: scenarios to run and saved histories to judge again."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from difflib import get_close_matches
from pathlib import Path

import msgspec

from acceptance.checker import judge
from acceptance.harness.running import Run, Subject, open_rigs, run_and_judge
from scenarios import library
from scenarios.loading import load_scenario
from scenarios.script import Script
from simulator.core.errors import InputError, UserError
from simulator.core.history import FORMAT_VERSION, History

_SUFFIXES = (".yaml", ".yml")


class _Versioned(msgspec.Struct):
    version: int
    rounds: msgspec.Raw


def read_selection(names: Iterable[str], seed: int | None) -> list[Script | History]:
    """Read every file, so that a mistake in the last one is told before any server starts."""
    return [
        load_history(file) if file.suffix.lower() == ".json" else load_scenario(file, seed)
        for name in names
        for file in _files(name)
    ]


def play(selection: Sequence[Script | History], subject: Subject, logs: Path) -> Iterator[Run]:
    """Each scenario gets a fresh sync. Histories alone need no servers."""
    with ExitStack() as opened:
        rigs = None
        for item in selection:
            if isinstance(item, History):
                yield Run(Script(item.name, (), item.seed), item, judge(item))
            else:
                rigs = rigs or opened.enter_context(open_rigs(subject, logs))
                yield run_and_judge(rigs, item)


def load_history(file: Path) -> History:
    try:
        text = file.read_text(encoding="utf-8-sig")
        version = msgspec.json.decode(text, type=_Versioned).version
        if version != FORMAT_VERSION:
            raise InputError(f"is {version}, but this synclab reads {FORMAT_VERSION}", file, field="version")
        return msgspec.json.decode(text, type=History)
    except (ValueError, RecursionError) as error:
        hint = "a scenario's name ends in .yaml, and a topic dump is for `synclab replay`"
        raise InputError(f"this is not a saved history ({error}); {hint}", file) from None


def _files(name: str) -> list[Path]:
    path = Path(name)
    if path.is_file() or path.is_fifo():
        return [path]
    if found := _scenarios_in(path):
        return found
    if bundled := library.path(name):
        return [bundled]
    if path.is_dir():
        raise UserError(f"the folder {name} holds no .yaml or .yml file")
    beside = [str(file) for file in path.parent.glob("*") if file.suffix.lower() in _SUFFIXES]
    near = get_close_matches(name, [*library.names(), *beside], n=1)
    hint = f"did you mean {near[0]}?" if near else "`synclab run --list` names the bundled ones"
    raise UserError(f"{name!r} is not a file, a folder or a bundled scenario; {hint}")


def _scenarios_in(folder: Path) -> list[Path]:
    """Hidden files and folders are passed over, and so are the copies that earlier runs saved below it."""
    found: list[Path] = []
    for path in sorted(folder.glob("[!.]*")):
        if path.is_file() and path.suffix.lower() in _SUFFIXES:
            found.append(path)
        elif path.is_dir() and not path.is_symlink() and not (path / "result.json").exists():
            found += _scenarios_in(path)
    return found
