"""Which of our topics a name stands for."""

from collections.abc import Mapping

from simulator.core.errors import UserError
from simulator.core.handbooks import DEAD_LETTER_TOPIC, OUT_TOPIC, PLURAL, SOURCE_TOPIC

TOPICS = (*SOURCE_TOPIC.values(), *OUT_TOPIC.values(), DEAD_LETTER_TOPIC)
_SHORT_NAMES = {name: topic for kind, topic in SOURCE_TOPIC.items() for name in (kind, PLURAL[kind])} | {
    "dlq": DEAD_LETTER_TOPIC
}


def recognise(name: str, renamed: Mapping[str, str]) -> str | None:
    """The default name of a topic, whatever an environment put before it. `renamed` maps a target's."""
    known = {topic: topic for topic in TOPICS} | {theirs.lower(): ours for theirs, ours in renamed.items()}
    endings = [ending for ending in known if name.lower().endswith(ending)]
    return known[max(endings, key=len)] if endings else None


def named_topic(name: str, renamed: Mapping[str, str]) -> str:
    """What `--topic` means."""
    topic = recognise(name.strip(), renamed) or _SHORT_NAMES.get(name.strip().lower())
    if topic is None:
        handbooks = ", ".join(PLURAL[kind] for kind in SOURCE_TOPIC)
        raise UserError(
            f"--topic {name}: give the full name of one of the sync's topics, or {handbooks} or dlq"
        )
    return topic
