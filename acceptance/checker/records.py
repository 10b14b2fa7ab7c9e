"""A record as the judge sees it: what it was sent, what was done to it, and the states that it took."""

from bisect import bisect_left, bisect_right
from typing import Literal

from msgspec import Struct

from acceptance.checker.inputs import Event, Values
from acceptance.checker.timeline import Span, before, by_hi, by_lo, by_ticks
from simulator.core.handbooks import DEFAULT_HANDBOOKS, Handbooks, Kind, Outcome
from simulator.core.history import Acted, Checkpoint, Payload
from simulator.core.messages import Message
from simulator.core.ticks import format_ticks

APPLIED = frozenset(("created", "updated", "auto-restored"))
STALE = frozenset(("skipped-stale", "superseded"))


class State(Struct, frozen=True, gc=False):
    values: Values
    ticks: int
    archived: bool

    def with_archived(self, archived: bool) -> "State":
        return State(self.values, self.ticks, archived)

    def payload(self, kind: Kind, id: str, handbooks: Handbooks = DEFAULT_HANDBOOKS) -> Payload:
        fields = dict(zip(handbooks.stored[kind], self.values, strict=True))
        return {"Id": id, **fields, "IsArchived": self.archived, "LastEventAt": format_ticks(self.ticks)}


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

    @property
    def ticks(self) -> int:
        return self.event.ticks or 0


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

    @property
    def ticks(self) -> int:
        return self.state.ticks

    def likelier_after(self, moment: int) -> bool:
        """An earlier copy of its message may have caused it, but the likeliest one was not sent yet."""
        return not self.sure and self.cause is not None and self.cause.lo > moment


Witness = Delivery | OperatorAction | Version | Output | Letter | str | None


class RecordFacts(Struct, gc=False):
    kind: Kind
    id: str
    handbooks: Handbooks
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

    @property
    def trusted(self) -> bool:
        return not self.untraceable and not self.republished

    def payload(self, state: State) -> Payload:
        return state.payload(self.kind, self.id, self.handbooks)

    def during(self, span: Span) -> list[Version]:
        """The versions that may have been current at some moment of the span."""
        first = bisect_left(self.versions, span.lo, key=by_hi)
        return self.versions[max(first - 1, 0) : bisect_right(self.versions, span.hi, key=by_lo)]

    def existed_before(self, span: Span) -> bool:
        return bool(self.versions) and before(self.versions[0], span)

    def caused_by(self, moment: int) -> list[Version]:
        """The versions that follow from what had been done by then, even if they came later."""
        versions = self.versions[: bisect_right(self.versions, moment, key=by_lo)]
        while versions and versions[-1].likelier_after(moment):
            versions.pop()
        return versions

    def as_new_as(self, ticks: int, span: Span) -> Version | None:
        """The earliest version that would make an event of that time stale."""
        if self.overwritten:
            return next((version for version in self.during(span) if version.state.ticks >= ticks), None)
        index = bisect_left(self.versions, ticks, key=by_ticks)
        return self.versions[index] if index < len(self.versions) else None
