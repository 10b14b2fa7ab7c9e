"""The dead letters of a run that an operator could send again."""

from collections.abc import Sequence

from scenarios.script import ReplayDeadLetters
from simulator.core.handbooks import DEAD_LETTER_TOPIC, SOURCE_KIND
from simulator.core.history import Round
from simulator.core.messages import Message


class DeadLetters:
    def __init__(self) -> None:
        self._rounds_read = 0
        self._inputs: dict[tuple[bytes | None, bytes | None], tuple[int, str]] = {}
        self._known: set[tuple[str, str, str]] = set()
        self._unreplayed: list[Message] = []

    def take(self, wanted: ReplayDeadLetters, rounds: Sequence[Round]) -> list[Message]:
        """Those that match and were not yet taken, addressed to their source topics."""
        for round_ in rounds[self._rounds_read :]:
            self._read(round_)
        self._rounds_read = len(rounds)
        taken = [letter for letter in self._unreplayed if _matches(letter, wanted)]
        self._unreplayed = [letter for letter in self._unreplayed if not _matches(letter, wanted)]
        return taken

    def _read(self, round_: Round) -> None:
        for sent in round_.done:
            if isinstance(sent, Message):
                self._inputs.setdefault((sent.key, sent.value), (len(self._inputs), sent.topic))
        found = []
        for letter in round_.seen.published:
            if letter.topic != DEAD_LETTER_TOPIC:
                continue
            position, sent_to = self._inputs.get((letter.key, letter.value), (len(self._inputs), ""))
            topic = letter.header("SourceTopic") or sent_to
            source = (topic, letter.header("SourcePartition") or "", letter.header("SourceOffset") or "")
            redelivered = all(source) and source in self._known
            if topic in SOURCE_KIND and not redelivered:
                self._known.add(source)
                found.append((position, Message(topic, letter.key, letter.value, letter.headers)))
        # In the order first sent, which unlike the order across partitions is the same on every stack.
        self._unreplayed += [letter for _, letter in sorted(found, key=lambda pair: pair[0])]


def _matches(letter: Message, wanted: ReplayDeadLetters) -> bool:
    return (
        wanted.kind in (None, SOURCE_KIND[letter.topic])
        and wanted.code in (None, letter.header("ErrorCode"))
        and (wanted.id is None or letter.key == wanted.id.encode())
    )
