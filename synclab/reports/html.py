"""The page of a run: criterion, case, rule, and what went in and out."""

from collections import Counter
from typing import Any

from synclab.reports.model import Case, Report, held_to
from synclab.reports.page import render_page
from synclab.reports.timeline import BARS, bars, moments, outages, rows

FINDINGS_A_KIND = 25
OUTAGES = 300
# A shorter run is read more easily from its table.
CHART_FROM_MOMENTS = 60


def html_page(report: Report) -> str:
    facts = {
        "Sync": report.sync,
        "Stack": report.stack,
        "Seed": report.seed,
        "Held to": report.about(held_to),
        **{name: version for case in report.cases for name, version in case.setup.versions.items()},
    }
    return page_of_cases(
        "run.html",
        report,
        heading="Acceptance report" if report.by_criterion else "Scenario report",
        verdict=report.verdict,
        summary=report.tally,
        facts=facts,
        blind={view: setting for case in report.cases for view, setting in case.setup.blind.items()},
    )


def page_of_cases(template: str, report: Report, **context: object) -> str:
    """For a template that shows cases with `case.html`."""
    limits = {"findings_limit": FINDINGS_A_KIND, "outages_limit": OUTAGES, "bar_count": BARS}
    return render_page(
        template, command=report.command, report=report, timeline_of=_timeline, **limits, **context
    )


def _timeline(case: Case) -> dict[str, Any]:
    happened = moments(case.run.history)
    seconds = max(
        [0.001, *(each.ended for each in case.run.history.rounds[-1:]), *(moment.at for moment in happened)]
    )
    faults = outages(happened)
    return {
        "seconds": seconds,
        "lanes": Counter(moment.lane for moment in happened),
        "outcomes": Counter(judged.outcome for judged in case.run.judgement.judged_inputs).most_common(),
        "outages": faults,
        "charted": bool(faults) or len(happened) >= CHART_FROM_MOMENTS,
        "inputs": bars(happened, ["in"], seconds),
        "outputs": bars(happened, ["out", "dead"], seconds),
        "rows": rows(case.run, happened),
    }
