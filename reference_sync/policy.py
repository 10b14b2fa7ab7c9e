"""The numbers that shape the service's behaviour."""

from dataclasses import dataclass, field
from random import Random

DAY = 86_400.0


@dataclass(frozen=True)
class Policy:
    batch_size: int = field(default=5000, metadata={"help": "most messages in one transaction"})
    retries: int = field(default=5, metadata={"help": "retries of a city that waits for its country"})
    retry_base: float = field(default=1.0, metadata={"help": "seconds before the first retry; then doubled"})
    mark_days: float = field(default=7.0, metadata={"help": "days for which a MessageId is remembered"})
    journal_days: float = field(default=30.0, metadata={"help": "days for which the journal keeps an entry"})

    def retry_delay(self, attempt: int, random: Random) -> float:
        """Jitter only lengthens a delay, so a city always gets the whole of its budget."""
        return self.retry_base * 2.0 ** (attempt - 1) * random.uniform(1, 1.25)


class Backoff:
    """Pauses between tries at a server that is down: growing, with jitter, and short enough to resume soon."""

    FIRST, LONGEST = 0.1, 3.0

    def __init__(self, random: Random) -> None:
        self._random = random
        self._next = self.FIRST

    def pause(self) -> float:
        pause, self._next = self._next, min(self._next * 2, self.LONGEST)
        return pause * self._random.uniform(0.5, 1)

    def reset(self) -> None:
        self._next = self.FIRST
