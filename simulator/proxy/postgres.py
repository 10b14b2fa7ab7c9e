"""PostgreSQL's protocol: the commit of each transaction that wrote, and each statement on a table.

A transaction can commit at four requests, which is where drivers differ:

    Execute of COMMIT   JDBC, and any driver that pipelines
    Query               a COMMIT, or statements outside a transaction
    Sync                after statements outside a transaction: autocommit, and the batches of pgx and Npgsql
    CopyDone            after a Query of COPY outside a transaction

To refuse one, an Execute of a portal that does not exist takes its place. The server then fails the transaction
and skips the rest of the pipeline by itself, and only the words of its error are replaced.
"""

from collections import Counter, deque
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from threading import Lock

from simulator.faults.errors import ERRORS, errors_of
from simulator.proxy.reader import Frames, Reader, Request, WirePoint
from simulator.proxy.sql import Statement, statements_in

_ERRORS = errors_of("postgres")
_LONGEST_GREETING, _LONGEST_FRAME = 10_000, 1 << 30
_ASKS_FOR_ENCRYPTION = (80877103, 80877104)
_FROM_CLIENT, _FROM_SERVER = b"BCDEFHPQSXcdfp", b"123ACDEGHIKNRSTVWZcdnstv"
_MARK = b"synclab-refusal\0"


def frame(kind: bytes, body: bytes = b"") -> bytes:
    return kind + (len(body) + 4).to_bytes(4) + body


def _size(buffer: bytearray, kinds: bytes) -> int | None:
    size = int.from_bytes(buffer[1:5])
    if buffer[0] not in kinds or (len(buffer) >= 5 and not 4 <= size <= _LONGEST_FRAME):
        return None
    return 1 + size if len(buffer) >= 5 else 0


@dataclass(eq=False, slots=True)
class _Due:
    """A statement that awaits its answer, or else the end of a turn, which ReadyForQuery answers."""

    turn: bool = False
    request: Request | None = None  # that this answers
    writes: tuple[str, ...] = ()
    worked: bool | None = None
    commits: list["_Due"] = field(default_factory=list)  # the statements of its transaction that write
    hidden: bool = False  # of a turn: the proxy's own follows, and stands for both


