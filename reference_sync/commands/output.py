"""Printing what came from outside so that it stays text, in a terminal and in a spreadsheet."""

import csv
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

FORMATS = ("table", "json", "csv")


def plain(value: object) -> str:
    text = "" if value is None else str(value)
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)


def print_json(value: Any) -> None:
    print(msgspec.json.encode(value).decode())


def print_rows(
    rows: Sequence[Mapping[str, object]], columns: Sequence[str], output_format: str = "table"
) -> None:
    cells = [list(columns), *([plain(row[column]) for column in columns] for row in rows)]
    if output_format == "csv":
        # A spreadsheet would run a cell that starts like a formula.
        csv.writer(sys.stdout).writerows(
            ["'" + cell if cell.startswith(("=", "+", "-", "@")) else cell for cell in line] for line in cells
        )
        return
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for line in cells:
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())
