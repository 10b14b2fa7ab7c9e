"""Three ratios, each of two rates measured side by side, so that they hold from one machine to the next."""

from collections.abc import Callable, Collection
from enum import StrEnum
from statistics import median

from msgspec import Struct

from acceptance.checker.verdict import Verdict
from load.bench.draining import drain, postgres_alone
from load.bench.ground import Incomplete, Sample
from load.bench.sending import LARGE_BATCHES, java_producer, locust_worker
from simulator.stacks import Stack

FORMAT_VERSION = 1
_MOST_SENT = 300_000


class Part(StrEnum):
    drain = "drain"
    per_event = "per-event"
    ceiling = "ceiling"
    generator = "generator"
    java = "java"
    java_large_batches = "java-large-batches"


# name: the rate, what it is divided by, and the least that passes. The hard comparisons come first.
RATIOS = {
    "drain_vs_postgres_ceiling": (Part.drain, Part.ceiling, 0.30),
    "generator_vs_java_large_batches": (Part.generator, Part.java_large_batches, 0.0),  # for information
    "generator_vs_java_producer": (Part.generator, Part.java, 0.30),
    "drain_vs_per_event": (Part.drain, Part.per_event, 15.0),
}


class Bench(Struct):
    samples: dict[Part, list[Sample]]
    failure: str = ""

    def rate(self, part: Part) -> float | None:
        return median(sample.rate for sample in self.samples[part]) if self.samples.get(part) else None

    def peak_rss_mb(self, part: Part) -> float | None:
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
    stack: Stack, parts: Collection[Part], cities: int, repeats: int, say: Callable[[str], None]
) -> Bench:
    """The parts take turns, so that a slow spell of the machine hits both sides of a ratio."""
    sent = min(3 * cities, _MOST_SENT)
    measure: dict[Part, Callable[[], Sample]] = {
        Part.drain: lambda: drain(stack, cities),
        Part.per_event: lambda: drain(stack, min(max(cities // 100, 50), 1000), batch_size=1),
        Part.ceiling: lambda: postgres_alone(stack, cities),
        Part.generator: lambda: locust_worker(stack, sent),
        Part.java: lambda: java_producer(stack, sent),
        Part.java_large_batches: lambda: java_producer(stack, sent, LARGE_BATCHES),
    }
    bench = Bench({part: [] for part in Part if part in parts})
    for repeat in range(1, repeats + 1):
        for part, samples in bench.samples.items():
            try:
                samples.append(measure[part]())
            except Incomplete as error:
                return Bench(bench.samples, f"{part}: {error}")
            say(f"{repeat}/{repeats} {part}: {samples[-1].rate:,.0f} events/s")
    return bench
