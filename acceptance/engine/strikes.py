"""The strikes that are due at a flow's points, and the scenario that makes each of them.

A *flow* is a scenario with `fault: strike-each-point` in a burst. The scenario of a strike has an aimed fault in
that place, and no expectations, since the rules alone say what may come of it.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count, cycle
from string import ascii_uppercase
from typing import NamedTuple

from msgspec.structs import replace

from scenarios.script import Burst, Script, Step
from simulator.core.actions import Action, Fault
from simulator.core.envelope import read_envelope, ticks_of
from simulator.core.expectations import Expectation
from simulator.core.handbooks import CODED, HANDBOOKS, PARTITIONS, SOURCE_KIND, Kind
from simulator.core.messages import Message
from simulator.core.ticks import ORIGIN_TICKS, TICKS_PER_SECOND
from simulator.faults.errors import ERRORS
from simulator.proxy.reader import WirePoint
from simulator.talent.encoding import event

EACH_POINT = Fault("strike-each-point")
CRASHES = ("crash-before", "crash-after")
LOSSES = ("lose-request", "lose-answer")
# While a request is held: other records are saved, its record and its codes are sent again, an administrator
# archives its record, or the group is rebalanced.
HOLDS = ("later writes", "rivals", "archive", "rebalance")
WAYS = (*LOSSES, *ERRORS, *CRASHES, *HOLDS)  # in the order that they are tried, the cheap ones first
_HOME = "bystanders-home"  # the country of the cities that are added


class Strike(NamedTuple):
    point: WirePoint
    way: str

    @property
    def requirement(self) -> str:
        return "step-8" if self.way in (*CRASHES, *HOLDS) else "error-infrastructure"


Results = Mapping[Strike, str]  # each with its verdict, or else "not tried" or "did not come"
MADE = ("pass", "fail")


def by_point(results: Results) -> dict[WirePoint, Results]:
    points = dict.fromkeys(strike.point for strike in results)
    return {point: {it: end for it, end in results.items() if it.point == point} for point in points}


def points_struck(*flows: Results) -> str:
    """A point counts once every strike at it is made. One that comes only at times is no point of its flow."""
    ends = (set(results.values()) for flow in flows for results in by_point(flow).values())
    whole = [each <= set(MADE) for each in ends if "did not come" not in each]
    return f"struck at {sum(whole)} of {len(whole)} points"


def is_flow(script: Script) -> bool:
    return EACH_POINT in script.faults


def _parts(step: Step) -> tuple[Step, ...]:
    return step.steps if isinstance(step, Burst) else (step,)


def strikes_at(points: Sequence[WirePoint], flow: Script, *, archives: bool) -> list[Strike]:
    """The points are in the order that they passed."""
    aimed = next(parts for parts in map(_parts, flow.steps) if EACH_POINT in parts)
    sent = [part for part in aimed if isinstance(part, Message)]
    known = sent and any(it.key == sent[-1].key for it in flow.messages[: flow.messages.index(sent[0])])
    strikes, in_hand = [], True
    for point in points:
        in_hand &= point.kind == "commit" or not point.saves
        holds = {
            "later writes": in_hand,
            "rivals": point.kind != "offsets" and sent,
            "archive": in_hand and archives and known,
            "rebalance": in_hand or point.kind == "offsets",
        }
        # An operator's command is waited for, so nothing else could be done while it is held.
        held = [] if any(isinstance(part, Action) for part in aimed) else filter(holds.get, HOLDS)
        ways = (*CRASHES, *LOSSES, *held) if point.saves else ()
        strikes += [Strike(point, way) for way in (*ways, *point.errors)]
    return sorted(strikes, key=lambda strike: WAYS.index(strike.way))


def script_of(strike: Strike, flow: Script, *, commits_slowly: bool) -> Script:
    """A sync need not commit an offset again once that has failed, and may take a minute to commit at all.

    A new record that comes behind the flow's message then shows that the sync has got past it.
    """
    followed = commits_slowly or (strike.point.kind in ("offsets", "fetch") and strike.way not in CRASHES)
    bystanders, struck = _Bystanders(flow), False
    steps: list[Step] = []
    for step in (step for step in flow.steps if not isinstance(step, Expectation)):
        parts = [
            replace(it, partition=0) if followed and isinstance(it, Message) else it for it in _parts(step)
        ]
        sent = [part for part in parts if isinstance(part, Message)]
        if aimed := EACH_POINT in parts:
            place, struck = parts.index(EACH_POINT), True
            parts[place : place + 1] = _aimed_steps(strike, bystanders, sent)
        if followed and (aimed or (struck and commits_slowly)):
            parts += [
                bystanders.new(SOURCE_KIND[topic], 0) for topic in dict.fromkeys(it.topic for it in sent)
            ]
        steps += [Burst(tuple(parts))] if len(parts) > 1 or aimed else parts  # type: ignore[arg-type]
    instances = max(flow.instances, 2 * (strike.way in HOLDS))
    steps = [*bystanders.home, *steps]
    return replace(flow, steps=tuple(steps), instances=instances, covers=(strike.requirement,), tags=())


def _aimed_steps(strike: Strike, bystanders: "_Bystanders", sent: Sequence[Message]) -> Iterator[Step]:
    way, at = strike.way, strike.point.name
    if way not in HOLDS:
        yield Fault("refuse", at=at, error=way) if way in ERRORS else Fault(way, at=at)
        return
    yield Fault("hold", at=at)
    if way == "rebalance":
        yield Fault("rebalance")
    elif way == "archive":
        yield Action("archive", SOURCE_KIND[sent[-1].topic], (sent[-1].key or b"").decode())
    elif way == "rivals":
        yield from bystanders.rivals(sent[-1])
    else:  # on every partition, so that some reach the instance that is not held
        others = (kind for kind in CODED if kind not in (SOURCE_KIND[it.topic] for it in sent))
        yield from (bystanders.new(kind, partition) for kind in others for partition in range(PARTITIONS))
    yield Fault("release")


class _Bystanders:
    """Messages that are newer than all of a flow's."""

    def __init__(self, flow: Script) -> None:
        times = (ticks_of(read_envelope(message.value)[0].get("CreatedAt")) or 0 for message in flow.messages)
        self._ticks, self._numbers = max([ORIGIN_TICKS, *times]) + TICKS_PER_SECOND, count(1)
        self._letters = cycle(ascii_uppercase)
        self.home: list[Message] = []  # once a city needs it

    def _message(self, kind: Kind, payload: dict[str, object], partition: int) -> Message:
        message = event(kind, payload, f"bystander-message-{next(self._numbers)}", self._ticks)
        return replace(message, partition=partition)

    def new(self, kind: Kind, partition: int, id: str = "") -> Message:
        if kind == "city" and not self.home:
            self.home.append(self.new("country", -1, _HOME))
        letter = next(self._letters)
        payload: dict[str, object] = {"Id": id or f"bystander-{letter}", "Name": "Bystander"}
        if code := next((field for field in HANDBOOKS[kind] if field.length), None):
            value = letter.rjust(code.length, "Q")
            payload[code.name] = value.lower() if code.shape == "lower" else value
        return self._message(kind, payload if code else payload | {"CountryId": _HOME}, partition)

    def rivals(self, message: Message) -> Iterator[Message]:
        """A newer version of its record, and on each partition another record with its codes or its region."""
        kind, payload = SOURCE_KIND[message.topic], read_envelope(message.value)[1] | {"Name": "Rival"}
        if "Id" in payload:
            yield self._message(kind, payload, message.partition)
        for partition in range(PARTITIONS):
            yield self._message(kind, payload | {"Id": f"rival-{partition}"}, partition)
