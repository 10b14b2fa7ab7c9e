"""The bundled scenarios: the YAML files beside this one, each known by its file's name."""

from pathlib import Path

from scenarios.loading import load_heading


def _files() -> dict[str, Path]:
    return {file.stem: file for file in Path(__file__).parent.glob("*.yaml")}


def names() -> list[str]:
    return sorted(_files())


def path(name: str) -> Path | None:
    return _files().get(name.lower())


def summaries() -> list[tuple[str, str, tuple[str, ...]]]:
    """Each one's name, its title and what it covers."""
    headings = {name: load_heading(file) for name, file in sorted(_files().items())}
    return [(name, heading.name, heading.covers) for name, heading in headings.items()]
