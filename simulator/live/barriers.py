"""When a sync is done: it has handled the inputs, nothing waits, and its outbox is empty.

Theory of operation
-------------------
The checker takes a round's look as final. A look that comes too soon blames a right sync for what it had yet
to do, and a fixed pause is too short for one sync and wastes time on the next. So the rig waits on what the
sync shows. A barrier only decides when to look: whether what is seen is right is for the checker to say.

A round ends in these steps, which `rig.py` takes in turn:

`consume`       Each partition is passed up to our last message: `_passed` catches up with `_sent`.
`drain`         Only if the script asks: no city waits for its country any more.
`flush`         The outbox is empty. The look follows, and is taken again if a wait began or ended meanwhile.
`await_traces`  Each passed message that must leave a trace has left it. If that took a wait, look again.

There are two kinds of evidence that a message is handled. One is the group's committed offset. The other is
its trace: a row, a checkpoint, an event or a dead letter (`traces.py`). Neither will do alone, since a right sync may

    commit slowly      Its work comes before its offset, so traces pass a partition on. The offsets are awaited
                       only before a fault or a reread, which would else bring old rounds back (`await_commits`).
    commit early       It stores the message and handles it later, so its trace is awaited after its offset.
                       One that leaves no trace, such as a stale one, gets twice the time that others took.
    pause a partition  Its offset stays at a city that lacks its country. That counts as reached (`_held`), and
                       if messages lie behind the city, `consume` says that they may not have been read.
    drop a message     An invalid one may leave nothing. After one wait in vain, such waits are short.

No target file has to declare these. They are learnt, and kept for as long as the sync runs (`ObservedBehaviour`).

After a fault a trace proves too little, since what was handled but not committed will come again. In that
round, and while the fault lasts, only offsets pass a partition. So it is after a reread, and under load.
Aimed faults are too many to wait for a slow commit at each. There a trace passes a partition too, if it is of a
message that was sent after the fault: the sync has then got past all that came again.

Time runs from the last progress (`deadlines.py`), and a dead instance's session is added to it. What every sync
must do is `reach`ed: a miss ends the run as `Stuck`, naming the barrier. What a right sync may never do is only
`allow`ed some time, and the run goes on.

One round, worked through
-------------------------
Two countries go to offsets 7 and 8 of one partition, and the sync commits every 5 s. The group stands at 7, so
`consume` looks at the tables and finds both rows: `_passed` moves to 9. A second later the offset has still not
moved, so the sync is known to commit slowly, and later rounds look at once. The outbox empties, no trace is owed,
and the round ends. Only if the next round holds a crash does the run wait for the commit of 9.
"""

import math
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

from simulator.core.actions import Fault
from simulator.core.handbooks import KINDS, SOURCE_KIND, SOURCE_TOPIC, Kind, Metric
from simulator.core.history import NO_BUDGET, Habit
from simulator.core.messages import Message
from simulator.core.waiting import is_over
from simulator.faults.in_force import InForce
from simulator.live.deadlines import Deadlines, Stuck
from simulator.live.exchange import Exchange, Input
from simulator.live.outputs import Outputs
from simulator.live.sync import LiveSync
from simulator.live.topics import Offsets, Place, place_name
from simulator.live.traces import Pending, Tables, Traces
from simulator.proxy.striker import Striker
from simulator.target import Namespace

# An offset that stays at a waiting city this long is taken for a paused partition.
_PAUSED_SECONDS = 1.0
# One that trails the sync's work this long shows that it does not commit after each message.
_PROMPT_SECONDS = 1.0
_FIRST_LOOK_SECONDS = 0.2  # most commits come sooner, and cost less to see than the tables
_LATE_SECONDS = 10  # for a busy machine's timers, and for an inbox that is polled
_COMMIT_SECONDS = 3  # for a sync that commits as soon as it has read
_REST_SECONDS = 3  # with no work in sight, after which a point is no longer expected
_METRIC_SECONDS = 5  # a page of metrics may be cached


