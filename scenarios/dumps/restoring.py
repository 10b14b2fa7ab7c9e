"""What an export did to a value is not Talent's fault: undo it where that can be done, and say so."""

import json
import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from msgspec.structs import replace

from scenarios.dumps.capture import Dump
from scenarios.dumps.text import to_bytes
from simulator.core.envelope import REGISTRY_FRAME, object_in, read_object
from simulator.core.handbooks import DEAD_LETTER_TOPIC, INVALID_EVENT
from simulator.core.messages import Message
from simulator.core.ticks import format_ticks

# Avro's JSON form wraps each value of a union in its type: a primitive's name, or a record's full name.
_AVRO_TYPE = r"(?:string|int|long|boolean|double|float|\w+(?:\.\w+)+)"
_UNION = re.compile(rf'\{{\s*"{_AVRO_TYPE}"\s*:'.encode())
_LONG_NUMBER = re.compile(rb'"\s*:\s*\d{16}')
_EXACT_BELOW = 2**53  # a browser keeps no larger integer exactly
_ABORT, _COMMIT = b"\0\0\0\0", b"\0\0\0\1"  # the keys of markers

_Mend = Callable[[Message], bytes | None]


def count_frames(dump: Dump, framed: Counter[str]) -> None:
    """By how many each topic's framed values outnumber its others."""
    for message in dump.messages:
        if message.value:
            framed[message.topic] += 1 if REGISTRY_FRAME.match(message.value) else -1


def has_frames(dump: Dump) -> bool:
    return any(message.value and not message.value[0] for message in dump.messages)


def strip_frames(dump: Dump, framed: Counter[str]) -> None:
    """Only in a topic that is framed as a rule. A stray frame is a bad message, and is named as that."""
    usual = {topic for topic, lead in framed.items() if lead > 0 and topic != DEAD_LETTER_TOPIC}

    def unframed(message: Message) -> bytes | None:
        # A sync that rejected it for another cause has read through the frame.
        read = message.topic == DEAD_LETTER_TOPIC and message.header("ErrorCode") not in (None, INVALID_EVENT)
        wanted = message.topic in usual or read or (usual and message.topic == DEAD_LETTER_TOPIC)
        return message.value[5:] if wanted and message.value and REGISTRY_FRAME.match(message.value) else None

    _mend(dump, unframed, "read the JSON inside the Schema Registry frame of {}")


def long_ids(dumps: Sequence[Dump]) -> dict[float, int]:
    """Those in the keys, by what a browser makes of them."""
    keys = (message.key for dump in dumps for message in dump.messages if message.key)
    return {float(key): int(key) for key in keys if key.isdigit() and 16 <= len(key) <= 20}


def undo_decoding(dump: Dump, exact: dict[float, int]) -> None:
    if not dump.decoded:
        return
    whole = [message for message in dump.messages if not _is_cut(message.value)]
    dump.lacking += len(dump.messages) - len(whole)
    dump.messages = whole
    _mend(dump, _without_unions, "unwrapped the Avro unions that the export's decoder left in {}")
    if dump.decoded == "rounded":
        said = 'a browser rounds long numbers, so the ids of {} are taken from keys; "Include raw data" keeps them'
        _mend(dump, lambda message: _with_exact_ids(message, exact), said)


def date_avro_times(dump: Dump) -> None:
    """Once in the default wire format: another may have numbers for times by right."""
    if dump.decoded == "by schema":
        _mend(dump, _with_dates, "read the Avro timestamps of {} as times")


def drop_aborted(dump: Dump) -> None:
    """A dump may show a transaction's marker. One that aborts takes with it the records that run up to it."""
    markers = [it for it in dump.messages if it.key in (_ABORT, _COMMIT) and len(it.value or b"") == 6]
    if not markers:
        return
    places = {(message.topic, message.partition, message.offset) for message in dump.messages}
    gone = {(marker.topic, marker.partition, marker.offset) for marker in markers}
    for marker in (marker for marker in markers if marker.key == _ABORT):
        offset = marker.offset - 1
        while (place := (marker.topic, marker.partition, offset)) in places and place not in gone:
            gone.add(place)
            offset -= 1
    dump.counts["left out {} of aborted transactions"] += len(gone) - len(markers)
    dump.messages = [it for it in dump.messages if (it.topic, it.partition, it.offset) not in gone]


def _mend(dump: Dump, mended: _Mend, said: str) -> None:
    for index, message in enumerate(dump.messages):
        if (value := mended(message)) is not None:
            dump.messages[index] = replace(message, value=value)
            dump.counts[said] += 1


def _is_cut(value: bytes | None) -> bool:
    return value is not None and value.startswith(b"{") and value.endswith((b"...", "…".encode()))


def _written(body: Any) -> bytes | None:
    return to_bytes(json.dumps(body, ensure_ascii=False))


def _without_unions(message: Message) -> bytes | None:
    def unwrapped(node: Any, depth: int = 8) -> Any:
        if not isinstance(node, dict) or not depth:
            return node
        if len(node) == 1 and re.fullmatch(rf"{_AVRO_TYPE}|Region|Payload", name := next(iter(node))):
            return unwrapped(node[name], depth - 1)
        return {name: unwrapped(child, depth - 1) for name, child in node.items()}

    body = read_object(message.value) if _UNION.search(message.value or b"") else None
    return (body and _written({name: unwrapped(child) for name, child in body.items()})) or None


def _with_exact_ids(message: Message, exact: dict[float, int]) -> bytes | None:
    if not _LONG_NUMBER.search(message.value or b"") or not (body := read_object(message.value)):
        return None
    payload, key = object_in(body, "Payload"), message.key or b""
    own = {float(key): int(key)} if key.isdigit() and len(key) <= 20 else {}
    for name, known in (("Id", own), ("CountryId", exact)):
        if type(number := payload.get(name)) is int and _EXACT_BELOW <= number < 10**20:
            payload[name] = known.get(float(number), number)
    return _written(body)


def _with_dates(message: Message) -> bytes | None:
    body, changed = read_object(message.value) or {}, False
    for node, name in ((body, "CreatedAt"), (object_in(body, "Payload"), "LastEventAt")):
        # Milliseconds, microseconds or nanoseconds, which their length tells apart.
        if type(time := node.get(name)) is int and time > 0 and len(str(time)) in (13, 16, 19):
            node[name], changed = format_ticks(int(str(time).ljust(19, "0")) // 100), True
    return _written(body) if changed else None
