"""Scrapes of a sync, and the hour and a half that Prometheus would have recorded around them."""

import json
import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Literal, NamedTuple

from simulator.target.scrapes import Scrape, Series

STEP_SECONDS = 15
STEPS = 360
UP = Series("up", (), cumulative=False)
_CAUSE_AT = 120  # the step; an hour is left for `for:` and for windows to fill
_DAY = 86_400

# How the last hour goes: clean traffic after the cause came once; the cause over and over;
# a page that stands still; no page.
Course = Literal["once", "lasting", "stalled", "gone"]


class Change(NamedTuple):
    before: Scrape
    after: Scrape

    def growth(self, series: Series) -> float:
        return self.after.values.get(series, 0) - self.before.values.get(series, 0)

    def moved(self, series: Series) -> bool:
        return series in self.after.values and self.after.values[series] != self.before.values.get(series)

    def is_clock(self, series: Series) -> bool:
        """A time that keeps up with the real one."""
        return self.moved(series) and abs(self.after.values[series] - self.after.at) < _DAY


class Prometheus(NamedTuple):
    version: int
    labels: Mapping[str, str]  # that it adds

    def stores(self, series: Series, page: Scrape) -> dict[str, str]:
        """The labels that a series of that page has in Prometheus."""
        own = dict(series.labels)
        bound = "le" if series.name.endswith("_bucket") else "quantile"
        if self.version >= 3 and bound in own and series.name.removesuffix("_bucket") in page.declared:
            own[bound] = _as_float(own[bound])
        own = {f"exported_{name}" if self.labels.get(name) else name: value for name, value in own.items()}
        return dict(self.labels) | own | {name: value for name, value in self.labels.items() if value}


def _as_float(text: str) -> str:
    """As Go writes it, and never as a whole number."""
    with suppress(ValueError):
        if math.isfinite(number := float(text)):
            digits = len(Decimal(repr(number)).normalize().as_tuple().digits)
            return f"{number:.{digits - 1}e}" if abs(number) >= 1e6 else repr(number)
    return text


def recorded(
    prometheus: Prometheus, clean: Change, cause: Change | None = None, course: Course = "once"
) -> Iterator[tuple[str, dict[str, str]]]:
    """The name of each series, with its input for promtool. Clean traffic goes on until the last hour."""
    page = cause.after if cause else clean.after
    for series in dict.fromkeys([*clean.after.values, *page.values, UP]):
        values = [_value(series, step, clean, cause, course) for step in range(STEPS)]
        spelled = ["_" if value is None else repr(value) for value in values]
        if course == "gone":
            spelled[_CAUSE_AT:] = ["0"] * (STEPS - _CAUSE_AT) if series == UP else ["stale"]
        labels = prometheus.stores(series, page).items()
        inside = ",".join(
            f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in labels if value
        )
        yield series.name, {"series": f"{series.name}{{{inside}}}", "values": " ".join(spelled)}


def _value(series: Series, step: int, clean: Change, cause: Change | None, course: Course) -> float | None:
    if series == UP:
        return 1
    step = min(step, _CAUSE_AT) if course == "stalled" else step
    base, lasting = clean.after.values.get(series), course == "lasting"
    since = step - _CAUSE_AT + 1 if cause and step >= _CAUSE_AT else 0
    latest = cause if cause and since and cause.moved(series) else clean
    if base is None and latest is clean:
        return None  # many clients show no series until it first grows
    if series.cumulative:
        caused = cause.growth(series) * (since if lasting else min(since, 1)) if cause else 0
        return (base or 0) + clean.growth(series) * (step - since if lasting else step) + caused
    value = latest.after.values[series]
    # promtool's clock starts at 0.
    return value - latest.after.at + step * STEP_SECONDS if latest.is_clock(series) else value
