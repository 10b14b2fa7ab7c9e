"""The step `repeat`, which is written out before any step is read, once for each value of its columns."""

from collections.abc import Iterator

from scenarios.format import limits
from scenarios.format.examples import PlaceholderFiller, Row
from scenarios.format.nodes import Mistake, Node
from simulator.core.words import fold

_FORM = "write it as `repeat: {for: {n: 3}, steps: [...]}`, with a count or a list of values for each column"


def written_out(pairs: dict[str, Node], suspected: list[Mistake]) -> dict[str, Node]:
    filler = PlaceholderFiller(
        []
    )  # a column that it does not know may be an inner `repeat`'s, or an example's
    has_examples = "examples" in map(fold, pairs)

    def steps(node: Node, *, outermost: bool = True) -> Node:
        if not isinstance(node.value, list):
            return node
        found: list[Node] = []
        for step in node.value:
            key, body = (
                next(iter(step.value.items())) if isinstance(step.value, dict) and step.value else ("", step)
            )
            if fold(key) == "repeat":
                repeated = steps(Node(list(_repeated(step, body, filler)), step.line), outermost=False)
                if outermost and not has_examples:
                    PlaceholderFiller(suspected, "repeat").node(repeated, {})
                assert isinstance(repeated.value, list)
                found += repeated.value
            elif fold(key) == "burst" and isinstance(step.value, dict):
                found.append(Node(step.value | {key: steps(body, outermost=outermost)}, step.line))
            else:
                found.append(step)
        return Node(found, node.line)

    return {key: steps(node) if fold(key) == "steps" else node for key, node in pairs.items()}


def _repeated(step: Node, body: Node, filler: PlaceholderFiller) -> Iterator[Node]:
    assert isinstance(step.value, dict)
    parts = {fold(key): node for key, node in body.value.items()} if isinstance(body.value, dict) else {}
    if len(step.value) > 1 or parts.keys() != {"for", "steps"}:
        raise Mistake(_FORM, body.line, "repeat")
    steps = parts["steps"]
    if not isinstance(steps.value, list) or not steps.value:
        raise Mistake("expected a list of steps", steps.line, "repeat.steps")
    for row in _rows(parts["for"]):
        yield from (filler.node(each, row) for each in steps.value)


def _rows(table: Node) -> list[Row]:
    if not isinstance(table.value, dict) or not table.value:
        raise Mistake(_FORM, table.line, "repeat.for")
    columns = {name.casefold(): _values(name, node) for name, node in table.value.items()}
    if len({len(values) for values in columns.values()}) > 1:
        lengths = ", ".join(f"{name[:60]} has {len(values)}" for name, values in columns.items())
        raise Mistake(f"the columns need as many values each: {lengths}", table.line, "repeat.for")
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _values(name: str, node: Node) -> list[Node]:
    match node.value:
        case list(values) if values and not any(isinstance(each.value, list | dict) for each in values):
            return values
        case str(count) if count.isdecimal() and len(count) < 9 and 0 < int(count) <= limits.REPEATS:
            return [Node(str(number), node.line) for number in range(1, int(count) + 1)]
    problem = f"expected a count from 1 to {limits.REPEATS:,}, or a list such as [a, b]"
    raise Mistake(problem, node.line, f"repeat.for.{name[:60]}")
