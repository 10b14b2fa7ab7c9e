"""Talent's changes as they reach Kafka, faults included. All of it follows from the seed."""

from collections import Counter, deque
from collections.abc import Callable, Collection, Iterator, Mapping
from heapq import heappop, heappush
from itertools import count
from math import log1p
from random import Random
from types import MappingProxyType

from msgspec.structs import replace

from simulator.core.actions import Action
from simulator.core.handbooks import CONTACTS_TOPIC, PARTITIONS, PLURAL, Kind
from simulator.core.messages import Message
from simulator.core.ticks import ORIGIN_TICKS, TICKS_PER_MILLISECOND, TICKS_PER_SECOND
from simulator.talent import damage
from simulator.talent.changes import Change, TalentChanges
from simulator.talent.encoding import Body, Clock, dotnet_time, encode, event, message_ids
from simulator.talent.profiles import rates_of
from simulator.talent.table import USUAL, Size, TalentTables
from simulator.talent.truth import Talent, TalentRecord

_MEAN_GAP = TICKS_PER_SECOND // 10
_YEAR = 365 * 86400 * TICKS_PER_SECOND
_OFFSETS = (180, 330, -300, *(0,) * 17)  # minutes: not every server of Talent's runs on UTC
_EDITS: dict[str, damage.Edit] = {
    "contract-version": damage.contract_version,
    "drifted-fields": damage.drifted_fields,
    "untidy-values": damage.untidy_values,
}


