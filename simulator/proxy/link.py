"""A network link that can be made slow or dead: a TCP proxy between two ports on loopback."""

import socket
import time
from contextlib import suppress
from threading import Event, Lock, Thread

from simulator.stacks.processes import LOOPBACK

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
    def __init__(self, port: int, server_port: int) -> None:
        self.port, self._server_port = port, server_port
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

    def close(self) -> None:
        self._closed = True
        socket.create_connection((LOOPBACK, self.port)).close()  # ends the wait for a client
        self._acceptor.join()
        self._listener.close()
        self.lead_to(self._server_port)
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
                answers = Thread(target=self._carry, args=(server, client, self._down), daemon=True)
                answers.start()
                self._carry(client, server, self._up)
                answers.join()
            finally:
                with self._lock:
                    self._sockets -= {client, server}

    def _carry(self, source: socket.socket, sink: socket.socket, lane: _Lane) -> None:
        try:
            while data := source.recv(_CHUNK_BYTES):
                while data:
                    rate = self.rate
                    size = rate // _TURNS_A_SECOND + 1 if rate else len(data)
                    piece, data = data[:size], data[size:]
                    if rate:
                        lane.occupy(len(piece) / rate)
                    self._passable.wait()
                    sink.sendall(piece)
            self._passable.wait()
            sink.shutdown(socket.SHUT_WR)
        except OSError:
            self._passable.wait()
            _break(source, sink)


def _break(*ends: socket.socket) -> None:
    for end in ends:
        with suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)
