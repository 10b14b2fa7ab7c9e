"""Scrapes of a sync, and the hour and a half that Prometheus would have recorded around them."""

import json
from collections.abc import Collection, Iterator
from typing import NamedTuple

from simulator.target.scrapes import Scrape, Series

STEP_SECONDS = 15
STEPS = 360
_CAUSE_AT = 120  # the step; an hour is left for `for:` and for windows to fill
_DAY = 86_400


class Change(NamedTuple):
    before: Scrape
    after: Scrape

    def growth(self, series: Series) -> float:
        return self.after.values.get(series, 0) - self.before.values.get(series, 0)

    def moved(self, series: Series) -> bool:
        return series in self.after.values and self.after.values[series] != self.before.values.get(series)


def recorded(
    clean: Change, cause: Change | None, names: Collection[str], *, lasting: bool = False
) -> Iterator[dict[str, str]]:
    """Clean traffic goes on throughout, and the cause comes once. A `lasting` cause takes its place instead."""
    for series in dict.fromkeys([*clean.after.values, *(cause.after.values if cause else ())]):
        if series.name in names:
            values = (_value(series, step, clean, cause, lasting) for step in range(STEPS))
            labels = ",".join(
                f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in series.labels
            )
            spelled = " ".join("_" if value is None else repr(value) for value in values)
            yield {"series": f"{series.name}{{{labels}}}", "values": spelled}


def _value(series: Series, step: int, clean: Change, cause: Change | None, lasting: bool) -> float | None:
    base = clean.after.values.get(series)
    since = step - _CAUSE_AT + 1 if cause and step >= _CAUSE_AT else 0
    latest = cause if cause and since and cause.moved(series) else clean
    if base is None and latest is clean:
        return None  # many clients show no series until it first grows
    if series.cumulative:
        caused = cause.growth(series) * (since if lasting else min(since, 1)) if cause else 0
        return (base or 0) + clean.growth(series) * (step - since if lasting else step) + caused
    value = latest.after.values[series]
    # A time that keeps up with the clock must keep up with promtool's, which starts at 0.
    if latest.moved(series) and abs(value - latest.after.at) < _DAY:
        return value - latest.after.at + step * STEP_SECONDS
    return value
