"""One connection's protocol, read without any IO."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

PointKind = Literal["commit", "statement", "produce", "end", "offsets", "fetch"]


class WirePoint(NamedTuple):
    kind: PointKind
    name: str
    errors: tuple[str, ...]  # that the server could refuse it with
    sql: str = ""  # of a statement, without its values
    repeat: int = 1  # its name says this too, as in "2nd commit of outbox"

    @property
    def saves(self) -> bool:
        """If not, a crash here leaves what one at the next point does, and only a refusal can show more."""
        return self.kind not in ("statement", "fetch")

    def numbered(self, repeat: int) -> "WirePoint":
        ending = {1: "st", 2: "nd", 3: "rd"}.get(repeat % 10 * (repeat // 10 % 10 != 1), "th")
        return self._replace(name=f"{repeat}{ending} {self.name}", repeat=repeat) if repeat > 1 else self


@dataclass(eq=False, slots=True)
class Request:
    data: bytes
    points: tuple[WirePoint, ...] = ()
    sure: bool = True  # if not, only its answer shows whether it writes, and it may be a timer's empty poll
    worked: bool | None = None  # once it is answered
    empty: bool = False  # it did not work only because it found nothing to write
    # Of a commit: queries of the tables that it writes and did not read.
    for_others: frozenset[str] = frozenset()


class Frames:
    """Cuts a stream into frames, until it meets bytes that are none."""

    def __init__(self, size_of: Callable[[bytearray], int | None]) -> None:
        """`size_of` gives that of the first frame: 0 if it needs more bytes to tell, None if it is no frame."""
        self._size_of, self._buffer = size_of, bytearray()
        self.lost = False

    def cut(self, data: bytes) -> Iterator[tuple[bytes, bool]]:
        """Each piece, and whether it is a frame. No data means the end of the stream."""
        buffer = self._buffer
        buffer += data
        while buffer:
            size = None if self.lost or not data else self._size_of(buffer)
            if size is None:
                self.lost, size = True, len(buffer)
            elif not 0 < size <= len(buffer):
                return
            piece = bytes(buffer[:size])
            del buffer[:size]
            yield piece, not self.lost


class Reader:
    """Reads nothing. One thread gives a reader the client's bytes, and another the server's."""

    nudge = b""  # makes the server answer what it has got so far
    ended = False  # it has told the client that the connection is over

    def __init__(self, answered: Callable[[Request], None] = lambda _: None) -> None:
        """`answered` hears of each request that has points."""
        self._answered = answered
        self.unread = ""  # what it could not read, though that may have held a point

    def requests(self, data: bytes) -> Iterator[Request]:
        """Each is read only once the one before was taken, since refusing that one changes what follows."""
        yield Request(data)

    def answers(self, data: bytes) -> bytes:
        """What the client is to get."""
        return data

    def refuse(self, request: Request, error: str) -> bytes:
        """What to send instead of the latest request, so that its work is not done and that error comes."""
        raise NotImplementedError

    def _settle(self, request: Request, worked: bool) -> None:
        if request.points and request.worked is None:
            request.worked = worked
            self._answered(request)
