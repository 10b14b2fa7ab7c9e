"""A reconciliation report that comes in pages. To read only a part of it would be to blame the sync for the rest."""

import re
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

import msgspec

from simulator.core.envelope import read_json
from simulator.target import templates
from simulator.target.documents import dig, is_integer, write_json
from simulator.target.errors import ProbeError
from simulator.target.settings import Call

PAGING = frozenset({"page", "offset", "cursor"})  # placeholders
_USUAL_PAGES = (10, 15, 20, 25, 30, 50, 100, 200, 250, 500, 1000)
_MOST_PAGES = 100_000
_FURTHER = re.compile(r"next|cursor|continuation|more$|truncated", re.IGNORECASE)
_TOTAL = re.compile(r"total_?(count|elements|items)?$|count$", re.IGNORECASE)


def paging_of(call: Call) -> set[str]:
    texts = templates.texts(msgspec.to_builtins(call))
    return {name for _, text in texts for name in templates.placeholders(text) & PAGING}


def page_values(call: Call, pages_read: int = 0, offset: int = 0, cursor: str = "") -> dict[str, str]:
    return {"page": str((call.first_page or 0) + pages_read), "offset": str(offset), "cursor": cursor}


def whole_report(call: Call, first: bytes, ask: Callable[[dict[str, str]], bytes | None]) -> bytes:
    """As if it had come in one page. `ask` gives another, or None if that is past the end. Raises ProbeError."""
    opening = document = read_json(first)
    if not isinstance(listed := dig(opening, call.candidates), list):
        return first  # whose reader says what is wrong
    paged, found, cursors, offset = paging_of(call), dict[bytes, Any](), {""}, 0
    for number in count(1):
        if not isinstance(entries := dig(document, call.candidates) or [], list) or document is None:
            raise ProbeError(f"page {number} of the report is not JSON with a list at `{call.candidates}`")
        known, offset = len(found), offset + len(entries)
        found |= {write_json(entry): entry for entry in entries}
        cursor = str(dig(document, call.next_cursor) or "") if call.next_cursor else ""
        # Past the end, some give an empty page, and some the last one again.
        if not paged or (cursor in cursors if call.next_cursor else len(found) == known):
            break
        if number == _MOST_PAGES:
            raise ProbeError(f"the report has not ended after {_MOST_PAGES:,} pages")
        cursors.add(cursor)
        if (page := ask(page_values(call, number, offset, cursor))) is None:
            break
        document = read_json(page)
    if len(found) == len(listed) in _USUAL_PAGES and (
        sign := next(_signs_of_more(opening, len(found)), None)
    ):
        raise ProbeError(
            f"the report has {len(found):,} candidates, and its `{sign}` tells of more pages: "
            "ask for them with {page}, {offset} or {cursor} in actions.reconcile"
        )
    whole: object = list(found.values())
    for key in filter(None, reversed(call.candidates.split("."))):
        whole = {key: whole}
    return write_json(whole)


def _signs_of_more(document: Any, listed: int) -> Iterator[str]:
    for key, value in document.items() if isinstance(document, dict) else ():
        if (value and _FURTHER.search(key)) or (_TOTAL.match(key) and is_integer(value) and value > listed):
            yield key
        yield from _signs_of_more(value, listed)
