"""A run in time: messages in and out, actions, and each fault with the time to recover from it."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from acceptance.engine.running import Run
from simulator.core.actions import FAULTS
from simulator.core.envelope import read_envelope
from simulator.core.handbooks import CONTACTS_TOPIC, DEAD_LETTER_TOPIC, OUT_KIND, PLURAL, SOURCE_KIND
from simulator.core.history import Acted, History, Injected, Round
from simulator.core.messages import Message
from synclab.render.keys import as_text
from synclab.render.text import clipped

ROWS = 240
BARS = 120
_HANDBOOK = {topic: PLURAL[kind] for topic, kind in (SOURCE_KIND | OUT_KIND).items()}
_HANDBOOK |= {CONTACTS_TOPIC: "contacts", DEAD_LETTER_TOPIC: "dead letters"}


class Moment(NamedTuple):
    at: float
    lane: str  # in, out, dead, action, fault or fence
    round: int
    what: Message | Acted | Injected


class Row(NamedTuple):
    at: float
    lane: str
    place: str
    key: str
    content: str
    outcome: str = ""
    blamed: bool = False  # in a round where something failed
    skipped_before: int = 0


class Outage(NamedTuple):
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


def outages(all_moments: Sequence[Moment]) -> list[Outage]:
    """Recovery runs from a fault's end to the next output, less any time in which no input had come."""
    inputs = sorted(moment.at for moment in all_moments if moment.lane == "in")
    outputs = sorted(moment.at for moment in all_moments if moment.lane in ("out", "dead"))
    found = []
    for injected, ended in fault_spans(m.what for m in all_moments if isinstance(m.what, Injected)):
        output, work = _next(outputs, ended), _next(inputs, injected.at)
        recovery = None
        if output is not None:
            recovery = output - (work if work is not None and ended < work <= output else ended)
        found.append(Outage(injected.fault.name, injected.at, ended, recovery))
    return found


def fault_spans(faults: Iterable[Injected]) -> Iterator[tuple[Injected, float]]:
    """Each fault that disturbed the sync, and when it ended."""
    done = [each for each in faults if not each.unavailable]
    for place, injected in enumerate(done):
        if (kind := FAULTS.get(injected.fault.name)) and kind.hits != "outgoing topics":
            cures = [each for each in done[place:] if each.fault.name == kind.cure]
            if kind.hits == "instance":
                cures.sort(key=lambda cure: cure.fault.instance != injected.fault.instance)
            yield injected, cures[0].at if cures else injected.at


def _next(times: Sequence[float], earliest: float) -> float | None:
    position = bisect_left(times, earliest)
    return times[position] if position < len(times) else None


def bars(all_moments: Sequence[Moment], lanes: Sequence[str], seconds: float) -> Counter[int]:
    """How many messages fell into each of BARS equal parts of the run."""
    return Counter(min(int(m.at / seconds * BARS), BARS - 1) for m in all_moments if m.lane in lanes)


def rows(run: Run, all_moments: Sequence[Moment]) -> list[Row]:
    """At most ROWS: what concerns a failure comes first, then the run's beginning and end."""
    failures = [finding for finding in run.judgement.findings if finding.severity == "fail"]
    keys = {finding.record[1].encode(errors="replace") for finding in failures[:10] if finding.record}
    failed_rounds = {finding.round for finding in failures}
    outcomes = {_address(judged.message): judged.outcome for judged in run.judgement.judged_inputs}

    def importance(position: int) -> tuple[bool, int]:
        what = all_moments[position].what
        concerned = isinstance(what, Message) and what.key in keys
        return not concerned, min(position, len(all_moments) - position)

    shown, previous = [], -1
    for position in sorted(sorted(range(len(all_moments)), key=importance)[:ROWS]):
        moment = all_moments[position]
        row, blamed = _row(moment), moment.round in failed_rounds
        if isinstance(moment.what, Message):
            row = row._replace(outcome=outcomes.get(_address(moment.what), row.outcome))
            blamed = blamed and (not keys or moment.what.key in keys)
        shown.append(row._replace(blamed=blamed, skipped_before=position - previous - 1))
        previous = position
    return shown


def _address(message: Message) -> tuple[str, int, int]:
    return message.topic, message.partition, message.offset


def _row(moment: Moment) -> Row:
    at, lane, _, what = moment
    if isinstance(what, Acted):
        record = f"{what.action.kind} {what.action.id}" if what.action.id else ""
        named = ", ".join(" ".join(candidate) for candidate in what.candidates[:20])
        return Row(
            at, lane, what.action.name, clipped(record, 60), clipped(named or what.detail), what.result
        )
    if isinstance(what, Injected):
        outcome = "unavailable" if what.unavailable else ""
        return Row(at, lane, what.fault.name, "", clipped(what.unavailable), outcome)
    topic = _HANDBOOK.get(what.topic, what.topic)
    place, key = f"{topic}[{what.partition}]@{what.offset}", clipped(as_text(what.key) or "(no key)", 60)
    if lane == "dead":
        code = (what.header("ErrorCode") or "").removeprefix("HANDBOOK_SYNC_")
        return Row(at, lane, place, key, clipped(what.header("ErrorMessage") or "", 300), clipped(code, 60))
    return Row(at, lane, place, key, clipped(_content(what.value), 300))


def _content(value: bytes | None) -> str:
    body, fields = read_envelope(value)
    if not fields:
        return "(tombstone)" if value is None else as_text(value) or "(empty)"
    if "EventType" not in body:
        fields |= {name: body.get(name) for name in ("CreatedAt", "MessageId")}
    shown = (f"{name}={each}" for name, each in fields.items() if name != "Id" and each is not None)
    return " · ".join(shown)
