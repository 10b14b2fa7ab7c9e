"""What `synclab run` was given: scenarios to run and saved histories to judge again."""

import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import NamedTuple

from acceptance.checker import judge
from acceptance.engine.case import Case
from acceptance.engine.jobs import run_cases
from acceptance.engine.running import Run, Subject, open_worlds
from scenarios import library
from scenarios.loading import read_file
from scenarios.script import Script
from simulator.core.errors import InputError, UserError, refuse
from simulator.core.history import History, decode_history
from simulator.core.rig import Worlds
from simulator.core.words import fold, suggestion

_SUFFIXES = (".yaml", ".yml")
_SAVED_BY_A_RUN = re.compile(r"again|shrunk\.yaml|seed-\d+\.yaml")


class ScenarioFilter(NamedTuple):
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

    def each_word(self) -> Iterator[tuple[str, "ScenarioFilter"]]:
        """As typed, and as a choice of its own. A tag to skip is left out, as it may rightly find nothing."""
        yield from ((f"--tag {word}", ScenarioFilter(tags=[word])) for word in _split(self.tags))
        yield from ((f"--covers {word}", ScenarioFilter(covers=[word])) for word in _split(self.covers))
        yield from ((f"--name {word}", ScenarioFilter(names=[word])) for word in self.names)


ALL = ScenarioFilter()


def _split(typed: Sequence[str]) -> list[str]:
    return [word for word in ",".join(typed).split(",") if word.strip()]


def _share_a_word(typed: Sequence[str], labels: Sequence[str]) -> bool:
    return not set(map(fold, labels)).isdisjoint(map(fold, _split(typed)))


def read_files(
    names: Iterable[str],
    seed: int | None,
    choice: ScenarioFilter = ALL,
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
    # Or a mistyped word would leave a pipeline green.
    tags = sorted({tag for _, item in found if isinstance(item, Script) for tag in item.tags})
    if not (chosen := [each for each in found if choice.takes(*each)]):
        raise UserError(f"no scenario is chosen, of {len(found)}; their tags: {', '.join(tags) or 'none'}")
    for typed, alone in choice.each_word():
        if not any(alone.takes(*each) for each in found):
            hint = alone.tags and suggestion(alone.tags[0], tags)
            raise UserError(f"no scenario is chosen by {typed}: {hint or 'mend it, or leave it out'}")
    return chosen


def play(
    selection: Sequence[tuple[Path, Script | History]],
    subject: Subject,
    logs: Path,
    jobs: int | None,
    on_case: Callable[[Case, list[Run]], object],
) -> list[Run]:
    """Each scenario gets a fresh sync. Histories alone need no servers, which `virtual` then stands for."""
    cases = [
        Case(item, file=file)
        if isinstance(item, Script)
        else Case(Script(item.name, (), item.seed), file=file, play=partial(_judge_again, item))
        for file, item in selection
    ]
    runs_a_sync = any(isinstance(item, Script) for _, item in selection)
    with open_worlds(subject if runs_a_sync else Subject("virtual"), logs) as worlds:
        return run_cases(cases, worlds, jobs, on_case)


def _judge_again(history: History, case: Case, _: Worlds) -> Iterator[Run]:
    began, judgement = time.monotonic(), judge(history)
    yield Run(case.script, history, judgement, time.monotonic() - began)


def load_history(file: Path) -> History:
    try:
        return decode_history(file.read_text(encoding="utf-8-sig"), file)
    except (ValueError, RecursionError) as error:
        hint = "a scenario's name ends in .yaml, and a topic dump is for `synclab replay`"
        raise InputError(f"this is not a saved history ({error}); {hint}", file) from None


def files_of(name: str) -> list[Path]:
    if not name:
        raise UserError("the name of a scenario or folder is empty")
    path = Path(name)
    if path.is_file() or path.is_fifo():
        return [path]
    if found := _scenarios_in(path, set()):
        return found
    if bundled := library.path(name):
        return [bundled]
    if path.is_dir():
        raise UserError(f"the folder {name} holds no .yaml or .yml file")
    beside = [str(file) for file in path.parent.glob("*") if file.suffix.lower() in _SUFFIXES]
    near = get_close_matches(name, [*library.names(), *beside], n=1)
    hint = f"did you mean {near[0]}?" if near else "`synclab run --list` names the bundled ones"
    raise UserError(f"{name!r} is not a file, a folder or a bundled scenario; {hint}")


def _scenarios_in(folder: Path, entered: set[Path], *, of_a_run: bool = False) -> list[Path]:
    """Hidden files and folders are passed over, and so are the copies that earlier runs saved below it."""
    found: list[Path] = []
    entered.add(folder.resolve())
    for path in sorted(folder.glob("[!.]*")):
        if of_a_run and _SAVED_BY_A_RUN.fullmatch(path.name):
            continue
        if path.is_symlink() and not path.exists() and path.suffix.lower() in ("", *_SUFFIXES):
            raise UserError(f"{path} is a link that leads nowhere")
        if path.is_file() and path.suffix.lower() in _SUFFIXES:
            found.append(path)
        elif path.is_dir() and path.resolve() not in entered:
            found += _scenarios_in(path, entered, of_a_run=_holds_a_run(path))
    return found


def _holds_a_run(folder: Path) -> bool:
    if not (result := folder / "result.json").is_file():
        return False
    with result.open("rb") as file:
        return file.read(64).startswith(b'{"verdict":')
