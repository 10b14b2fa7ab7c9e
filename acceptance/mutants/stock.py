"""Correct syncs that do what stock libraries do by default, as far as `virtual` can show it."""

from msgspec.structs import replace

from acceptance.mutants.catalogue import variant
from reference_sync.batch import Batch
from reference_sync.incoming import Reader
from reference_sync.model import Entry, Event, Raw, Reading, Record, Rejection, Status
from reference_sync.rules import Decision


@variant("rounded-timestamps")
class RoundedTimestamps(Reader):
    """Times are rounded to the nearest microsecond, as PostgreSQL does with a finer one."""

    def created_at(self, value: object, raw: Raw) -> int:
        return (super().created_at(value, raw) + 5) // 10 * 10


@variant("letters-without-offsets")
class LettersWithoutOffsets(Batch):
    """A dead letter gives its reason, but neither its source's offset nor the attempts."""

    def reject(self, reading: Reading, rejection: Rejection, status: Status) -> None:
        super().reject(reading, rejection, status)
        letter = self.changes.outbox.pop()
        headers = [each for each in letter.headers if each[0] not in ("SourceOffset", "Attempts")]
        self.changes.outbox.append(replace(letter, headers=tuple(headers)))


@variant("retry-topic", hides=("waiting",))
class RetryTopic(Batch):
    """Cities wait where no query shows them, and a country's coming hastens no retry."""

    def apply(self, event: Event, record: Record, decision: Decision, entry: Entry) -> None:
        super().apply(event, record, decision, entry)
        self.changes.new_countries.clear()
