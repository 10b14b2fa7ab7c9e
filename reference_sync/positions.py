"""How far each of Talent's partitions is stored, and going back when the database has lost some of that.

A batch stores its positions with its data, and the commit of its offsets is then signed with them. So a signed
position that is ahead of the database shows a loss: a backup was restored, or a lagging standby promoted.
An unsigned offset is an operator's, and is obeyed.

Offsets alone do not always rise: an operator moves them, or a topic is made again. Each such jump begins a new
lap, so that (lap, offset) only rises, whichever instance writes last.
"""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from reference_sync.model import OffsetGap, Place, Position, Raw
from reference_sync.ports import StoreDown, Transaction

_NOTHING = Position(0, 0)


def is_behind(stored: Position | None, signed: Position) -> bool:
    return stored is None or (stored.lap, stored.offset) < (signed.lap, signed.offset)


def advance(
    transaction: Transaction, messages: Sequence[Raw], signed: Mapping[Place, Position]
) -> dict[Place, Position]:
    """Stores the positions after these messages. Raises StoreDown if that would hide a loss."""
    firsts = {raw.place: raw.offset or 0 for raw in reversed(messages)}
    moved, jumped = {}, set()
    for place, end in {raw.place: (raw.offset or 0) + 1 for raw in messages}.items():
        before = signed.get(place)
        if before is not None and before.offset <= firsts[place]:
            moved[place] = replace(before, offset=end)
        else:
            moved[place] = Position((before or _NOTHING).lap + 1, end, firsts[place])
            jumped.add(place)
    stored = transaction.advance(moved)
    if any(place in signed and is_behind(stored.get(place), signed[place]) for place in moved):
        raise StoreDown("the database lacks messages that it had committed")
    # A lap's number is taken by an earlier one, or by an instance that woke up after losing the partition.
    renumbered = {
        place: replace(moved[place], lap=found.lap + 1)
        for place, found in stored.items()
        if found.lap > moved[place].lap or (found.lap == moved[place].lap and place in jumped)
    }
    if renumbered:
        transaction.advance(renumbered)
    return moved | renumbered


def first_lost(stored: Position | None, signed: Position) -> int:
    """The offset to go back to. When in doubt it is an early one: R2 and R4 skip what is read twice."""
    laps_lost = signed.lap - (stored or _NOTHING).lap
    if laps_lost > 1:
        return 0
    if stored is None:
        return signed.lap_start
    return min(stored.offset, signed.lap_start) if laps_lost else stored.offset


def never_read(gap: OffsetGap, stored: Position | None) -> range:
    """The group forgets its offsets after a week without members, but the database does not."""
    known = [offset for offset in (gap.start, stored.offset if stored else None) if offset is not None]
    return range(max(known, default=gap.end), gap.end)
