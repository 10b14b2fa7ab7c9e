"""A capture as a script to run."""

from collections.abc import Iterator
from itertools import groupby

from scenarios.captures.capture import Capture
from scenarios.script import Burst, Drain, Script, Step, Wait
from simulator.handbooks import PARTITIONS, SOURCE_TOPIC
from simulator.messages import Message, partition_for
from simulator.ticks import ORIGIN_SECONDS

# Each wait costs a barrier, so the clock may trail by this much. It is the first retry's delay.
_CLOCK_STEP_MS = 1000
# By then the retries of R5 have run out.
_RETRY_BUDGET_MS = 40_000
# Past this nothing more expires, and one wild timestamp cannot carry the clock off.
_LONGEST_WAIT_MS = 10 * 365 * 86_400_000


def capture_script(capture: Capture, *, seed: int = 0, burst: bool = False, virtual: bool = True) -> Script:
    """The prelude of the captured state, then the timeline. Only a virtual clock follows the timestamps."""
    steps = _in_bursts(capture) if burst else _on_the_clock(capture) if virtual else _without_gaps(capture)
    return Script(capture.name, (*capture.prelude, *steps), seed)


def _to_send(step: Step) -> Step:
    """A rig may have fewer partitions than production; what shared one there still shares one."""
    if not isinstance(step, Message):
        return step
    partition = step.partition % PARTITIONS if step.partition >= 0 else -1
    if step.key and partition == partition_for(step.key, PARTITIONS):
        partition = -1
    return Message(step.topic, step.key, step.value, step.headers, partition)


def _on_the_clock(capture: Capture) -> Iterator[Step]:
    # The virtual clock cannot go back, so an older capture keeps only its gaps.
    first = next((time for time, _ in capture.timeline if time is not None), 0)
    clock = min(first, ORIGIN_SECONDS * 1000)
    for time, step in capture.timeline:
        if time is not None and time - clock >= _CLOCK_STEP_MS:
            yield Wait(min(time - clock, _LONGEST_WAIT_MS) / 1000)
            clock = time
        yield _to_send(step)


def _without_gaps(capture: Capture) -> Iterator[Step]:
    """A long gap only matters to waiting cities: it becomes a drain, which is free if there are none."""
    last_city = None
    for time, step in capture.timeline:
        if time is not None and last_city is not None and time - last_city >= _RETRY_BUDGET_MS:
            yield Drain()
            last_city = None
        if isinstance(step, Message) and step.topic == SOURCE_TOPIC["city"]:
            last_city = time
        yield _to_send(step)


def _in_bursts(capture: Capture) -> Iterator[Step]:
    steps = (_to_send(step) for _, step in capture.timeline)
    for are_messages, run in groupby(steps, lambda step: isinstance(step, Message)):
        if are_messages:
            yield Burst(tuple(step for step in run if isinstance(step, Message)))
        else:
            yield from run
