"""Users' text, made fit for one line of any report."""

from simulator.core.text import printable

LONGEST_LINE = 600
# Line ends would forge lines of a report, and XML cannot hold the last two.
_SPELLED = {ord(c): c.encode("unicode_escape").decode() for c in "\n\u2028\u2029\ufffe\uffff"}


def plain(text: str) -> str:
    return printable(text).translate(_SPELLED)


def clipped(text: str, length: int = LONGEST_LINE) -> str:
    return plain(text if len(text) <= length else text[: length - 1] + "…")
