"""The message inside a dead letter, which keeps the original key, value and headers."""

from msgspec.structs import replace

from scenarios.dumps.topics import recognise
from simulator.core.envelope import read_json, read_payload
from simulator.core.handbooks import INCOMING_FIELDS, SOURCE_KIND, SOURCE_TOPIC, Kind
from simulator.core.messages import Message


def unquoted(letter: Message) -> Message:
    """A library may write each header's value as JSON, and so text in quotes."""
    texts = (
        read_json(value, lenient=False) if value and value[:1] == b'"' else None
        for _, value in letter.headers
    )
    pairs = zip(letter.headers, texts, strict=True)
    return replace(
        letter, headers=tuple(pair if text is None else (pair[0], text.encode()) for pair, text in pairs)
    )


def original_of(letter: Message) -> Message:
    """With the letter's time. Its topic is empty if neither a header nor the payload's fields tell it."""
    named = letter.header("SourceTopic") or ""
    topic = named if named in SOURCE_KIND else recognise(named, {})
    if topic not in SOURCE_KIND:
        kind = _kind_by_fields(letter.value)
        topic = SOURCE_TOPIC[kind] if kind else ""
    partition, offset = (_number(letter.header(name)) for name in ("SourcePartition", "SourceOffset"))
    return Message(topic, letter.key, letter.value, (), partition, offset, letter.timestamp)


def _number(text: str | None) -> int:
    return int(text) if text and text.isascii() and text.isdigit() and len(text) < 19 else -1


def _kind_by_fields(value: bytes | None) -> Kind | None:
    payload = read_payload(value)
    shared = {kind: len(payload.keys() & INCOMING_FIELDS[kind]) for kind in SOURCE_TOPIC}
    best = [kind for kind, count in shared.items() if count == max(shared.values())]
    if best == ["country", "language"]:
        return "language" if str(payload.get("Alpha2") or payload.get("Alpha3")).islower() else "country"
    return best[0] if len(best) == 1 else None
