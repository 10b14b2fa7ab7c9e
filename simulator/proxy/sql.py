"""What a text of SQL does, as far as naming a point needs: no grammar, only its key words."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

_VALUES = re.compile(
    r"""("(?:[^"]|"")*")|--[^\n]*|/\*.*?\*/|\be'(?:[^'\\]|\\.|'')*'|'(?:[^']|'')*'
        |(\$(?:[^\W\d]\w*)?\$).*?\2|\$?\b\d+\b""",
    re.I | re.S | re.X,
)
_WORD = r'(?:"(?:[^"]|"")+"|[^\W\d][\w$]*)'
_TABLE = rf"(?:only )?(?:(?P<schema>{_WORD}) ?\. ?)?(?P<table>{_WORD})(?![\w$.])"
_WRITE = re.compile(
    r"(?:\b(?P<verb>insert into|delete from|merge into|^truncate(?: table)?|^copy|^call|"
    rf"(?<!for )(?<!key )(?<!do )(?<!then )(?<!on )update)) {_TABLE}"
    r"(?! where false\b)",  # which only asks whether the server can write
    re.I,
)
_READ = re.compile(rf"(?<!distinct )\bfrom {_TABLE}(?! ?\()", re.I)
_NO_TABLE_FOLLOWS = re.compile(r"\b(?:extract|substring|trim|overlay) ?\([^()]*?\bfrom ", re.I)
_CALL = re.compile(rf"({_WORD}) ?\(")
_PREPARED = re.compile(rf"(prepare|execute) ({_WORD})(?:.*?\bas (.*))?", re.I)
_DOES = {
    "begin": re.compile(r"(begin|start transaction)\b", re.I),
    "commit": re.compile(r"(commit|end)\b(?! prepared)", re.I),
    "rollback": re.compile(r"(rollback|abort)\b(?!( work| transaction)? to\b| prepared)", re.I),
    "copy": re.compile(r"copy .* from stdin\b", re.I),
}
_ON_ROWS = re.compile(
    r"\(* ?(select|with|insert|update|delete|merge|truncate|call)\b|copy .* from stdin", re.I
)
Does = Literal["begin", "commit", "rollback", "copy", "prepare", "execute", ""]


class Statement(NamedTuple):
    text: str  # without its values
    does: Does = ""
    name: str = ""  # such as "insert into outbox". Of `prepare` and `execute`, the prepared statement's
    writes: tuple[str, ...] = ()
    calls: frozenset[str] = frozenset()  # words before a bracket, which may be functions that write


def _plain(word: str) -> str:
    return word[1:-1].replace('""', '"') if word.startswith('"') else word.lower()


@lru_cache(maxsize=1024)
def statements_in(sql: str) -> tuple[Statement, ...]:
    bare = _VALUES.sub(lambda found: found[1] or (" " if found[0][:2] in ("--", "/*") else "?"), sql)
    return tuple(_read(text) for part in bare.split(";") if (text := " ".join(part.split())))


def _read(text: str) -> Statement:
    if found := _PREPARED.match(text):
        return Statement(found[3] or text, "prepare" if text[0] in "pP" else "execute", _plain(found[2]))
    does = next((word for word, pattern in _DOES.items() if pattern.match(text)), "")
    if not _ON_ROWS.match(text):
        return Statement(text, does)  # type: ignore[arg-type]
    writes = [(found["verb"].lower(), _plain(found["table"])) for found in _WRITE.finditer(text)]
    verb, table = next(iter([*writes, *(("select from", table) for table in _tables_read(text))]), ("", ""))
    calls = frozenset(map(_plain, _CALL.findall(text)))
    name = f"{verb} {table}".strip()
    return Statement(text, does, name, tuple(table for _, table in writes), calls)  # type: ignore[arg-type]


def _tables_read(text: str) -> Iterator[str]:
    """A driver reads the server's catalogue for itself."""
    for found in _READ.finditer(_NO_TABLE_FOLLOWS.sub("(", text)):
        schema, table = _plain(found["schema"] or ""), _plain(found["table"])
        if not table.startswith("pg_") and schema not in ("pg_catalog", "information_schema"):
            yield table
