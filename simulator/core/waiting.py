"""Waiting on a condition with a deadline, which is the only way anything here waits."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


class MissedDeadline(TimeoutError):
    """A condition did not come true in time."""


def wait_for(condition: Callable[[], T | None], what: str, seconds: float) -> T:
    """The first true value of `condition`. `what` completes "waited 5 s for ..."."""
    began = time.monotonic()
    while not (found := condition()):
        waited = time.monotonic() - began
        if waited > seconds:
            raise MissedDeadline(f"waited {seconds:g} s for {what}")
        # Short waits end promptly, and long ones leave the processor to what is awaited.
        time.sleep(min(0.002 + waited / 10, 0.1))
    return found
