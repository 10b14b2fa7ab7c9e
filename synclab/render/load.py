"""The report of a load run or a capacity search."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from acceptance.compare.saved import SavedRun, date_now
from load.driver.capacity import Capacity
from load.driver.gates import Gates
from load.driver.histogram import PERCENTILES, Percentiles
from load.driver.result import GateResult, Result, Usage
from simulator.core.handbooks import PLURAL
from synclab.render.changes import beside_baseline
from synclab.render.charts import Band, Curve, Plot, round_step
from synclab.render.folder import Conclusion, RunFolder
from synclab.render.text import clipped
from synclab.render.timeline import fault_spans
from synclab.render.tree import Badge, Block, Code, Grid, Panel, Rated, Report
from synclab.render.writing import write_report

_NUMBERS = ["number"] * (1 + len(PERCENTILES))
_LAG = (
    'Lag runs from the time an event was due to be sent until its change can be read downstream. "Sent late" and '
    '"read late" are the most that synclab itself added, in sending events and in reading the results.'
)


def report_load(
    result: Result, gates: Gates, capacity: Capacity | None, folder: RunFolder, command: str
) -> Conclusion:
    verdict = capacity.verdict if capacity else result.verdict
    summary = capacity.summary if capacity else summary_of(result)
    keys: dict[str, Any] = {**msgspec.structs.asdict(result), "command": command, "date": date_now()}
    if capacity:
        keys["capacity"] = capacity.rate
        keys["trials"] = [
            {"rate": trial.plan.rate, "verdict": trial.verdict, "lag_ms": trial.lag_ms}
            for trial in capacity.trials
        ]
    changes = []
    if gates.baseline:
        keys["baseline"], panel = beside_baseline(gates.baseline, {"verdict": verdict, **keys})
        changes = [panel]
    # Of a search, JUnit has only the checks that no higher rate excuses.
    binding = [check for check in result.checks if not capacity or check.name in ("correctness", "loss")]
    binding += [GateResult("capacity", verdict, summary)] if capacity else []
    seconds = sum(it.stopped_at or it.plan.duration for it in (capacity.trials if capacity else [result]))

    def group(checks: Sequence[GateResult]) -> Rated:
        entries = [_entry(check, result) for check in checks]
        return Rated("load", verdict, "load", children=entries, seconds=seconds)

    lag = _lag_table(result, gates.baseline)
    plots = [*_charts_over_time(result, gates), _curve(result, gates.baseline)]
    report = Report(
        "capacity search" if capacity else "load run",
        verdict,
        summary,
        _facts(result),
        command,
        keys,
        [group(result.checks)],
        figures=[*changes, *([_trials(capacity, result)] if capacity else [])],
        appendix=[
            *(Panel(plot.title, [plot]) for plot in plots),
            Panel("Lag after the warm-up", [lag, _LAG, *_about_lag(result)]),
            Panel(
                f"Outcomes: {result.sent:,} sent of {result.scheduled:,} scheduled",
                [Grid((), [(f"{n:,}", word) for word, n in result.outcomes.items()], ("number", "wide"))],
            ),
        ],
        remarks=[lag, Code(list(_beside(result))), *changes],
        aside=f" ({result.sync} on {result.stack})",
        suites=[group(binding)],
        properties=_facts(result),
    )
    return write_report(report, folder)


def _entry(check: GateResult, result: Result) -> Rated:
    findings = result.findings if check.name == "correctness" else ()
    return Rated(check.name, check.verdict, "Load", check.detail, check.detail, findings=findings)


def summary_of(result: Result) -> str:
    lag = f"p99 lag {figure(result.lag_ms.p99)} ms" if result.lag_ms.count else "no lag measured"
    return f"{result.sent:,} events sent, {result.lost:,} lost, {lag}"


def figure(value: float | None) -> str:
    return "-" if value is None else f"{value:,.0f}" if value >= 100 else f"{value:.1f}"


def _facts(result: Result) -> dict[str, str]:
    plan = result.plan
    return {
        "Sync": result.sync,
        "Stack": result.stack,
        "Rate": f"{plan.rate:,.10g} events/s",
        "Duration": f"{plan.duration:g} s, {plan.warm_up:g} s of it warm-up",
        "Shape": plan.shape.value,
        "Profile": plan.profile,
        "Workers": str(result.workers),
        "Events were made": _making(result),
        "Seed": str(plan.seed),
        "Machine": result.machine,
        **({"The sync used": _usage(result.sync_usage)} if result.sync_usage else {}),
        **result.versions,
    }


def _making(result: Result) -> str:
    seconds = result.making_seconds
    return "as they were sent" if seconds is None else f"in {seconds:.1f} s, before the clock started"


def _usage(usage: Usage) -> str:
    return f"{usage.mean_cores:g} cores on average, and {usage.peak_rss_mb:,.0f} MB at most"


def _cells(lag: Percentiles) -> list[str]:
    return [f"{lag.count:,}", *(figure(lag.at(name)) for name in PERCENTILES)]


def _lag_table(result: Result, baseline: SavedRun | None) -> Grid:
    lags = [
        ("all handbooks", result.lag_ms),
        *(
            [("baseline", msgspec.convert(baseline.lag_ms, Percentiles, strict=False))]
            if baseline and baseline.lag_ms
            else []
        ),
        *((PLURAL[kind], lag) for kind, lag in result.lag_ms_by_handbook.items() if lag.count),
        ("of it, sent late", result.generator_delay_ms),
        ("of it, read late", result.observer_delay_ms),
    ]
    rows = [(name, *_cells(lag)) for name, lag in lags]
    return Grid(("Lag, ms", "events", *PERCENTILES), rows, ("", *_NUMBERS))


def _trials(capacity: Capacity, shown: Result) -> Block:
    rows = []
    for trial in capacity.trials:
        against = (check for check in trial.checks if check.verdict == trial.verdict != "pass")
        why = "; ".join(f"{check.name}: {clipped(check.detail, 200)}" for check in against)
        rate = f"{'▸ ' if trial is shown else ''}{trial.plan.rate:,.10g}"
        rows.append((Badge(trial.verdict), rate, *_cells(trial.lag_ms), why))
    table = Grid(("", "events/s", "events", *PERCENTILES, "Why not"), rows, ("", "number", *_NUMBERS, ""))
    return Panel("Trials", ["Lag is in ms. The rest of this page shows the marked trial.", table])


def _about_lag(result: Result) -> Iterator[str]:
    yield (
        f"Cities sent ahead of their country: {result.waited_for_country:,}. "
        "Each is timed from when that country was due."
    )
    if not (own := result.sync_lag_ms):
        yield "The sync's own lag metric was not seen."
        return
    limits = {"p50": own.p50, "p99": own.p99}
    most = "".join(f", {name} at most {figure(ms)} ms" for name, ms in limits.items() if ms is not None)
    yield (
        f"The sync's own metric, from an event's CreatedAt until it is applied: mean {figure(own.mean)} ms over "
        f"{own.count:,} events{most}. It includes the warm-up and Talent's wrong clocks, and leaves out publishing."
    )


def _beside(result: Result) -> Iterator[str]:
    yield ", ".join(f"{count:,} {outcome}" for outcome, count in result.outcomes.items() if count)
    yield f"Events were made {_making(result)}"
    if result.sync_lag_ms:
        yield f"The sync's own lag metric: mean {figure(result.sync_lag_ms.mean)} ms"
    if result.sync_usage:
        yield f"The sync used {_usage(result.sync_usage)}, on {result.machine}"
    if result.backlog:
        yield f"Largest backlog: {max(count for _, count in result.backlog):,} events"


def _charts_over_time(result: Result, gates: Gates) -> list[Plot]:
    slices = result.timeline
    width = slices[1].start if slices[1:] else result.plan.duration
    end = max([slices[-1].start + width, *(moment for moment, _ in result.backlog)])
    step = round_step(end, 12)
    ticks = [(step * number, f"{step * number:g} s") for number in range(int(end / step) + 1)]
    middles = [(part.start + width / 2, part) for part in slices]
    lag = [
        Curve(name, tone, [(x, y) for x, part in middles if (y := getattr(part.lag_ms, name)) is not None])
        for name, tone in (("max", "fence"), ("p99", "action"), ("p50", "in"))
    ]
    lag += [
        Curve(f"{name} allowed", "fail", [(0, limit), (end, limit)], dashed=True)
        for name, limit in gates.lag_ms.items()
    ]
    rates = [
        Curve(name, tone, [(x, getattr(part, name)) for x, part in middles], dashed=name == "scheduled")
        for name, tone in (("arrived", "out"), ("sent", "in"), ("scheduled", "fence"))
    ]
    titled = {"Lag in ms, by the time an event was due": lag, "Events a second": rates}
    if result.backlog:
        titled["Backlog of the sync's group, in events"] = [Curve("backlog", "note", result.backlog)]
    return [Plot(title, lines, ticks, end, _bands(result)) for title, lines in titled.items()]


def _bands(result: Result) -> list[Band]:
    bands = [Band("warm-up", "fence", 0, result.plan.warm_up)] if result.plan.warm_up else []
    return bands + [Band(each.fault.name, "fail", each.at, end) for each, end in fault_spans(result.faults)]


def _curve(result: Result, baseline: SavedRun | None) -> Plot:
    """Each further nine takes the same width, so the tail gets the room."""
    curves = [("this run", "in", result.curve), ("baseline", "fence", baseline.curve if baseline else ())]
    lines = [
        Curve(name, tone, [(-math.log10(1 - p / 100), ms) for p, ms in curve if p < 100], name == "baseline")
        for name, tone, curve in curves
        if curve
    ]
    nines = math.ceil(max([2, *(x - 0.01 for line in lines for x, _ in line.points)]))
    ticks = [(float(number), f"{100 - 100 / 10**number:.10g}%") for number in range(nines + 1)]
    return Plot("Lag in ms, by percentile", lines, ticks, nines)
