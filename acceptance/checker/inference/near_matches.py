"""An outgoing event that equals no message: which one it came from."""

from bisect import bisect_left

from acceptance.checker.inference.clocks import MICROSECOND
from acceptance.checker.inference.facts import Facts
from acceptance.checker.inference.leftovers import NearMatch
from acceptance.checker.inputs import Event
from acceptance.checker.records import APPLIED, Delivery, Output, RecordFacts, State
from acceptance.checker.timeline import by_lo
from simulator.core.ticks import TICKS_PER_MILLISECOND

_LOOK_BACK = 20


def of_its_time(
    facts: Facts, record: RecordFacts, output: Output, index: dict[int, list[Delivery]]
) -> list[Delivery]:
    """The likeliest causes among messages of the same time, up to rounding. `index` is kept between calls."""
    if not index:
        for delivery in record.deliveries:
            index.setdefault(delivery.ticks // TICKS_PER_MILLISECOND, []).append(delivery)
    ticks = output.state.ticks
    millisecond = ticks // TICKS_PER_MILLISECOND
    close = (*index.get(millisecond - 1, ()), *index.get(millisecond, ()))
    return _nearest(facts, record, output, [d for d in close if is_rounding(d.event.ticks, ticks)])


def of_its_content(facts: Facts, record: RecordFacts, output: Output) -> list[Delivery]:
    """The likeliest causes among the latest messages, whatever their time."""
    sent = bisect_left(record.deliveries, output.seen, key=by_lo)
    recent = record.deliveries[max(sent - _LOOK_BACK, 0) : sent]
    in_time = (d for d in recent if (d.flush >= output.seen or not d.in_turn) and not d.letters)
    alike = [
        d for d in in_time if d.event.values == output.state.values or d.event.problem or d.event.irregular
    ]
    return _nearest(facts, record, output, alike)


def _nearest(facts: Facts, record: RecordFacts, output: Output, candidates: list[Delivery]) -> list[Delivery]:
    free = [d for d in candidates if d.lo < output.seen and d.outcome not in APPLIED]
    distances = [_distance(delivery.event, output.state) for delivery in free]
    least = min(distances, default=None)
    nearest = sorted((d for d, far in zip(free, distances, strict=True) if far == least), key=by_lo)
    if nearest and not nearest[0].event.problem:
        facts.near_matches.append(NearMatch(record, nearest[0], output))
        sent, kept = nearest[0].event.ticks, output.state.ticks
        coarse = sent is not None and is_rounding(sent, kept) and abs(sent - kept) >= MICROSECOND
        if coarse and facts.shows_whole_milliseconds:
            facts.precision = TICKS_PER_MILLISECOND
    return nearest


def is_rounding(sent: int | None, kept: int) -> bool:
    if sent is None:
        return False
    return sent == kept or any(
        kept % unit == 0 and -unit // 2 <= sent - kept < unit for unit in (MICROSECOND, TICKS_PER_MILLISECOND)
    )


def _distance(event: Event, state: State) -> tuple[int, bool, bool]:
    same = sum(ours == theirs for ours, theirs in zip(event.values, state.values, strict=False))
    rounded_up = 0 < state.ticks - (event.ticks or 0) < TICKS_PER_MILLISECOND
    return -same, bool(event.problem), rounded_up
