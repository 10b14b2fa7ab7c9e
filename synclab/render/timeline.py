"""A run in time: messages in and out, actions, and each fault with the time to recover from it."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from acceptance.audit.wording import dated
from acceptance.engine.running import Run
from simulator.core.envelope import read_envelope
from simulator.core.handbooks import CONTACTS_TOPIC, DEAD_LETTER_TOPIC, OUT_KIND, PLURAL, SOURCE_KIND
from simulator.core.history import Acted, History, Injected, Round
from simulator.core.messages import Message
from simulator.faults.kinds import FAULTS
from synclab.render.charts import Band, Chart
from synclab.render.text import as_text, clipped
from synclab.render.tree import Badge, Block, Grid, Panel

_ROWS, _OUTAGES, _RECORDS, _ROWS_A_RECORD = 240, 300, 3, 4
_ROWS_AT_A_GLANCE = 12
# A shorter run is read more easily from its table.
_CHART_FROM_MOMENTS = 60
_DATES_FROM_SECONDS = 1800
_PLACE = re.compile(r"\b\w+\[\d+\]@\d+")
_LEGEND = (
    "Red: a fault lasts. Amber: recovery, from its end to the next message that any instance published, "
    "less any time spent waiting for an input."
)
_HANDBOOK = {topic: PLURAL[kind] for topic, kind in (SOURCE_KIND | OUT_KIND).items()}
_HANDBOOK |= {CONTACTS_TOPIC: "contacts", DEAD_LETTER_TOPIC: "dead letters"}
Clock = Callable[[float], str]


class Moment(NamedTuple):
    at: float
    lane: str  # in, out, dead, action, fault or fence
    round: int
    what: Message | Acted | Injected


class FaultPeriod(NamedTuple):
    name: str
    began: float
    ended: float
    recovery: float | None  # None if nothing was published afterwards


def moments(history: History) -> list[Moment]:
    return [
        moment
        for number, round_ in enumerate(history.rounds)
        for moment in sorted(_round_moments(number, round_, history.setup.epoch), key=lambda each: each.at)
    ]


def _round_moments(number: int, round_: Round, epoch: float) -> Iterator[Moment]:
    def stamped(message: Message, earliest: float, otherwise: float) -> float:
        """A replayed message keeps its old timestamp, and another machine's clock may be off."""
        at = otherwise if message.timestamp is None else message.timestamp / 1000 - epoch
        return max(at, earliest) if round_.started - 0.001 <= at <= round_.ended + 0.001 else otherwise

    first = at = round_.started
    for position, done in enumerate(round_.done):
        if isinstance(done, Message):
            at, lane = stamped(done, at, at), "fence" if round_.fence else "in"
        else:
            at, lane = max(at, done.at), "action" if isinstance(done, Acted) else "fault"
        first = first if position else at
        yield Moment(at, lane, number, done)
    for message in round_.seen.published:
        lane = "dead" if message.topic == DEAD_LETTER_TOPIC else "out"
        yield Moment(stamped(message, first, round_.ended), lane, number, message)


def outages(all_moments: Sequence[Moment]) -> list[FaultPeriod]:
    """Recovery runs from a fault's end to the next output, less any time in which no input had come."""
    inputs = sorted(moment.at for moment in all_moments if moment.lane == "in")
    outputs = sorted(moment.at for moment in all_moments if moment.lane in ("out", "dead"))
    found = []
    for injected, ended in fault_spans(m.what for m in all_moments if isinstance(m.what, Injected)):
        output, work = _next(outputs, ended), _next(inputs, injected.at)
        recovery = None
        if output is not None:
            recovery = output - (work if work is not None and ended < work <= output else ended)
        found.append(FaultPeriod(injected.fault.name, injected.at, ended, recovery))
    return found


def fault_spans(faults: Iterable[Injected]) -> Iterator[tuple[Injected, float]]:
    """Each fault that disturbed the sync, and when it ended."""
    done = [each for each in faults if not each.unavailable]
    for place, injected in enumerate(done):
        if (kind := FAULTS.get(injected.fault.name)) and kind.disturbs:
            cures = [each for each in done[place:] if each.fault.name == kind.cure]
            if kind.hits == "instance":
                cures.sort(key=lambda cure: cure.fault.instance != injected.fault.instance)
            yield injected, cures[0].at if cures else injected.at


def _next(times: Sequence[float], earliest: float) -> float | None:
    position = bisect_left(times, earliest)
    return times[position] if position < len(times) else None


def timeline(run: Run) -> Iterator[Block]:
    """The failing records' messages come first."""
    happened, epoch = moments(run.history), run.history.setup.epoch
    is_long = any(moment.at >= _DATES_FROM_SECONDS for moment in happened)

    def clock(seconds: float) -> str:
        return str(dated(round((epoch + seconds) * 1000))) if is_long else f"{seconds:.3f} s"

    failing, cited = _failing(run, happened)
    if failing and len(happened) > _ROWS_AT_A_GLANCE:
        yield Panel("The failing record's messages", [_messages(run, happened, failing, cited, clock)])
    lanes = Counter(moment.lane for moment in happened)
    outcomes = Counter(judged.outcome for judged in run.judgement.judged_inputs).most_common()
    dead = f", {lanes['dead']} dead-lettered" if lanes["dead"] else ""
    counts = [f"{lanes['in']} in, {lanes['out']} out{dead}", *(f"{count} {word}" for word, count in outcomes)]
    yield " · ".join(counts)
    faults = outages(happened)
    if faults or len(happened) >= _CHART_FROM_MOMENTS:
        yield _chart(happened, cited or set(failing), faults[:_OUTAGES], clock)
    if faults:
        rows = [
            (name, clock(at), f"{end - at:.2f} s", "no output" if back is None else f"{back:.2f} s")
            for name, at, end, back in faults[:_OUTAGES]
        ]
        yield from (_LEGEND, Grid(("Fault", "At", "Lasted", "Time to recover"), rows, ("", *["number"] * 3)))
        yield from [f"… and {len(faults) - _OUTAGES} more faults."] if faults[_OUTAGES:] else []
    ends_first = sorted(range(len(happened)), key=lambda at: min(at, len(happened) - at))
    rounds = {finding.round for finding in run.findings if finding.severity == "fail"}
    blamed = cited or set(failing) or {at for at, moment in enumerate(happened) if moment.round in rounds}
    yield _messages(run, happened, sorted({*failing, *ends_first[:_ROWS]}), blamed, clock, gaps=True)


