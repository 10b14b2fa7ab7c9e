"""Whether the sync's lag metric, as a gauge, a summary or a histogram, shows how old an event was."""

from collections.abc import Iterator

from acceptance.signoff.alerts import not_judged
from acceptance.signoff.requirements import LAG
from acceptance.signoff.series import Change
from simulator.core.findings import Difference, Finding

_CLOCKS_APART_SECONDS = 30


def lag_findings(
    name: str, change: Change, what: str, made_at: float, *, ours_alone: bool
) -> Iterator[Finding]:
    """`change` spans the applying of `what`, whose CreatedAt is `made_at` in Unix seconds."""
    least = change.before.at - made_at - _CLOCKS_APART_SECONDS
    most = change.after.at - made_at + _CLOCKS_APART_SECONDS
    total, count = (
        sum(change.growth(series) for series in change.after.values if series.name == name + part)
        for part in ("_sum", "_count")
    )
    gauges = [value for series, value in change.after.values.items() if series.name == name]
    shown = [total / count] if count else gauges
    # Other traffic adds to a sum, and may overwrite a gauge.
    if any(least <= value <= most for value in shown) or (not ours_alone and total >= least):
        return
    found = ", ".join(f"{value:,.1f}" for value in dict.fromkeys(shown)) or "nothing"
    if gauges and not count and not ours_alone:
        yield not_judged(
            LAG, f"{name} showed {found}, and other traffic may have overwritten the lag of {what}"
        )
    else:
        title = (
            f"{name} does not show that {what} was made {(change.before.at - made_at) / 60:.0f} minutes ago"
        )
        wrong = Difference("seconds", f"{least:,.0f} to {most:,.0f}", found)
        yield Finding("fail", "lag-metric", LAG, title, differences=(wrong,))
