"""Joins what the workers sent and saw with what the checker says became of each event."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable

from acceptance.checker.verdict import JudgedInput
from load.driver.histogram import Histogram
from load.driver.result import Result, Slice
from load.worker.ledger import SentBatch
from load.worker.plan import Plan
from load.worker.stopwatch import Timing
from simulator.core.handbooks import KINDS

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
_STEPS_A_SECOND = 4  # a slice is a whole number of steps
_NOT_SENT = len(OUTCOMES)


class EventTotals:
    """It keeps one byte for each event, and totals."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._outcomes: defaultdict[int, bytearray] = defaultdict(bytearray)  # of each worker's events
        self._sent: Counter[int] = Counter()  # by step
        self._lateness = Histogram()
        self.unacknowledged = 0

    def enter_sent(self, worker: int, batch: SentBatch) -> None:
        self._outcomes[worker] += bytes([_NOT_SENT]) * len(batch.events)
        dues = [due for (due, _), offset in zip(batch.events, batch.offsets, strict=True) if offset >= 0]
        self.unacknowledged += len(batch.events) - len(dues)
        self._sent[int(batch.left * _STEPS_A_SECOND)] += len(dues)
        for due in dues:
            if due >= self._plan.warm_up:
                self._lateness.add(batch.left - due)

    def enter_judged(self, worker: int, numbers: Iterable[int], inputs: Iterable[JudgedInput]) -> None:
        outcomes = self._outcomes[worker]
        for number, judged in zip(numbers, inputs, strict=True):
            outcomes[number] = OUTCOMES.index(_OUTCOME_OF.get(judged.outcome, judged.outcome))

    def close(self, timings: Iterable[tuple[int, Timing]], end: float) -> Result:
        """Each timing comes with its worker. None arrived after `end`."""
        plan, end = self._plan, max(end, (max(self._sent, default=0) + 1) / _STEPS_A_SECOND)
        steps = math.ceil(end / _SLICES * _STEPS_A_SECOND)
        width = steps / _STEPS_A_SECOND
        overall, unwatched, handbooks = Histogram(), Histogram(), {kind: Histogram() for kind in KINDS}
        lags: defaultdict[int, Histogram] = defaultdict(lambda: Histogram(digits=2))
        arrived: Counter[int] = Counter()
        timed = waited = 0
        for worker, timing in timings:
            if (outcome := self._outcomes[worker][timing.number]) == _NOT_SENT:
                continue
            counts = timing.kind != "region"  # which comes with its city
            timed += counts
            # What was published for a skipped or rejected event came from a later one with the same CreatedAt.
            if OUTCOMES[outcome] in _WITHOUT_EFFECT:
                continue
            arrived[int(timing.arrived / width)] += counts
            lags[int(timing.due / width)].add(lag := timing.lag)
            if timing.due >= plan.warm_up:
                overall.add(lag)
                handbooks[timing.kind].add(lag)
                unwatched.add(timing.unwatched)
                waited += timing.kind == "city" and timing.start > timing.due
        outcomes = {
            name: sum(each.count(code) for each in self._outcomes.values())
            for code, name in enumerate(OUTCOMES)
        }
        timeline = [
            Slice(
                start=number * width,
                scheduled=round(
                    (plan.due_before((number + 1) * width) - plan.due_before(number * width)) / width, 3
                ),
                sent=sum(self._sent[number * steps + step] for step in range(steps)) / width,
                arrived=arrived[number] / width,
                lag_ms=lags[number].percentiles(),
            )
            for number in range(math.ceil(end / width))
        ]
        return Result(
            plan=plan,
            scheduled=plan.scheduled(),
            sent=self._sent.total(),
            lost=outcomes["lost"],
            outcomes=outcomes,
            lag_ms=overall.percentiles(),
            lag_ms_by_handbook={kind: histogram.percentiles() for kind, histogram in handbooks.items()},
            histograms={kind: histogram.encode() for kind, histogram in handbooks.items()},
            curve=overall.curve(),
            waited_for_country=waited,
            untimed=max(0, outcomes["applied"] - timed),
            generator_delay_ms=self._lateness.percentiles(),
            observer_delay_ms=unwatched.percentiles(),
            timeline=timeline,
        )
