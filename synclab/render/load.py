"""A load run or a capacity search, as JSON, as a page and for a terminal."""

import math
from typing import Any
from xml.etree.ElementTree import Element, SubElement

import msgspec

from load.driver.capacity import Capacity
from load.driver.gates import Gates
from load.driver.histogram import PERCENTILES, Percentiles
from load.driver.result import Check, Result, Usage
from simulator.core.handbooks import PLURAL
from synclab.render.charts import HEIGHT, Band, Chart, Line, round_step
from synclab.render.folder import PAGE, Conclusion, RunFolder
from synclab.render.junit import FINDINGS_A_CASE, junit_document
from synclab.render.page import render_page
from synclab.render.terminal import FAILURES_A_CASE, finding_lines
from synclab.render.text import clipped, plain
from synclab.render.timeline import fault_spans


def report_load(
    result: Result, gates: Gates, capacity: Capacity | None, folder: RunFolder, command: str
) -> Conclusion:
    verdict = capacity.verdict if capacity else result.verdict
    summary = capacity.summary if capacity else summary_of(result)
    keys: dict[str, Any] = {**msgspec.structs.asdict(result), "command": command}
    if capacity:
        keys["capacity"] = capacity.rate
        keys["trials"] = [
            {"rate": trial.plan.rate, "verdict": trial.verdict, "lag_ms": trial.lag_ms}
            for trial in capacity.trials
        ]
    page = render_page(
        "load.html",
        heading="capacity search" if capacity else "load run",
        verdict=verdict,
        summary=summary,
        facts=_facts(result),
        command=command,
        result=result,
        capacity=capacity,
        rows=_lag_rows(result, gates.baseline),
        charts=_charts_over_time(result, gates),
        curve=_curve(result, gates.baseline),
        height=HEIGHT,
        figure=figure,
    )
    ending = [
        f"{verdict.upper()}: {summary} ({plain(result.sync)} on {result.stack})",
        f"Report: {plain(str(folder.path / PAGE))}",
        *([f"Again: {plain(command)}"] if verdict != "pass" else []),
    ]
    text = "\n\n".join([*_text_blocks(result, gates.baseline), "\n".join(ending)])
    return folder.conclude(Conclusion(verdict, keys, text), page=page, junit=_junit(result, capacity))


def _junit(result: Result, capacity: Capacity | None) -> bytes:
    """A test case for each check. Of a search, only the checks that no higher rate excuses."""
    checks = result.checks
    if capacity:
        checks = [check for check in checks if check.name in ("correctness", "loss")]
        checks.append(Check("capacity", capacity.verdict, capacity.summary))
    seconds = sum(
        trial.stopped_at or trial.plan.duration for trial in (capacity.trials if capacity else [result])
    )
    suite = Element("testsuite", name="load", time=f"{seconds:.3f}")
    properties = SubElement(suite, "properties")
    for name, value in _facts(result).items():
        SubElement(properties, "property", name=plain(name), value=plain(value))
    for check in checks:
        case = SubElement(suite, "testcase", classname="load", name=check.name)
        found = [
            one for one in result.findings if check.name == "correctness" and one.severity == check.verdict
        ]
        lines = [line for finding in found[:FINDINGS_A_CASE] for line in finding_lines("Load", finding)]
        tag = {"pass": "system-out", "fail": "failure", "inconclusive": "error"}[check.verdict]
        said = {} if check.verdict == "pass" else {"type": check.verdict, "message": clipped(check.detail)}
        SubElement(case, tag, said).text = "\n".join([clipped(check.detail), *lines])
    return junit_document([suite], seconds)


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
        "Seed": str(plan.seed),
        "Machine": result.machine,
        **({"The sync used": _usage(result.sync_usage)} if result.sync_usage else {}),
        **result.versions,
    }


def _usage(usage: Usage) -> str:
    return f"{usage.mean_cores:g} cores on average, and {usage.peak_rss_mb:,.0f} MB at most"


