"""What inference notes beside the versions and outcomes, for the rules to weigh."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from acceptance.checker.records import Delivery, Letter, Output, RecordFacts, Version, Witness
from simulator.core.findings import Difference
from simulator.core.messages import Message


class Rejection(NamedTuple):
    letter: Letter
    delivery: Delivery | None  # the likeliest one
    subjects: list[Delivery]  # all that the letter may be about


class Skip(NamedTuple):
    record: RecordFacts
    delivery: Delivery
    newer: Version  # makes it stale
    by_ruling: bool = False  # only to a sync with a coarser clock, or one that retries out of turn


LossCause = Literal[
    "invalid", "fault", "message-id", "rejectable", "waited", "archived", "contract", "time", "none",
    "or-irregular",  # one of those, or that the sync takes it for invalid
]  # fmt: skip


class Loss(NamedTuple):
    """A message that had no effect, and was neither stale nor a duplicate."""

    record: RecordFacts | None
    delivery: Delivery
    witnesses: Sequence[Witness]
    excused: bool  # another sync may drop it


GapCause = Literal[
    # An outgoing event that no message and no action caused.
    "archived", "archived-in-unknown-state", "restored", "after-stale", "no-cause",
    # A row that is not what was published.
    "row-gone", "row-behind", "row-behind-action", "row-late", "row-still-archived",
    "row-of-no-message", "row-of-invalid", "row-of-rejected", "row-of-stale", "row-of-fresh",
    # A region with two countries.
    "region-moved", "foreign-city",
]  # fmt: skip


class Gap(NamedTuple):
    """Where the trace of a record ends."""

    record: RecordFacts
    moment: int
    witnesses: Sequence[Witness]
    differences: tuple[Difference, ...] = ()
    source: Delivery | None = None  # the message that a row came from


class Disorder(NamedTuple):
    """Two versions in an order that their causes do not give."""

    cause: Literal["published-late", "not-newer", "out-of-turn"]
    record: RecordFacts
    last: Version
    version: Version
    moment: int
    in_fault: bool = False


class Unreadable(NamedTuple):
    record: RecordFacts
    message: Message
    seen: int
    why: str


class OddOutput(NamedTuple):
    cause: Literal["other-key", "other-partition", "known-message-id", "other-shape"]
    record: RecordFacts
    output: Output
    last: Output | None = None
    body: dict[str, Any] | None = None


class NearMatch(NamedTuple):
    """An outgoing event, and the message that it came from though it should not be so."""

    record: RecordFacts
    cause: Delivery
    output: Output


class UnpublishedPart(NamedTuple):
    """The region of an applied city, which was neither stale nor as the region stood."""

    region: RecordFacts
    part: Delivery
    standing: Version | None
    excused: bool  # stale to a sync with a coarser clock, or one that derives regions from stale cities


class Repeat(NamedTuple):
    """An old state under a new MessageId."""

    record: RecordFacts
    output: Output
    culprit: Delivery | None = None  # the skipped message that published it; None if the relay renamed it
    same_burst: bool = False  # as the event that it repeats, so it may as well have been renamed
