"""Talent's wire format: envelopes, timestamps and ids."""

from collections.abc import Callable
from hashlib import blake2b
from itertools import count
from typing import Any
from uuid import UUID

import msgspec

from simulator.core.handbooks import SOURCE_TOPIC, Kind
from simulator.core.messages import Message
from simulator.core.ticks import TICKS_PER_SECOND, format_ticks

Body = dict[str, Any]
Clock = Callable[[], int]  # gives ticks

encode = msgspec.json.Encoder().encode


class _Envelope(msgspec.Struct, rename="pascal", gc=False):
    message_id: str
    created_at: str
    contract_version: int
    payload: Body


def dotnet_time(ticks: int, offset_minutes: int = 0) -> str:
    """As System.Text.Json writes it: no trailing zeros, and no point if no digit is left."""
    if not offset_minutes:
        return format_ticks(ticks).rstrip("0Z").rstrip(".") + "Z"
    local = dotnet_time(ticks + offset_minutes * 60 * TICKS_PER_SECOND)[:-1]
    hours, minutes = divmod(abs(offset_minutes), 60)
    return f"{local}{'+' if offset_minutes > 0 else '-'}{hours:02d}:{minutes:02d}"


def event(
    kind: Kind, payload: Body, message_id: str, ticks: int, *, version: int = 2, offset_minutes: int = 0
) -> Message:
    envelope = _Envelope(message_id, dotnet_time(ticks, offset_minutes), version, payload)
    return Message(SOURCE_TOPIC[kind], str(payload["Id"]).encode(), encode(envelope))


def uuids(seed: int, label: str) -> Callable[[int], str]:
    """Give each number below 2**32 its own UUID, far cheaper than drawing one."""
    base = str(UUID(bytes=blake2b(f"{seed}/{label}".encode(), digest_size=16).digest(), version=4))
    start, tail = int(base[:8], 16), base[8:]
    # An odd multiplier permutes the 32-bit numbers.
    return lambda number: ((start + number * 0x9E3779B1) & 0xFFFFFFFF).to_bytes(4).hex() + tail


def message_ids(seed: int, label: str = "") -> Callable[[], str]:
    return map(uuids(seed, f"message/{label}"), count()).__next__