def _lag_rows(result: Result, baseline: Result | None) -> list[tuple[str, Percentiles]]:
    return [
        ("all handbooks", result.lag_ms),
        *([("baseline", baseline.lag_ms)] if baseline else []),
        *((PLURAL[kind], lag) for kind, lag in result.lag_ms_by_handbook.items() if lag.count),
        ("of it, sent late", result.generator_delay_ms),
        ("of it, read late", result.observer_delay_ms),
    ]


def _text_blocks(result: Result, baseline: Result | None) -> list[str]:
    failures = [finding for finding in result.findings if finding.severity == "fail"]
    table = [f"{'Lag, ms':<18}{'events':>10}" + "".join(f"{name:>9}" for name in PERCENTILES)]
    for name, lag in _lag_rows(result, baseline):
        table.append(f"{name:<18}{lag.count:>10,}" + "".join(f"{figure(lag.at(p)):>9}" for p in PERCENTILES))
    beside = [", ".join(f"{count:,} {outcome}" for outcome, count in result.outcomes.items() if count)]
    if result.sync_lag_ms:
        beside.append(f"The sync's own lag metric: mean {figure(result.sync_lag_ms.mean)} ms")
    if result.sync_usage:
        beside.append(f"The sync used {_usage(result.sync_usage)}, on {result.machine}")
    if result.backlog:
        beside.append(f"Largest backlog: {max(count for _, count in result.backlog):,} events")
    return [
        *("\n".join(finding_lines("Load", finding)) for finding in failures[:FAILURES_A_CASE]),
        "\n".join(table),
        "\n".join(beside),
        "\n".join(f"{check.verdict:<14}{check.name:<14}{clipped(check.detail)}" for check in result.checks),
    ]


def _charts_over_time(result: Result, gates: Gates) -> list[Chart]:
    slices = result.timeline
    width = slices[1].start if slices[1:] else result.plan.duration
    end = max([slices[-1].start + width, *(moment for moment, _ in result.backlog)])
    step = round_step(end, 12)
    ticks = [(step * number, f"{step * number:g} s") for number in range(int(end / step) + 1)]
    middles = [(part.start + width / 2, part) for part in slices]
    lag = [
        Line(name, tone, [(x, y) for x, part in middles if (y := getattr(part.lag_ms, name)) is not None])
        for name, tone in (("max", "fence"), ("p99", "action"), ("p50", "in"))
    ]
    lag += [
        Line(f"{name} allowed", "fail", [(0, limit), (end, limit)], dashed=True)
        for name, limit in gates.lag_ms.items()
    ]
    rates = [
        Line(name, tone, [(x, getattr(part, name)) for x, part in middles], dashed=name == "scheduled")
        for name, tone in (("arrived", "out"), ("sent", "in"), ("scheduled", "fence"))
    ]
    titled = {"Lag in ms, by the time an event was due": lag, "Events a second": rates}
    if result.backlog:
        titled["Backlog of the sync's group, in events"] = [Line("backlog", "note", result.backlog)]
    return [Chart(title, lines, ticks, end, _bands(result)) for title, lines in titled.items()]


def _bands(result: Result) -> list[Band]:
    bands = [Band("warm-up", "fence", 0, result.plan.warm_up)] if result.plan.warm_up else []
    return bands + [Band(each.fault.name, "fail", each.at, end) for each, end in fault_spans(result.faults)]


def _curve(result: Result, baseline: Result | None) -> Chart:
    """Each further nine takes the same width, so the tail gets the room."""
    runs = [("this run", "in", result), *([("baseline", "fence", baseline)] if baseline else [])]
    lines = [
        Line(name, tone, [(-math.log10(1 - p / 100), ms) for p, ms in run.curve if p < 100], run is baseline)
        for name, tone, run in runs
    ]
    nines = math.ceil(max([2, *(x - 0.01 for line in lines for x, _ in line.points)]))
    ticks = [(float(number), f"{100 - 100 / 10**number:.10g}%") for number in range(nines + 1)]
    return Chart("Lag in ms, by percentile", lines, ticks, nines, width=480)
