"""The report of saved runs side by side: what changed in the last of each kind, then the trend."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby, pairwise
from typing import Any, get_args

from acceptance.checker.verdict import worst
from acceptance.compare.changes import Changes, FigureChange, Flips, Series, compare, why_apart
from acceptance.compare.figures import Move
from acceptance.compare.saved import RESULT_VERSION, Kind, Outcome, SavedRun
from simulator.core.text import encodable
from synclab.render.changes import change_keys, few, figure_text, flip_lists, headlines, warnings_of
from synclab.render.charts import Curve, Plot
from synclab.render.folder import Conclusion, RunFolder
from synclab.render.text import clipped
from synclab.render.tree import Badge, Block, Code, Grid, Mark, Panel, Rated, Report
from synclab.render.writing import write_report

_KINDS: dict[Kind, str] = {
    "signoff": "sign-off",
    "accept": "acceptance run",
    "run": "scenario run",
    "load": "load run",
    "load --find-capacity": "capacity search",
}
_STATUSES = {
    "pass": Mark("✓", "pass"),
    "fail": Mark("✗", "fail"),
    "inconclusive": Mark("?", "inconclusive"),
    "waived": Mark("w", "waived"),
    "expected failure": Mark("k", "waived"),
}
_NOT_RUN = Mark("·", "fence")
_LEGEND = "✓ pass, ✗ fail, ? inconclusive, w waived, k known failure, · not run"
_MOVES = {
    "worse": ("!", "fail"),
    "unsure": ("?", "inconclusive"),
    "apart": ("≠", "fence"),
    "better": ("+", "pass"),
}
_SAID = {"worse": "worse", "unsure": "perhaps worse", "same": "about the same", "better": "better"}
_MOVE_LEGEND = "! worse, ? perhaps worse, + better, ≠ not comparable with an earlier run"
# By title: the figures that a chart draws, with their tones.
_CHARTS = {
    "Lag in ms": {"lag p99": "inconclusive", "lag p50": "in"},
    "Capacity in events a second": {"capacity": "out"},
    "Time in seconds": {"time": "note"},
}
_Numbers = Mapping[str, str]  # by a run's name, as in "#3"


def report_comparison(runs: Sequence[SavedRun], folder: RunFolder, command: str) -> Conclusion:
    kinds, numbers = compare(runs), {run.name: f"#{number}" for number, run in enumerate(runs, 1)}
    every = list(kinds.values())
    steps = {step.run.name: step for series in every for step in series.steps}
    verdict = worst(series.verdict for series in every)
    keys = {
        "version": RESULT_VERSION,
        "compared": "runs",
        "folder": encodable(str(folder.path)),
        "runs": [_run_keys(run, steps.get(run.name)) for run in runs],
    }
    overview = _overview(runs, steps, numbers)
    trends = [(series, list(_trend(series, numbers))) for series in every if series.steps]
    warnings = {name: found for name, step in steps.items() if (found := warnings_of(step))}
    latest = {series.runs[-1].name for series in every}
    recent = [_warnings(steps[name], found, numbers) for name, found in warnings.items() if name in latest]
    older = [_warnings(steps[name], found, numbers) for name, found in warnings.items() if name not in latest]
    report = Report(
        f"comparison of {len(runs)} runs",
        verdict,
        ". ".join(_summary(it) for each in ("fail", "inconclusive") for it in every if it.verdict == each)
        or ". ".join(map(_summary, every)),
        {},
        command,
        keys,
        [_latest(series, numbers, several=len(every) > 1) for series in every],
        figures=[Panel("The runs, oldest first", [overview])],
        appendix=[
            *(Panel(_trend_title(series), blocks) for series, blocks in trends),
            *([Panel("Where the runs were not alike", [*recent, *reversed(older)])] if warnings else []),
            *(
                Panel(f"Every requirement, by {_KINDS[it.runs[0].kind]}", grid)
                for it, grid in _whole(every, numbers)
            ),
        ],
        opening=[overview],
        remarks=[*(Panel(_trend_title(series), blocks) for series, blocks in trends), *recent],
    )
    return write_report(report, folder)


def _summary(series: Series) -> str:
    last = series.runs[-1]
    if not series.steps:
        return f"{last.name} is the only {_KINDS[last.kind]}"
    said = headlines(step := series.steps[-1])
    return f"{last.name}: " + "; ".join(["nothing got worse"] * (step.verdict == "pass") + said)


def _run_keys(run: SavedRun, step: Changes | None) -> dict[str, Any]:
    return {
        "name": run.name,
        "file": encodable(str(run.file)),
        "kind": run.kind,
        "verdict": run.verdict,
        "date": run.date or None,
        "sync_version": run.version or None,
        "conditions": run.conditions,
        "requirements": {name: it.status for name, it in run.requirements.items()},
        "cases": {name: it.status for name, it in run.cases.items()},
        "figures": {name: it.value for name, it in run.figures.items()},
        "changes": step and {"verdict": step.verdict, "of": step.previous.name, **change_keys(step)},
    }


def _overview(runs: Sequence[SavedRun], steps: Mapping[str, Changes], numbers: _Numbers) -> Grid:
    def figure(run: SavedRun, name: str) -> str:
        return it.measure.text(it.value) if (it := run.figures.get(name)) else ""

    def row(run: SavedRun) -> dict[str, str]:
        step, told = steps.get(run.name), run.conditions
        whose = " ".join(filter(None, (told.get("sync"), run.version)))
        return {
            "": numbers[run.name],
            "Run": clipped(run.name, 60),
            "Kind": _KINDS[run.kind] if any(it.kind != run.kind for it in runs) else "",
            "Date": clipped(run.date[5:16]),
            "Sync": clipped(" on ".join(filter(None, (whose, told.get("stack")))), 60),
            "Result": Badge(run.verdict),
            "Lag p99": figure(run, "lag p99"),
            "Capacity": figure(run, "capacity"),
            "What changed": _change(step) if step else "",
            "Since": _since(step, numbers) if step else "",
        }

    rows = list(map(row, runs))
    head = [name for name in rows[0] if any(it[name] for it in rows)]
    styles = dict.fromkeys(("", "Lag p99", "Capacity"), "number") | {
        "Run": "name",
        "Sync": "name",
        "What changed": "name",
        "Since": "muted name",
    }
    return Grid(
        head, [[it[name] for name in head] for it in rows], [styles.get(name, "tight") for name in head]
    )


def _since(step: Changes, numbers: _Numbers) -> str:
    return numbers[step.previous.name] + f", other {', '.join(step.unlike)}" * bool(step.unlike)


def _change(step: Changes) -> Mark:
    said = "; ".join(headlines(step))
    gained = any(it.fixed or it.newly_passing for it in (step.requirements, step.cases)) or "better" in said
    return Mark(clipped(said) or "nothing", step.verdict if gained or step.verdict != "pass" else "fence")


def _warnings(step: Changes, found: Sequence[str], numbers: _Numbers) -> Panel:
    title = f"{numbers[step.run.name]} {step.run.name} is not quite like {numbers[step.previous.name]}"
    return Panel(title, [Code([clipped(line) for line in found])], "note")


def _latest(series: Series, numbers: _Numbers, *, several: bool) -> Rated:
    last = series.runs[-1]
    name = f"{numbers[last.name]} {last.name}"
    prefix = f"{numbers[last.name]} " * several
    if not series.steps:
        why = f"there is no other {_KINDS[last.kind]} to hold it to"
        alone = Rated(f"{prefix}everything", "inconclusive", last.kind, why, why)
        return Rated(name, "inconclusive", last.kind, children=[alone])
    step, what = series.steps[-1], "gates" if last.kind.startswith("load") else "requirements"
    flips = {what: (step.requirements, last.requirements), "cases": (step.cases, last.cases)}
    entries = [_flips_entry(prefix + noun, *each) for noun, each in flips.items() if each[1]]
    shown = (it for it in step.figures if it.measure.binding or it.move == "worse")
    for word, own in groupby(shown, lambda it: it.name.split()[0]):
        entries.append(_figures_entry(prefix + word, list(own), step, numbers))
    beside = f"beside {numbers[step.previous.name]} {step.previous.name}"
    return Rated(name, step.verdict, last.kind, beside, children=entries)


def _titled(name: str, outcome: Outcome) -> str:
    return clipped(f"{name}: {outcome.title}" if outcome.title else name)


def _flips_entry(name: str, flips: Flips, now: Mapping[str, Outcome]) -> Rated:
    lists = flip_lists(flips)
    said = "; ".join(
        f"{len(found)} {how}" + f" ({few(found)})" * ("case" not in name) for how, found in lists.items()
    )
    said = said or ("none changed" if flips.verdict == "pass" else "none was judged in both runs")
    rows = [
        (how, _titled(it, now[it]), clipped(now[it].why)) if it in now else (how, clipped(it), "")
        for how, own in lists.items()
        for it in own
    ]
    grids = [Grid((), rows, ("tight least", "half", ""))] if rows else []
    return Rated(name, flips.verdict, name, said, said, details=grids, figures=grids)


def _figures_entry(name: str, changes: Sequence[FigureChange], step: Changes, numbers: _Numbers) -> Rated:
    """Of lag, capacity or time, by the figure that moved the worst."""
    telling = min(reversed(changes), key=lambda it: get_args(Move).index(it.move))
    if telling.move == "apart":
        said = f"not comparable: {telling.why}"
    else:
        how = _SAID[telling.move] if telling.measure.binding else "longer, which changes no verdict"
        since = f" beside {numbers[telling.since]}" * (telling.since != step.previous.name)
        said = f"{how}{since}: {telling.name} {figure_text(telling)}"
    rows = [
        (it.name, *map(it.measure.text, (it.value, it.before, it.measure.limit(it.before))), _SAID[it.move])
        for it in changes
        if it.value is not None and it.before is not None
    ]
    grids = (
        [Grid(("", "Now", "Before", "Limit", ""), rows, ("tight", *["number"] * 3, "wide"))] if rows else []
    )
    return Rated(name, worst(it.verdict for it in changes), name, said, said, details=grids, figures=grids)


def _trend_title(series: Series) -> str:
    kind = _KINDS[series.runs[0].kind]
    return f"The trend of {len(series.runs)} {kind}{'es' if kind.endswith('ch') else 's'}"


def _trend(series: Series, numbers: _Numbers) -> Iterator[Block]:
    runs = series.runs
    what = "Gates" if runs[0].kind.startswith("load") else "Requirements"
    grids = [
        _matrix(f"{what} that did not always pass", runs, lambda it: it.requirements, numbers, _ever_unmet),
        _matrix("Cases that flip", runs, lambda it: it.cases, numbers, _flipped),
    ]
    shown = [grid for grid in grids if grid.rows]
    yield from shown
    yield _LEGEND if shown else "No verdict changed."
    # A time of a few seconds is all noise.
    units = {
        name: it.measure.unit
        for run in runs
        for name, it in run.figures.items()
        if it.measure.binding or it.value > it.measure.noise
    }
    plots = (_plot(title, tones, series, numbers) for title, tones in _CHARTS.items() if units.keys() & tones)
    yield from (plot for plot in plots if any(line.points[1:] for line in plot.lines))
    if units:
        yield from (_figures(units, series, numbers), _MOVE_LEGEND)


def _whole(every: Sequence[Series], numbers: _Numbers) -> Iterator[tuple[Series, list[Block]]]:
    for series in every:
        if series.runs[0].kind in ("signoff", "accept"):
            yield (
                series,
                [_matrix("Requirement", series.runs, lambda it: it.requirements, numbers, any), _LEGEND],
            )


def _ever_unmet(statuses: Sequence[str]) -> bool:
    return not {"pass", "not run", ""}.issuperset(statuses)


def _flipped(statuses: Sequence[str]) -> bool:
    return len(set(statuses) - {""}) > 1 or ("fail" in statuses and "" in statuses)


def _matrix(
    title: str,
    runs: Sequence[SavedRun],
    of: Callable[[SavedRun], Mapping[str, Outcome]],
    numbers: _Numbers,
    chosen: Callable[[Sequence[str]], bool],
) -> Grid:
    rows = []
    for name, latest in {name: it for run in runs for name, it in of(run).items()}.items():
        statuses = [of(run)[name].status if name in of(run) else "" for run in runs]
        if chosen(statuses):
            flips = sum(a != b for a, b in pairwise(it for it in statuses if it in ("pass", "fail")))
            marks = (_STATUSES.get(status, _NOT_RUN) for status in statuses)
            remark = Mark(f"flipped {flips} times", "inconclusive") if flips > 2 else ""
            rows.append((clipped(_titled(name, latest), 80), *marks, remark))
    head = (title, *(numbers[run.name] for run in runs), "")
    return Grid(head, rows, ("subject", *["run"] * len(runs), "tight"))


def _figures(units: Mapping[str, str], series: Series, numbers: _Numbers) -> Grid:
    moves = {(step.run.name, it.name): it.move for step in series.steps for it in step.figures}

    def cell(run: SavedRun, name: str) -> str:
        if name not in run.figures:
            return _NOT_RUN
        sign, tone = _MOVES.get(moves.get((run.name, name), ""), ("", ""))
        tone = tone if run.figures[name].measure.binding or tone == "fence" else tone and "note"
        return Mark(f"{run.figures[name].value:,.0f} {sign}".strip(), tone)

    rows = [
        (f"{name}, {units[name]}", *(cell(run, name) for run in series.runs), _overall(name, series, numbers))
        for name in sorted(units, key=lambda name: units[name] == "s")
    ]
    head = ("Figures", *(numbers[run.name] for run in series.runs), "")
    return Grid(head, rows, ("subject", *["run number"] * len(series.runs), "muted tight"))


def _alike(name: str, runs: Sequence[SavedRun]) -> list[list[SavedRun]]:
    """The runs that have that figure, by their conditions. Those like the last come last."""
    groups: list[list[SavedRun]] = []
    for run in reversed([run for run in runs if not why_apart(name, run, {})]):
        fits = (own for own in groups if not any(why_apart(name, run, it.conditions) for it in own))
        if own := next(fits, None):
            own.insert(0, run)
        else:
            groups.insert(0, [run])
    return groups


def _overall(name: str, series: Series, numbers: _Numbers) -> str:
    groups = _alike(name, series.runs)
    if not groups or len(own := groups[-1]) < 2 or (first := own[0].figures[name].value) < 1:
        return ""
    return f"{own[-1].figures[name].value / first - 1:+.0%} from {numbers[own[0].name]} to {numbers[own[-1].name]}"


def _plot(title: str, tones: Mapping[str, str], series: Series, numbers: _Numbers) -> Plot:
    """A line joins only the runs that can be compared."""
    places = {run.name: number + 0.5 for number, run in enumerate(series.runs)}
    lines = []
    for name, tone in tones.items():
        groups = _alike(name, series.runs)
        for own in reversed(groups):
            points = [(places[run.name], run.figures[name].value) for run in own]
            lines.append(
                Curve(name if own is groups[-1] else "", tone, points, own is not groups[-1], dots=True)
            )
    ticks = [(place, numbers[name]) for name, place in places.items()]
    return Plot(title, lines, ticks, len(places), height=110, captioned=True)
