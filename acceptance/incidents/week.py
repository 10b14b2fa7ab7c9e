"""A simulated week of a faulty production, to practise on: `python -m acceptance.incidents.week week.jsonl`.

The sync has two bugs, `guards-on-broker-time` and `nulls-keep-old-values`, and dead letters have three causes.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path

from acceptance.mutants import find
from scenarios.dumps.saving import save_capture
from scenarios.runner import record
from scenarios.script import Script, Step, Wait
from simulator.core.errors import UserError
from simulator.core.handbooks import Kind
from simulator.core.history import History
from simulator.core.messages import Message
from simulator.core.ticks import ORIGIN_TICKS, TICKS_PER_SECOND
from simulator.talent import Size, Traffic, event, message_ids
from simulator.talent.encoding import uuids
from simulator.virtual import VirtualWorlds

_STEPS, _GAP_SECONDS = 2016, 300


def _ticks(step: int) -> int:
    return ORIGIN_TICKS + step * _GAP_SECONDS * TICKS_PER_SECOND


def _planted() -> Iterator[tuple[int, Kind, dict[str, object], int]]:
    """The step at which each is sent, its handbook and payload, and the step of its CreatedAt."""
    ids = map(uuids(0, "week"), count())
    finland, sweden, tornio, turkey, turkiye, kosovo = (next(ids) for _ in range(6))
    yield 1, "country", {"Id": finland, "Name": "Finland", "Alpha2": "FI"}, 1
    yield 2, "country", {"Id": sweden, "Name": "Sweden", "Alpha2": "SE"}, 2
    yield 3, "country", {"Id": turkey, "Name": "Turkey", "Alpha2": "TR"}, 3
    yield 300, "city", {"Id": tornio, "Name": "Tornio", "CountryId": finland}, 300
    yield 1200, "city", {"Id": tornio, "Name": "Tornio", "CountryId": sweden}, 290
    for step in range(600, 1800, 240):
        yield step, "country", {"Id": turkiye, "Name": "Türkiye", "Alpha2": "TR"}, step
    for number, name in enumerate(("Pristina", "Prizren", "Peja", "Gjakova") * 3):
        step = 900 + 70 * number
        yield step, "city", {"Id": uuids(0, name)(0), "Name": name, "CountryId": kosovo}, step
    for step in range(1500, 1580, 10):
        yield step, "city", {"Id": next(ids), "Name": "", "CountryId": finland}, step


def _steps() -> Iterator[Step]:
    planted, next_id, step = list(_planted()), message_ids(0, "week"), 0
    traffic = Traffic(0, "clean", size=Size(cities=600), clock=lambda: _ticks(step))
    for step in range(_STEPS):
        yield from traffic.take(1)
        yield from (
            event(kind, payload, next_id(), _ticks(at)) for sent, kind, payload, at in planted if sent == step
        )
        yield Wait(_GAP_SECONDS)


def topics_of(history: History) -> list[Message]:
    """What a dump of every topic would hold."""
    everything = (each for round_ in history.rounds for each in (*round_.done, *round_.seen.published))
    return [message for message in everything if isinstance(message, Message)]


def write_week(file: Path) -> int:
    """Returns how many messages the capture holds."""
    first, second = find("guards-on-broker-time").parts, find("nulls-keep-old-values").parts
    writer = type("Faulty", (first.writer,), {"rules_type": second.writer.rules_type})
    with VirtualWorlds(replace(first, writer=writer)).rig(seed=0) as rig:
        history = record(Script("week", tuple(_steps())), rig)
    return save_capture(topics_of(history), file, overwrite=False).total()


if __name__ == "__main__":
    try:
        if len(sys.argv) != 2 or sys.argv[1].startswith("-"):
            raise UserError("name the file to write, such as week.jsonl")
        print(f"Wrote {write_week(Path(sys.argv[1])):,} messages to {sys.argv[1]}")
    except UserError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
