"""Waiting on a condition with a deadline, which is the only way anything here waits."""

import time
from collections.abc import Callable
from contextvars import ContextVar
from threading import Event
from typing import TypeVar

from simulator.core.machine import slowdown

T = TypeVar("T")
# Ctrl-C reaches only the main thread. Another is ended at its next wait, once its event is set.
CALL_OFF: ContextVar[Event | None] = ContextVar("call off", default=None)


class MissedDeadline(TimeoutError):
    """A condition did not come true in time."""


class CalledOff(BaseException):
    """Raised once in a thread, so that its clean-up can still wait."""


def is_over(waited: float, seconds: float) -> bool:
    """For a deadline that a sync is held to. A busy machine may make a run slower, and never red."""
    return waited > seconds and waited > seconds * slowdown()


def wait_for(condition: Callable[[], T | None], what: str, seconds: float, *, lenient: bool = False) -> T:
    """The first true value of `condition`. `what` completes "waited 5 s for ..."."""
    began = time.monotonic()
    while not (found := condition()):
        if (call_off := CALL_OFF.get()) and call_off.is_set():
            CALL_OFF.set(None)
            raise CalledOff
        waited = time.monotonic() - began
        if is_over(waited, seconds) if lenient else waited > seconds:
            raise MissedDeadline(f"waited {seconds:g} s for {what}")
        # Short waits end promptly. Long ones, and all on a busy machine, leave the processor to what is awaited.
        time.sleep(min((0.002 + waited / 10) * slowdown(), 0.1))
    return found
