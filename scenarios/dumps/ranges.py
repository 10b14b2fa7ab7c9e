"""The offsets that bound a capture, as people type them."""

import re


def parse_offsets(text: str) -> tuple[int, int | None]:
    """`100-200`, `100-`, `-200` or `100`, both ends included. Raises ValueError."""
    found = re.fullmatch(r"(\d{0,18}) *(-|:|\.\.)? *(\d{0,18})", text.strip())
    if not found or not (found[1] or found[3]) or (found[3] and not found[2]):
        raise ValueError(f"{text!r} is not a range of offsets such as 100-200, 100- or 100")
    first = int(found[1] or 0)
    last = int(found[3]) if found[3] else None if found[2] else first
    if last is not None and last < first:
        raise ValueError(f"{text!r} ends before it begins")
    return first, last
