"""A target's topic names and wire format, brought to the default ones."""

from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from scenarios.dumps.capture import Dump
from scenarios.dumps.headers import HeaderFilter
from scenarios.dumps.topics import recognise
from simulator.core.envelope import read_envelope, read_object
from simulator.core.handbooks import DEAD_LETTER_TOPIC, PAYLOAD_FIELDS, SOURCE_KIND
from simulator.core.messages import Message

if TYPE_CHECKING:
    from simulator.target import Codec
    from simulator.target.contract.contract import Contract

_SAMPLE = 200


def _known_fields(message: Message) -> int:
    body, payload = read_envelope(message.value)
    return len(body.keys() & {"MessageId", "CreatedAt", "Payload"}) + len(payload.keys() & PAYLOAD_FIELDS)


class WireFormat:
    def __init__(self, target_file: Path | None) -> None:
        self.renamed: dict[str, str] = {}  # the target's name of each topic, with the default one
        self.contract: Contract | None = None
        self._codec = None
        self._chosen: dict[Path, Codec | None] = {}
        self.step = 10  # a sync need keep no more than microseconds
        if target_file:
            from simulator import target  # brings in the database driver

            self._target = target.load_contract(target_file)
            self._codec, self.contract = target.Codec(self._target), self._target.contract
            self.renamed = self._target.default_topics
            self.step = max(self.step, self.contract.step)
        self.headers = HeaderFilter(self._target if target_file else None)

    def decode(self, dump: Dump) -> None:
        """Its messages already have the default topic names."""
        if dump.file not in self._chosen:
            if not (sample := list(islice((message for message in dump.messages if message.value), _SAMPLE))):
                return
            self._chosen[dump.file] = self._codec_for(dump, sample)
        if codec := self._chosen[dump.file]:
            dump.messages = [self._decode(codec, message) for message in dump.messages]

    def _codec_for(self, dump: Dump, sample: list[Message]) -> "Codec | None":
        """A dump to be replayed on a target may be that target's own, or in the default format."""
        as_it_is = sum(map(_known_fields, sample))
        if self._codec is None:
            if len(sample) > 1 and not as_it_is:
                dump.remarks.append("is not in the default wire format; --contract can describe another")
            return None
        is_json = sum(read_object(message.value) is not None for message in sample) > len(sample) / 2
        codec = self._codec.without_encoding() if is_json else self._codec
        if as_it_is > sum(_known_fields(self._decode(codec, message)) for message in sample):
            dump.remarks.append(f"read in the default wire format, as it is not in {self._target.name}'s")
            return None
        return codec

    def _decode(self, codec: "Codec", message: Message) -> Message:
        if message.topic != DEAD_LETTER_TOPIC:
            return codec.decode(replace(message, topic=self._target.topic(message.topic)))
        # Its source is named as in production, which may put something before the target's name.
        names = (value.decode(errors="replace") for _, value in message.headers if value)
        sources = {name: topic for name in names if (topic := recognise(name, self.renamed)) in SOURCE_KIND}
        headers = tuple(
            (header, self._target.topic(sources[name]).encode() if name in sources else value)
            for header, value in message.headers
            for name in [(value or b"").decode(errors="replace")]
        )
        return codec.decode(replace(message, headers=headers))
