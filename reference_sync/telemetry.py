"""What the service tells the outside: its log, its metrics and its health."""

import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from reference_sync.contract import ERROR_CODES, KINDS, SOURCE_TOPIC, TICKS_PER_SECOND, time_text
from reference_sync.logs import log_time, write_lines
from reference_sync.model import Changes, Counted, OffsetGap, Raw, Reading

_log = logging.getLogger("handbook_sync")
_COUNTERS: dict[Counted, str] = {
    "stale_events": "Events skipped because their record was as new or newer",
    "dlq": "Dead letters",
    "auto_restores": "Archived records that an event restored",
    "contract_mismatch": "Messages whose ContractVersion was not 2",
    "retries": "Times that a city was found waiting for its country",
}
_OPEN_WORK = {
    "waiting": "Cities waiting for their country",
    "outbox": "Rows not yet published",
    "conflicts": "Records whose checkpoint is Conflict",
    "dead_lettered": "Records whose checkpoint is DeadLettered",
}
_LAG_BUCKETS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300, 900, 3600)
_APPLIED = ("created", "updated", "auto-restored")
_LINES_AT_ONCE = 100
PARTS = ("database", "kafka", "relay")


class Telemetry:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        common: dict[str, Any] = {"namespace": "handbook_sync", "registry": self.registry}
        self._counters = {
            name: Counter(name, text, ["type", "code"] if name == "dlq" else ["type"], **common)
            for name, text in _COUNTERS.items()
        }
        # A counter that first appears at 1 shows no increase, and its alert would miss the first event.
        for name, counter in self._counters.items():
            for kind in KINDS:
                for labels in [(kind, code) for code in ERROR_CODES] if name == "dlq" else [(kind,)]:
                    counter.labels(*labels)
        lag = Histogram("lag_seconds", "Apply time less CreatedAt", ["type"], buckets=_LAG_BUCKETS, **common)
        self._lag = {kind: lag.labels(kind) for kind in SOURCE_TOPIC}
        self._consumed = Counter("consumed", "Messages polled", **common)
        missed = Counter(
            "missed", "Offsets that the broker dropped before they were read", ["type"], **common
        )
        self._missed = {kind: missed.labels(kind) for kind in SOURCE_TOPIC}
        self._open_work = {name: Gauge(name, text, **common) for name, text in _OPEN_WORK.items()}
        self._trouble = Gauge("trouble", "1 while a part cannot do its work", ["part"], **common)
        Gauge("breaker_open", "1 while consumption is paused for the database", **common).set_function(
            lambda: self._troubles["database"] is not None
        )
        self._progress = Gauge("progress_timestamp_seconds", "When the loop last ran with all well", **common)
        self._progress.set_to_current_time()
        self._troubles: dict[str, str | None] = dict.fromkeys(PARTS)
        self._draft: _Draft | None = None
        for part in PARTS:
            self._trouble.labels(part)

    def consumed(self, messages: Sequence[Raw]) -> None:
        self._consumed.inc(len(messages))

    def prepare(self, changes: Changes) -> Iterator[None]:
        self._draft = draft = _Draft(changes)
        while draft.write(_LINES_AT_ONCE):
            yield

    def committed(self, changes: Changes) -> None:
        now = time.time()
        for (name, kind, code), count in changes.counts.items():
            self._counters[name].labels(*((kind, code) if code else (kind,))).inc(count)
        for entry in changes.entries:
            if entry.outcome in _APPLIED and (event := entry.reading.event):
                self._lag[event.kind].observe(max(0.0, self.lag(entry.reading, event.at, now)))
        draft, self._draft = self._draft, None
        if draft is None or draft.changes is not changes:
            draft = _Draft(changes)
        write_lines(draft.finish(log_time(now)))

    def missed(self, gap: OffsetGap, offsets: range) -> None:
        self._missed[gap.kind].inc(len(offsets))
        facts = {"topic": gap.place[0], "partition": gap.place[1], "first": offsets[0], "last": offsets[-1]}
        _log.error("messages were dropped before they were read", extra={"fields": facts})

    def repaired(self, what: str, **facts: object) -> None:
        _log.warning(what, extra={"fields": facts})

    def lag(self, reading: Reading, created_at: int, now: float) -> float:
        return now - created_at / TICKS_PER_SECOND

    def state(self, part: str, trouble: Exception | None) -> None:
        before, now = self._troubles[part], None if trouble is None else str(trouble)
        if now != before:
            self._troubles[part] = now
            self._trouble.labels(part).set(now is not None)
            level, event = (logging.INFO, "recovered") if now is None else (logging.WARNING, "backing off")
            _log.log(level, event, extra={"fields": {"part": part, "reason": now}})
        if part == "database" and not any(self._troubles.values()):
            self._progress.set_to_current_time()

    def open_work(self, counts: Mapping[str, int]) -> None:
        for name, count in counts.items():
            self._open_work[name].set(count)

    def health(self) -> dict[str, Any]:
        troubles = dict(self._troubles)
        return {
            "status": "degraded" if any(troubles.values()) else "ok",
            "breaker": "open" if troubles["database"] else "closed",
            **{part: trouble or "ok" for part, trouble in troubles.items()},
        }


class _Draft:
    """A batch's lines of the log, which get their time once it has been committed."""

    def __init__(self, changes: Changes) -> None:
        self.changes, self._unwritten = changes, _log_lines(changes)
        self._lines: list[dict[str, Any]] = []

    def write(self, count: int | None = None) -> bool:
        more = list(islice(self._unwritten, count))
        self._lines += more
        return bool(more)

    def finish(self, now: str) -> list[dict[str, Any]]:
        self.write()
        for line in self._lines:
            line["time"] = now
        return self._lines


def _log_lines(changes: Changes) -> Iterator[dict[str, Any]]:
    if not _log.isEnabledFor(logging.WARNING):
        return
    everything = _log.isEnabledFor(logging.INFO)
    for entry in changes.entries:
        reading, raw, rejection = entry.reading, entry.reading.raw, entry.rejection
        notable = bool(entry.warnings or rejection)
        if not (everything or notable):
            continue
        created_at = time_text(reading.event.at) if reading.event else None
        line: dict[str, Any] = {
            "time": None,
            "level": "info",
            "event": "consumed",
            "MessageId": reading.message_id,
            "type": raw.kind,
            "ExternalId": reading.id,
            "CreatedAt": created_at,
        }
        if everything and raw.attempt == 1 and raw.topic:
            yield {**line, "partition": raw.partition, "offset": raw.offset}
        line["event"] = entry.outcome
        line["LastEventAt"] = None if entry.last_event_at is None else time_text(entry.last_event_at)
        if notable:
            line.update(level="warning", warnings=entry.warnings, attempt=raw.attempt)
            if rejection:
                line.update(ErrorCode=rejection.code, ErrorMessage=rejection.text)
        yield line
