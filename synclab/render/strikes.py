"""The points of flows, with what came of the strikes at them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from acceptance.engine.running import Run
from acceptance.engine.strikes import CRASHES, HOLDS, LOSSES, Results, by_point
from simulator.core.text import encodable
from simulator.faults.errors import ERRORS
from synclab.render.text import clipped
from synclab.render.tree import Block, Grid, Mark, Panel, Rated

_COLUMNS = {
    **{way.replace("-", " "): (way,) for way in (*CRASHES, *LOSSES)},
    "refusals": tuple(ERRORS),
    "holds": HOLDS,
}
_SIGNS = {"pass": "✓", "fail": "✗", "inconclusive": "?", "not tried": "·", "did not come": "–"}
_KEY = "A sign for each strike: ✓ passed, ✗ failed, ? inconclusive, · not tried, – the point comes only at times."


def _tone(results: Iterable[str]) -> str:
    found = set(results)
    return next(
        (it for it in ("fail", "inconclusive") if it in found), "pass" if found == {"pass"} else "fence"
    )


def _cell(results: Results, ways: Sequence[str]) -> Mark:
    own = {strike.way: result for strike, result in results.items() if strike.way in ways}
    failed = [way for way, result in own.items() if result == "fail" and len(ways) > 1]
    return Mark(" ".join(["".join(_SIGNS[result] for result in own.values()), *failed]), _tone(own.values()))


def strike_table(run: Run) -> Iterator[Block]:
    if run.strikes:
        rows = [
            (clipped(point.name), *(_cell(results, ways) for ways in _COLUMNS.values()))
            for point, results in by_point(run.strikes).items()
        ]
        yield from (Grid(("Point", *_COLUMNS), rows, ("mono", *["tight"] * len(_COLUMNS))), _KEY)


def strike_keys(run: Run) -> dict[str, Any]:
    strikes = [
        {"at": encodable(it.point.name), "strike": it.way, "result": end} for it, end in run.strikes.items()
    ]
    return {"strikes": strikes} if strikes else {}


def flows_at_a_glance(cases: Sequence[tuple[Run, Rated]]) -> Iterator[Panel]:
    """A row for each flow, with the points that save something, in their order."""
    flows = [(run, case) for run, case in cases if run.strikes]
    marks = [
        [
            Mark(point.kind, _tone(results.values()))
            for point, results in by_point(run.strikes).items()
            if point.saves
        ]
        for run, _ in flows
    ]
    if flows:
        width = max(map(len, marks))  # and one more column, for the link
        rows = [
            (clipped(case.name.partition(",")[0], 60), *own, *[""] * (width - len(own)), "")
            for (_, case), own in zip(flows, marks, strict=True)
        ]
        grid = Grid(
            (),
            rows,
            ("", *["run"] * width, "tight"),
            {place: case.status for place, (_, case) in enumerate(flows)},
            {place: case.anchor for place, (_, case) in enumerate(flows)},
        )
        yield Panel(
            "Aimed faults", ["Each case also has the statements and fetches that were refused.", grid]
        )
