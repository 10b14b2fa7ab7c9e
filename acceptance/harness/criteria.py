"""The nine acceptance criteria."""

from collections.abc import Iterable
from typing import NamedTuple

from simulator.core.errors import UserError


class Criterion(NamedTuple):
    title: str
    rules: tuple[str, ...]


CRITERIA = {
    "AC1": Criterion("An event creates or overwrites its record", ("R3", "R8", "R10")),
    "AC2": Criterion("An older event rolls nothing back", ("R4",)),
    "AC3": Criterion("A repeated message changes nothing", ("R2",)),
    "AC4": Criterion("A city waits for its country", ("R5",)),
    "AC5": Criterion("A city derives its region", ("R9",)),
    "AC6": Criterion("An event restores an archived record", ("R8", "R12")),
    "AC7": Criterion("A conflict becomes a dead letter", ("R6", "R7")),
    "AC8": Criterion("Reconciliation names deleted records", ("R13",)),
    "AC9": Criterion("A downstream needs only pin.handbook.*", ("R8", "R10")),
}


def choose_criteria(names: Iterable[str]) -> list[str]:
    """Read `AC2`, `ac2`, `2` or `AC2,AC5`; no names at all choose every criterion."""
    chosen = set()
    for word in " ".join(names).replace(",", " ").split():
        criterion = "AC" + word.upper().removeprefix("AC").removeprefix("-")
        if criterion not in CRITERIA:
            raise UserError(f"{word!r} is not a criterion: choose from AC1 to AC9")
        chosen.add(criterion)
    return sorted(chosen or CRITERIA)
