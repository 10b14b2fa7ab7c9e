"""Joins what the workers sent and saw with what the checker says became of each event."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from acceptance.checker.verdict import JudgedInput
from load.driver.histogram import Histogram
from load.driver.result import Result, Slice
from load.worker.ledger import Ledger, Observed, Receipts, collect
from load.worker.plan import Plan
from load.worker.stopwatch import Timing
from simulator.core.handbooks import KINDS
from simulator.core.messages import Message

OUTCOMES = (
    "applied",
    "stale",
    "duplicate",
    "superseded",
    "dead-lettered",
    "waiting",
    "unknown",
    "lost",
)
_OUTCOME_OF = {
    **dict.fromkeys(("created", "updated", "auto-restored"), "applied"),
    "skipped-stale": "stale",
    "skipped-duplicate": "duplicate",
    "conflict": "dead-lettered",
}
_WITHOUT_EFFECT = ("stale", "duplicate", "dead-lettered")
_SLICES = 120


@dataclass
class Book:
    """All the workers' acknowledged events. The first three lists run in step."""

    messages: list[Message] = field(default_factory=list)
    due: list[float] = field(default_factory=list)
    left: list[float] = field(default_factory=list)
    timings: list[tuple[int, Timing]] = field(default_factory=list)  # each with its event's place
    troubles: list[str] = field(default_factory=list)
    unacknowledged: int = 0
    _places: list[list[int | None]] = field(default_factory=list)  # of each worker's events

    def enter_sent(self, ledger: Ledger) -> None:
        receipts = collect(ledger.receipts, Receipts)
        events = ((batch.left, *event) for batch in ledger.read_batches() for event in batch.events)
        places: list[int | None] = []
        for (left, due, sent), partition, offset in zip(
            events, receipts.partitions, receipts.offsets, strict=True
        ):
            places.append(len(self.messages) if offset >= 0 else None)
            if offset >= 0:
                self.messages.append(
                    Message(sent.topic, sent.key, sent.value, sent.headers, partition, offset)
                )
                self.due.append(due)
                self.left.append(left)
        self._places.append(places)
        self.unacknowledged += places.count(None)

    def enter_observed(self, shard: int, observed: Observed) -> None:
        places = self._places[shard]
        self.timings += [
            (place, timing) for timing in observed.timings if (place := places[timing.number]) is not None
        ]
        self.troubles += [trouble for trouble in observed.troubles if trouble not in self.troubles]


def account(plan: Plan, book: Book, judged_inputs: Sequence[JudgedInput]) -> Result:
    """`judged_inputs` are those of the book's messages, in order."""
    outcomes = [_OUTCOME_OF.get(judged.outcome, judged.outcome) for judged in judged_inputs]
    counts = Counter(outcomes)
    # What was published for a skipped or rejected event came from a later one with the same CreatedAt.
    timings = [timing for place, timing in book.timings if outcomes[place] not in _WITHOUT_EFFECT]
    measured = [timing for timing in timings if timing.due >= plan.warm_up]
    overall = Histogram(timing.lag for timing in measured)
    handbooks = {kind: Histogram(timing.lag for timing in measured if timing.kind == kind) for kind in KINDS}
    lateness = (left - due for due, left in zip(book.due, book.left, strict=True) if due >= plan.warm_up)
    return Result(
        plan=plan,
        scheduled=plan.scheduled(),
        sent=len(book.messages),
        lost=counts["lost"],
        outcomes={outcome: counts[outcome] for outcome in OUTCOMES},
        lag_ms=overall.percentiles(),
        lag_ms_by_handbook={kind: histogram.percentiles() for kind, histogram in handbooks.items()},
        histograms={kind: histogram.encode() for kind, histogram in handbooks.items()},
        curve=overall.curve(),
        waited_for_country=sum(timing.start > timing.due for timing in measured if timing.kind == "city"),
        untimed=max(0, counts["applied"] - sum(timing.kind != "region" for _, timing in book.timings)),
        generator_delay_ms=Histogram(lateness).percentiles(),
        observer_delay_ms=Histogram(timing.unwatched for timing in measured).percentiles(),
        troubles=book.troubles,
        timeline=_timeline(plan, book.left, timings),
    )


def _timeline(plan: Plan, left: list[float], timings: list[Timing]) -> list[Slice]:
    end = max((timing.arrived for timing in timings), default=0)
    end = max(end, max(left, default=0), plan.duration)
    width = math.ceil(end / _SLICES * 4) / 4
    sent = Counter(int(moment / width) for moment in left)
    # A region comes with its city, and would count it twice.
    arrived = Counter(int(timing.arrived / width) for timing in timings if timing.kind != "region")
    lags = defaultdict(list)
    for timing in timings:
        lags[int(timing.due / width)].append(timing.lag)
    return [
        Slice(
            start=number * width,
            scheduled=round(
                (plan.due_before((number + 1) * width) - plan.due_before(number * width)) / width, 3
            ),
            sent=sent[number] / width,
            arrived=arrived[number] / width,
            lag_ms=Histogram(lags[number], digits=2).percentiles(),
        )
        for number in range(math.ceil(end / width))
    ]
