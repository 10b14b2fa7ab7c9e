"""How long a barrier waits. Time runs from the last progress, since a backlog is no fault."""

import math
import time
from collections.abc import Callable
from typing import TypeVar

from simulator.core.machine import slowdown
from simulator.core.waiting import is_over, wait_for
from simulator.live.sync import LiveSync
from simulator.stacks.cache import say
from simulator.target import ProbeError
from simulator.target.errors import PageError

T = TypeVar("T")
Remaining = Callable[[], tuple[int, str]]  # how much is left, and what
_SILENT_SECONDS = 30


class Stuck(Exception):
    """Names the barrier that was not reached, with evidence."""

    def __init__(self, text: str, blameless: str = "") -> None:
        super().__init__(text)
        self.blameless = blameless  # why it is not held against the sync


class Deadlines:
    def __init__(self, sync: LiveSync) -> None:
        self._sync, self._target = sync, sync.target
        self._unread = False  # the last look failed, and not on a page that a started sync must serve

    def reach(
        self, what: str, remaining: Remaining, more_seconds: float = 0, blameless: Callable[[], str] = str
    ) -> float:
        """Wait until nothing remains, and give the longest time without progress. Raises Stuck."""
        seconds = self._target.deadline + more_seconds + math.ceil(self._sync.session_left())
        stalled, evidence = self._wait(what, remaining, seconds)
        if evidence is not None:
            why = "the harness could not see the sync" if self._unread else blameless()
            raise Stuck(f"waited {seconds:g} s for {what}: {evidence}{self._sync.log_tails()}", why)
        return stalled

    def allow(self, left: Callable[[], int], seconds: float) -> bool:
        """For what a right sync may never do. False if some is left."""
        return self._wait("the sync to handle its messages", lambda: (left(), ""), seconds)[1] is None

    def ask(self, what: str, question: Callable[[], T]) -> T:
        """Just after a fault, a probe may need several tries."""
        answers: list[T] = []

        def answered() -> tuple[int, str]:
            answers.append(question())
            return 0, ""

        self.reach(what, answered)
        return answers[0]

    def _wait(self, what: str, remaining: Remaining, seconds: float) -> tuple[float, str | None]:
        """The longest stall, and what was left if the time ran out."""
        least, since, longest = math.inf, time.monotonic(), 0.0
        next_word = since + _SILENT_SECONDS
        evidence: str | None = None

        def over() -> bool:
            nonlocal least, since, longest, evidence, next_word
            if trouble := self._sync.trouble(stalled := time.monotonic() - since):
                raise Stuck(f"while waiting for {what}: {trouble}")
            longest = max(longest, stalled)
            try:
                left, evidence = remaining()
            except ProbeError as error:
                evidence = str(error)
                self._unread = not (isinstance(error, PageError) and self._target.starts)
            else:
                self._unread = False
                if not left:
                    evidence = None
                    return True
                if left < least:
                    least, since = left, time.monotonic()
            if time.monotonic() > next_word:
                next_word += _SILENT_SECONDS
                most = seconds * slowdown()
                say(
                    f"Still waiting for {what}. It last moved {stalled:.0f} s ago, and may take {most:.0f} s."
                )
            return is_over(time.monotonic() - since, seconds)

        wait_for(over, what, math.inf)
        return longest, evidence
