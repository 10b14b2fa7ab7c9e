"""How findings and explanations show messages and values."""

import json
from typing import Any

from acceptance.checker.inputs import Event
from simulator.core.findings import Difference
from simulator.core.handbooks import OUT_KIND, PLURAL, SOURCE_KIND
from simulator.core.history import Payload
from simulator.core.messages import Message
from simulator.core.text import encodable
from simulator.core.ticks import format_ticks

_SHOWN_CHARACTERS = 60


def quoted(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    if len(text) > _SHOWN_CHARACTERS:
        text = f"{text[:_SHOWN_CHARACTERS]}… ({len(str(value))} characters)"
    return encodable(text)


def clock(ticks: int | None, *, dated: bool = False) -> str:
    if ticks is None:
        return "--:--:--"
    day, time = format_ticks(ticks)[:-1].rstrip("0").rstrip(".").split("T")
    return f"{day} {time}" if dated else time


def place(message: Message) -> str:
    if message.topic in SOURCE_KIND:
        topic = PLURAL[SOURCE_KIND[message.topic]]
    else:
        topic = f"pin.{PLURAL[OUT_KIND[message.topic]]}" if message.topic in OUT_KIND else "dead-letters"
    return f"{topic}[{message.partition}]@{message.offset}"


def gist(event: Event) -> str:
    return f"Name {quoted(event.values[0])}" if event.values and event.values[0] else event.problem


def differences(expected: Payload, found: Payload) -> tuple[Difference, ...]:
    return tuple(
        Difference(field, quoted(value), quoted(found.get(field)))
        for field, value in expected.items()
        if found.get(field) != value
    )
