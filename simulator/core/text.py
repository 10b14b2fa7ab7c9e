"""Text from outside, made safe to print and to save."""

import re

_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Spell out control characters, so that users' text cannot drive a terminal."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def encodable(text: str) -> str:
    """Spell out lone surrogates, which no report could be written with."""
    return text.encode(errors="backslashreplace").decode()


def ending(text: str, length: int) -> str:
    """Mostly the end of what a program said: libraries put their own words before the cause."""
    start = length // 5
    return text if len(text) <= length else f"{text[:start]}…{text[start + 1 - length :]}"
