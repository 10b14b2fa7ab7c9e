"""A metrics page as Prometheus would store it."""

import re
import time
from functools import lru_cache
from typing import NamedTuple

from prometheus_client.parser import text_string_to_metric_families

_DECLARED = re.compile(r"^# TYPE (\S+) (\w+)\s*$", re.MULTILINE)


class Series(NamedTuple):
    name: str
    labels: tuple[tuple[str, str], ...]
    cumulative: bool  # a counter, or the count, sum or bucket of a summary or histogram

    def __str__(self) -> str:
        labels = ", ".join(f'{name}="{value}"' for name, value in self.labels)
        return f"{self.name}{{{labels}}}" if labels else self.name


class Scrape(NamedTuple):
    at: float  # in Unix seconds
    values: dict[Series, float]
    declared: tuple[str, ...] = ()  # a name may be declared before it has a series

    def totals(self) -> dict[str, float]:
        """Summed over labels, by name without `_total`. A histogram's buckets stay apart."""
        totals = {name.removesuffix("_total"): 0.0 for name in self.declared}
        for series, value in self.values.items():
            bucket = "".join(f" le={bound}" for label, bound in series.labels if label == "le")
            name = series.name.removesuffix("_total") + bucket
            totals[name] = totals.get(name, 0) + value
        return totals


def joined(pages: list[Scrape]) -> Scrape:
    """Of several instances, whose series a label keeps apart."""
    if len(pages) == 1:
        return pages[0]
    values = {}
    for number, page in enumerate(pages):
        for series, value in page.values.items():
            labels = dict(series.labels) | {"instance": str(number)}
            values[series._replace(labels=tuple(sorted(labels.items())))] = value
    return Scrape(pages[-1].at, values, tuple({name: None for page in pages for name in page.declared}))


def read_page(page: str) -> Scrape:
    """Raises ValueError or IndexError."""
    types, values = dict(_DECLARED.findall(page)), {}
    for line in page.split("\n"):
        # Told of a counter, the parser would add `_total` to a name that lacks it, which Prometheus does not.
        for name, labels, value in () if line.startswith("#") else _samples(line):
            by_name = types.get(name) != "gauge" and name.endswith(("_total", "_count", "_sum", "_bucket"))
            values[Series(name, labels, by_name or types.get(name) == "counter")] = value
    return Scrape(time.time(), values, tuple(types))


@lru_cache(maxsize=1 << 14)
def _samples(line: str) -> list[tuple[str, tuple[tuple[str, str], ...], float]]:
    """The page is read after each step, and few of its lines change."""
    samples = (sample for family in text_string_to_metric_families(line) for sample in family.samples)
    return [(sample.name, tuple(sorted(sample.labels.items())), sample.value) for sample in samples]
