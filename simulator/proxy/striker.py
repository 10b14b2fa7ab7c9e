"""Lists the points that a sync passes, and strikes at the one that a fault is aimed at.

A strike is made in the thread of the connection that met the point, so the request goes no further meanwhile.

Before a crash, the rest of the sync may go on for a moment. So whatever does not wait for the stopped request, such
as an offset commit beside a dead letter that is still on its way, has surely happened, and not just by chance.

When a commit's answer is lost, the relay is kept from its rows for a moment. So what the sync does about the
failure always comes first, and cannot be hidden by an event that was already sent.
"""

import math
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from fnmatch import fnmatchcase
from threading import Event, Lock

from simulator.core.actions import Fault
from simulator.core.waiting import MissedDeadline, is_over, wait_for
from simulator.core.words import fold
from simulator.faults.errors import ERRORS
from simulator.proxy.link import Connection
from simulator.proxy.reader import PointKind, Reader, Request, WirePoint

_SERVERS = {"postgres": ("PostgreSQL", "{database_url}"), "kafka": ("Kafka", "{bootstrap_servers}")}
_AFTER_THE_WORK = ("crash-after", "lose-answer")
_QUIET_SECONDS = 0.04  # with no point, after which nothing more follows at once from what came before
_PROMPT_SECONDS = 1.2  # within which a sync that does not wait on a long timer gets to its next point
_RELAY_SECONDS = 6  # for one that polls its outbox
_ANSWER_SECONDS = 10
_LONGEST_HOLD_SECONDS = 20  # well within a stock client's time limits


def _await_answer(connection: Connection, request: Request) -> None:
    with suppress(MissedDeadline):
        wait_for(lambda: request.worked is not None or connection.over, "an answer", _ANSWER_SECONDS)


