"""An outgoing event that equals no message: which one it came from, and what was done to it (R3, R8)."""

from bisect import bisect_left

from acceptance.checker.case import MICROSECOND, Case
from acceptance.checker.inputs import Event
from acceptance.checker.timeline import APPLIED, Delivery, Output, Record, State, by_lo
from acceptance.checker.wording import differences
from simulator.core.handbooks import FIELDS, ISO_FIELDS
from simulator.core.ticks import TICKS_PER_MILLISECOND, TICKS_PER_SECOND

# Another sync may cut names at any length in this range.
NAME_LIMITS = range(50, 1001)
_LOOK_BACK = 20
_ZONE_STEP = 15 * 60 * TICKS_PER_SECOND


def of_its_time(
    case: Case, record: Record, output: Output, index: dict[int, list[Delivery]]
) -> list[Delivery]:
    """The likeliest causes among messages of the same time, up to rounding. `index` is kept between calls."""
    if not index:
        for delivery in record.deliveries:
            index.setdefault((delivery.event.ticks or 0) // TICKS_PER_MILLISECOND, []).append(delivery)
    ticks = output.state.ticks
    millisecond = ticks // TICKS_PER_MILLISECOND
    close = (*index.get(millisecond - 1, ()), *index.get(millisecond, ()))
    return _nearest(case, record, output, [d for d in close if _is_rounding(d.event.ticks, ticks)])


def of_its_content(case: Case, record: Record, output: Output) -> list[Delivery]:
    """The likeliest causes among the latest messages, whatever their time."""
    sent = bisect_left(record.deliveries, output.seen, key=by_lo)
    recent = [
        delivery
        for delivery in record.deliveries[max(sent - _LOOK_BACK, 0) : sent]
        if (delivery.flush >= output.seen or not delivery.prompt)
        and not delivery.letters
        and (
            delivery.event.values == output.state.values or delivery.event.problem or delivery.event.irregular
        )
    ]
    return _nearest(case, record, output, recent)


def _nearest(case: Case, record: Record, output: Output, candidates: list[Delivery]) -> list[Delivery]:
    """Also reports how the event differs from them."""
    free = [d for d in candidates if d.lo < output.seen and d.outcome not in APPLIED]
    distances = [_distance(delivery.event, output.state) for delivery in free]
    least = min(distances, default=None)
    nearest = sorted((d for d, far in zip(free, distances, strict=True) if far == least), key=by_lo)
    if nearest:
        _report(case, record, output, nearest[0])
    return nearest


def _is_rounding(sent: int | None, kept: int) -> bool:
    if sent is None:
        return False
    return sent == kept or any(
        kept % unit == 0 and -unit // 2 <= sent - kept < unit for unit in (MICROSECOND, TICKS_PER_MILLISECOND)
    )


def _distance(event: Event, state: State) -> tuple[int, bool, bool]:
    same = sum(ours == theirs for ours, theirs in zip(event.values, state.values, strict=False))
    rounded_up = 0 < state.ticks - (event.ticks or 0) < TICKS_PER_MILLISECOND
    return -same, bool(event.problem), rounded_up


def _report(case: Case, record: Record, output: Output, cause: Delivery) -> None:
    event, state = cause.event, output.state
    if event.problem:
        return
    sent = state.ticks if event.ticks is None else event.ticks
    wrong = differences(
        State(event.values, sent, state.archived).payload(record.kind, record.id),
        state.payload(record.kind, record.id),
    )
    verdicts = {
        _judge_field(event, field, ours, theirs)
        for field, ours, theirs in zip(FIELDS[record.kind], event.values, state.values, strict=True)
        if ours != theirs
    }
    if sent != state.ticks:
        verdicts.add(_judge_time(case, event, sent, state.ticks))
    for check, rule, what, ruling in sorted(verdicts):
        title = f"{record} {what}"
        case.findings.add(check, rule, title, cause.lo, record, [cause, output], "", wrong, ruling=ruling)


def _judge_time(case: Case, event: Event, sent: int, kept: int) -> tuple[str, str, str, bool]:
    if _is_rounding(sent, kept):
        if abs(sent - kept) >= MICROSECOND:
            case.precision = TICKS_PER_MILLISECOND
        return "time-rounded", "R3", "keeps CreatedAt less exactly than to 100 ns", True
    if abs((sent - kept + MICROSECOND) % _ZONE_STEP) < 2 * MICROSECOND:
        return "time-zone", "R3", "has its CreatedAt read in the wrong time zone", event.irregular
    return "wrong-last-event-at", "R8", "has a LastEventAt that is not the event's CreatedAt", False


def _judge_field(event: Event, field: str, ours: object, theirs: object) -> tuple[str, str, str, bool]:
    text = "" if theirs is None else str(theirs).strip()
    if field == "Name" and text and (event.uncut_name or str(ours)).startswith(text):
        if len(text) > NAME_LIMITS[-1]:
            return "name-not-cut", "R3", "keeps a very long name uncut", False
        if len(text) >= NAME_LIMITS[0] - 1:
            return "name-cut-elsewhere", "R3", "has its name cut at another length", True
    if event.irregular and text.lstrip("0") == str(ours or "").lstrip("0"):
        return "normalised-otherwise", "R3", "is trimmed or padded in another way", True
    if field in ISO_FIELDS[event.kind] and text.lower() == str(ours).lower():
        return "code-not-cased", "R3", "keeps a code in the wrong letter case", False
    if ours is None:
        return "null-not-applied", "R8", "keeps a value that the event left empty", False
    return "wrong-field", "R8", "differs from the event that was applied", False
