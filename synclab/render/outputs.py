"""What runs stored and published, for `--json`."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from acceptance.engine.running import Run
from simulator.core.envelope import read_payload
from simulator.core.handbooks import DEAD_LETTER_TOPIC, PLURAL
from simulator.core.history import Round
from simulator.core.messages import Message
from synclab.render.text import as_text


def output_keys(runs: Sequence[Run], prelude_rounds: int) -> dict[str, Any]:
    """With several scenarios each list holds the first one's entries, then the second's, and so on."""
    outputs = [message for run in runs for message in _outputs(run.history.rounds[prelude_rounds:])]
    return {
        "replica": {
            plural: [row for run in runs for _, row in sorted(run.judgement.replica.get(kind, {}).items())]
            for kind, plural in PLURAL.items()
        },
        "published": [
            {"topic": message.topic, "key": as_text(message.key), "value": _verbatim(message.value)}
            for message in outputs
            if message.topic != DEAD_LETTER_TOPIC
        ],
        "dead_letters": [
            {"key": as_text(message.key), "code": message.header("ErrorCode")}
            for message in outputs
            if message.topic == DEAD_LETTER_TOPIC
        ],
    }


def _verbatim(raw: bytes | None) -> Any:
    """As JSON if it is that, without holding each of a long run's events decoded; else as text."""
    try:
        value = msgspec.json.decode(raw or b"")
    except (ValueError, RecursionError):
        return as_text(raw)
    return msgspec.Raw(raw) if raw and isinstance(value, dict) and b"\n" not in raw else value


def _outputs(rounds: list[Round]) -> Iterator[Message]:
    for round_ in rounds:
        yield from _without_fences(round_) if round_.fence else round_.seen.published


def _without_fences(round_: Round) -> list[Message]:
    """A fence's round also holds the run's own late outputs. Fences are known by the name they give."""
    names = {_name(sent) for sent in round_.done if isinstance(sent, Message)} - {None}
    return [message for message in round_.seen.published if _name(message) not in names]


def _name(message: Message) -> str | None:
    return name if isinstance(name := read_payload(message.value).get("Name"), str) else None
