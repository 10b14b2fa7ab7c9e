"""How much to take at once: batches are bounded in bytes, and follow what the servers and links can do.

Every step has a time limit. A batch of a fixed size that overruns it would be tried again for ever.
"""

from collections.abc import Iterable, Sequence
from typing import Protocol, Self, TypeVar

from reference_sync.ports import Clock, Outage, Refused

FIRST_BYTES, MOST_BYTES = 64_000, 4_000_000
_GROWTH, _CUT = 4, 8
_FAILURES_TO_BLAME = 3


class Sized(Protocol):
    @property
    def size(self) -> int: ...


Row = TypeVar("Row", bound=Sized)


def take(rows: Iterable[Row], limit: int, size: int) -> list[Row]:
    """Up to `limit` rows, ending with the one that reaches `size` bytes."""
    taken = []
    for row in rows:
        taken.append(row)
        size -= row.size
        if size <= 0 or len(taken) == limit:
            break
    return taken


class Pace:
    def __init__(self, clock: Clock, seconds: float) -> None:
        """`seconds` is how long a batch should take."""
        self._clock, self._seconds = clock, seconds
        self.size, self._failures = FIRST_BYTES, 0

    def timing(self, rows: Sequence[Sized]) -> Self:
        """A context for the work on a batch. `rows` may be filled meanwhile."""
        self._rows = rows
        return self

    def __enter__(self) -> None:
        self._began = self._clock()

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        took, size = self._clock() - self._began, sum([row.size for row in self._rows])
        if error is None:
            self._failures = 0 if size else self._failures
            proven = min(int(size * self._seconds / max(took, self._seconds / _GROWTH)), MOST_BYTES)
            # Slowness alone leaves a floor: on a distant server, a smaller batch would be no quicker.
            self.size = max(proven, self.size if took <= self._seconds else min(self.size, FIRST_BYTES))
        elif isinstance(error, Outage) and not isinstance(error, Refused):
            # A quick failure is most often a cut connection, which says nothing of the batch unless it recurs.
            self._failures += bool(size)
            if took >= self._seconds or self._failures >= _FAILURES_TO_BLAME:
                self.size = max(1, min(self.size, size or self.size) // _CUT)
