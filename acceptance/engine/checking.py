"""Reads scenarios and target files as a run would, and runs nothing."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from acceptance.engine.selection import files_of, load_history
from scenarios.loading import read_file
from simulator.core.errors import InputError, InputErrors, UserError
from simulator.target import Target, load_target


@dataclass
class Checked:
    files: list[Path] = field(default_factory=list)
    mistakes: list[InputError] = field(default_factory=list)


def check_files(names: Iterable[str], check_target: Callable[[Target], object]) -> Checked:
    checked = Checked()
    for name in names:
        try:
            checked.files += [file for file in files_of(name) if file not in checked.files]
        except UserError as error:
            checked.mistakes.append(InputError(str(error), name))
    for file in checked.files:
        try:
            _check(file, checked, check_target)
        except InputError as error:
            checked.mistakes += error.found if isinstance(error, InputErrors) else [error]
    return checked


def _check(file: Path, checked: Checked, check_target: Callable[[Target], object]) -> None:
    match file.suffix.lower():
        case ".toml":
            check_target(load_target(file))
        case ".json":
            load_history(file)
        case _:
            checked.mistakes += read_file(file).mistakes
