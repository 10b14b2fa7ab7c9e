"""A whole history, sorted by record. Outputs may trail their rounds, so nothing is judged before this."""

from acceptance.checker.barriers import Barriers
from acceptance.checker.findings import Findings
from acceptance.checker.inputs import read_event
from acceptance.checker.timeline import NEVER, ROUND_BITS, Deed, Delivery, Output, Record, barrier, far_ahead
from acceptance.checker.verdict import JudgedInput
from simulator.core.handbooks import KINDS, SOURCE_KIND, Kind
from simulator.core.history import Acted, History
from simulator.core.messages import Message

MICROSECOND = 10  # in ticks
# Searching no further for a mark keeps the judge linear when one MessageId comes thousands of times.
FIRST_NAMESAKES = 32


class Case:
    def __init__(self, history: History) -> None:
        self.rounds = history.rounds
        self.setup = history.setup
        self.barriers = Barriers(history)
        self.findings = Findings(strict=history.setup.strict)
        self.records: dict[Kind, dict[str, Record]] = {kind: {} for kind in KINDS}
        self.deliveries: list[Delivery] = []
        self.inputs: list[Delivery | JudgedInput] = []  # without rereads and fences
        self.deeds: list[Deed] = []
        self.by_message_id: dict[tuple[Kind, str | None], list[Delivery]] = {}
        self.republished: list[tuple[Record, Output]] = []  # an old state under a new MessageId
        self.precision = MICROSECOND  # times closer than this may be equal to the sync
        for index, round in enumerate(self.rounds):
            for moment, item in enumerate(round.done, index << ROUND_BITS):
                if type(item) is Message:
                    self._add_message(item, moment, index)
                elif type(item) is Acted:
                    self._add_deed(item, moment, index)
            for kind, id, row in round.seen.rows:
                self.record(kind, id).rows.append((index, row))
            for kind, id, checkpoint in round.seen.checkpoints:
                self.record(kind, id).checkpoints.append((index, checkpoint))

    def record(self, kind: Kind, id: str) -> Record:
        records = self.records[kind]
        record = records.get(id)
        if record is None:
            record = records[id] = Record(kind, id)
        return record

    def record_of(self, delivery: Delivery) -> Record | None:
        return self.records[delivery.event.kind].get(delivery.event.id or "")

    def far_ahead(self, delivery: Delivery) -> bool:
        """Whether such a CreatedAt applies is a † ruling."""
        now = self.setup.epoch + self.barriers.latest(delivery.lo)
        return far_ahead(delivery.event.ticks, now)

    def namesakes(self, delivery: Delivery) -> list[Delivery]:
        """The deliveries that R2 cannot tell from this one, itself included."""
        return self.by_message_id.get((delivery.event.kind, delivery.event.message_id)) or [delivery]

    def _add_message(self, message: Message, moment: int, index: int) -> None:
        kind = SOURCE_KIND.get(message.topic)
        if kind is None:
            self.inputs.append(JudgedInput(message, index, None, None, "ignored", ""))
            return
        delivery = Delivery(
            moment,
            self.barriers.consumed[index],
            (kind, message.partition),
            message.offset,
            message=message,
            event=read_event(kind, message),
            flush=self.barriers.flushed[index],
        )
        self._add_delivery(delivery)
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

    def _add_deed(self, acted: Acted, moment: int, index: int) -> None:
        # A command that broke may have left work behind that ends later.
        deed = Deed(moment, barrier(index) if acted.result == "error" else moment, acted=acted)
        self.deeds.append(deed)
        action = acted.action
        may_have_acted = acted.result in ("done", "error")
        if action.kind and action.id is not None:
            record = self.record(action.kind, action.id)
            record.deeds.append(deed)
            record.overwritten |= action.name == "overwrite" and may_have_acted
        elif action.name == "resync-reread" and may_have_acted:
            self._reread(moment, index, finished=acted.result == "done")

    def _reread(self, moment: int, index: int, *, finished: bool) -> None:
        for first in self.inputs:
            if type(first) is Delivery:
                again = Delivery(
                    moment,
                    self.barriers.consumed[index] if finished else NEVER,
                    (moment, first.lane),
                    first.order,
                    message=first.message,
                    event=first.event,
                    flush=self.barriers.flushed[index],
                    reread=True,
                )
                self._add_delivery(again)
