"""A network link that can be made slow or dead: a TCP proxy between two ports on loopback."""

import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Event, Lock, Thread

from simulator.core.machine import LOOPBACK
from simulator.proxy.reader import Reader, Request

_CHUNK_BYTES = 1 << 16
_TURNS_A_SECOND = 50  # on a slow link, so that a large transfer does not starve a heartbeat


class _Lane:
    """One direction, which all connections share."""

    def __init__(self) -> None:
        self._lock, self._free_at = Lock(), 0.0

    def occupy(self, seconds: float) -> None:
        with self._lock:
            now = time.monotonic()
            # A sleep ends a little late, which must not count as an idle link.
            self._free_at = max(now - 1 / _TURNS_A_SECOND, self._free_at) + seconds
            delay = self._free_at - now
        time.sleep(max(0, delay))


class Link:
    def __init__(
        self,
        port: int,
        server_port: int,
        reader: Callable[[], Reader] = Reader,
        meet: Callable[["Connection", Request], None] = lambda connection, it: connection.send(it.data),
    ) -> None:
        """`reader` gives one for each connection. `meet` deals with each request that has points."""
        self.port, self._server_port = port, server_port
        self._reader, self._meet = reader, meet
        self.rate: int | None = None  # bytes a second, each way
        self._passable = Event()
        self._passable.set()
        self._up, self._down = _Lane(), _Lane()
        self._lock = Lock()
        self._sockets: set[socket.socket] = set()
        self._closed = False
        self._listener = socket.create_server((LOOPBACK, port))
        self._acceptor = Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def black_hole(self, on: bool) -> None:
        """Nothing passes, not even the end of a connection. What was held arrives afterwards, as TCP resends it."""
        if on:
            self._passable.clear()
        else:
            self._passable.set()

    def lead_to(self, server_port: int) -> None:
        """As when an address moves to another machine: the connections to the old one break."""
        with self._lock:
            self._server_port = server_port
            _break(*self._sockets)

    def cut(self) -> None:
        """Breaks every connection. What a black hole held is lost."""
        self.lead_to(self._server_port)

    def close(self) -> None:
        self._closed = True
        socket.create_connection((LOOPBACK, self.port)).close()  # ends the wait for a client
        self._acceptor.join()
        self._listener.close()
        self.cut()
        self._passable.set()

    def _accept(self) -> None:
        while not self._closed:
            with suppress(ConnectionError):
                Thread(target=self._serve, args=(self._listener.accept()[0],), daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        self._passable.wait()
        with client, socket.socket() as server, suppress(OSError):
            try:
                with self._lock:
                    if self._closed:
                        return
                    server.connect((LOOPBACK, self._server_port))
                    self._sockets |= {client, server}
                for end in (client, server):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                connection = Connection(self, client, server, self._reader())
                answers = Thread(target=self._carry, args=(server, client, connection.answer), daemon=True)
                answers.start()
                self._carry(client, server, lambda data: self._pass_requests(connection, data))
                answers.join()
            finally:
                with self._lock:
                    self._sockets -= {client, server}

    def _pass_requests(self, connection: "Connection", data: bytes) -> None:
        plain: list[bytes] = []
        for request in connection.reader.requests(data):
            if request.points:
                connection.send(b"".join(plain))
                plain.clear()
                self._meet(connection, request)
            else:
                plain.append(request.data)
        connection.send(b"".join(plain))

    def _carry(self, source: socket.socket, sink: socket.socket, pass_on: Callable[[bytes], None]) -> None:
        try:
            while data := source.recv(_CHUNK_BYTES):
                pass_on(data)
            pass_on(b"")
            self._passable.wait()
            sink.shutdown(socket.SHUT_WR)
        except OSError:
            self._passable.wait()
            _break(source, sink)

    def transmit(self, data: bytes, sink: socket.socket, *, up: bool) -> None:
        while data:
            rate = self.rate
            size = rate // _TURNS_A_SECOND + 1 if rate else len(data)
            piece, data = data[:size], data[size:]
            if rate:
                (self._up if up else self._down).occupy(len(piece) / rate)
            self._passable.wait()
            sink.sendall(piece)


class Connection:
    def __init__(self, link: Link, client: socket.socket, server: socket.socket, reader: Reader) -> None:
        self._link, self._client, self._server, self.reader = link, client, server, reader
        self._answering = Lock()
        self._withheld: list[bytes] | None = None
        self.over = False  # the server has closed it

    def send(self, data: bytes) -> None:
        self._link.transmit(data, self._server, up=True)

    def answer(self, data: bytes) -> None:
        with self._answering:
            self.over, answers = not data, self.reader.answers(data)
            if self._withheld is not None:
                self._withheld.append(answers)
            else:
                self._link.transmit(answers, self._client, up=False)
        if self.reader.ended:
            self.cut()

    @contextmanager
    def withholding_answers(self) -> Iterator[None]:
        with self._answering:
            withheld = self._withheld = []
        yield
        with self._answering:
            self._withheld = None
            self._link.transmit(b"".join(withheld), self._client, up=False)

    def cut(self) -> None:
        """Raises OSError, which ends the thread that carries it."""
        _break(self._client, self._server)
        raise ConnectionAbortedError


def _break(*ends: socket.socket) -> None:
    for end in ends:
        with suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)
