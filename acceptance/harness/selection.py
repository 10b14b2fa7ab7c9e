"""What `synclab run` was given: scenarios to run and saved histories to judge again."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

import msgspec

from acceptance.checker import judge
from acceptance.harness.running import Run, Subject, open_rigs, run_and_judge
from scenarios import library
from scenarios.loading import read_file
from scenarios.script import Script
from simulator.core.errors import InputError, UserError, refuse
from simulator.core.history import FORMAT_VERSIONS, History
from simulator.core.words import fold

_SUFFIXES = (".yaml", ".yml")


class _Versioned(msgspec.Struct):
    version: int
    rounds: msgspec.Raw


class Choice(NamedTuple):
    """A scenario must meet each part that is given, by any one of its words."""

    tags: Sequence[str] = ()
    skipped_tags: Sequence[str] = ()
    covers: Sequence[str] = ()
    names: Sequence[str] = ()

    def takes(self, file: Path, item: Script | History) -> bool:
        tags, covers = (item.tags, item.covers) if isinstance(item, Script) else ((), ())
        named = (fold(word) in fold(name) for word in self.names for name in (item.name, file.name))
        return (
            (not self.tags or _share_a_word(self.tags, tags))
            and not _share_a_word(self.skipped_tags, tags)
            and (not self.covers or _share_a_word(self.covers, covers))
            and (not self.names or any(named))
        )


ALL = Choice()


def _share_a_word(typed: Sequence[str], labels: Sequence[str]) -> bool:
    return not set(map(fold, labels)).isdisjoint(map(fold, ",".join(typed).split(",")))


def read_selection(names: Iterable[str], seed: int | None, choice: Choice = ALL) -> list[Script | History]:
    return [item for _, item in read_files(names, seed, choice)]


def read_files(
    names: Iterable[str],
    seed: int | None,
    choice: Choice = ALL,
    *,
    steps: bool = True,
) -> list[tuple[Path, Script | History]]:
    """Reads every file, so that all mistakes are told at once, and before any server starts."""
    found: list[tuple[Path, Script | History]] = []
    mistakes: list[InputError] = []
    for file in [file for name in names for file in files_of(name)]:
        if file.suffix.lower() == ".json":
            found.append((file, load_history(file)))
            continue
        read = read_file(file, seed, steps=steps)
        found += [(file, script) for script in read.scripts]
        mistakes += read.mistakes
    refuse(mistakes)
    if chosen := [each for each in found if choice.takes(*each)]:
        return chosen
    # Or a mistyped tag would leave a pipeline green.
    tags = sorted({tag for _, item in found if isinstance(item, Script) for tag in item.tags})
    raise UserError(f"no scenario is chosen, of {len(found)}; their tags: {', '.join(tags) or 'none'}")


def play(selection: Sequence[Script | History], subject: Subject, logs: Path) -> Iterator[Run]:
    """Each scenario gets a fresh sync. Histories alone need no servers."""
    with ExitStack() as opened:
        rigs = None
        for item in selection:
            if isinstance(item, History):
                began, judgement = time.monotonic(), judge(item)
                yield Run(Script(item.name, (), item.seed), item, judgement, time.monotonic() - began)
            else:
                rigs = rigs or opened.enter_context(open_rigs(subject, logs))
                yield run_and_judge(rigs, item)


def load_history(file: Path) -> History:
    try:
        text = file.read_text(encoding="utf-8-sig")
        version = msgspec.json.decode(text, type=_Versioned).version
        if version not in FORMAT_VERSIONS:
            problem = f"is {version}, but this synclab reads none above {max(FORMAT_VERSIONS)}"
            raise InputError(problem, file, field="version")
        return msgspec.json.decode(text, type=History)
    except (ValueError, RecursionError) as error:
        hint = "a scenario's name ends in .yaml, and a topic dump is for `synclab replay`"
        raise InputError(f"this is not a saved history ({error}); {hint}", file) from None


def files_of(name: str) -> list[Path]:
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
