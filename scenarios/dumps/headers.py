"""A header may hold a credential. Its value is kept only if the contract or the dead-letter layout needs it."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from scenarios.dumps.capture import Dump, JournalEntry
from simulator.core.envelope import SCHEMA_ID_HEADER, Json, read_object
from simulator.core.errors import InputError
from simulator.core.handbooks import DEAD_LETTER_TOPIC
from simulator.core.messages import Message

if TYPE_CHECKING:
    from simulator.target import Target
    from simulator.target.contract.nodes import TemplateNode

LEFT_OUT = b"(left out by synclab)"
_OF_A_DEAD_LETTER = (
    "ErrorCode",
    "ErrorMessage",
    "SourceTopic",
    "SourcePartition",
    "SourceOffset",
    "Attempts",
)


class HeaderFilter:
    """Names stay, so that a dead letter can still be seen to keep its message's headers."""

    def __init__(self, target: "Target | None") -> None:
        self._read = {*_OF_A_DEAD_LETTER, "ValueOmitted", SCHEMA_ID_HEADER}
        self._constants: set[tuple[str, bytes | None]] = set()
        self.left_out: set[str] = set()
        self._letter_topics, self._reasons = {DEAD_LETTER_TOPIC}, set(_OF_A_DEAD_LETTER)
        self._wrapper: TemplateNode | None = None
        if target:
            from simulator.target.contract.dead_letters import LetterTemplate  # brings in the database driver

            templates = (*target.contract.incoming.values(), *target.contract.outgoing.values())
            headers = [pair for template in templates for pair in template.headers.items()]
            letter = LetterTemplate(target.settings)
            headers += letter.headers
            self._letter_topics.update(target.letter_topics)
            self._reasons.update(name for name, _ in letter.headers)
            self._wrapper = letter.value
            self._read |= {name for name, text in headers if text.slots}
            self._constants = {(name, text.write_bytes({})) for name, text in headers if not text.slots}

    def message(self, message: Message) -> Message:
        if wrapper := self._wrapper_of(message):
            try:
                if (kept := self._without_headers(wrapper, self._wrapper, "")) != wrapper:
                    message = replace(message, value=json.dumps(kept).encode())
            except RecursionError:
                message = replace(message, value=LEFT_OUT)
        unread = {
            pair
            for pair in message.headers
            if pair[1] and pair[0] not in self._read and pair not in self._constants
        }
        if not unread:
            return message
        self.left_out.update(name for name, _ in unread)
        headers = tuple((pair[0], LEFT_OUT) if pair in unread else pair for pair in message.headers)
        return replace(message, headers=headers)

    def _wrapper_of(self, message: Message) -> Json | None:
        """A dead letter with its reason in headers is the message itself, unless the layout says otherwise."""
        if message.topic not in self._letter_topics:
            return None
        is_original = not self._wrapper and any(name in self._reasons for name, _ in message.headers)
        return None if is_original else read_object(message.value)

    def _without_headers(self, part: Any, template: Any, header: str) -> Any:
        """Blanks what stands under a name such as `headers` and has no slot. `header` is the path from there."""
        inner = getattr(template, "fields", None) or dict(enumerate(getattr(template, "items", ())))
        if template and template.slots and not inner:
            return part
        if isinstance(part, list):
            return [self._without_headers(item, inner.get(at), header) for at, item in enumerate(part)]
        if isinstance(part, dict):
            paths = {
                name: f"{header}.{name}" if header else name * ("headers" in name.lower()) for name in part
            }
            return {name: self._without_headers(part[name], inner.get(name), paths[name]) for name in part}
        if not (header and part):
            return part
        self.left_out.add(header)
        return LEFT_OUT.decode()

    def entry(self, entry: JournalEntry) -> JournalEntry:
        return replace(entry, step=self.message(entry.step)) if isinstance(entry.step, Message) else entry

    def dump(self, dump: Dump) -> None:
        for index, message in enumerate(dump.messages):
            if message.headers or message.topic in self._letter_topics:
                self._require_values(message, dump.file)
                dump.messages[index] = self.message(message)
        dump.journal = list(map(self.entry, dump.journal))

    def _require_values(self, message: Message, file: Path) -> None:
        wrapper = self._wrapper_of(message)
        for (part,), read in self._wrapper.read(wrapper) if self._wrapper and wrapper else ():
            if LEFT_OUT.decode() in repr(read):
                raise InputError(f"a dead letter's {part} was left out: capture again with --target", file)
        for name, value in message.headers:
            if value == LEFT_OUT and name in self._read:
                problem = (
                    f"the header {name} was left out, and this contract reads it: capture again with --target"
                )
                raise InputError(problem, file)
