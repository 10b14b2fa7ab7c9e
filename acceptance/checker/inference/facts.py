"""All that is known of a run, sorted by record. Inference fills it in; the rules only read it."""

from collections.abc import Iterator
from functools import cached_property
from typing import get_args

import acceptance.checker.inference.leftovers as leftovers
from acceptance.checker.inference.barriers import BarrierProofs
from acceptance.checker.inference.clocks import CLOCKS, MICROSECOND, TimePrecision
from acceptance.checker.inference.codes import Holders
from acceptance.checker.inference.leftovers import GapCause, LossCause
from acceptance.checker.inputs import Oddity, read_event
from acceptance.checker.records import Delivery, OperatorAction, RecordFacts, Version
from acceptance.checker.timeline import NEVER, ROUND_BITS, barrier, far_ahead
from acceptance.checker.verdict import JudgedInput
from simulator.core.handbooks import KINDS, SOURCE_KIND, Handbooks, Kind
from simulator.core.history import Acted, History
from simulator.core.messages import Message
from simulator.core.ticks import TICKS_PER_MILLISECOND

# Searching no further for a mark keeps the judge linear when one MessageId comes thousands of times.
FIRST_REPEATS = 32


class Facts:
    def __init__(self, history: History, clock: TimePrecision | None = None) -> None:
        """With a `clock`, every CreatedAt is taken as that would keep it."""
        self.clock = clock
        self._sent_ticks: dict[int, int] = {}  # by the id of each message whose time the clock changes
        self.rounds = history.rounds
        self.setup = history.setup
        self.handbooks = Handbooks(history.setup.fields)
        self.barriers = BarrierProofs(history)
        self.records: dict[Kind, dict[str, RecordFacts]] = {kind: {} for kind in KINDS}
        self.deliveries: list[Delivery] = []
        self.inputs: list[Delivery | JudgedInput] = []  # without rereads and fences
        self.actions: list[OperatorAction] = []
        self.by_message_id: dict[tuple[Kind, str | None], list[Delivery]] = {}
        declared = TICKS_PER_MILLISECOND if self.setup.compares_milliseconds else MICROSECOND
        self.precision = max(clock.unit if clock else 0, declared)  # closer times may be equal to the sync
        self.holders = Holders()
        self.accepted: set[tuple[Kind, Oddity]] = set()  # in messages that the sync applied
        self.rejections: list[leftovers.Rejection] = []
        self.skips: list[leftovers.Skip] = []
        self.losses: dict[LossCause, list[leftovers.Loss]] = {cause: [] for cause in get_args(LossCause)}
        self.gaps: dict[GapCause, list[leftovers.Gap]] = {cause: [] for cause in get_args(GapCause)}
        self.disorder: list[leftovers.Disorder] = []
        self.unreadable: list[leftovers.Unreadable] = []
        self.odd_outputs: list[leftovers.OddOutput] = []
        self.near_matches: list[leftovers.NearMatch] = []
        self.stray_regions: list[leftovers.NearMatch] = []  # published by a city that did not apply
        self.unpublished_parts: list[leftovers.UnpublishedPart] = []
        self.repeats: list[leftovers.Repeat] = []
        for index, round in enumerate(self.rounds):
            for moment, item in enumerate(round.done, index << ROUND_BITS):
                if type(item) is Message:
                    self._add_message(item, moment, index)
                elif type(item) is Acted:
                    self._add_action(item, moment, index)
            for kind, id, row in round.seen.rows:
                self.record(kind, id).rows.append((index, row))
            for kind, id, checkpoint in round.seen.checkpoints:
                self.record(kind, id).checkpoints.append((index, checkpoint))
            for subscriber in round.subscribers:
                for kind, store in subscriber.store.items():
                    for id in store:
                        self.record(kind, id)

    def record(self, kind: Kind, id: str) -> RecordFacts:
        records = self.records[kind]
        record = records.get(id)
        if record is None:
            record = records[id] = RecordFacts(kind, id, self.handbooks)
        return record

    def every_record(self) -> Iterator[RecordFacts]:
        return (record for records in self.records.values() for record in records.values())

    def every_version(self) -> Iterator[tuple[RecordFacts, Version | None, Version]]:
        """Each with its record, and the version before it."""
        for record in self.every_record():
            last = None
            for version in record.versions:
                yield record, last, version
                last = version

    def record_of(self, delivery: Delivery) -> RecordFacts | None:
        return self.records[delivery.event.kind].get(delivery.event.id or "")

    def far_ahead(self, delivery: Delivery) -> bool:
        """Whether such a CreatedAt applies is a † ruling."""
        now = self.setup.epoch + self.barriers.latest(delivery.lo)
        return far_ahead(delivery.event.ticks, now)

    def sent_ticks(self, delivery: Delivery) -> int:
        return self._sent_ticks.get(id(delivery.message), delivery.ticks)

    @cached_property
    def shows_whole_milliseconds(self) -> bool:
        """In every outgoing event: a sync that shows a finer time anywhere can tell such times apart."""
        outputs = (output for record in self.every_record() for output in record.outputs)
        return not any(output.state.ticks % TICKS_PER_MILLISECOND for output in outputs)

    def possible_clocks(self) -> list[TimePrecision]:
        """Those that all outgoing events fit, and that would change a time. One of 1 ms must have shown."""
        kept = [output.state.ticks for record in self.every_record() for output in record.outputs]
        return [
            clock
            for clock in CLOCKS
            if clock.unit <= self.precision
            and not any(ticks % clock.unit for ticks in kept)
            and any(delivery.ticks % clock.unit for delivery in self.deliveries)
        ]

    def same_message_id(self, delivery: Delivery) -> list[Delivery]:
        """The deliveries that R2 cannot tell from this one, itself included."""
        return self.by_message_id.get((delivery.event.kind, delivery.event.message_id)) or [delivery]

    def _add_message(self, message: Message, moment: int, index: int) -> None:
        kind = SOURCE_KIND.get(message.topic)
        if kind is None:
            self.inputs.append(JudgedInput(message, index, None, None, "ignored", ""))
            return
        span = moment, self.barriers.consumed[index], (kind, message.partition), message.offset
        event, flush = read_event(kind, message, self.handbooks), self.barriers.flushed[index]
        if self.clock and event.ticks is not None and event.ticks % self.clock.unit:
            self._sent_ticks[id(message)], event.ticks = event.ticks, self.clock.keep(event.ticks)
            if event.region:
                event.region.ticks = event.ticks
        self._add_delivery(delivery := Delivery(*span, message=message, event=event, flush=flush))
        if not self.rounds[index].fence:
            self.inputs.append(delivery)

    def _add_delivery(self, delivery: Delivery) -> None:
        event = delivery.event
        self.deliveries.append(delivery)
        if event.id is not None:
            self.record(event.kind, event.id).deliveries.append(delivery)
        if event.message_id is not None:
            self.by_message_id.setdefault((event.kind, event.message_id), []).append(delivery)
        if event.region is not None and event.region.id is not None:
            self.record("region", event.region.id).mentions.append(delivery)

    def _add_action(self, acted: Acted, moment: int, index: int) -> None:
        # A command that broke may have left work behind that ends later.
        action = OperatorAction(moment, barrier(index) if acted.result == "error" else moment, acted=acted)
        self.actions.append(action)
        for kind, id in acted.candidates:
            self.record(kind, id)
        may_have_acted = acted.result in ("done", "error")
        if acted.action.kind and acted.action.id is not None:
            record = self.record(acted.action.kind, acted.action.id)
            record.actions.append(action)
            record.overwritten |= action.name == "overwrite" and may_have_acted
        elif action.name == "resync-reread" and may_have_acted:
            self._reread(moment, index, finished=acted.result == "done")

    def _reread(self, moment: int, index: int, *, finished: bool) -> None:
        end, flush = self.barriers.consumed[index] if finished else NEVER, self.barriers.flushed[index]
        for first in self.inputs:
            if type(first) is Delivery:
                span = moment, end, (moment, first.lane), first.order
                self._add_delivery(
                    Delivery(*span, message=first.message, event=first.event, flush=flush, reread=True)
                )
