"""The bundled scenarios: the YAML files beside this one, each known by its file's name."""

from pathlib import Path


def _files() -> dict[str, Path]:
    return {file.stem: file for file in Path(__file__).parent.glob("*.yaml")}


def names() -> list[str]:
    return sorted(_files())


def path(name: str) -> Path | None:
    return _files().get(name.lower())
