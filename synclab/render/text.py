"""Users' text, made fit for one line of any report."""

import textwrap
from collections.abc import Mapping

from simulator.core.text import ending, printable

LONGEST_LINE = 600
_SENTENCE = 200
# Line ends would forge lines of a report, and XML cannot hold the last two.
_SPELLED = {ord(c): c.encode("unicode_escape").decode() for c in "\n\u2028\u2029\ufffe\uffff"}


def plain(text: str) -> str:
    return printable(text).translate(_SPELLED)


def clipped(text: str, length: int = LONGEST_LINE) -> str:
    """A name keeps its start. A sentence may quote the sync, so it keeps its end too."""
    if length >= _SENTENCE:
        return plain(ending(text, length))
    return plain(text if len(text) <= length else text[: length - 1] + "…")


def as_text(raw: bytes | None) -> str | None:
    return None if raw is None else raw.decode(errors="backslashreplace")


def tally(label: str, counts: Mapping[str, int]) -> str:
    return listed(label, [f"{name} {count:,}" for name, count in sorted(counts.items())])


def listed(label: str, entries: list[str]) -> str:
    """Wrapped between the entries only."""
    line = f"{label}: " + (", ".join(entry.replace(" ", "\0") for entry in entries) or "none")
    return textwrap.fill(line, 100, subsequent_indent="  ", break_on_hyphens=False).replace("\0", " ")
