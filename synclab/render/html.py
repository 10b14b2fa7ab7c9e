"""The page of a run: criterion, case, rule, and what went in and out."""

from collections import Counter
from functools import partial
from typing import Any

from acceptance.incidents.reasons import dated
from synclab.render.model import Case, Report, held_to
from synclab.render.page import render_page
from synclab.render.timeline import BARS, bars, moments, outages, rows

FINDINGS_A_KIND = 25
OUTAGES = 300
# A shorter run is read more easily from its table.
CHART_FROM_MOMENTS = 60
DATES_FROM_SECONDS = 1800


def html_page(report: Report, template: str = "run.html", **changed: object) -> str:
    facts = {
        "Sync": report.sync,
        "Stack": report.stack,
        "Seed": report.seed,
        "Held to": report.about(held_to),
        **{name: version for case in report.cases for name, version in case.setup.versions.items()},
    }
    context = {
        "heading": "Acceptance report" if report.by_criterion else "Scenario report",
        "verdict": report.verdict,
        "summary": report.tally,
        "facts": facts,
        "blind": {view: setting for case in report.cases for view, setting in case.setup.blind.items()},
    }
    return page_of_cases(template, report, **context | changed)


def page_of_cases(template: str, report: Report, **context: object) -> str:
    """For a template that shows cases with `case.html`."""
    limits = {"findings_limit": FINDINGS_A_KIND, "outages_limit": OUTAGES, "bar_count": BARS}
    return render_page(
        template, command=report.command, report=report, timeline_of=_timeline, **limits, **context
    )


def _date(epoch: float, seconds: float) -> str | None:
    return dated(round((epoch + seconds) * 1000))


def _timeline(case: Case) -> dict[str, Any]:
    happened = moments(case.run.history)
    seconds = max(
        [0.001, *(each.ended for each in case.run.history.rounds[-1:]), *(moment.at for moment in happened)]
    )
    faults = outages(happened)
    return {
        "seconds": seconds,
        "dated": partial(_date, case.setup.epoch) if seconds >= DATES_FROM_SECONDS else None,
        "lanes": Counter(moment.lane for moment in happened),
        "outcomes": Counter(judged.outcome for judged in case.run.judgement.judged_inputs).most_common(),
        "outages": faults,
        "charted": bool(faults) or len(happened) >= CHART_FROM_MOMENTS,
        "inputs": bars(happened, ["in"], seconds),
        "outputs": bars(happened, ["out", "dead"], seconds),
        "rows": rows(case.run, happened),
    }
