"""When a sync is done: its group has committed past the inputs, nothing waits, and its outbox is empty."""

import math
import time
from collections.abc import Callable, Iterable
from typing import TypeVar

from simulator.core.handbooks import SOURCE_KIND, SOURCE_TOPIC
from simulator.core.messages import Message
from simulator.core.waiting import wait_for
from simulator.live.exchange import Exchange, Input
from simulator.live.outputs import Outputs
from simulator.live.sync import LiveSync
from simulator.live.topics import Offsets, Place, place_name
from simulator.target import Namespace, ProbeError

T = TypeVar("T")

# An offset that stays at a waiting city this long is taken for a paused partition, not for a slow commit.
_PAUSED_SECONDS = 1.0


class Stuck(Exception):
    """Names the barrier that was not reached, with evidence."""


class Barriers:
    def __init__(self, sync: LiveSync, namespace: Namespace, exchange: Exchange, outputs: Outputs) -> None:
        self._sync, self._namespace, self._exchange, self._outputs = sync, namespace, exchange, outputs
        self._target = sync.target
        self._cities = sync.target.topic(SOURCE_TOPIC["city"])
        self._sent: Offsets = {}  # the offset after our last message
        self._paused: dict[Place, Input] = {}  # by the city that each is held at
        self._consumed_at = time.monotonic()
        self._unconsumed = False
        self._retries_before = self._retries_last_seen()

    def expect(self, messages: Iterable[Message]) -> None:
        for message in messages:
            if message.topic in SOURCE_KIND:
                place = self._target.topic(message.topic), message.partition
                self._sent[place] = max(self._sent.get(place, 0), message.offset + 1)
                self._unconsumed = True

    def reach(self, what: str, remaining: Callable[[], tuple[int, str]], more_seconds: float = 0) -> None:
        """Wait until nothing remains. The deadline runs from the last progress: a backlog is no fault."""
        least, since, seconds = math.inf, time.monotonic(), self._target.deadline + more_seconds

        def reached() -> bool:
            nonlocal least, since
            if trouble := self._sync.trouble(time.monotonic() - since):
                raise Stuck(f"while waiting for {what}: {trouble}")
            try:
                left, evidence = remaining()
            except ProbeError as error:
                evidence = str(error)
            else:
                if not left:
                    return True
                if left < least:
                    least, since = left, time.monotonic()
            if time.monotonic() - since > seconds:
                raise Stuck(f"waited {seconds:g} s for {what}: {evidence}{self._sync.log_tails()}")
            return False

        wait_for(reached, what, math.inf)

    def ask(self, what: str, question: Callable[[], T]) -> T:
        """Just after a fault, a probe may need several tries."""
        answers: list[T] = []

        def answered() -> tuple[int, str]:
            answers.append(question())
            return 0, ""

        self.reach(what, answered)
        return answers[0]

    def consume(self, *, drain: bool) -> bool:
        """False if inputs may be held back behind a waiting city."""
        if not self._unconsumed:
            return True
        earlier, began, retries = self._paused, time.monotonic(), self._retries_last_seen()

        def remaining() -> tuple[int, str]:
            committed = self._sync.topics.committed()
            behind = {place: committed[place] for place, end in self._sent.items() if committed[place] < end}
            self._paused = {}
            if behind and not drain and self._sync.may_pause and all(t == self._cities for t, _ in behind):
                lasting = time.monotonic() - began > _PAUSED_SECONDS
                self._paused = self._held(behind, earlier, lasting, retries) if earlier or lasting else {}
            late = [place for place in sorted(behind) if place not in self._paused]
            places = ", ".join(f"{place_name(at)} is at {behind[at]} of {self._sent[at]}" for at in late[:3])
            return sum(self._sent[place] - behind[place] for place in late), places

        # A sync that pauses moves on only when a city's retries end.
        patience = self._target.retry_seconds[1] if self._could_be_paused() else 0
        self.reach(f"the group {self._target.group} to commit its offsets", remaining, patience)
        self._unconsumed, self._consumed_at = bool(self._paused), time.monotonic()
        return all(
            self._sent[place] == city.message.offset + 1 and self._sees_retries()
            for place, city in self._paused.items()
        )

    def _could_be_paused(self) -> bool:
        return self._sync.may_pause and any(topic == self._cities for topic, _ in self._sent)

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
        self.reach("the outbox to empty", remaining, self._target.retry_seconds[1] if retrying else 0)

    def drain(self) -> None:
        """Where waiting cities cannot be listed, an early one is awaited until its retries must be over."""
        budget = self._target.retry_seconds[1]

        def remaining() -> tuple[int, str]:
            cities = self._sync.probes.waiting(self._namespace)
            if cities is None and time.monotonic() - self._consumed_at < budget:
                self._outputs.read()
                cities = self._early_cities()
            return len(cities or ()), f"still waiting: {', '.join((cities or [])[:5])}"

        self.reach("waiting cities to be applied or dead-lettered", remaining, budget)

    def waiting(self) -> list[str]:
        """The cities that are seen retrying, in the sync's table or else by its metric."""
        listed = self.ask("the waiting cities", lambda: self._sync.probes.waiting(self._namespace))
        if (
            listed is None
            and self._sees_retries()
            and self.ask("the metrics", self._retries) > self._retries_before
        ):
            listed = self._early_cities(lacking_country=True)
        if listed and not self._paused:
            self._sync.may_pause = False
        paused = [city.record[1] for city in self._paused.values() if self._sees_retries()]
        return sorted({*(listed or ()), *paused})

    def _early_cities(self, *, lacking_country: bool = False) -> list[str]:
        early = (one for one in self._exchange.unanswered() if one.early)
        return [one.record[1] for one in early if not lacking_country or self._exchange.lacks_country(one)]

    def _sees_retries(self) -> bool:
        return "metrics" not in self._target.blind and "retries" in self._sync.probes.metric_names()

    def _retries_last_seen(self) -> float:
        return self._sync.counters.totals().get("retries", 0)

    def _retries(self) -> float:
        return self._sync.metrics().get("retries", 0)
