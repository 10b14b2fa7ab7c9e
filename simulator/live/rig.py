"""One run on a live sync."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TypeVar

from msgspec.structs import replace

from simulator.core.actions import Action, Fault, Unavailable
from simulator.core.errors import SetupError
from simulator.core.handbooks import KINDS, SOURCE_KIND, Kind, Metric
from simulator.core.history import Acted, Checkpoint, Injected, Payload, Readers, Round, Seen, Setup
from simulator.core.messages import Message
from simulator.core.waiting import MissedDeadline, wait_for
from simulator.faults.kinds import kind_of
from simulator.live.barriers import Barriers
from simulator.live.deadlines import Stuck
from simulator.live.exchange import Exchange, Record
from simulator.live.fence import Fence
from simulator.live.outputs import Outputs, Sink
from simulator.live.readers import talent_readers
from simulator.live.started import StartedSync
from simulator.live.sync import LiveSync
from simulator.live.traces import Tables
from simulator.proxy.reader import WirePoint
from simulator.stacks import Stack
from simulator.target import Namespace, ProbeError, Probes, RunNamespace, Target, Wire

T = TypeVar("T")

# For a record's first event, from which its fence is built. A sync may rightly have none to send.
_FIRST_EVENT_SECONDS = 3
_CACHE_SECONDS = 0.5  # of a page of metrics. Nothing on a page tells its age


def _changes(before: dict[Record, T], after: dict[Record, T]) -> list[tuple[Kind, str, T | None]]:
    changed: list[tuple[Kind, str, T | None]]
    changed = [(*record, value) for record, value in after.items() if before.get(record) != value]
    changed += [(*record, None) for record in before if record not in after]
    return sorted(changed, key=lambda change: change[:2])


def setup_of(target: Target, stack: Stack | None) -> Setup:
    blind = target.blind
    if stack and not stack.kafka.real and "groups" not in blind:
        blind["groups"] = "--stack local"
    name, versions = (stack.name, stack.versions) if stack else ("target", {})
    return Setup(
        target.name,
        name,
        target.strict,
        target.retry_seconds,
        blind,
        time.time(),
        versions,
        budget_assumed=target.settings.retry_budget is None,
        left_out=target.contract.left_out,
        fields=target.contract.handbooks.declared,
        compares_milliseconds=target.settings.time_precision == "1ms",
        name_limits={kind: (it.length, it.unit) for kind, it in target.settings.name_limits.items()},
    )


def _setup(sync: LiveSync) -> Setup:
    known = setup_of(sync.target, sync.stack)
    return replace(known, letters_lack=sync.letters_lack(), pages_lack=sync.pages_lack, logs=sync.log_names())


class LiveRig:
    def __init__(self, sync: LiveSync, namespace: Namespace, *, brief: bool = False) -> None:
        """`brief` looks leave out the metrics, which only expectations need, and handbooks that got no message."""
        self.sync, self.target, self.wire = sync, sync.target, Wire(sync.codec, namespace)
        self.stuck, self._brief = False, brief
        self._namespace, self._exchange = namespace, Exchange()
        self._outputs = Outputs(sync, self.wire, self._exchange)
        self._metrics_before = sync.metrics()
        self._barriers = Barriers(sync, namespace, self._exchange, self._outputs, brief=brief)
        self._rows: dict[Record, Payload] = {}
        self._checkpoints: dict[Record, Checkpoint] = {}
        self.setup, self._began = _setup(sync), time.monotonic()
        self._late_until, self._aimed = self._began, False
        self._report: Acted | None = None  # that closing a resync gave, until something makes it old

    @property
    def ports(self) -> list[int | None]:
        return self.sync.ports()

    @property
    def probes(self) -> Probes:
        return self.sync.probes

    def now(self) -> float:
        return time.monotonic() - self._began

    def send(self, messages: Sequence[Message]) -> list[Message]:
        if stack := self.sync.stack:
            topics = {self.target.topic(name) for name in {one.topic for one in messages}}
            if unknown := topics - self.sync.topics.partitions.keys():
                stack.kafka.create_topics(unknown)
                self.sync.topics.find(unknown)
            return self._send(messages)
        # On someone else's broker, a topic that the sync never reads belongs to other readers,
        # and retention could take a message that has an old timestamp.
        sent = iter(
            self._send([replace(one, timestamp=None) for one in messages if one.topic in SOURCE_KIND])
        )
        return [next(sent) if one.topic in SOURCE_KIND else one for one in messages]

    def _send(self, messages: Sequence[Message]) -> list[Message]:
        messages, self._report = list(map(self.wire.fit, messages)), None
        delivered = self.sync.topics.send([self.wire.encode(one) for one in messages])
        self._outputs.refuse_overflow()
        sent = list(map(self.wire.sent, messages, delivered))
        self._barriers.expect(sent, traced=True)
        self._exchange.sent(sent)
        return sent

    def adopt(self, messages: Sequence[Message]) -> None:
        """Wait for these too, and clean up after them. Other producers may have sent them."""
        self._exchange.sent(messages)
        self._barriers.expect(messages, traced=False)

    def divert_outputs(self, sink: Sink) -> None:
        """For a run whose outputs would not fit in memory. Its looks then show only each key's last event."""
        self._outputs.sink = sink

    def recall_outputs(self, records: Iterator[Message]) -> None:
        """Instead of reading these from Kafka, which may have compacted them. Only before the first look."""
        self._outputs.recall(records)

    def backlog(self) -> int | None:
        """Messages on Talent's topics that the group has not committed; None while Kafka does not answer."""
        self.sync.trouble()
        topics = self.sync.topics
        with suppress(ProbeError):
            committed = topics.committed()
            return sum(max(0, end - committed[place]) for place, end in topics.ends(topics.incoming).items())
        return None

    def _await_release(self) -> None:
        if self.sync.releases:
            self.sync.releases.await_step()

    def act(self, action: Action) -> Acted:
        self._await_release()
        if action.name == "reconcile" and self._report:
            return replace(self._report, action=action, at=self.now())
        port = next(iter(self.ports), None)
        if action.name in ("resync-reread", "resync-close"):
            self.await_commits()  # which is how these tell what has been read
        with self.sync.operating():
            acted = self.sync.operator.act(action, self._namespace, at=self.now(), port=port)
        if acted.result == "refused" and self._aimed and self.sync.striker and self.sync.striker.has_begun:
            acted = replace(acted, result="error", may_be_broken=False)  # most programs crash with that code
        if action.name == "resync-reread" and acted.result == "done":
            self._barriers.rewind()
        reports = action.name == "resync-close" and acted.result == "done" and self.target.closing_report
        self._report = acted if reports else None
        return acted

    def aim(self, fault: Fault) -> None:
        if striker := self.sync.striker:
            self.sync.handled = self._barriers.handled()
            striker.aim(fault)
            self._aimed = True
            if not fault.at:  # a sync may query its tables whenever we read its metrics
                with suppress(ProbeError):
                    self.sync.metrics()
                striker.overlook_passed()

    def points_passed(self) -> list[WirePoint]:
        """Since the last aim."""
        assert self.sync.striker
        self.sync.striker.await_quiet()
        return self.sync.striker.passed()

    def inject(self, fault: Fault) -> Injected:
        self._await_release()
        striker = self.sync.striker if fault.at else None
        if striker:
            self._barriers.await_strike(striker)
        elif fault.after == "offsets-committed":
            self._barriers.await_offsets()
        at, self._aimed = self.now(), False
        try:
            self.sync.inject(fault)
        except Unavailable as reason:
            return Injected(fault, at, self.target.redact(str(reason)))
        if kind_of(fault.name).disturbs:
            self._barriers.disturb(fault)
        return Injected(fault, at, met=striker.struck if striker else "")

    def another(self, instances: int, *, brief: bool) -> "LiveRig | None":
        """For one more run on this sync, with records of its own. None if this run has left it unfit."""
        sync = self.sync
        if self.stuck or not isinstance(sync, StartedSync) or not sync.sound():
            return None
        sync.scale(instances)
        return LiveRig(
            sync, RunNamespace(sync.held_codes(), self.target.contract, any_code=True), brief=brief
        )

    def await_commits(self) -> None:
        self._barriers.await_commits()

    def renew_metrics(self) -> None:
        if isinstance(self._namespace, RunNamespace) and "metrics" not in self.setup.blind:
            self.pass_time(_CACHE_SECONDS)
            self._metrics_before = self.sync.metrics()

    def await_metric(self, metric: Metric, at_least: float) -> dict[Metric, float]:
        self._barriers.await_metric(metric, self._metrics_before.get(metric, 0) + at_least)
        return self._growth(self.sync.counters.totals())

    def pass_time(self, seconds: float) -> None:
        with suppress(MissedDeadline):
            wait_for(self.sync.trouble, "the sync to die", seconds)

    def settle(self, *, drain: bool) -> Seen:
        seen = Seen(flushed="outbox" not in self.setup.blind)
        try:
            self._reach_barriers(seen, drain)
        except Stuck as stuck:
            self._give_up(seen, stuck)
        seen.published = self._outputs.take()
        if self.sync.striker:
            self.sync.striker.refuse_no_more()
        return seen

    def _reach_barriers(self, seen: Seen, drain: bool) -> None:
        seen.releases = self.sync.releases.ended() if self.sync.releases else []
        if failures := [each.failure for each in seen.releases if each.failure]:
            raise Stuck(failures[0])
        seen.consumed = self._barriers.consume(drain=drain)
        tables = self._steady_look(seen, drain)
        while self._barriers.await_traces():
            tables = self._steady_look(seen, drain)
        seen.habits = self._barriers.end_round(drained=drain)
        self._note(seen, tables)

    def _steady_look(self, seen: Seen, drain: bool) -> Tables:
        barriers = self._barriers
        if drain:
            barriers.drain()
        seen.waiting = barriers.waiting()
        while True:
            barriers.flush(retrying=bool(seen.waiting))
            tables = barriers.ask("its topics, tables and metrics", lambda: self._look(seen))
            # If a wait began or ended meanwhile, the parts of that look are of different moments.
            if not (seen.waiting or tables.waiting) or seen.waiting == (waiting := barriers.waiting()):
                return tables
            seen.waiting = waiting

    def _look(self, seen: Seen) -> Tables:
        tables = self._barriers.look()
        if not self._brief:
            seen.metrics = self._growth(self.sync.metrics())
            seen.metrics_fell = self.sync.counters.fell and not self.target.starts
        return tables

    def _growth(self, totals: dict[Metric, float]) -> dict[Metric, float]:
        return {name: total - self._metrics_before.get(name, 0) for name, total in totals.items()}

    def _note(self, seen: Seen, tables: Tables) -> None:
        rows, checkpoints = tables.rows or {}, tables.checkpoints or {}
        seen.rows, seen.checkpoints = _changes(self._rows, rows), _changes(self._checkpoints, checkpoints)
        self._rows, self._checkpoints = rows, checkpoints

    def _give_up(self, seen: Seen, stuck: Stuck) -> None:
        self.stuck, seen.stuck, seen.flushed = True, str(stuck), False
        seen.blameless = stuck.blameless
        with suppress(ProbeError):  # what can still be seen is evidence
            self._note(seen, self._look(seen))

    def fence(self) -> Round | None:
        if "outbox" not in self.setup.blind:
            return None
        started, fence, seen = self.now(), Fence(self._exchange), Seen()
        done: list[Message | Acted | Injected] = []

        def answered() -> bool:
            self._outputs.read()
            return not fence.silent()

        def remaining() -> tuple[int, str]:
            self._outputs.read()
            keys = fence.open_keys()
            return len(keys), "none came for " + ", ".join(" ".join(key) for key in keys[:5])

        with suppress(MissedDeadline, ProbeError):
            wait_for(answered, "a first event for each record", _FIRST_EVENT_SECONDS)
        try:
            while events := fence.events():
                done += self.send(events)
                self._barriers.reach("the closing event on each key to be published", remaining)
            self._reach_barriers(seen, drain=False)
        except Stuck as stuck:
            self._give_up(seen, stuck)
        seen.published = self._outputs.take()
        self._late_until = time.monotonic() + (0 if seen.stuck else self.target.deadline)
        return Round(started, self.now(), done, seen, drained=True, fence=True)

    def late_outputs(self) -> list[Message]:
        def published() -> list[Message]:
            with suppress(ProbeError):
                self._outputs.read()
            return self._outputs.take()

        with suppress(MissedDeadline):
            return wait_for(published, "more events", self._late_until - time.monotonic())
        return []

    def read_log(self, topic: str, start: Mapping[int, int]) -> list[Message]:
        return self._outputs.log(topic, start)

    def talent_readers(self) -> Readers | None:
        return None if "groups" in self.setup.blind else talent_readers(self.sync)

    def archive_own_records(self) -> bool:
        """Which also frees their ISO codes. False if some may be left active."""
        try:
            self._outputs.read()
            rows = self.probes.rows(self._namespace)
        except SetupError:
            return False
        records = self._exchange.snapshots() if rows is None else rows
        active = [record for record, payload in records.items() if payload.get("IsArchived") is not True]
        # Cities before regions before countries, for a sync that archives nothing still in use.
        by_kind = {kind: [id for its_kind, id in active if its_kind == kind] for kind in reversed(KINDS)}
        done = [
            self.probes.act_on_all("archive", kind, ids, self._namespace)
            for kind, ids in by_kind.items()
            if ids
        ]
        return all(done)