class Traffic:
    """An endless iterator of messages and an administrator's actions, in memory bounded by `size`."""

    def __init__(
        self,
        seed: int,
        profile: str = "realistic",
        *,
        rates: Mapping[str, float] = MappingProxyType({}),
        size: Size = USUAL,
        growth: float = 0,
        shard: tuple[int, int] = (0, 1),
        clock: Clock | None = None,
        start: int = ORIGIN_TICKS,
        talent: Talent | None = None,
        partitions: int = PARTITIONS,
        plain_ids: bool = False,
    ) -> None:
        """Raises ValueError.

        Without a `clock`, time runs from `start` at about ten changes a second. `growth` is the share of
        the faultless changes that add a city outside the table: it is sent once and then forgotten.
        """
        self.rates = rates_of(profile, rates)
        self.injected: Counter[str] = Counter()
        self.talent = talent or Talent()
        self.now = 0 if clock else start
        table = TalentTables(seed, size, shard, plain_ids=plain_ids)
        self.next_message_id: Callable[[], str] = (
            map("m{}".format, count(shard[0] + 1, shard[1])).__next__
            if plain_ids
            else message_ids(seed, f"traffic/{table.label}")
        )
        self._random = Random(f"{seed}/{table.label}")
        self._changes = TalentChanges(table, self.talent, self._random)
        self._clock, self._partitions, self._growth = clock, partitions, growth
        self._last_message_id: dict[Kind, str] = {}
        self._step = 0
        self._ready: deque[Message | Action] = deque()
        self._held: list[tuple[int, int, Message]] = []  # a heap: step at which it is let go, then order
        self._order = count()
        # Drawing the step of each fault's next turn costs far less than a draw for each fault at each step.
        self._turns: list[tuple[float, str]] = []
        for fault in self.rates:
            self._draw_turn(fault)

    def __iter__(self) -> Iterator[Message | Action]:
        return self

    def __next__(self) -> Message | Action:
        while not self._ready:
            self._advance()
        return self._ready.popleft()

    def take(self, messages: int) -> Iterator[Message | Action]:
        """Exactly that many messages, and the actions between them. What is held back comes in time."""
        while messages > 0:
            if not self._ready and len(self._held) >= messages:
                self._ready.append(heappop(self._held)[2])
            item = next(self)
            messages -= type(item) is Message
            yield item

    def opening(self) -> list[Message]:
        """The countries not yet announced, without faults, so that no city need wait for one."""
        return [
            self._announce("country", self._changes.edit("country", index))
            for index in self._changes.unannounced_countries()
        ]

    def tick(self) -> int:
        """A time later than any given before."""
        if self._clock:
            self.now = max(self._clock(), self.now + 1)
        else:
            self.now += 1 + int(self._random.random() * 2 * _MEAN_GAP)
        return self.now

    def _draw_turn(self, fault: str) -> None:
        rate = self.rates[fault]
        gap = 0 if rate == 1 else log1p(-self._random.random()) // log1p(-rate)
        heappush(self._turns, (self._step + 1 + gap, fault))

    def _advance(self) -> None:
        self._step += 1
        while self._held and self._held[0][0] <= self._step:
            self._ready.append(heappop(self._held)[2])
        if not self._turns or self._turns[0][0] > self._step:
            if self._growth and self._random.random() < self._growth and (city := self._changes.new_city()):
                self._ready.append(event("city", city, self.next_message_id(), self.tick()))
            else:
                kind, index = self._changes.pick()
                self._ready.append(self._announce(kind, self._changes.edit(kind, index)))
            return
        faults = []
        while self._turns and self._turns[0][0] <= self._step:
            faults.append(heappop(self._turns)[1])
            self._draw_turn(faults[-1])
        self._act_aside(faults)
        for kind, payload in self._choose_changes(faults):
            self._send(kind, payload, faults)
            faults = []  # those of a message hit the first only

    def _announce(self, kind: Kind, payload: Body, ticks: int = 0, message_id: str = "") -> Message:
        ticks, message_id = ticks or self.tick(), message_id or self.next_message_id()
        self._last_message_id[kind] = message_id
        self.talent.records[kind, payload["Id"]] = TalentRecord(kind, payload, message_id, ticks)
        return event(kind, payload, message_id, ticks, offset_minutes=_OFFSETS[self._step % len(_OFFSETS)])

    def _hold(self, message: Message, most_steps: int) -> None:
        due = self._step + self._random.randint(1, most_steps)
        heappush(self._held, (due, next(self._order), message))

    def _strikes(self, fault: str, faults: Collection[str]) -> bool:
        """Whether it is this fault's turn; the caller must then inject it."""
        if fault in faults:
            self.injected[fault] += 1
            return True
        return False

    def _act_aside(self, faults: Collection[str]) -> None:
        """What happens beside the handbook events."""
        if "deletion" in faults and self._changes.deletion():
            self.injected["deletion"] += 1
        for fault, choose in (("restore", self._changes.restore), ("archive", self._changes.archive)):
            if fault in faults and (action := choose()):
                self.injected[fault] += 1
                self._ready.append(action)
        if self._strikes("contacts", faults):
            id = self.next_message_id()
            envelope = {
                "MessageId": id,
                "CreatedAt": dotnet_time(self.tick()),
                "ContractVersion": 2,
                "Payload": {"Id": id, "Name": self._random.choice(("Phone", "Email", "Telegram"))},
            }
            self._ready.append(Message(CONTACTS_TOPIC, id.encode(), encode(envelope)))

    def _choose_changes(self, faults: Collection[str]) -> list[Change]:
        chosen: list[Change] = []
        for fault, make in (
            ("recreation", self._changes.recreation),
            ("iso-clash", self._changes.iso_clash),
            ("region-move", self._changes.region_move),
            ("missing-country", self._changes.missing_country),
            ("early-city", self._changes.early_city),
        ):
            if fault in faults and (changes := make()):
                self.injected[fault] += 1
                if fault == "early-city":
                    self._hold(self._announce(*changes.pop()), 10)
                chosen += changes
        if not chosen:
            kind, index = self._changes.pick()
            chosen.append((kind, self._changes.edit(kind, index)))
        return chosen

    def _send(self, kind: Kind, payload: Body, faults: Collection[str]) -> None:
        message_id = ""
        if "shared-message-id" in faults and (others := [k for k in self._last_message_id if k != kind]):
            self.injected["shared-message-id"] += 1
            message_id = self._last_message_id.pop(self._random.choice(others))
        message = self._announce(kind, payload, self._stamp(kind, payload["Id"], faults), message_id)
        if self._strikes("lost", faults):
            return
        message_id = self._last_message_id[kind]
        message = self._spoil(message, kind, faults)
        if self._strikes("reorder", faults):
            self._ready.append(self._announce(kind, self._renamed(payload)))
            self._hold(message, 5)
        else:
            self._ready.append(message)
        if self._strikes("duplicate", faults):
            self._ready.append(message)
        if self._strikes("late-duplicate", faults):
            self._hold(message, 50)
        if self._strikes("changed-duplicate", faults):
            self._hold(event(kind, self._renamed(payload), message_id, self.tick()), 3)

    def _renamed(self, payload: Body) -> Body:
        return {**payload, "Name": f"{payload['Name']} {self._random.randint(2, 9)}"}

    def _stamp(self, kind: Kind, id: str, faults: Collection[str]) -> int:
        ticks = self.tick()
        if "tied-clock" in faults and (last := self.talent.records.get((kind, id))):
            self.injected["tied-clock"] += 1
            ticks = last.ticks + self._random.choice((0, 0, 0, 1, -1, 9))
        if self._strikes("skewed-clock", faults):
            # A clock with a coarser grain, so that timestamps of every length occur.
            grain = self._random.choice((1, TICKS_PER_MILLISECOND, TICKS_PER_SECOND))
            ticks += int(self._random.uniform(-30, 30) * self._random.random() * TICKS_PER_SECOND)
            ticks -= ticks % grain
        if self._strikes("future-clock", faults):
            ticks += _YEAR
        return ticks

    def _spoil(self, message: Message, kind: Kind, faults: Collection[str]) -> Message:
        for fault, edit in _EDITS.items():
            if self._strikes(fault, faults):
                message = damage.edited(message, edit, self._random)
        if self._strikes("broken", faults):
            message = damage.broken(message, self._random)
        if self._strikes("null-key", faults):
            return replace(message, key=None, partition=self._random.randrange(self._partitions))
        if self._strikes("random-key", faults):
            key = f"{self._random.getrandbits(64):016x}".encode()
            return replace(message, key=key, partition=self._random.randrange(self._partitions))
        if self._strikes("constant-key", faults):
            return replace(message, key=PLURAL[kind].encode())
        return message
