"""Spread traffic over time, and strike the sync with seeded random faults while it is busy."""

from collections.abc import Iterator, Mapping, Sequence
from random import Random
from typing import get_args

from scenarios.script import Burst, Wait
from simulator.core.actions import FAULTS, HEALED_BY, Action, Fault, FaultName, Point
from simulator.core.messages import Message

_ENDED_BY: dict[FaultName, FaultName] = HEALED_BY | {"add-instance": "remove-instance"}
RANDOM_FAULTS = [name for name in FAULTS if name not in ("remove-instance", "compact")]

_SLICE_SECONDS = 0.1
_MOST_SLICES = 1000
_SURGE_SHARE = 0.8
# A real process is hit wherever it is, so the fault follows a surge by less than the time it takes to apply.
_AIM_SECONDS = (0.0, 0.08)
# On `virtual` work takes no time, so the end of a surge is held back for the fault to meet.
_HELD_BACK = 10

Items = Sequence[Message | Action]


def paced(items: Items, seconds: float) -> list[Message | Action | Wait]:
    slices = max(1, min(round(seconds / _SLICE_SECONDS), len(items), _MOST_SLICES))
    pause = [Wait(round(seconds / slices, 3))] if seconds else []
    return [step for part in _split(items, slices) for step in (*part, *pause)]


def episodes(
    items: Items, seconds: float, counts: Mapping[FaultName, int], instances: int, random: Random
) -> Iterator[Burst]:
    """A burst for each fault: a surge of messages, the fault, more traffic, and the fault's end.

    The barrier after each shows what that fault lost, before a later change of the record can hide it.
    """
    names = [name for name in RANDOM_FAULTS for _ in range(counts.get(name, 0))]
    random.shuffle(names)
    for name, part in zip(names, _split(items, len(names)), strict=True):
        surge = part[: round(len(part) * _SURGE_SHARE)]
        # An operator's command takes long enough for the sync to finish the surge, so it comes later.
        rest = [item for item in surge if isinstance(item, Action)] + list(part[len(surge) :])
        messages = [item for item in surge if isinstance(item, Message)]
        instance = random.randrange(instances)
        yield Burst(
            (
                *messages[:-_HELD_BACK],
                Wait(round(random.uniform(*_AIM_SECONDS), 3)),
                *messages[-_HELD_BACK:],
                Fault(name, instance, random.choice(get_args(Point))),
                *paced(rest, seconds / len(names)),
                *([Fault(_ENDED_BY[name], instance)] if name in _ENDED_BY else []),
            )
        )


def _split(items: Items, parts: int) -> list[Items]:
    return [items[len(items) * part // parts : len(items) * (part + 1) // parts] for part in range(parts)]