class PostgresReader(Reader):
    nudge = frame(b"H")

    def __init__(self, answered: Callable[[Request], None], functions: Collection[str] = ()) -> None:
        """`functions` are those of the sync's own that may write."""
        super().__init__(answered)
        self._functions = functions
        self._lock = Lock()
        self._up, self._down = Frames(self._request_size), Frames(self._answer_size)
        self._greeted = self._negotiating = False
        self._prepared: dict[str, tuple[Statement, ...]] = {}
        self._portals: dict[str, tuple[Statement, ...]] = {}
        self._due: deque[_Due] = deque()
        self._in_block = self._copying = self._failed = False
        self._copy_turn: _Due | None = None
        self._writes: list[_Due] = []  # of the open transaction
        self._names: Counter[str] = Counter()  # likewise
        self._error = ""  # of the refusal that is under way
        self._rolls_back = self._hiding = False

    def _request_size(self, buffer: bytearray) -> int | None:
        if self._greeted:
            return _size(buffer, _FROM_CLIENT)
        size = int.from_bytes(buffer[:4])
        return 0 if len(buffer) < 4 else size if 8 <= size <= _LONGEST_GREETING else None

    def _answer_size(self, buffer: bytearray) -> int | None:
        if not self._negotiating:
            return _size(buffer, _FROM_SERVER)
        self._negotiating, self._up.lost = False, buffer[0] != ord("N")
        return None if self._up.lost else 1

    def requests(self, data: bytes) -> Iterator[Request]:
        for piece, readable in self._up.cut(data):
            request = Request(piece)
            with self._lock:
                if self._error and ERRORS[self._error].fatal:
                    return
                if readable:
                    self._read_request(request)
                elif data:
                    self.unread = "its traffic to PostgreSQL, which may be encrypted"
            yield request

    def _read_request(self, request: Request) -> None:
        kind = request.data[:1]
        if not self._greeted:
            self._negotiating = int.from_bytes(request.data[4:8]) in _ASKS_FOR_ENCRYPTION
            self._greeted = not self._negotiating
        elif kind in b"PBEQ":
            first, second, *_ = (
                part.decode(errors="replace") for part in [*request.data[5:].split(b"\0", 2)[:2], b""]
            )
            if kind == b"P":
                self._prepared[first] = statements_in(second)[:1]
            elif kind == b"B":
                self._portals[first] = self._prepared.get(second, ())
            elif kind == b"E":
                self._execute(next(iter(self._portals.get(first, ())), Statement("")), request)
            else:
                self._query(statements_in(first), request)
        elif kind in b"SF" and not self._copying:  # the server ignores a Sync within COPY
            self._end_turn(request)
        elif kind in b"cf":
            self._copying, turn, self._copy_turn = False, self._copy_turn, None
            if turn and not self._in_block:
                self._commit(turn, request)

    def _query(self, statements: tuple[Statement, ...], request: Request) -> None:
        for statement in statements:
            self._execute(statement, request)
        if self._copying:
            self._due.append(turn := _Due(turn=True))
            self._copy_turn = turn
        else:
            self._end_turn(request)

    def _execute(self, statement: Statement, request: Request) -> None:
        if statement.does == "prepare":
            self._prepared[statement.name], statement = statements_in(statement.text), Statement("")
        elif statement.does == "execute":
            statement = next(iter(self._prepared.get(statement.name, ())), Statement(""))
        calls = [f"{name}()" for name in sorted(statement.calls) if name in self._functions]
        self._due.append(due := _Due(writes=(*statement.writes, *calls)))
        self._copying = statement.does == "copy"
        self._writes += [due] if due.writes else []
        if statement.does == "begin":
            self._in_block = True
        elif statement.does in ("commit", "rollback"):
            self._in_block = False
            self._writes *= statement.does == "commit"
            self._commit(due, request)
        elif (name := statement.name or (calls and f"call {calls[0]}")) and not request.points:
            self._names[name] += 1
            request.points = (
                WirePoint("statement", name, _ERRORS, statement.text).numbered(self._names[name]),
            )
            due.request = request

    def _end_turn(self, request: Request) -> None:
        self._due.append(turn := _Due(turn=True))
        if self._rolls_back:
            request.data += self._roll_back()
        elif not self._in_block:
            self._commit(turn, request)

    def _commit(self, due: _Due, request: Request) -> None:
        writes, own, self._writes, self._names = self._writes, self._names, [], Counter()
        if any(each.worked is not False for each in writes):
            tables = sorted({table for each in writes for table in each.writes})
            request.points = (WirePoint("commit", f"commit of {' + '.join(tables)}", _ERRORS),)
            request.for_others = frozenset(f"select from {table}" for table in tables).difference(own)
            request.sure = any(each.worked for each in writes)
            for each in self._due:
                each.request = None if each.request is request else each.request
            due.request, due.commits = request, writes

    def refuse(self, request: Request, error: str) -> bytes:
        kind, failing = request.data[:1], frame(b"E", _MARK + bytes(4))
        with self._lock:
            self._error, self._copying, self._copy_turn = error, False, None
            # A statement that fails leaves its transaction open, and a commit that fails does not.
            self._rolls_back = request.points[0].kind == "commit" and kind in b"EQ"
            if kind == b"c":
                return frame(b"f", _MARK)
            if kind == b"E":
                return failing
            return failing + frame(b"S") + (self._roll_back() if self._rolls_back else b"")

    def _roll_back(self) -> bytes:
        self._rolls_back, self._in_block, self._due[-1].hidden = False, False, True
        self._due.append(_Due(turn=True))
        return frame(b"Q", b"ROLLBACK\0")

    def answers(self, data: bytes) -> bytes:
        with self._lock:
            pieces = self._down.cut(data)
            return b"".join(self._read_answer(piece) if readable else piece for piece, readable in pieces)

    def _read_answer(self, answer: bytes) -> bytes:
        kind, due = answer[:1], self._due
        if self.ended:
            return b""
        if kind == b"Z":
            self._hiding = self._ready(idle=answer[5:] == b"I")
        elif kind == b"E":
            self._failed = True
            if self._error and (_MARK[:-1] in answer or ERRORS[self._error].fatal):
                return self._error_answer()
        elif kind in b"CIs" and due and not due[0].turn:
            done, tag = due.popleft(), answer[5:-1]
            self._finish(done, tag != b"ROLLBACK" and not (done.writes and tag.endswith(b" 0")))
        return b"" if self._hiding else answer

    def _ready(self, *, idle: bool) -> bool:
        """Ends a turn. True if the client is not to know of it."""
        hidden = False
        while self._due:
            done = self._due.popleft()
            self._finish(done, done.turn and not self._failed)
            if done.turn:
                hidden = done.hidden
                break
        self._failed = False
        if not self._due:  # a failure may have kept a BEGIN or a COPY from happening
            self._in_block, self._copying, self._copy_turn = not idle, False, None
            if idle:
                self._writes, self._names = [], Counter()
        return hidden

    def _finish(self, due: _Due, worked: bool) -> None:
        due.worked = worked
        if due.request:
            due.request.empty = worked and bool(due.commits) and not any(it.worked for it in due.commits)
            self._settle(due.request, worked and not due.request.empty)

    def _error_answer(self) -> bytes:
        code, error = self._error, ERRORS[self._error]
        self.ended, self._error = error.fatal, code * error.fatal
        severity = "FATAL" if error.fatal else "ERROR"
        return frame(b"E", f"S{severity}\0V{severity}\0C{code}\0M{error.words}\0\0".encode())
