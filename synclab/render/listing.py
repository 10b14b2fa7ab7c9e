"""What `run --list` prints."""

from collections.abc import Sequence
from pathlib import Path

from scenarios import library
from scenarios.script import Script
from simulator.core.history import History
from simulator.core.text import encodable
from synclab.render.folder import Conclusion
from synclab.render.terminal import table_lines


def report_listing(chosen: Sequence[tuple[Path, Script | History]]) -> Conclusion:
    """Each is named by what `run` takes for it."""
    listed = [
        (
            encodable(file.stem if library.path(file.stem) == file else str(file)),
            item if isinstance(item, Script) else Script(item.name, ()),
        )
        for file, item in chosen
    ]
    keys = [
        {
            "name": name,
            "title": encodable(script.name),
            "covers": script.covers,
            "tags": script.tags,
            "known_failure": script.known_failure or None,
        }
        for name, script in listed
    ]
    lines = table_lines([(name, _described(script)) for name, script in listed])
    return Conclusion("pass", {"scenarios": keys}, "\n".join(lines))


def _described(script: Script) -> str:
    parts = [script.name, *([f"({', '.join(script.covers)})"] if script.covers else [])]
    parts += [f"#{tag}" for tag in script.tags]
    return " ".join(parts) + (script.known_failure and f"  known failure: {script.known_failure}")
