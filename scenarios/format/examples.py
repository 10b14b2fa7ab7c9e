"""An `examples` table: the scenario runs once for each row, with the row's values in place of each `<column>`."""

import re
from collections.abc import Iterator

from scenarios.format import limits
from scenarios.format.nodes import Mistake, Node, raise_all
from scenarios.format.suspected_mistakes import PossibleMistake, suspected_mistake
from simulator.core.words import fold, suggestion

_PLACEHOLDER = re.compile(r"<([\w -]{1,60})>")
Row = dict[str, Node]


def expand(pairs: dict[str, Node], suspected: list[Mistake]) -> Iterator[tuple[str, dict[str, Node]]]:
    """Each row's label and scenario. A file with no table is one scenario, in which `<` means nothing."""
    table = next((node for key, node in pairs.items() if fold(key) == "examples"), None)
    if table is None:
        yield "", pairs
        return
    rows = _rows(table)
    filler = PlaceholderFiller(suspected)
    for row in rows:
        label = ", ".join(str(cell.value) for cell in row.values() if cell.value)
        yield label, filler.pairs({key: node for key, node in pairs.items() if node is not table}, row)
    for column in rows[0].keys() - filler.used:
        suspected.append(
            PossibleMistake(f"no `<{column}>` uses this column", table.line, f"examples.{column}")
        )


def _rows(table: Node) -> list[Row]:
    if not isinstance(table.value, list) or not 0 < len(table.value) <= limits.EXAMPLES:
        problem = (
            f"expected a list of 1 to {limits.EXAMPLES} rows such as `- {{handbook: country, code: NO}}`"
        )
        raise Mistake(problem, table.line, "examples")
    rows: list[Row] = []
    mistakes = []
    for node in table.value:
        cells = node.value if isinstance(node.value, dict) else {}
        row = {key.casefold(): cell for key, cell in cells.items()}
        if not row or any(isinstance(cell.value, list | dict) for cell in row.values()):
            mistakes.append(Mistake("a row maps each column to text or null", node.line, "examples"))
        elif rows and row.keys() != rows[0].keys():
            problem = f"each row needs the columns of the first: {', '.join(rows[0])}"
            mistakes.append(Mistake(problem, node.line, "examples"))
        else:
            rows.append(row)
    raise_all(mistakes)
    return rows


class PlaceholderFiller:
    def __init__(self, suspected: list[Mistake], table: str = "examples") -> None:
        self.used: set[str] = set()
        self._suspected, self._table = suspected, table
        self._values = self._characters = 0

    def pairs(self, pairs: dict[str, Node], row: Row) -> dict[str, Node]:
        filled = {}
        for written, child in pairs.items():
            if (key := self._text(written, child.line, row)) in filled:
                raise Mistake("given twice, once the example is filled in", child.line, key)
            filled[key] = self.node(child, row)
        return filled

    def node(self, node: Node, row: Row) -> Node:
        self._count(1, 0, node.line)
        match node.value:
            case list(items):
                return Node([self.node(item, row) for item in items], node.line)
            case dict(pairs):
                return Node(self.pairs(pairs, row), node.line)
            case str(written):
                text, whole = self._text(written, node.line, row), _PLACEHOLDER.fullmatch(written)
                if whole and not node.quoted and (cell := row.get(whole[1].casefold())):
                    return Node(cell.value, node.line, cell.quoted)
                return Node(text, node.line, node.quoted)
        return node

    def _text(self, written: str, line: int, row: Row) -> str:
        def fill(found: re.Match[str]) -> str:
            if (column := found[1].casefold()) not in row:
                self._suspected.append(
                    suspected_mistake(
                        f"`{self._table}` has no column for {found[0]}", suggestion(column, row), line
                    )
                )
                return found[0]
            self.used.add(column)
            text = str(row[column].value or "")
            self._count(0, len(text), line)
            return text

        self._count(0, len(written), line)
        return _PLACEHOLDER.sub(fill, written)

    def _count(self, values: int, characters: int, line: int) -> None:
        self._values += values
        self._characters += characters
        if self._values > limits.VALUES or self._characters > limits.FILE_BYTES:
            limit = f"{limits.VALUES:,} values or {limits.FILE_BYTES:,} characters"
            raise Mistake(f"over the limit of {limit}, with every example and repeat written out", line)
