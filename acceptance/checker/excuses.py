"""What a sync's own † choice on a record explains, of the things that a scenario then expects in vain."""

from collections.abc import Iterable
from typing import NamedTuple

from acceptance.checker.catalogue import Changes
from acceptance.checker.inference.near_matches import is_rounding
from simulator.core.envelope import ticks_of
from simulator.core.findings import Difference
from simulator.core.handbooks import Kind

_CHECKPOINT = ("checkpoint", "LastEventId")
_FIELDS: dict[Changes, tuple[str, ...]] = {
    "time": ("LastEventAt",),
    "events": ("published",),
    "checkpoint": _CHECKPOINT,
    "letter": ("outcome", "dead letter"),
    "rejection": ("outcome", "dead letter", *_CHECKPOINT),
}


class Choice(NamedTuple):
    moment: int
    changes: Changes
    shown: tuple[Difference, ...]


Choices = dict[tuple[Kind, str], list[Choice]]


def explained(wrong: Difference, choices: Iterable[Choice], kind: Kind, last_sent: int) -> bool:
    """`last_sent` is the moment of the message whose outcome is expected."""
    return any(_explains(choice, wrong, kind, last_sent) for choice in choices)


def _explains(choice: Choice, wrong: Difference, kind: Kind, last_sent: int) -> bool:
    match choice.changes:
        case "anything":
            return True
        case "same fields":
            return any(each.field == wrong.field for each in choice.shown)
        case "value":
            # Whether a region is published goes by its name as the sync keeps it.
            renames = kind == "region" and wrong.field in ("published", "outcome")
            return renames or wrong in choice.shown
        case "last digits":
            sent, kept = (ticks_of(each.strip('"')) for each in (wrong.expected, wrong.found))
            return wrong.field == "LastEventAt" and kept is not None and is_rounding(sent, kept)
    return wrong.field in _FIELDS[choice.changes] and (wrong.field != "outcome" or choice.moment >= last_sent)
