"""Spread traffic over time, and strike the sync with seeded random faults while it is busy."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from random import Random
from typing import NamedTuple, get_args

from scenarios.script import Burst, Wait
from simulator.core.actions import Action, Fault, FaultSpec, Point
from simulator.core.messages import Message
from simulator.faults.kinds import FAULTS, HEALED_BY, FaultName

_ENDED_BY: dict[FaultName, FaultName] = HEALED_BY | {"add-instance": "remove-instance"}
RANDOM_FAULTS: list[FaultName] = [
    name
    for name, kind in FAULTS.items()
    if not kind.wire and kind.hits != "build" and name not in ("remove-instance", "compact")
]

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


class Chaos(NamedTuple):
    spec: FaultSpec
    optional: bool


def episodes(
    items: Items, seconds: float, faults: Sequence[Chaos], overlap: int, instances: int, random: Random
) -> Iterator[Burst]:
    """A burst for each `overlap` faults: a surge of messages, the faults amid more traffic, and their ends.

    The barrier after each shows what its faults lost, before a later change of the record can hide it.
    """
    drawn = sorted(faults, key=lambda fault: fault.spec.name)
    random.shuffle(drawn)
    groups = [drawn[first : first + overlap] for first in range(0, len(drawn), overlap)]
    for group, part in zip(groups, _split(items, len(groups)), strict=True):
        surge = part[: round(len(part) * _SURGE_SHARE)]
        # An operator's command takes long enough for the sync to finish the surge, so it comes later.
        rest = [item for item in surge if isinstance(item, Action)] + list(part[len(surge) :])
        messages = [item for item in surge if isinstance(item, Message)]
        hit = [random.randrange(instances) for _ in group]
        aim = Wait(round(random.uniform(*_AIM_SECONDS), 3))
        timed = [
            (Fault(spec.name, instance, random.choice(get_args(Point)), spec.rate, optional), spec.seconds)
            for (spec, optional), instance in zip(group, hit, strict=True)
        ]
        struck = _staggered(timed, rest, seconds / len(groups))
        yield Burst((*messages[:-_HELD_BACK], aim, *messages[-_HELD_BACK:], *struck))


def _staggered(
    faults: Sequence[tuple[Fault, float | None]], items: Items, seconds: float
) -> Iterator[Message | Action | Fault | Wait]:
    """The faults begin one after another. Each lasts its own time, if it has one, or else to the end."""
    begins = [(seconds * place / len(faults), fault) for place, (fault, _) in enumerate(faults)]
    ends = [
        (
            at + lasts if lasts else seconds,
            Fault(_ENDED_BY[fault.name], fault.instance, optional=fault.optional),
        )
        for (at, fault), (_, lasts) in zip(begins, faults, strict=True)
        if fault.name in _ENDED_BY
    ]
    gaps = list(pairwise(sorted({seconds, *(at for at, _ in begins + ends)}))) or [(0, 0)]
    for (since, until), part in zip(gaps, _split(items, len(gaps)), strict=True):
        yield from (fault for at, fault in begins if at == since)
        yield from paced(part, until - since)
        yield from (cure for at, cure in ends if at == until)


def _split(items: Items, parts: int) -> list[Items]:
    return [items[len(items) * part // parts : len(items) * (part + 1) // parts] for part in range(parts)]
