"""Names as people type them, in scenarios, target files and flags alike."""

from collections.abc import Iterable
from difflib import get_close_matches
from functools import lru_cache
from typing import TypeVar

Word = TypeVar("Word", bound=str)


@lru_cache(maxsize=1024)
def fold(word: str) -> str:
    """`TimeZone`, `time-zone` and `time_zone` are one word."""
    return word.casefold().replace("_", "").replace("-", "").replace(" ", "")


def suggestion(word: str, known: Iterable[str]) -> str:
    spelled = {fold(name): name for name in known}
    near = get_close_matches(fold(word[:100]), spelled, n=1)
    return f"did you mean `{spelled[near[0]]}`?" if near else ""


def unknown(what: str, word: str, known: Iterable[str]) -> str:
    return f"unknown {what}; " + (suggestion(word, known) or f"use one of: {', '.join(known)}")


def choose(what: str, word: str, known: Iterable[Word]) -> Word:
    """The known word that `word` spells. Raises ValueError, which does not repeat it."""
    if found := next((name for name in known if fold(name) == fold(word)), None):
        return found
    raise ValueError(unknown(what, word, known))
