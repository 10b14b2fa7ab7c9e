"""A target's topic names and wire format, brought to the default ones."""

from pathlib import Path

from msgspec.structs import replace

from scenarios.captures.topics import recognise
from simulator.handbooks import DEAD_LETTER_TOPIC, SOURCE_KIND
from simulator.messages import Message


class WireFormat:
    def __init__(self, target_file: Path | None) -> None:
        self.renamed: dict[str, str] = {}  # the target's name of each topic, with the default one
        self._codec = None
        if target_file:
            from simulator.target import Codec, Site, load_target  # brings in the database driver

            self._target = load_target(target_file).at(Site("", ""))
            self._codec = Codec(self._target)
            self.renamed = {theirs: ours for ours, theirs in self._target.topics.items()}

    def decode(self, messages: list[Message]) -> list[Message]:
        """The messages already have the default topic names."""
        return [self._decode(message) for message in messages] if self._codec else messages

    def _decode(self, message: Message) -> Message:
        assert self._codec
        decoded = self._codec.decode(replace(message, topic=self._target.topic(message.topic)))
        if decoded.topic != DEAD_LETTER_TOPIC:
            return decoded
        # Its value is decoded as the input was, so that the two can be matched.
        source = recognise(decoded.header("SourceTopic") or "", self.renamed)
        if source not in SOURCE_KIND:
            return decoded
        return replace(decoded, value=self._decode(replace(decoded, topic=source)).value)
