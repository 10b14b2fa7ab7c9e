"""Bugs in what a sync tells its operators: the replica is right, but a counter, the lag, the log or an alert is not."""

import logging
from collections.abc import Iterator, Mapping

from msgspec.structs import replace
from prometheus_client import Metric

from acceptance.mutants.catalogue import mutant
from reference_sync.batch import Batch
from reference_sync.model import Changes, Event, Reading
from reference_sync.telemetry import Telemetry


@mutant("stale-counted-twice", breaks="handbook_sync_stale_events_total")
class StaleCountedTwice(Batch):
    """Both the guard and its caller count a stale event."""

    def skip_stale(self, event: Event) -> None:
        super().skip_stale(event)
        self.changes.counts["stale_events", event.kind, ""] += 1


@mutant("retries-counted-as-dead-letters", breaks="handbook_sync_dlq_total")
class RetriesCountedAsDeadLetters(Batch):
    """The counter of dead letters grows with each failed try."""

    def take(self, reading: Reading) -> None:
        super().take(reading)
        if (entry := self.changes.entries[-1]).outcome == "waiting" and entry.rejection:
            self.changes.counts["dlq", "city", entry.rejection.code] += 1


@mutant("counters-jump", breaks="handbook_sync_stale_events_total", on_servers="observability")
class CountersJump(Telemetry):
    """Every counter grows by 1,000 with each scrape."""

    def __init__(self) -> None:
        super().__init__()
        self.registry.register(self)

    def collect(self) -> Iterator[Metric]:
        for name, counter in self._counters.items():
            counter.labels(*["city", ""][: 1 + (name == "dlq")]).inc(1000)
        yield from ()


@mutant("no-logs", breaks="logs", on_servers="observability")
class NoLogs(Telemetry):
    """Only errors are logged."""

    def committed(self, changes: Changes) -> None:
        logging.getLogger("handbook_sync").setLevel(logging.ERROR)
        super().committed(changes)


@mutant("log-without-last-event-at", breaks="logs", on_servers="observability")
class LogWithoutLastEventAt(Telemetry):
    """The entry of a stale event does not say what it lost to."""

    def committed(self, changes: Changes) -> None:
        entries = [replace(it, last_event_at=None) if "stale" in it.outcome else it for it in changes.entries]
        super().committed(replace(changes, entries=entries))


@mutant("lag-from-broker-time", breaks="handbook_sync_lag_seconds", on_servers="observability")
class LagFromBrokerTime(Telemetry):
    """Lag is measured from the record's timestamp, so a delay inside Talent never shows."""

    def lag(self, reading: Reading, created_at: int, now: float) -> float:
        return now - (reading.raw.broker_time or 0) / 1000


@mutant("first-dead-letter-raises-no-alert", breaks="alert-dead-letter", on_servers="observability")
class FirstDeadLetterRaisesNoAlert(Telemetry):
    """A counter appears only once it has grown, as Micrometer's do, so `increase` misses its first value."""

    def __init__(self) -> None:
        super().__init__()
        self._counters["dlq"].clear()


@mutant("conflicts-raise-no-alert", breaks="alert-conflict", on_servers="observability")
class ConflictsRaiseNoAlert(Telemetry):
    """The gauge on which the alert rests is never set."""

    def open_work(self, counts: Mapping[str, int]) -> None:
        super().open_work({**counts, "conflicts": 0})
