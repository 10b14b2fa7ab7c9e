"""Kafka's protocol: each produce, end of a transaction, commit that moves an offset, and fetch of records.

A broker tells clients its address, so that is replaced with the link's. To refuse a request, a harmless one
takes its place and its number, which keeps the answers in order, and that one's answer is replaced. A fetch is
refused only in part: its records come, beside another partition's error.
"""

import socket
import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, fields, is_dataclass, replace
from datetime import timedelta
from io import BytesIO
from typing import Any, NamedTuple, get_args, get_type_hints

from kio.index import KioIndexError, load_request_schema, load_response_schema
from kio.schema.errors import ErrorCode
from kio.serial import entity_reader, entity_writer
from kio.serial.errors import SerialError

from simulator.core.handbooks import PARTITIONS
from simulator.faults.errors import errors_of
from simulator.proxy.reader import Frames, Reader, Request, WirePoint

PRODUCE, METADATA, OFFSET_COMMIT, FIND_COORDINATOR, JOIN_GROUP, HEARTBEAT, LEAVE_GROUP = (
    0,
    3,
    8,
    10,
    11,
    12,
    13,
)
FETCH, API_VERSIONS, END_TXN, TXN_OFFSET_COMMIT, DESCRIBE_CLUSTER, GROUP_HEARTBEAT = 1, 18, 26, 28, 60, 68
_WITH_POINTS = (PRODUCE, END_TXN, OFFSET_COMMIT, TXN_OFFSET_COMMIT)
_WITH_MEMBER = (JOIN_GROUP, HEARTBEAT, GROUP_HEARTBEAT)
_WITH_ADDRESS = (METADATA, FIND_COORDINATOR, DESCRIBE_CLUSTER)
_LONGEST_FRAME = 200_000_000
_UNREADABLE = (KioIndexError, SerialError, ValueError, OverflowError)
_LEAST_WITH_RECORDS = 100  # bytes of a fetch's answer, most of which are empty and need no reading
_LEAVING = -1  # as a member's epoch
Address = tuple[str, int]


class Member(NamedTuple):
    group: str
    id: str
    instance: str | None
    classic: bool


@dataclass
class Clients:
    """What the connections of one sync have shown, since one may learn what another uses."""

    prefix: str = ""
    topic_names: dict[Any, str] = field(default_factory=dict)  # by id
    offsets: dict[tuple[str, str, int], int] = field(default_factory=dict)
    members: set[Member] = field(default_factory=set)

    def name_of(self, topic: Any) -> str:
        name: str = (
            getattr(topic, "name", None)
            or getattr(topic, "topic", None)
            or self.topic_names.get(topic.topic_id, "an unknown topic")
        )
        return name.removeprefix(self.prefix)

    def leave_groups(self, broker: Address) -> None:
        """For each member, which then loses its partitions at once, and not at the end of its session."""
        members, self.members = self.members, set()
        with socket.create_connection(broker, timeout=30) as connection, connection.makefile("rb") as answers:
            for group, id, instance, classic in list(members):
                who = {"member_id": id, "group_instance_id": instance, "instance_id": instance}
                values = {
                    "group_id": group,
                    "members": [who],
                    "member_epoch": _LEAVING,
                    "topic_partitions": None,
                }
                key, version = (LEAVE_GROUP, 3) if classic else (GROUP_HEARTBEAT, 0)
                connection.sendall(write_frame(load_request_schema(key, version), 0, values | who))
                answers.read(int.from_bytes(answers.read(4)))


def _built(schema: Any, values: dict[str, Any]) -> Any:
    """Takes what that version has of the values, so that one set serves all versions."""
    given = {each.name: values[each.name] for each in fields(schema) if each.name in values}
    for name, value in given.items():
        if isinstance(value, list):
            given[name] = tuple(_built(get_args(get_type_hints(schema)[name])[0], it) for it in value)
    return schema(**given)


def write_frame(schema: Any, number: int, values: dict[str, Any]) -> bytes:
    head = {"request_api_key": schema.__api_key__, "request_api_version": schema.__version__}
    head |= {"correlation_id": number, "client_id": "synclab"}
    written = BytesIO()
    for part, given in ((schema.__header_schema__, head), (schema, values)):
        entity_writer(part)(written, _built(part, given))
    return written.tell().to_bytes(4) + written.getvalue()


def read_frame(schema: Any, frame: bytes) -> Any:
    _, size = entity_reader(schema.__header_schema__)(frame, 4)
    return entity_reader(schema)(frame, 4 + size)[0]


def _failed(part: Any) -> bool:
    if isinstance(part, tuple):
        return any(map(_failed, part))
    inner = (getattr(part, each.name) for each in fields(part)) if is_dataclass(part) else ()
    return bool(getattr(part, "error_code", 0)) or any(map(_failed, inner))


def _size(buffer: bytearray) -> int | None:
    size = int.from_bytes(buffer[:4])
    return 0 if len(buffer) < 4 else 4 + size if 4 <= size <= _LONGEST_FRAME else None


@dataclass(slots=True)
class _Due:
    key: int
    version: int
    request: Request
    body: Any = None
    refusal: bytes = b""


