"""A target's dead letters, brought to the default layout: the original message, and the reason in headers."""

from base64 import b64decode
from typing import Any, get_args

from msgspec.structs import replace

from simulator.core.envelope import read_object
from simulator.core.messages import Message
from simulator.target.documents import dig, write_json
from simulator.target.settings import DeadLetterPart, DeadLetters

REASON_HEADERS = ("ErrorCode", "ErrorMessage", "SourceTopic", "SourcePartition", "SourceOffset", "Attempts")


class DeadLetterLayout:
    def __init__(self, settings: DeadLetters, default_topics: dict[str, str]) -> None:
        self._layout = settings.layout
        self._names = {part: settings.fields.get(part, part) for part in get_args(DeadLetterPart)}
        self._spellings = {
            "ErrorCode": {
                code.encode(): f"HANDBOOK_SYNC_{name.upper()}".encode()
                for name, code in settings.codes.items()
            },
            "SourceTopic": {name.encode(): topic.encode() for name, topic in default_topics.items()},
        }
        # What the target file says that this sync never writes.
        self.lacks = {part for part, name in self._names.items() if not name}
        self.is_wrapped = settings.layout != "headers"
        self.is_default = settings == DeadLetters()

    def decode(self, letter: Message) -> Message:
        if self.is_wrapped:
            letter = self._unwrapped(letter)
        else:
            parts = {self._names[part]: part for part in REASON_HEADERS}
            letter = replace(
                letter, headers=tuple((parts.get(name, name), value) for name, value in letter.headers)
            )
        headers = tuple(
            (name, self._spellings.get(name, {}).get(value or b"", value)) for name, value in letter.headers
        )
        return replace(letter, headers=headers)

    def _unwrapped(self, letter: Message) -> Message:
        wrapper = read_object(letter.value)
        if wrapper is None:
            return letter
        parts = {part: dig(wrapper, path) for part, path in self._names.items() if path}
        reason = tuple((part, _bytes(parts[part])) for part in REASON_HEADERS if parts.get(part) is not None)
        key = letter.key if parts.get("Key") is None else self._original(parts["Key"])
        return replace(
            letter, key=key, value=self._original(parts.get("Value")), headers=letter.headers + reason
        )

    def _original(self, part: Any) -> bytes | None:
        if part is None:
            return None
        try:
            return b64decode(part, validate=True) if self._layout == "json-base64" else _bytes(part)
        except (ValueError, TypeError):
            return _bytes(part)


def _bytes(part: Any) -> bytes:
    return part.encode(errors="surrogatepass") if isinstance(part, str) else write_json(part)
