"""Each way in which production and the rules can part, and what it leaves wrong with a record."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self

from acceptance.audit.facts import Fact, Letter, Sent, Shown
from acceptance.audit.sight import FOREVER
from acceptance.checker.catalogue import CHECKS
from simulator.core.findings import Severity
from simulator.core.handbooks import Kind
from simulator.core.ticks import TICKS_PER_MILLISECOND

Key = tuple[Kind, str]
Changes = tuple[tuple[str, object, object], ...]  # each field's name, its right value and production's
Way = Literal["restart", "overwrite", "replay", "archive", "republish", "resend"]


class Sort(NamedTuple):
    problem: str  # of a record that it leaves wrong
    way: Way  # that mends such a record
    heading: str
    did: str  # what production did
    cause: str  # of many at once


# A record with several problems is named for the first, whose repair mends the others too.
# fmt: off
KINDS = {
    "stopped": Sort("stalled", "restart", "Stopped reading a partition",
                    "stopped before a message about {record}", "{detail}"),
    "no-event": Sort("lost-message", "overwrite", "Published no event",
                     "published no event for {record}", "a message about a {type} had no effect"),
    "wrongly-rejected": Sort("wrongly-rejected", "replay", "Dead-lettered a good message",
                             "dead-lettered a message about {record} as {code}",
                             "a good message about a {type} is dead-lettered as {code}"),
    "no-row": Sort("missing-row", "overwrite", "Lacks a row",
                   "has no row for {record}", "a {type} that was published has no row"),
    "row-differs": Sort("row-without-message", "overwrite", "Holds a row that no message gave",
                        "holds a row for {record} that no message gave",
                        "a {type}'s row matches no message{in_fields}"),
    "row-behind": Sort("row-behind", "overwrite", "Holds an older row than it published",
                       "holds an older row for {record} than it published", "a {type}'s row is older than its event"),
    "stale-applied": Sort("stale-applied", "overwrite", "Applied a stale message",
                          "applied a stale message about {record}", "a stale message about a {type} is applied"),
    "duplicate-applied": Sort("duplicate-applied", "overwrite", "Applied a duplicate",
                              "applied a duplicate message about {record}", "a repeated MessageId changes a {type}"),
    "invalid-applied": Sort("invalid-applied", "overwrite", "Applied an invalid message",
                            "applied an invalid message about {record}", "an invalid message changes a {type}"),
    "orphan-applied": Sort("broken-invariant", "resend", "Applied a city without its country",
                           "applied {record} without its country", "a city is applied without its country"),
    "conflict-applied": Sort("broken-invariant", "archive", "Applied a message in conflict",
                             "applied a conflicting message about {record}", "{detail}"),
    "other-values": Sort("wrong-value", "overwrite", "Published other values",
                         "published other values for {record}", "a {type}'s {fields} is not its message's"),
    "other-time": Sort("wrong-value", "overwrite", "Published another LastEventAt",
                       "published a LastEventAt for {record} that no message has",
                       "a {type}'s LastEventAt is not its message's CreatedAt"),
    "region-left": Sort("wrong-value", "resend", "Left a region with other values",
                        "left {record} with other values", "a region does not follow its newest city"),
    "uncaused": Sort("event-without-message", "overwrite", "Published what no message gave",
                     "published a state of {record} that no message gave", "a {type}'s event matches no message"),
    "unpublished": Sort("never-published", "republish", "Stored a change and published no event",
                        "stored a change of {record} and published no event",
                        "a change of a {type} is stored and never published"),
    "out-of-order": Sort("old-event-last", "republish", "Published out of order",
                         "published an older state of {record} after a newer",
                         "a {type}'s older event is published after a newer"),
    "not-a-snapshot": Sort("unreadable-event", "republish", "Published something unreadable",
                           "published something that is not a record's snapshot",
                           "an event of a {type} is no snapshot"),
    "other-code": Sort("", "replay", "Dead-lettered for another cause",
                       "dead-lettered a message about {record} as {code}",
                       "a message about a {type} is dead-lettered for another cause, as {code}"),
    "no-dead-letter": Sort("", "resend", "Published no dead letter",
                           "published no dead letter for {record}", "a rejected {type} leaves no dead letter"),
}
# fmt: on


@dataclass(eq=False, slots=True)
class Divergence:
    kind: str
    check: str  # in the checker's catalogue
    record: Key
    name: str | None
    message: Sent | None
    shown: Fact | None  # what production has instead
    why: str
    severity: Severity
    allowed: str = ""  # why a correct sync may do this
    fields: Changes = ()
    stands: bool = False  # the record is still wrong for it
    detail: str = ""  # sets its cause apart from others of its kind
    times: int = 1
    # What is missing may still come, or may have come after the source was read.
    owed_since: int | None = None
    seen_until: int = FOREVER
    doubt: str = ""  # what the sources would have to show to make it sure
    root: "Divergence | None" = None  # another record's, from which it follows
    led_to: list["Divergence"] = field(default_factory=list)
    mended_by: Shown | None = None
    right: Sent | None = None  # the message that the record should have
    # For its repair.
    overwrite: str | None = (
        None  # "" if an overwrite would choose that message, its MessageId if it must be named
    )
    archived: bool = False
    is_spurious: bool = False  # the record should never have been
    through: Key | None = None  # the record to mend, if it is another

    @property
    def rule(self) -> str:
        return CHECKS[self.check].rule

    @property
    def code(self) -> str | None:
        return self.shown.code if isinstance(self.shown, Letter) else None

    @property
    def is_bug(self) -> bool:
        return self.severity == "fail" and not self.root

    @property
    def shows_in_a_scenario(self) -> bool:
        """Whether it is how a message was handled, and not something that befell the sync or its table."""
        return self.message is not None and self.kind not in (
            "stopped",
            "no-row",
            "row-differs",
            "row-behind",
        )

    @property
    def time(self) -> int:
        """When it began. A row does not tell that, so its message or its LastEventAt has to."""
        if isinstance(self.shown, Shown) and self.shown.is_row:
            return self.message.time if self.message else max(self.shown.ticks // TICKS_PER_MILLISECOND, 0)
        return (self.shown and self.shown.time) or (self.message.time if self.message else 0)

    @property
    def cause(self) -> tuple[object, ...]:
        """The same for all that one repair of the sync would end."""
        if self.root:
            return self.root.cause
        handbook = None if self.check == "null-not-applied" else self.record[0]
        return self.severity, self.kind, handbook, self.check, self.detail, self.code

    def owe(self, since: int, seen_until: int = FOREVER) -> Self:
        self.owed_since, self.seen_until = since, seen_until
        return self

    def follow(self, root: "Divergence") -> Self:
        self.root = root.root or root
        self.root.led_to.append(self)
        return self


def gravest(of_a_record: Iterable[Divergence]) -> Divergence | None:
    """The one that it is named for, if it is wrong now."""
    standing = (found for found in of_a_record if found.stands and found.severity == "fail")
    return min(standing, key=lambda found: list(KINDS).index(found.kind), default=None)
