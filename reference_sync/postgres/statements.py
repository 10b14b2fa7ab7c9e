"""Many reads or writes in one statement, since a small batch spends its time on round trips.

Values travel as JSON, which costs far less to write than the driver's arrays. No statement joins that JSON to a
table: a plan is kept while its table grows, and a join that suits an empty table would read all of a full one.
Table and column names come from this package's constants; values are always parameters.
"""

from collections.abc import Collection, Iterable, Sequence
from itertools import chain, islice
from typing import Any

import msgspec
import psycopg

Columns = dict[str, str]  # names with their types
Row = Sequence[object]

# More than this goes by COPY, which is quicker in bulk and shows its progress on a slow link (stalls.py).
_FEW_ROWS, _FEW_BYTES = 100, 32_000
_encode = msgspec.json.Encoder().encode


def one_of(column: str) -> str:
    """A condition for `read`, which takes one list of texts."""
    return f"{column} = ANY(ARRAY(SELECT json_array_elements_text(%s::json)))"


def rows_of(columns: Iterable[str], source: str) -> str:
    """A question for `read`, which a list of rows answers."""
    return f"SELECT coalesce(json_agg(json_build_array({', '.join(columns)})), '[]') FROM {source}"


def _cells(columns: Columns) -> list[str]:
    """Each column's value in `cells`, a JSON list."""
    return [
        f"decode(cells ->> {at}, 'base64')" if column_type == "bytea" else f"(cells ->> {at})::{column_type}"
        for at, column_type in enumerate(columns.values())
    ]


class Statements:
    """`insert` and `update` may wait to go together, in no order, until any other method is called."""

    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self._cursor = connection.cursor(binary=True)
        self._writes: list[str] = []
        self._values: dict[str, str] = {}

    def run(self, query: str, *parameters: object) -> psycopg.Cursor[Any]:
        self.flush()
        return self._cursor.execute(query, parameters)

    def read(self, questions: Sequence[str], *values: object) -> list[Any]:
        """One value for each question, all from one snapshot."""
        query = "SELECT " + ", ".join(f"to_json(({question}))::text" for question in questions)
        (answers,) = self.run(query, *(_encode(value).decode() for value in values)).fetchall()
        return list(map(msgspec.json.decode, answers))

    def flush(self) -> None:
        writes, values, self._writes, self._values = self._writes, self._values, [], {}
        if writes:
            parts = ", ".join(f"write_{number} AS ({write})" for number, write in enumerate(writes))
            self._cursor.execute(f"WITH {parts} SELECT", values, prepare=True)

    def _parameter(self, document: bytes) -> str:
        name = str(len(self._values))
        self._values[name] = document.decode()
        return f"%({name})s::jsonb"

    def insert(self, table: str, columns: Columns, rows: Iterable[Row]) -> None:
        """In the order given."""
        rows, names = iter(rows), ", ".join(columns)
        if not (first := list(islice(rows, _FEW_ROWS))):
            return
        if len(first) < _FEW_ROWS and len(document := _encode(first)) <= _FEW_BYTES:
            source = f"jsonb_array_elements({self._parameter(document)}) AS cells"
            self._writes.append(
                f"INSERT INTO {table} ({names}) SELECT {', '.join(_cells(columns))} FROM {source}"
            )
            return
        self.flush()
        # Rows are made as they are sent, so the server works on some while the next are built.
        with self._cursor.copy(f"COPY {table} ({names}) FROM STDIN (FORMAT BINARY)") as copy:
            copy.set_types(list(columns.values()))
            for row in chain(first, rows):
                copy.write_row(row)

    def update(self, table: str, columns: Columns, key_length: int, rows: Collection[Row]) -> None:
        """The first `key_length` columns find a row, and the rest are set. Only the first may hold a space."""
        if not rows:
            return
        by_key = self._parameter(_encode({" ".join(map(str, row[:key_length])): row for row in rows}))
        names, cells = list(columns), _cells(columns)
        key = f"concat_ws(' ', {', '.join(names[:key_length])})"
        self._writes.append(
            f"UPDATE {table} SET ({', '.join(names[key_length:])}) = ("
            f"SELECT {', '.join(cells[key_length:])} FROM jsonb_extract_path({by_key}, {key}) AS cells)"
            f" WHERE {names[0]} = ANY(ARRAY(SELECT {cells[0]} FROM jsonb_each({by_key}) AS each (_, cells)))"
            f" AND {by_key} ? {key}"
        )
