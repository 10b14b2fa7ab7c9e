"""What runs stored and published, for `--json`."""

from collections.abc import Sequence
from typing import Any

import msgspec

from acceptance.engine.published import published_in
from acceptance.engine.running import Run
from simulator.core.handbooks import DEAD_LETTER_TOPIC, PLURAL
from synclab.render.text import as_text


def output_keys(runs: Sequence[Run], prelude_rounds: int) -> dict[str, Any]:
    """With several scenarios each list holds the first one's entries, then the second's, and so on."""
    outputs = [message for run in runs for message in published_in(run.history.rounds[prelude_rounds:])]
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
