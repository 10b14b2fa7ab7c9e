"""Ratios, each of two rates measured side by side, so that they hold from one machine to the next."""

from collections.abc import Callable, Collection
from enum import StrEnum
from statistics import median

from msgspec import Struct

from acceptance.checker.verdict import Verdict
from load.bench.draining import drain, postgres_alone, slow_drain
from load.bench.jdbc_sink import best_sink
from load.bench.measurement import Incomplete, Measurement
from load.bench.sending import java_producer, locust_worker
from simulator.stacks import Stack

FORMAT_VERSION = 1
_MOST_SENT = 300_000
_MOST_SLOW = 20_000


class BenchPart(StrEnum):
    drain = "drain"
    ceiling = "ceiling"
    generator = "generator"
    java_large_batches = "java-large-batches"
    jdbc_sink = "jdbc-sink"
    one_instance = "one-instance"
    two_instances = "two-instances"


# These take minutes more, so they run only when named, and then bring the other part of their ratio.
_ON_REQUEST = {
    BenchPart.jdbc_sink: BenchPart.drain,
    BenchPart.one_instance: BenchPart.two_instances,
    BenchPart.two_instances: BenchPart.one_instance,
}


# name: the rate, what it is divided by, and the least that passes.
RATIOS = {
    "drain_vs_jdbc_sink": (BenchPart.drain, BenchPart.jdbc_sink, 0.45),
    "drain_vs_postgres_ceiling": (BenchPart.drain, BenchPart.ceiling, 0.30),
    "generator_vs_java_large_batches": (
        BenchPart.generator,
        BenchPart.java_large_batches,
        0.0,
    ),  # for information
    "two_instances_vs_one": (BenchPart.two_instances, BenchPart.one_instance, 1.5),
}
REMARKS = {
    "drain_vs_jdbc_sink": "the sink checks no rule, writes one row to our five, and publishes nothing",
    "generator_vs_java_large_batches": "neither makes events while it is timed",
    "two_instances_vs_one": "where the database takes 1 ms over each city",
}


class Bench(Struct):
    samples: dict[BenchPart, list[Measurement]]
    failure: str = ""

    def rate(self, part: BenchPart) -> float | None:
        return median(sample.rate for sample in self.samples[part]) if self.samples.get(part) else None

    def rate_with_making(self, part: BenchPart) -> float | None:
        """If the time of making its events beforehand counted too."""
        made = [each for each in self.samples[part] if each.making_seconds is not None]
        return (
            median(each.events / (each.seconds + (each.making_seconds or 0)) for each in made)
            if made
            else None
        )

    def peak_rss_mb(self, part: BenchPart) -> float | None:
        return max((each.peak_rss_mb for each in self.samples[part] if each.peak_rss_mb), default=None)

    def ratio(self, name: str) -> float | None:
        """None unless both of its parts were run."""
        above, below = map(self.rate, RATIOS[name][:2])
        return above / below if above and below else None

    def falls_short(self, name: str) -> bool:
        ratio = self.ratio(name)
        return ratio is not None and ratio < RATIOS[name][2]

    @property
    def verdict(self) -> Verdict:
        return "fail" if self.failure or any(map(self.falls_short, RATIOS)) else "pass"


def run_bench(
    stack: Stack, parts: Collection[BenchPart], cities: int | None, repeats: int, say: Callable[[str], None]
) -> Bench:
    """The parts take turns, so that a slow spell of the machine hits both sides of a ratio."""
    parts = {*parts, *(_ON_REQUEST.get(part, part) for part in parts)} or set(BenchPart) - set(_ON_REQUEST)
    backlog = cities or (300_000 if BenchPart.jdbc_sink in parts else 100_000)
    slow = min(backlog, _MOST_SLOW)
    sent = min(3 * backlog, _MOST_SENT)
    measure: dict[BenchPart, Callable[[], Measurement]] = {
        BenchPart.drain: lambda: drain(stack, backlog),
        BenchPart.ceiling: lambda: postgres_alone(stack, backlog),
        BenchPart.jdbc_sink: lambda: best_sink(stack, backlog),
        BenchPart.one_instance: lambda: slow_drain(stack, slow, 1),
        BenchPart.two_instances: lambda: slow_drain(stack, slow, 2),
        BenchPart.generator: lambda: locust_worker(stack, sent),
        BenchPart.java_large_batches: lambda: java_producer(stack, sent),
    }
    bench = Bench({part: [] for part in BenchPart if part in parts})
    for repeat in range(1, repeats + 1):
        for part, samples in bench.samples.items():
            try:
                samples.append(measure[part]())
            except Incomplete as error:
                return Bench(bench.samples, f"{part}: {error}")
            say(f"{repeat}/{repeats} {part}: {samples[-1].rate:,.0f} events/s")
    return bench
