"""The bundled scenarios, in folders by what they judge. Each is known by its file's name."""

from functools import cache
from pathlib import Path

from scenarios.loading import read_file
from scenarios.script import Script
from simulator.core.errors import refuse


@cache
def _files() -> dict[str, Path]:
    return {
        file.stem: file for file in sorted(Path(__file__).parent.glob("*/*.yaml"), key=lambda it: it.stem)
    }


def names() -> list[str]:
    return list(_files())


def path(name: str) -> Path | None:
    return _files().get(name.lower())


def files_tagged(tag: str) -> list[Path]:
    mentioning = (file for file in _files().values() if tag.encode() in file.read_bytes())
    return [file for file in mentioning if tag in _read(file, None, steps=False)[0].tags]


def tagged(tag: str, seed: int | None = None) -> list[tuple[Path, Script]]:
    return [(file, script) for file in files_tagged(tag) for script in _read(file, seed)]


@cache
def _read(file: Path, seed: int | None, *, steps: bool = True) -> list[Script]:
    read = read_file(file, seed, steps=steps)
    refuse(read.mistakes)
    return read.scripts
