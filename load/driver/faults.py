"""Faults at set times of a run, as in `freeze at 10s for 5s`."""

import re
from collections.abc import Iterable
from typing import get_args

from simulator.core.actions import HEALED_BY, Fault, FaultName
from simulator.core.durations import duration_seconds
from simulator.core.errors import UserError

# Compaction would remove outgoing events before they are judged, and healing is what `for` does.
FAULT_NAMES: tuple[FaultName, ...] = tuple(
    name for name in get_args(FaultName) if name != "compact" and name not in HEALED_BY.values()
)
_SPELLING = re.compile(r"(?P<name>\S+) at (?P<at>.+?)(?: for (?P<seconds>.+))?")

TimedFault = tuple[float, Fault]


def read_faults(texts: Iterable[str], duration: float) -> list[TimedFault]:
    """In order of time, each lasting fault with the one that ends it."""
    timed = []
    for text in texts:
        try:
            timed += _read(text, duration)
        except ValueError as error:
            raise UserError(f"--fault {text!r}: {error}") from None
    return sorted(timed, key=lambda fault: fault[0])


def _read(text: str, duration: float) -> list[TimedFault]:
    parts = _SPELLING.fullmatch(" ".join(text.lower().split()))
    if not parts:
        raise ValueError("write it like 'freeze at 10s for 5s' or 'crash at 10s'")
    name = next((name for name in FAULT_NAMES if name == parts["name"]), None)
    if name is None:
        raise ValueError(f"the faults are {', '.join(FAULT_NAMES)}")
    at = duration_seconds(parts["at"])
    if (name in HEALED_BY) != bool(parts["seconds"]):
        raise ValueError(
            f"say how long {name} lasts, as in 'for 5s'" if name in HEALED_BY else "leave out 'for'"
        )
    timed = [(at, Fault(name))]
    if name in HEALED_BY:
        timed.append((at + duration_seconds(parts["seconds"]), Fault(HEALED_BY[name])))
    if timed[-1][0] > duration:
        raise ValueError(f"it must be over within the run's {duration:g}s")
    return timed
