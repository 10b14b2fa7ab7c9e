"""What the sources show, and so where something that is missing was never there.

- Retention, or a dump of a range, cuts a topic's start. It is seen from the latest start of its partitions.
- A transaction's marker takes one offset. A wider gap in Talent's topic may hide messages.
- Compaction takes a key's oldest events first, and never its last. So all after one that survives are there.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from acceptance.audit.facts import Fact
from acceptance.checker.inference.near_matches import is_rounding
from scenarios.dumps.state import is_kept_as
from simulator.core.handbooks import Handbooks, Kind
from simulator.core.history import Setup
from simulator.core.ticks import TICKS_PER_MILLISECOND

FOREVER = 1 << 62
GRACE_MS = 60_000  # an answer within this time is prompt
TIME_ZONE_MS = 14 * 3_600_000 + GRACE_MS  # two clocks may be this far apart
RACE_MS = 5_000  # what is this close on two partitions or topics may have been in either order


@dataclass
class Stretch:
    """What one source holds of one partition."""

    low: int
    high: int
    first: int  # the times at those offsets
    last: int
    gapped: bool = False
    broken_at: int = 0  # the time after the last gap that is wider than a marker
    restarted_at: int = 0  # its offsets fell while time went on, as when a topic is made anew

    def add(self, facts: Sequence[Fact]) -> None:
        offsets = [fact.offset for fact in facts]
        if offsets[0] - self.high in (0, 1) and offsets == list(range(offsets[0], offsets[0] + len(offsets))):
            self.high, self.last = offsets[-1], facts[-1].time or self.last
            return
        if offsets[0] > offsets[-1] and facts[0].time >= facts[-1].time:  # a console lists the newest first
            facts = facts[::-1]
        for fact in facts:
            if fact.offset < 0:
                self.first, self.last = min(self.first, fact.time), max(self.last, fact.time)
                continue
            if fact.offset <= self.high and fact.time > self.last + RACE_MS:
                self.restarted_at, self.high = fact.time, fact.offset - 1
            if fact.offset < self.low and not self.restarted_at:
                self.low, self.first = fact.offset, fact.time
            if fact.offset > self.high:
                self.gapped |= fact.offset > self.high + 1
                self.broken_at = fact.time if fact.offset > self.high + 2 else self.broken_at
                self.high, self.last = fact.offset, fact.time or self.last


@dataclass
class Log:
    """What all the sources hold of one topic."""

    seen: bool = False  # each of its partitions
    first: int = 0
    since: int = FOREVER  # nothing later is cut off; 0 if it is read from its beginning
    unbroken_since: int = FOREVER
    until: int = FOREVER  # where a file that is cut off stops showing it
    last: int = 0
    gapless: bool = False
    by_time: bool = False  # its offsets do not tell the order
    may_hold_aborted: bool = False
    ends: dict[int, int] = field(default_factory=dict)  # the time of each partition's last message

    @property
    def whole(self) -> bool:
        return self.seen and not self.since

    def shows(self, time: int) -> bool:
        return self.seen and self.since <= time


def log_of(partitions: dict[int, list[Stretch]]) -> Log:
    every = [stretch for stretches in partitions.values() for stretch in stretches]
    log = Log(
        True, min((it.first for it in every), default=0), 0, 0, gapless=not any(it.gapped for it in every)
    )
    for partition, stretches in partitions.items():
        stretches = sorted(stretches, key=lambda stretch: stretch.low)
        starts = [stretches[0].first or 1] * (stretches[0].low != 0) + [it.restarted_at for it in stretches]
        high = stretches[0].high
        for before, stretch in pairwise(stretches):
            starts += [stretch.first] * (stretch.low > high + 2)
            if stretch.low > before.high and stretch.last + RACE_MS < before.first:
                starts.append(before.first)
                log.by_time = True
            high = max(high, stretch.high)
        log.by_time |= any(it.restarted_at or it.low < 0 for it in stretches)
        log.since = max([log.since, *starts])
        log.ends[partition] = max(it.last for it in stretches)
    log.last = max(log.ends.values(), default=0)
    log.unbroken_since = max([log.since, *(it.broken_at for it in every)])
    if any(it.low < 0 for it in every):
        log.gapless, log.unbroken_since = False, FOREVER
    return log


@dataclass
class Table:
    """What the sources hold of one of the replica's tables."""

    time: int  # when it was read
    unit: int  # of its times, in ticks
    lacks: frozenset[str] = frozenset()  # columns
    exported: bool = False
    flushed: bool = True  # no outbox is known to hold events of these rows
    rows: int = 0
    confirmed: set[str] = field(
        default_factory=set
    )  # columns in which some row agrees with its message or event


@dataclass(frozen=True)
class Terms:
    """What production is held to."""

    setup: Setup
    handbooks: Handbooks
    step: int  # ticks between two times that its events tell apart
    lag: int  # what is younger is in flight
    # A message is overdue, however young, once a later one of its partition has been answered.
    in_turn: bool = False

    def is_time_of(self, sent: int, kept: int, unit: int = 0) -> bool:
        unit = max(unit, self.step)
        return is_rounding(sent, kept) or (kept % unit == 0 and is_kept_as(sent, kept, unit))


@dataclass
class Sight:
    """Of one handbook."""

    kind: Kind
    terms: Terms
    inputs: Log
    outputs: Log
    letters: Log
    table: Table | None
    end: int  # now, as far as the sources tell

    def __post_init__(self) -> None:
        self.fields = self.terms.handbooks.stored[self.kind]
        self.slot = max(self.terms.step, TICKS_PER_MILLISECOND)  # times that may be the same are this close
        self.shows_every_event = self.outputs.whole and self.outputs.gapless

    @property
    def knows_every_record(self) -> bool:
        return self.table is not None or (self.inputs.whole and not self.inputs.unbroken_since)

    def shows_letters(self, time: int) -> bool:
        return self.letters.shows(time) and time + self.terms.lag < self.letters.until

    def would_hold(self, time: int) -> bool:
        """Whether a message that Talent sent then would be among those that were read."""
        inputs = self.inputs
        return inputs.seen and (
            not inputs.unbroken_since or inputs.unbroken_since + GRACE_MS < time <= self.end + GRACE_MS
        )
