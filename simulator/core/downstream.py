"""Simulated subscribers, such as chessboard, that know the handbooks only from the outgoing topics.

A subscriber registers for some handbooks and gets their structure. Its first packet is the initial load:
whatever the compacted topics hold. Every event is a delta with the next number. The subscriber applies a
packet in order and acknowledges the last delta applied; unacknowledged deltas are delivered again.
"""

from collections import deque
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from simulator.core.envelope import read_payload
from simulator.core.expectations import SubscriptionState
from simulator.core.handbooks import OUT_KIND, Handbooks, Kind
from simulator.core.history import Payload, Subscriber
from simulator.core.messages import Message
from simulator.core.rig import Rig


class _Breakdown(NamedTuple):
    after: int  # the number of the last delta that is applied before it
    crash: bool


class _Store:
    """The subscriber's tables. Deltas are the only way to write to them."""

    def __init__(self, kinds: Iterable[Kind], handbooks: Handbooks) -> None:
        self._columns = handbooks.outgoing
        self._tables: dict[Kind, dict[str, Payload]] = {kind: {} for kind in kinds}

    def apply(self, delta: Message) -> bool:
        """False for a delta that is not a keyed snapshot."""
        payload, key = read_payload(delta.value), (delta.key or b"").decode(errors="surrogateescape")
        if key != payload.get("Id"):
            return False
        kind = OUT_KIND[delta.topic]
        self._tables[kind][key] = {column: payload.get(column) for column in self._columns[kind]}
        return True

    def copy(self) -> dict[Kind, dict[str, Payload]]:
        return {kind: dict(table) for kind, table in self._tables.items()}


class _Subscription:
    def __init__(self, rig: Rig, topics: Sequence[str], every: float | None) -> None:
        self.state: SubscriptionState = "active"
        self.acknowledged = 0
        self.breakdown: _Breakdown | None = None
        self._rig, self._every = rig, every
        self._offsets: dict[str, dict[int, int]] = {topic: {} for topic in topics}
        self._changed = set(topics)
        self._unacknowledged: deque[Message] = deque()
        self._store = _Store((OUT_KIND[topic] for topic in topics), Handbooks(rig.setup.fields))
        self.receive()

    def notify(self, topics: set[str]) -> None:
        self._changed |= topics & self._offsets.keys()
        if self._every is None:
            self._deliver()
        elif self._rig.now() >= self._last_asked + self._every:
            self.receive()

    def receive(self) -> None:
        """Ask for a packet, whether or not a change was announced."""
        self._last_asked = self._rig.now()
        if self.state == "active":
            self._changed = set(self._offsets)
            self._deliver()

    def _deliver(self) -> None:
        if self.state != "active":
            return
        for topic, offsets in self._offsets.items():
            if topic in self._changed:
                events = self._rig.read_log(topic, dict(offsets))
                for event in sorted(events, key=lambda event: (event.partition, event.offset)):
                    self._unacknowledged.append(event)
                    offsets[event.partition] = event.offset + 1
        self._changed.clear()
        applied = self._apply_packet()
        for _ in range(applied):
            self._unacknowledged.popleft()
        self.acknowledged += applied

    def _apply_packet(self) -> int:
        """How many deltas the subscriber acknowledges. A crash leaves its writes, but no acknowledgement."""
        for applied, delta in enumerate(self._unacknowledged):
            if self.breakdown and self.acknowledged + applied >= self.breakdown.after:
                crash, self.breakdown, self.state = self.breakdown.crash, None, "failed"
                return 0 if crash else applied
            if not self._store.apply(delta):
                self.state = "failed"
                return applied
        return len(self._unacknowledged)

    def describe(self, name: str) -> Subscriber:
        caught_up = self.state == "active" and not self._changed and not self._unacknowledged
        store = self._store.copy()
        return Subscriber(name, self.state, tuple(store), self.acknowledged, caught_up, store)


class Downstream:
    """A move for a name with no subscription does nothing."""

    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        self._subscriptions: dict[str, _Subscription] = {}
        self._refused: list[str] = []

    def register(self, name: str, topics: Sequence[str], every: float | None) -> None:
        """A second registration would be an edit, so the first one stands until it is cancelled."""
        known = self._subscriptions.get(name)
        if known is None or known.state == "cancelled":
            self.replace(name, topics, every)

    def replace(self, name: str, topics: Sequence[str], every: float | None) -> None:
        """Start again with an empty store. Only outgoing topics can be subscribed to."""
        if topics and all(topic in OUT_KIND for topic in topics):
            self._subscriptions[name] = _Subscription(self._rig, topics, every)
        else:
            self._refused.append(name)

    def edit(self, name: str) -> None:
        """Always refused: a subscription can only be replaced."""
        self._refused.append(name)

    def receive(self, name: str) -> None:
        if subscription := self._subscriptions.get(name):
            subscription.receive()

    def break_after(self, name: str, deltas: int, *, crash: bool) -> None:
        """Have the subscriber apply that many more deltas, and report an error or crash on the next."""
        if subscription := self._subscriptions.get(name):
            subscription.breakdown = _Breakdown(subscription.acknowledged + deltas, crash)

    def resume(self, name: str) -> None:
        subscription = self._subscriptions.get(name)
        if subscription and subscription.state != "cancelled":
            subscription.state, subscription.breakdown = "active", None
            subscription.receive()

    def cancel(self, name: str) -> None:
        if subscription := self._subscriptions.get(name):
            subscription.state = "cancelled"

    def notify(self, published: Iterable[Message]) -> None:
        """Announce changes, and deliver the packets that are due."""
        if self._subscriptions:
            topics = {event.topic for event in published}
            for subscription in self._subscriptions.values():
                subscription.notify(topics)

    def catch_up(self) -> None:
        for name in self._subscriptions:
            self.resume(name)

    def subscribers(self) -> list[Subscriber]:
        """A name shows as refused only if it has no subscription, since a refusal changes nothing."""
        refused = [name for name in dict.fromkeys(self._refused) if name not in self._subscriptions]
        return [subscription.describe(name) for name, subscription in self._subscriptions.items()] + [
            Subscriber(name, "refused", (), 0, False, {}) for name in refused
        ]