class Barriers:
    def __init__(
        self,
        sync: LiveSync,
        namespace: Namespace,
        exchange: Exchange,
        outputs: Outputs,
        *,
        brief: bool = False,
    ) -> None:
        self._sync, self._namespace, self._exchange, self._outputs = sync, namespace, exchange, outputs
        self._target, self._observed = sync.target, sync.observed
        self._deadlines, self._traces = Deadlines(sync), Traces(exchange)
        self.reach, self.ask = self._deadlines.reach, self._deadlines.ask
        self._cities = sync.target.topic(SOURCE_TOPIC["city"])
        self._commit_words = f"the group {self._target.group} to commit its offsets"
        if self._target.commit_seconds:
            self._commit_words += f" (commit_interval is {self._target.commit_seconds:g} s)"
        self._sent: Offsets = {}  # the offset after our last message
        self._passed: Offsets = {}  # all before it is known to be consumed
        self._paused: dict[Place, Input] = {}  # by the city that each is held at
        self._consumed_at = time.monotonic()
        self._unconsumed = self._uncommitted = False
        self._offsets_alone = False  # nothing else can show that this round's messages are done with
        self._struck_at: Offsets = {}  # `_sent` at the time of an aimed fault
        self._in_force = InForce()
        self._kinds = set[Kind]() if brief else set(KINDS)  # whose tables are looked at
        self._awaited_in_vain: set[Pending] = set()
        self._met: dict[Habit, float] = {}
        self._retries_before = self._retries_last_seen()

    def expect(self, messages: Iterable[Message], *, traced: bool) -> None:
        """Those of a load are too many to trace."""
        for message in messages:
            if message.topic in SOURCE_KIND:
                kind = SOURCE_KIND[message.topic]
                self._kinds.update(("city", "region", "country") if kind == "city" else (kind,))
                place = self._place(message)
                self._sent[place] = max(self._sent.get(place, 0), message.offset + 1)
                self._unconsumed = True
                if self._observed.commits_slowly:
                    self._paused.pop(place, None)
        # A sync that is said to commit right after its work needs no other evidence.
        traced = traced and self._target.commit_seconds > 0
        if traced:
            self._traces.expect(messages)
        self._offsets_alone |= not traced

    def disturb(self, fault: Fault) -> None:
        """What was handled but not committed may now come again."""
        self._observed.disturbed_at = time.monotonic()
        if not fault.keeps_offsets or not self._observed.commits_slowly:
            self._offsets_alone = True
        if fault.name != "release":  # what was sent during a hold has come after that fault
            self._struck_at = dict(self._sent)
        self._in_force.note(fault)

    def rewind(self) -> None:
        """The group may have been moved back, to read everything again."""
        self._passed, self._unconsumed, self._offsets_alone = {}, True, True

    def look(self) -> Tables:
        self._outputs.read()
        probes, namespace = self._sync.probes, self._namespace
        rows, checkpoints = probes.rows(namespace, self._kinds), probes.checkpoints(namespace)
        waiting = probes.waiting(namespace)
        tables = Tables(rows, checkpoints, None if waiting is None else frozenset(waiting))
        if self._traces.pending:
            self._traces.note(tables)
        return tables

    def consume(self, *, drain: bool) -> bool:
        """False if inputs may be held back behind a waiting city."""
        if not self._unconsumed:
            return True
        earlier, began, retries = self._paused, time.monotonic(), self._retries_last_seen()
        by_traces = not self._offsets_alone and not self._in_force.faults
        next_look = began + (0 if self._observed.commits_slowly else _FIRST_LOOK_SECONDS)
        traced = False

        def remaining() -> tuple[int, str]:
            nonlocal next_look, traced
            behind = self._behind(self._sync.topics.committed())
            if behind and by_traces and (now := time.monotonic()) >= next_look:
                traced |= self._pass_traced()
                # Looking takes half the time at most, and less as the wait grows long.
                next_look = 2 * time.monotonic() - now + min(1, (now - began) / 10)
                behind = self._behind()
            self._paused = {}
            if (
                behind
                and not drain
                and self._observed.may_pause
                and all(t == self._cities for t, _ in behind)
            ):
                lasting = is_over(time.monotonic() - began, _PAUSED_SECONDS)
                self._paused = self._held(behind, earlier, lasting, retries) if earlier or lasting else {}
            return self._shortfall({place: at for place, at in behind.items() if place not in self._paused})

        # A sync that pauses moves on only when a city's retries end.
        more = self._target.commit_seconds + (self._target.retry_seconds[1] if self._could_be_paused() else 0)
        stalled = self.reach(self._commit_words, remaining, more, self._if_paused)
        if traced:
            self._uncommitted = self._observed.commits_slowly or not self._commits_promptly()
            self._observed.commits_slowly = self._uncommitted
        if self._observed.commits_slowly:
            self._meet("commits-slowly", stalled if stalled > _PROMPT_SECONDS else 0)
        elif self._sync.session_left(began) and min(stalled, self._target.session_seconds) > _LATE_SECONDS:
            self._meet("long-session", stalled)
        self._unconsumed, self._consumed_at = bool(self._paused), time.monotonic()
        return all(
            self._sent[place] == city.message.offset + 1 and self._sees_retries()
            for place, city in self._paused.items()
        )

    def _place(self, message: Message) -> Place:
        return self._target.topic(message.topic), message.partition

    def _behind(self, reached: Offsets | None = None) -> Offsets:
        for place, offset in (reached or {}).items():
            self._passed[place] = max(self._passed.get(place, 0), offset)
        return {place: at for place, end in self._sent.items() if (at := self._passed.get(place, 0)) < end}

    def _shortfall(self, behind: Offsets) -> tuple[int, str]:
        places = (f"{place_name(at)} is at {behind[at]} of {self._sent[at]}" for at in sorted(behind)[:3])
        return sum(self._sent[place] - offset for place, offset in behind.items()), ", ".join(places)

    def _pass_traced(self) -> bool:
        """Moves each partition on to its first input that is not seen handled. True if any moved."""
        self.look()
        before, reached = self._behind(), dict(self._sent)
        may_pause = self._observed.may_pause and not self._observed.commits_slowly
        for message in (pending.message for pending in self._traces.unhandled(may_pause=may_pause)):
            if message.offset >= self._passed.get(place := self._place(message), 0):
                reached[place] = min(reached[place], message.offset)
        beyond = {place: at for place, at in reached.items() if at > self._struck_at.get(place, 0)}
        return self._behind(beyond) != before

    def _not_committed(self) -> tuple[int, str]:
        committed = self._sync.topics.committed()
        return self._shortfall({at: committed[at] for at, end in self._passed.items() if committed[at] < end})

    def _commits_promptly(self) -> bool:
        return self._deadlines.allow(lambda: self._not_committed()[0], _PROMPT_SECONDS)

    def await_commits(self) -> None:
        """Of all that was passed on its traces alone. A sync that gets stuck here does at the next barrier."""
        if self._uncommitted:
            self._uncommitted = False
            with suppress(Stuck):
                waited = self.reach(self._commit_words, self._not_committed, self._target.commit_seconds)
                if self._observed.commits_slowly:
                    self._meet("commits-slowly", waited)

    def await_offsets(self) -> None:
        """So that a crash comes between an early commit and the work, and shows whether the message was stored."""
        if "hold-followers" in self._in_force:  # so that the outbox fills; a sync may rightly stop reading
            with suppress(Stuck):
                self._deadlines.allow(self._unsaved, _COMMIT_SECONDS)
        elif self._target.commit_seconds and not (self._observed.commits_slowly or self._in_force.faults):
            with suppress(Stuck):
                self._deadlines.allow(
                    lambda: len(self._behind(self._sync.topics.committed())), _COMMIT_SECONDS
                )

    def _unsaved(self) -> int:
        """By the sync's tables if they can tell, since its offsets may come late or early."""
        if self._traces.pending:
            self.look()
        stored = [self._traces.stored(each) for each in self._traces.pending]
        if stored and None not in stored:
            return stored.count(False)
        return self._shortfall(self._behind(self._sync.topics.committed()))[0]

    def handled(self) -> Offsets:
        """What a sync that commits slowly would commit in its own time. A waiting city may rest on its offset."""
        if not self._observed.commits_slowly:
            return {}
        ends = self.ask("the topics' ends", lambda: self._sync.topics.ends(self._sync.topics.incoming))
        for one in self._exchange.unanswered():
            place = self._place(one.message)
            ends[place] = min(ends[place], one.message.offset)
        return ends

    def await_strike(self, striker: Striker) -> None:
        """Until it is made, or the sync has come to rest without meeting its point."""
        target, busy_at = self._target, time.monotonic()

        def left() -> int:
            nonlocal busy_at
            if striker.has_begun:
                return 0
            if is_over(time.monotonic() - busy_at, _REST_SECONDS / 2) and self._has_work():
                busy_at = time.monotonic()
            return int(not is_over(time.monotonic() - busy_at, _REST_SECONDS))

        with suppress(Stuck):  # a sync that has died, perhaps of this very strike
            self._deadlines.allow(left, target.deadline + target.commit_seconds + target.retry_seconds[1])

    def _has_work(self) -> bool:
        self._outputs.read()
        probes, committed = self._sync.probes, self._sync.topics.committed()
        behind = any(committed[place] < end for place, end in self._sent.items())
        return bool(behind or probes.unfinished() or probes.waiting(self._namespace) or self._early_cities())

    def _meet(self, habit: Habit, seconds: float) -> None:
        self._met[habit] = round(self._met.get(habit, 0) + seconds, 1)

    def _consumed(self, pendings: Iterable[Pending]) -> list[Pending]:
        return [it for it in pendings if it.message.offset < self._passed.get(self._place(it.message), 0)]

    def await_traces(self) -> bool:
        """An offset may only say that a message is stored, to be handled later. True if the last look is old."""
        traces, observed, began = self._traces, self._observed, time.monotonic()

        def owed() -> list[Pending]:
            return [each for each in self._consumed(traces.owed()) if each not in self._awaited_in_vain]

        def look_again(count: Callable[[], list[Pending]]) -> int:
            self.look()
            return len(count())

        if not (late := owed()):
            if not observed.commits_early or not (silent := self._consumed(traces.traceless())):
                return False
            # No condition can tell when these are handled, so they get twice the time that others took.
            seconds = 2 * observed.longest_lag
            if traces.may_hold_a_city():  # whose retries must not run out meanwhile
                seconds = min(seconds, self._target.retry_seconds[0] / 4)
            self._deadlines.allow(lambda: look_again(traces.traceless), seconds)
            for pending in silent:
                pending.new = False
            return True
        unstored = [each for each in late if traces.stored(each) is False]
        if self._deadlines.allow(lambda: look_again(owed), self._trace_seconds()):
            if not self._sync.session_left(began) and not self._offsets_alone:
                observed.longest_lag = max(observed.longest_lag, time.monotonic() - began)
        else:
            observed.drops = True
            self._awaited_in_vain.update(owed())
        if any(
            each.code is None and each.input and not each.input.early and traces.stored(each)
            for each in unstored
        ):
            observed.commits_early = True
            self._meet("commits-early", time.monotonic() - began)
        return True

    def _trace_seconds(self) -> float:
        """A sync may rightly drop an invalid message, so one that has dropped any is not waited for as long."""
        target, observed = self._target, self._observed
        if observed.drops:
            seconds = _PROMPT_SECONDS + 3 * observed.longest_lag
        else:
            seconds = target.deadline if observed.commits_early else min(target.deadline, _LATE_SECONDS)
            # A retry topic may carry any message that fails. A sync that has published nothing is just deaf.
            if "waiting" in target.blind and self._exchange.snapshots():
                seconds += target.retry_seconds[1]
        return seconds + self._sync.session_left()

    def await_metric(self, metric: Metric, total: float) -> None:
        if metric in self._sync.probes.metric_names() and "metrics" not in self._target.blind:
            seconds = min(_METRIC_SECONDS, self._target.deadline)
            with suppress(Stuck):
                self._deadlines.allow(lambda: int(self._sync.metrics().get(metric, 0) < total), seconds)

    def end_round(self, *, drained: bool) -> dict[Habit, float]:
        """The habits that it met."""
        if pending := self._traces.pending:
            self._traces.close(set(pending) - set(self._consumed(pending)), drained=drained)
        self._struck_at = {}
        met, self._met, self._offsets_alone = self._met, {}, self._offsets_alone and self._unconsumed
        return met

    def _could_be_paused(self) -> bool:
        return self._observed.may_pause and any(topic == self._cities for topic, _ in self._sent)

    def _held(
        self, behind: Offsets, earlier: dict[Place, Input], lasting: bool, retries: float
    ) -> dict[Place, Input]:
        """The partitions whose first uncommitted input is a city that is retrying for want of its country."""
        self._outputs.read()
        heads: dict[Place, Input] = {}
        for one in self._exchange.inputs():
            place = self._cities, one.message.partition
            if one.record[0] == "city" and one.message.offset >= behind.get(place, math.inf):
                heads.setdefault(place, one)
        listed = self._sync.probes.waiting(self._namespace) or ()
        counted = not self._sees_retries() or self._retries() > retries
        return {
            place: city
            for place, city in heads.items()
            if self._exchange.lacks_country(city)
            and (earlier.get(place) is city or (lasting and (counted or city.record[1] in listed)))
        }

    def flush(self, *, retrying: bool) -> None:
        def remaining() -> tuple[int, str]:
            left = self._sync.probes.unfinished() or 0
            return left, f"sql.unfinished still gives {left}"

        # It may count a city whose country has come, and whose next retry has not.
        more = self._target.retry_seconds[1] if retrying else 0
        self.reach("the outbox to empty", remaining, more, self._if_retrying if retrying else str)

    def drain(self) -> None:
        """Where waiting cities cannot be listed, an early one is awaited until its retries must be over."""
        budget = self._target.retry_seconds[1] + min(self._target.deadline, _LATE_SECONDS)
        budget += self._sync.session_left(self._consumed_at)  # a retry topic has a consumer too
        since, fewest = self._consumed_at, math.inf

        def remaining() -> tuple[int, str]:
            nonlocal since, fewest
            cities = self._sync.probes.waiting(self._namespace)
            if cities is None and time.monotonic() - since < budget:
                self._outputs.read()
                cities = self._early_cities()
                if len(cities) < fewest < math.inf:  # a slow sync may need longer than that for a backlog
                    since = time.monotonic()
                fewest = min(fewest, len(cities))
            return len(cities or ()), f"still waiting: {', '.join((cities or [])[:5])}"

        self.reach("waiting cities to be applied or dead-lettered", remaining, budget, self._if_retrying)

    def _if_retrying(self) -> str:
        """The use case sets no limit on retries, so only the target file can."""
        if self._target.settings.retry_budget:
            return ""
        self._observed.retries_long = True
        return NO_BUDGET

    def _if_paused(self) -> str:
        held = self._could_be_paused() and all(topic == self._cities for topic, _ in self._behind())
        return self._if_retrying() if held and (self._observed.retries_long or self._early_cities()) else ""

    def waiting(self) -> list[str]:
        """The cities that are seen retrying, in the sync's table or else by its metric."""
        listed = self.ask("the waiting cities", lambda: self._sync.probes.waiting(self._namespace))
        if (
            listed is None
            and self._sees_retries()
            and self.ask("the metrics", self._retries) > self._retries_before
        ):
            listed = self._early_cities(lacking_country=True)
        if listed and not self._paused and not self._observed.commits_slowly:
            self._observed.may_pause = False
        paused = [city.record[1] for city in self._paused.values() if self._sees_retries()]
        return sorted({*(listed or ()), *paused})

    def _early_cities(self, *, lacking_country: bool = False) -> list[str]:
        early = (one for one in self._exchange.unanswered() if one.early)
        return [one.record[1] for one in early if not lacking_country or self._exchange.lacks_country(one)]

    def _sees_retries(self) -> bool:
        sees_all = "metrics" not in self._target.blind and not self._sync.pages_lack
        return sees_all and "retries" in self._sync.probes.metric_names()

    def _retries_last_seen(self) -> float:
        return self._sync.counters.totals().get("retries", 0)

    def _retries(self) -> float:
        return self._sync.metrics().get("retries", 0)
