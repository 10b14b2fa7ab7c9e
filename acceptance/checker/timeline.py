"""When things may have happened. Every check asks one question: could this have come before that?

A moment is a round and a place in it; a round's barrier is its last moment, and its look at the tables
comes after its look at the topics. A message takes effect
somewhere in a span of moments. When a round does one thing, no two spans overlap and the checks are exact.
"""

from bisect import bisect_left, bisect_right
from operator import attrgetter
from typing import Any, Literal

from msgspec import Struct

from acceptance.checker.inputs import Event, Values
from simulator.core.handbooks import FIELDS, Kind, Outcome
from simulator.core.history import Acted, Checkpoint, Payload
from simulator.core.messages import Message
from simulator.core.ticks import TICKS_PER_SECOND, format_ticks

ROUND_BITS = 32
NEVER = 1 << 62
FAR_FUTURE_SECONDS = 3600
APPLIED = frozenset(("created", "updated", "auto-restored"))
STALE = frozenset(("skipped-stale", "superseded"))

by_lo, by_hi = attrgetter("lo"), attrgetter("hi")


def barrier(round_index: int) -> int:
    return ((round_index + 1) << ROUND_BITS) - 1


def round_of(moment: int) -> int:
    return moment >> ROUND_BITS


def far_ahead(ticks: int | None, now: float | None) -> bool:
    return ticks is not None and now is not None and ticks / TICKS_PER_SECOND > now + FAR_FUTURE_SECONDS


class State(Struct, frozen=True, gc=False):
    values: Values
    ticks: int
    archived: bool

    def with_archived(self, archived: bool) -> "State":
        return State(self.values, self.ticks, archived)

    def payload(self, kind: Kind, id: str) -> Payload:
        fields = dict(zip(FIELDS[kind], self.values, strict=True))
        return {"Id": id, **fields, "IsArchived": self.archived, "LastEventAt": format_ticks(self.ticks)}


class Span(Struct, gc=False, eq=False):
    lo: int
    hi: int
    lane: Any = None  # its partition: those of one lane are first processed in `order`
    order: int = 0
    in_turn: bool = True  # False if it may take effect out of turn, as a waiting city does


def before(first: Span, second: Span) -> bool:
    """Whether `first` surely took effect before `second`."""
    return first.hi < second.lo or (
        first.order < second.order and first.in_turn and first.lane is not None and first.lane == second.lane
    )


class Letter(Struct, gc=False):
    message: Message
    code: str | None
    seen: int


class Delivery(Span, gc=False, kw_only=True):
    """One occasion on which the sync is given a message."""

    message: Message
    event: Event
    flush: int  # the barrier by which whatever it caused has been seen
    reread: bool = False
    letters: tuple[Letter, ...] = ()
    outcome: Outcome | Literal["superseded", "lost", "unknown"] = "unknown"
    rule: str = ""
    effect: int = 0  # the outcome stands from this moment; a city waits until then
    sure: bool = True  # False if a race leaves another outcome possible


class OperatorAction(Span, gc=False, kw_only=True):
    acted: Acted
    used: bool = False  # it explains a version
    unpublished: bool = False  # it changed the record, and no outgoing event says so

    @property
    def name(self) -> str:
        return self.acted.action.name

    @property
    def result(self) -> str:
        return self.acted.result


class Output(Struct, gc=False):
    message: Message
    state: State
    seen: int


class Version(Span, gc=False, kw_only=True):
    """A state that a record took. Its span is when it began."""

    state: State
    output: Output | None  # None for an administrator's change that was not published
    cause: Delivery | None = None
    action: OperatorAction | None = None
    sure: bool = True  # False if one of several equal messages caused it
    waited: Span | None = None  # of a city that may have waited: its span before its country narrowed it


Witness = Delivery | OperatorAction | Version | Output | Letter | str | None


class RecordFacts(Struct, gc=False):
    kind: Kind
    id: str
    deliveries: list[Delivery] = []  # in the order sent; of a region, its parts in applied cities
    mentions: list[Delivery] = []  # of a region: every city that names it
    actions: list[OperatorAction] = []
    outputs: list[Output] = []  # without the repeats of a MessageId
    last_output: Output | None = None  # repeats included
    rows: list[tuple[int, Payload | None]] = []  # with the round that saw each
    checkpoints: list[tuple[int, Checkpoint | None]] = []
    versions: list[Version] = []
    overwritten: bool = False  # so LastEventAt may have fallen
    archive_unknown: bool = False  # an unpublished archive raced an event, so IsArchived is not known
    untraceable: bool = False  # its versions are not known, so nothing more is built on them
    republished: bool = False  # a skipped message published it, so what else that message did is not known

    def __str__(self) -> str:
        return f"{self.kind} {self.id}"

    @property
    def messages(self) -> list[Delivery]:
        """Those that Talent sent about it: for a region, the cities that name it."""
        return self.mentions or self.deliveries

    def payload(self, state: State) -> Payload:
        return state.payload(self.kind, self.id)

    def during(self, span: Span) -> list[Version]:
        """The versions that may have been current at some moment of the span."""
        first = bisect_left(self.versions, span.lo, key=by_hi)
        return self.versions[max(first - 1, 0) : bisect_right(self.versions, span.hi, key=by_lo)]

    def existed_before(self, span: Span) -> bool:
        return bool(self.versions) and before(self.versions[0], span)

    def caused_by(self, moment: int) -> list[Version]:
        """The versions that follow from what had been done by then, even if they came later."""
        return self.versions[: bisect_right(self.versions, moment, key=by_lo)]

    def as_new_as(self, ticks: int, span: Span) -> Version | None:
        """The earliest version that would make an event of that time stale."""
        if self.overwritten:
            return next((version for version in self.during(span) if version.state.ticks >= ticks), None)
        index = bisect_left(self.versions, ticks, key=_ticks)
        return self.versions[index] if index < len(self.versions) else None


_ticks = attrgetter("state.ticks")