class KafkaReader(Reader):
    def __init__(
        self,
        broker: Address,
        link_port: int,
        clients: Clients | None = None,
        answered: Callable[[Request], None] = lambda _: None,
        error_for: Callable[[Request], str | None] | None = None,
    ) -> None:
        """`error_for` is asked of each fetch that brings records. Without it, fetches are not read."""
        super().__init__(answered)
        self._error_for = error_for
        self._broker, self._link = (broker[0].encode() + port.to_bytes(4) for port in (broker[1], link_port))
        self._clients = clients or Clients()
        self._up, self._down = Frames(_size), Frames(_size)
        self._due: dict[bytes, _Due] = {}  # by the request's number

    def requests(self, data: bytes) -> Iterator[Request]:
        for piece, readable in self._up.cut(data):
            request, unanswered = Request(piece), False
            if readable and len(piece) >= 12:
                due = _Due(int.from_bytes(piece[4:6]), int.from_bytes(piece[6:8]), request)
                if due.key in (*_WITH_POINTS, *_WITH_MEMBER):
                    self._read_request(due)
                if not (unanswered := getattr(due.body, "acks", 1) == 0):
                    self._due[piece[8:12]] = due
            elif data and not readable:
                self.unread = "its traffic to Kafka, which may be encrypted"
            if unanswered:
                self._settle(request, True)
            yield request

    def _read_request(self, due: _Due) -> None:
        try:
            body = due.body = read_frame(load_request_schema(due.key, due.version), due.request.data)
        except _UNREADABLE:
            if due.key in _WITH_POINTS:
                self.unread = f"version {due.version} of Kafka's request {due.key}"
            return
        if due.key in _WITH_POINTS:
            due.request.points = tuple(self._points(due.key, body))
        elif body.member_id:
            instance = getattr(body, "group_instance_id", None) or getattr(body, "instance_id", None)
            self._clients.members.add(
                Member(body.group_id, body.member_id, instance, due.key != GROUP_HEARTBEAT)
            )

    def _points(self, key: int, body: Any) -> Iterator[WirePoint]:
        clients = self._clients
        if key == PRODUCE:
            errors = errors_of("produce") if body.acks else ()
            for name in dict.fromkeys(map(clients.name_of, body.topic_data)):
                yield WirePoint("produce", f"produce to {name}", errors)
        elif key == END_TXN:
            if body.committed:
                yield WirePoint("end", "end of a Kafka transaction", errors_of("end"))
        elif any(clients.offsets.get(place, 0) != offset for place, offset in self._offsets(body).items()):
            classic = key == OFFSET_COMMIT and any(member.classic for member in list(clients.members))
            yield WirePoint("offsets", "offset commit", errors_of("offsets", "classic offsets" * classic))

    def _offsets(self, commit: Any) -> dict[tuple[str, str, int], int]:
        return {
            (commit.group_id, self._clients.name_of(topic), each.partition_index): each.committed_offset
            for topic in commit.topics
            for each in topic.partitions
        }

    def refuse(self, request: Request, error: str) -> bytes:
        number = request.data[8:12]
        due, code = self._due[number], ErrorCode[error.lower()]
        failure = {"error_code": code, "base_offset": -1, "record_errors": (), "throttle_time": timedelta(0)}
        topics = []
        for topic in getattr(due.body, "topic_data", None) or getattr(due.body, "topics", ()):
            if due.key == PRODUCE:
                parts = [failure | {"index": each.index} for each in topic.partition_data]
            else:
                parts = [failure | {"partition_index": each.partition_index} for each in topic.partitions]
            named = {key: getattr(topic, key, None) for key in ("name", "topic_id")}
            topics.append(named | {"partitions": parts, "partition_responses": parts})
        schema, values = load_response_schema(due.key, due.version), {"responses": topics, "topics": topics}
        due.refusal = write_frame(schema, int.from_bytes(number, signed=True), failure | values)
        return struct.pack(">ihh4sh", 10, API_VERSIONS, 0, number, -1)

    def answers(self, data: bytes) -> bytes:
        return b"".join(
            self._read_answer(piece) if readable else piece for piece, readable in self._down.cut(data)
        )

    def _read_answer(self, answer: bytes) -> bytes:
        if (due := self._due.pop(answer[4:8], None)) is None:
            return answer
        answer = due.refusal or answer
        if due.key == FETCH and self._error_for and len(answer) > _LEAST_WITH_RECORDS:
            with suppress(*_UNREADABLE):
                return self._fetched(due, answer, self._error_for)
        if due.key == METADATA or due.request.points:
            try:
                self._note(due, read_frame(load_response_schema(due.key, due.version), answer))
            except _UNREADABLE:
                self._settle(due.request, True)
        return answer.replace(self._broker, self._link) if due.key in _WITH_ADDRESS else answer

    def _fetched(self, due: _Due, answer: bytes, error_for: Callable[[Request], str | None]) -> bytes:
        schema = load_response_schema(due.key, due.version)
        body = read_frame(schema, answer)
        for place, topic in enumerate(body.responses):
            if full := next((each for each in topic.partitions if each.records), None):
                name = f"fetch from {self._clients.name_of(topic)}"
                due.request.points = (WirePoint("fetch", name, errors_of("fetch")),)
                self._settle(due.request, True)
                if error := error_for(due.request):
                    other = (full.partition_index + 1) % PARTITIONS
                    failed = replace(
                        full, partition_index=other, error_code=ErrorCode[error.lower()], records=b""
                    )
                    kept = (each for each in topic.partitions if each.partition_index != other)
                    topics = (*body.responses[:place], replace(topic, partitions=(*kept, failed)))
                    values = {each.name: getattr(body, each.name) for each in fields(body)}
                    number = int.from_bytes(answer[4:8], signed=True)
                    return write_frame(
                        schema, number, values | {"responses": topics + body.responses[place + 1 :]}
                    )
                break
        return answer

    def _note(self, due: _Due, body: Any) -> None:
        if due.key == METADATA:
            self._clients.topic_names.update((getattr(it, "topic_id", None), it.name) for it in body.topics)
            return
        if (worked := not _failed(body)) and due.request.points[0].kind == "offsets":
            self._clients.offsets.update(self._offsets(due.body))
        self._settle(due.request, worked)
