"""Faults at set times of a run, as in `freeze at 10s for 5s`."""

from collections.abc import Iterable

from simulator.core.actions import Fault, read_fault
from simulator.core.errors import UserError
from simulator.faults.kinds import HEALED_BY, HEALS, kind_of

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


def seconds_in_force(faults: Iterable[TimedFault]) -> float:
    """Of the lasting ones, added up."""
    return sum(at * ((fault.name in HEALS) - (fault.name in HEALED_BY)) for at, fault in faults)


def _read(text: str, duration: float) -> list[TimedFault]:
    name, rate, at, seconds = read_fault(text)
    # Compaction would remove outgoing events before they are judged, and healing is what `for` does.
    if at is None or name in ("compact", *HEALED_BY.values()):
        raise ValueError("write it like 'freeze at 10s for 5s' or 'crash at 10s', with no cure or `compact`")
    if kind_of(name).wire:
        raise ValueError(f"{name} is for scenarios, which aim it at a point")
    if kind_of(name).hits == "build":
        raise ValueError(f"{name} is for scenarios, which can have an old build")
    timed = [(at, Fault(name, rate=rate))]
    if name in HEALED_BY:
        if seconds is None:
            raise ValueError(f"say how long {name} lasts, as in 'for 5s'")
        timed.append((at + seconds, Fault(HEALED_BY[name])))
    if timed[-1][0] > duration:
        raise ValueError(f"it must be over within the run's {duration:g}s")
    return timed
