"""A header may hold a credential. Its value is kept only if the contract or the dead-letter layout needs it."""

from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from scenarios.dumps.capture import Dump, Entry
from simulator.core.envelope import SCHEMA_ID_HEADER
from simulator.core.errors import InputError
from simulator.core.messages import Message

if TYPE_CHECKING:
    from simulator.target import Target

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
        if target:
            from simulator.target.contract.dead_letters import LetterTemplate  # brings in the database driver

            templates = (*target.contract.incoming.values(), *target.contract.outgoing.values())
            headers = [pair for template in templates for pair in template.headers.items()]
            headers += LetterTemplate(target.settings).headers
            self._read |= {name for name, text in headers if text.slots}
            self._constants = {(name, text.write_bytes({})) for name, text in headers if not text.slots}

    def message(self, message: Message) -> Message:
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

    def entry(self, entry: Entry) -> Entry:
        return replace(entry, step=self.message(entry.step)) if isinstance(entry.step, Message) else entry

    def dump(self, dump: Dump) -> None:
        for message in dump.messages:
            self._require_values(message, dump.file)
        dump.messages = list(map(self.message, dump.messages))
        dump.journal = list(map(self.entry, dump.journal))

    def _require_values(self, message: Message, file: Path) -> None:
        for name, value in message.headers:
            if value == LEFT_OUT and name in self._read:
                problem = (
                    f"the header {name} was left out, and this contract reads it: capture again with --target"
                )
                raise InputError(problem, file)
