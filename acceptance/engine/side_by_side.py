"""Work in threads, which is called off when its results are no longer wanted."""

import math
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from typing import TypeVar

from simulator.core.waiting import CALL_OFF, wait_for

Key = TypeVar("Key")
Result = TypeVar("Result")


def side_by_side(
    work: Mapping[Key, Callable[[], Result]], jobs: int
) -> Generator[tuple[Key, Result], None, None]:
    """Begun in their order, and given as they end. Closing it calls off those that are under way."""
    call_off = Event()
    pool = ThreadPoolExecutor(jobs, initializer=CALL_OFF.set, initargs=(call_off,))
    try:
        keys = {pool.submit(each): key for key, each in work.items()}
        while keys:  # by `wait_for`, since this may itself be work that is called off
            ended = wait_for(lambda: next((it for it in keys if it.done()), None), "work to end", math.inf)
            yield keys.pop(ended), ended.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        call_off.set()
        pool.shutdown()