class Striker:
    def __init__(self, kill: Callable[[], None]) -> None:
        """`kill` ends every process of the sync at once."""
        self._kill, self._lock = kill, Lock()
        self._readers: dict[str, list[Reader]] = {}
        self._polled: set[str] = set()  # commits that wrote nothing twice, with no work between
        self._empty: set[str] = set()  # once
        self._passed: list[WirePoint] = []  # since the aim, with repeats numbered
        self._overlooked: set[WirePoint] = set()
        self._counts: Counter[str] = Counter()
        self._moved_at = 0.0
        self._aim: Fault | None = None
        self._strikes_end = 0.0
        self._strikes = 0
        self._released = Event()
        # A commit that is held, and whose events have yet to go out.
        self._unpublished: tuple[Connection, Request] | None = None
        self._kept_back: frozenset[str] = frozenset()  # queries, until the sync saves something again
        self.struck = ""  # what the sync met, once it has

    def watched(self, server: str, reader: Reader) -> Reader:
        self._readers.setdefault(server, []).append(reader)
        return reader

    def hidden(self) -> str:
        """Why some of its points may not be seen; empty if all are."""
        for server, (name, placeholder) in _SERVERS.items():
            if server not in self._readers:
                return f"the sync does not reach {name} through the proxy; start it with {placeholder}"
        unread = (reader.unread for readers in self._readers.values() for reader in readers)
        return next((f"the proxy cannot read {what}" for what in unread if what), "")

    def aim(self, fault: Fault) -> None:
        self.await_quiet()
        with self._lock:
            self._passed, self._counts, self._aim, self.struck = [], Counter(), fault, ""
            self._strikes, self._released, self._overlooked = 0, Event(), set()

    @property
    def has_begun(self) -> bool:
        return self._strikes > 0

    def outcome(self) -> str:
        """What the sync met. If the point has not come by now, it is no longer aimed at, and this is empty."""
        with self._lock:
            if not self.has_begun:
                self._aim = None
                return ""
        return wait_for(lambda: self.struck, "the strike to be made", math.inf)

    def passed(self) -> list[WirePoint]:
        with self._lock:
            return [point for point in dict.fromkeys(self._passed) if point not in self._overlooked]

    def overlook_passed(self) -> None:
        """What has passed since the aim is no part of the flow, even if it comes again."""
        self._overlooked = {point for point in self.passed() if not point.saves}

    def quiet_for(self, seconds: float) -> bool:
        return is_over(time.monotonic() - self._moved_at, seconds)

    def await_quiet(
        self, condition: Callable[[], object] = lambda: True, seconds: float = _PROMPT_SECONDS
    ) -> None:
        with suppress(MissedDeadline):
            wait_for(lambda: condition() and self.quiet_for(_QUIET_SECONDS), "quiet", seconds, lenient=True)

    def release(self, waits_for_a_lock: Callable[[], object]) -> None:
        """Once what came meanwhile is saved and published. A sync may as well wait with it for the held request."""
        if self.struck and not self._released.is_set():
            self.await_quiet(lambda: self._has_passed("commit", "produce") or waits_for_a_lock())
            if self._unpublished and self._has_passed("commit"):
                self.await_quiet(self._released.is_set, _RELAY_SECONDS)
        self.let_go()

    def refuse_no_more(self) -> None:
        self._strikes_end, self._kept_back = 0, frozenset()

    def let_go(self) -> None:
        self._unpublished = None
        self._released.set()

    def _has_passed(self, *kinds: PointKind) -> bool:
        return any(point.kind in kinds for point in self.passed())

    def answered(self, request: Request) -> None:
        with self._lock:
            for point in request.points:
                if request.empty:
                    (self._polled if point.name in self._empty else self._empty).add(point.name)
                elif request.worked:
                    self._passed += [self._numbered(point)] if self._aim else []
                    if point.kind != "statement":
                        self._empty.clear()
                    if point.saves:
                        self._counts[point.name] += 1
                        if self.struck:
                            self._kept_back = frozenset()
                        self._moved_at = time.monotonic()

    def _numbered(self, point: WirePoint) -> WirePoint:
        return point.numbered(self._counts[point.name] + 1)

    def meet(self, connection: Connection, request: Request) -> None:
        if (held := self._unpublished) and request.points[0].kind == "produce":
            # A relay has read a later row and has yet to mark it, which is the worst time for an earlier one to come.
            self.let_go()
            _await_answer(*held)
        if (name := request.points[0].name) in self._kept_back:
            with suppress(MissedDeadline):
                wait_for(lambda: name not in self._kept_back, "a retry", _PROMPT_SECONDS, lenient=True)
            self._kept_back = frozenset()
        with self._lock:
            fault, point = self._aim, self._aimed_at(request)
        if fault and point and fault.name in _AFTER_THE_WORK:
            self._strike_after(fault, point, connection, request)
        elif fault and point and self._take(fault):
            self._strike_before(fault, point, connection, request)
        else:
            connection.send(request.data)

    def error_for(self, fetch: Request) -> str | None:
        with self._lock:
            fault, point = self._aim, self._aimed_at(fetch)
        return (
            self._refusal(fault.error, point)
            if fault and fault.error and point and self._take(fault)
            else None
        )

    def _refusal(self, error: str, point: WirePoint) -> str:
        self.struck = f"the {point.name} was refused with {error} ({ERRORS[error].words})"
        return error

    def _aimed_at(self, request: Request) -> WirePoint | None:
        fault = self._aim
        if not fault or not fault.at:
            return None
        before = fault.name not in _AFTER_THE_WORK
        for point in request.points:
            names = [self._numbered(point).name]
            if before and not request.sure and point.name in self._polled:
                # A poll cannot be told from the one that finds work, which is the first after some other write.
                names = [*names, point.name] if self._counts else []
            named = any(fnmatchcase(fold(name), fold(fault.at)) for name in names)
            if named and (not fault.error or fault.error in point.errors):
                return self._numbered(point)
        return None

    def _take(self, fault: Fault) -> bool:
        """Whether this connection is the one to strike. Only a refusal strikes again."""
        with self._lock:
            if self._aim is not fault:
                return False
            self._strikes += 1
            if self._strikes == 1:
                self._strikes_end = time.monotonic() + _PROMPT_SECONDS
                return True
            times = ERRORS[fault.error].times if fault.error else 1
            return self._strikes <= times and time.monotonic() < self._strikes_end

    def _strike_before(
        self, fault: Fault, point: WirePoint, connection: Connection, request: Request
    ) -> None:
        if fault.error:
            connection.send(connection.reader.refuse(request, self._refusal(fault.error, point)))
        elif fault.name == "lose-request":
            self.struck = f"the connection broke before the server had the {point.name}"
            connection.cut()
        elif fault.name == "hold":
            released = self._released
            if point.kind == "commit" and not self._has_passed("produce"):
                self._unpublished = connection, request
            with self._lock:
                self._passed, self.struck = [], f"the {point.name} was held back"
            released.wait(_LONGEST_HOLD_SECONDS)
            connection.send(request.data)
        else:
            self._moved_at = time.monotonic()
            self.await_quiet(lambda: point.kind == "offsets" or self._has_passed("offsets"))
            done = [f"the {each.name}" for each in self.passed() if each.saves]
            after = f"after {' and '.join(done[-2:])}, " if done else ""
            self._crash(f"the sync was killed {after}before the {point.name}")
            connection.cut()

    def _strike_after(self, fault: Fault, point: WirePoint, connection: Connection, request: Request) -> None:
        if (
            fault.name == "lose-answer"
            and request.sure
            and not (self.has_begun or self._has_passed("produce"))
        ):
            self._kept_back = request.for_others
        with connection.withholding_answers():
            connection.send(request.data + connection.reader.nudge)
            _await_answer(connection, request)
            if request.worked and self._take(fault):
                if fault.name == "crash-after":
                    self._crash(f"the sync was killed after the {point.name}, before it had the answer")
                else:
                    self.struck = f"the answer to the {point.name} was lost, though the server did the work"
                connection.cut()

    def _crash(self, words: str) -> None:
        self._kill()
        self.struck = words