def _failing(run: Run, happened: Sequence[Moment]) -> tuple[list[int], set[int]]:
    """The positions of the first failing records' messages, and of the inputs that the findings cite."""
    places: dict[bytes, set[str]] = {}
    for finding in run.findings[:10]:
        if finding.severity == "fail" and finding.record:
            key = finding.record[1].encode(errors="replace")
            places.setdefault(key, set()).update(_PLACE.findall(" ".join(finding.evidence)))
    shown: list[int] = []
    cited: set[int] = set()
    for key, named in list(places.items())[:_RECORDS]:
        messages = [(at, it.lane, it.what) for at, it in enumerate(happened) if isinstance(it.what, Message)]
        inputs = {at for at, lane, message in messages if lane == "in" and _place(message) in named}
        own = [at for at, _, message in messages if message.key == key or at in inputs]
        last = own.index(max(inputs)) if inputs else len(own)
        nearest = sorted(range(len(own)), key=lambda number: abs(number - last))[:_ROWS_A_RECORD]
        shown += sorted(inputs | {own[number] for number in nearest})
        cited |= inputs
    return list(dict.fromkeys(shown)), cited


def _chart(
    happened: Sequence[Moment], marked: set[int], faults: Sequence[FaultPeriod], clock: Clock
) -> Chart:
    def times(*lanes: str) -> list[int]:
        return [round(moment.at * 1000) for moment in happened if moment.lane in lanes]

    bands = []
    for name, began, ended, recovery in faults:
        bands.append(Band(name, "fault", began * 1000, ended * 1000))
        bands.append(
            Band(f"recovering from {name}", "action", ended * 1000, (ended + (recovery or 0)) * 1000)
        )
    lanes = {
        "the failing record": ("fail", [round(happened[at].at * 1000) for at in marked]),
        "in": ("in", times("in")),
        "out": ("out", times("out", "dead")),
    }
    return Chart(lanes, bands, lambda time: clock(time / 1000))


def _messages(
    run: Run,
    happened: Sequence[Moment],
    shown: Sequence[int],
    blamed: set[int],
    clock: Clock,
    gaps: bool = False,
) -> Grid:
    outcomes = {_address(judged.message): judged.outcome for judged in run.judgement.judged_inputs}
    rows: list[Sequence[str]] = []
    verdicts = {}
    for previous, at in zip([-1, *shown], shown, strict=False):
        if gaps and at - previous > 1:
            rows.append(("", "", "", "", f"… {at - previous - 1} more in the saved history", ""))
        moment = happened[at]
        place, key, content, outcome = _cells(moment)
        if isinstance(moment.what, Message):
            outcome = outcomes.get(_address(moment.what), outcome)
        if at in blamed:
            verdicts[len(rows)] = "fail"
        rows.append((clock(moment.at), Badge(moment.lane), clipped(place, 80), key, content, outcome))
    styles = ("number mono", "tight", "mono tight", "mono record", "mono wide", "tight")
    return Grid(("Time", "", "Where", "Key", "Content", "Outcome"), rows, styles, verdicts)


def _address(message: Message) -> tuple[str, int, int]:
    return message.topic, message.partition, message.offset


def _place(message: Message) -> str:
    return f"{_HANDBOOK.get(message.topic, message.topic)}[{message.partition}]@{message.offset}"


def _cells(moment: Moment) -> tuple[str, str, str, str]:
    what = moment.what
    if isinstance(what, Acted):
        record = f"{what.action.kind} {what.action.id}" if what.action.id else ""
        named = ", ".join(" ".join(candidate) for candidate in what.candidates[:20])
        return what.action.name, clipped(record, 60), clipped(named or what.detail), what.result
    if isinstance(what, Injected):
        return (
            what.fault.name,
            "",
            clipped(what.unavailable or what.met),
            "unavailable" if what.unavailable else "",
        )
    key = clipped(as_text(what.key) or "(no key)", 60)
    if moment.lane == "dead":
        code = (what.header("ErrorCode") or "").removeprefix("HANDBOOK_SYNC_")
        return _place(what), key, clipped(what.header("ErrorMessage") or "", 300), clipped(code, 60)
    return _place(what), key, clipped(_content(what.value), 300), ""


def _content(value: bytes | None) -> str:
    body, fields = read_envelope(value)
    if not fields:
        return "(tombstone)" if value is None else as_text(value) or "(empty)"
    if "EventType" not in body:
        fields |= {name: body.get(name) for name in ("CreatedAt", "MessageId")}
    shown = (f"{name}={each}" for name, each in fields.items() if name != "Id" and each is not None)
    return " · ".join(shown)
