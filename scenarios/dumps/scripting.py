"""A capture as a script to run."""

from collections.abc import Iterator
from itertools import groupby

from msgspec.structs import replace

from scenarios.dumps.capture import Capture
from scenarios.script import Burst, Drain, Script, Step, Wait
from simulator.core.handbooks import PARTITIONS, SOURCE_TOPIC
from simulator.core.messages import Message, partition_for

# Each wait costs a barrier, so the clock may trail by this much. It is the first retry's delay.
_CLOCK_STEP_MS = 1000
# By then the retries of R5 have run out.
_RETRY_BUDGET_MS = 40_000
# Nothing lasts longer, and so one wild timestamp cannot carry the clock off.
_LONGEST_WAIT_MS = 10 * 365 * 86_400_000

_Timeline = list[tuple[int | None, Step]]


def capture_script(capture: Capture, *, seed: int = 0, burst: bool = False, virtual: bool = True) -> Script:
    """The prelude of the captured state, then the timeline.

    Only `virtual` follows the timestamps. A real broker would delete messages that old.
    """
    # The virtual clock starts at the first message's timestamp.
    start = next((time for time, _ in capture.timeline if time is not None), None) if virtual else None
    timeline = [(time, _to_send(step, time if virtual else None)) for time, step in capture.timeline]
    steps = _in_bursts(timeline) if burst else _on_the_clock(timeline) if virtual else _without_gaps(timeline)
    script = Script(capture.name, (*(_to_send(step, start) for step in capture.prelude), *steps), seed)
    return replace(script, verbatim=tuple(script.messages))


def _to_send(step: Step, timestamp: int | None) -> Step:
    """A rig may have fewer partitions than production; what shared one there still shares one."""
    if isinstance(step, Burst):
        return Burst(
            tuple(sent for part in step.steps if isinstance(sent := _to_send(part, timestamp), Message))
        )
    if not isinstance(step, Message):
        return step
    partition = step.partition % PARTITIONS if step.partition >= 0 else -1
    if step.key and partition == partition_for(step.key, PARTITIONS):
        partition = -1
    return Message(step.topic, step.key, step.value, step.headers, partition, timestamp=timestamp)


def _on_the_clock(timeline: _Timeline) -> Iterator[Step]:
    clock = None
    for time, step in timeline:
        if clock is None:
            clock = time
        elif time is not None and time - clock >= _CLOCK_STEP_MS:
            yield Wait(min(time - clock, _LONGEST_WAIT_MS) / 1000)
            clock = time
        yield step


def _without_gaps(timeline: _Timeline) -> Iterator[Step]:
    """A long gap only matters to waiting cities: it becomes a drain, which is free if there are none."""
    last_city = None
    for time, step in timeline:
        if time is not None and last_city is not None and time - last_city >= _RETRY_BUDGET_MS:
            yield Drain()
            last_city = None
        if isinstance(step, Message) and step.topic == SOURCE_TOPIC["city"]:
            last_city = time
        yield step


def _in_bursts(timeline: _Timeline) -> Iterator[Step]:
    for are_messages, run in groupby((step for _, step in timeline), lambda step: isinstance(step, Message)):
        if are_messages:
            yield Burst(tuple(step for step in run if isinstance(step, Message)))
        else:
            yield from run
