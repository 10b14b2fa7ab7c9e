"""Correct syncs on stock libraries' defaults that only real servers show: offsets, sessions and metrics."""

import math
from collections.abc import Iterable
from typing import Any
from uuid import UUID

import msgspec
from msgspec.structs import replace
from prometheus_client import Metric
from sqlalchemy import text

from acceptance.mutants.catalogue import variant
from acceptance.mutants.stock import RetryTopic
from reference_sync.batch import Batch
from reference_sync.contract import SOURCE_TOPIC
from reference_sync.incoming import Reader
from reference_sync.model import Raw, Reading, Rejection, Status
from reference_sync.pace import Pace
from reference_sync.postgres.database import begin
from reference_sync.postgres.store import PostgresStore
from reference_sync.service import BATCH_SECONDS, Service, Steps

# As a target file would have it that says nothing of them.
_UNTOLD = {"commit_interval": None, "session_timeout": None}
_MESSAGE_BYTES = 400  # of a usual one


def _kafka(**properties: str) -> dict[str, Any]:
    env = {f"HANDBOOK_SYNC_KAFKA_{name.upper()}": value for name, value in properties.items()}
    return _UNTOLD | {"start": {"env": env}}


_STOCK_SESSION = _kafka(group_protocol="classic", session_timeout_ms="45000", heartbeat_interval_ms="3000")


@variant("starts-at-latest", settings=_kafka(auto_offset_reset="latest"))
class StartsAtLatest(Service):
    """A new group starts at the latest offset, as Confluent.Kafka's does."""


@variant("long-session", settings=_STOCK_SESSION)
class LongSession(Service):
    """A dead instance keeps its partitions for 45 s, as with every stock client."""


@variant("commits-every-5s", settings=_UNTOLD)
class CommitsEveryFiveSeconds(Service):
    """Offsets are committed on a timer, as Confluent.Kafka does."""

    interval = 5.0
    _commit_at = math.inf

    def commit_offsets(self) -> None:
        if self._commit_at == math.inf:
            self._commit_at = self.clock() + self.interval
        elif self.clock() >= self._commit_at:
            self._commit_at = self.clock() + self.interval
            super().commit_offsets()


@variant("commits-every-minute", settings=_UNTOLD)
class CommitsEveryMinute(CommitsEveryFiveSeconds):
    """Offsets are committed once a minute, as MassTransit does."""

    interval = 60.0


class _Cache:
    def __init__(self, registry: Any, service: Service) -> None:
        self._registry, self._clock = registry, service.clock
        self._page: list[Metric] = []
        self._until = 0.0

    def collect(self) -> Iterable[Metric]:
        if self._clock() >= self._until:
            self._page, self._until = list(self._registry.collect()), self._clock() + 0.3
        return self._page


@variant("cached-metrics", settings=_UNTOLD)
class CachedMetrics(Service):
    """/metrics is up to 300 ms old, as OpenTelemetry's for .NET is."""

    def __init__(self, *parts: Any) -> None:
        super().__init__(*parts)
        telemetry = vars(self.watcher)
        telemetry["registry"] = _Cache(telemetry["registry"], self)


@variant("inbox", settings=_UNTOLD)
class Inbox(Service):
    """An offset is committed once its message is in an inbox table, as CAP does. It is handled a moment later."""

    def __init__(self, *parts: Any) -> None:
        super().__init__(*parts)
        assert isinstance(self.writer.store, PostgresStore)
        self._engine, self._inbox_pace = self.writer.store.engine, Pace(self.clock, BATCH_SECONDS)
        with begin(self._engine) as connection:
            columns = "id bigserial PRIMARY KEY, stored_at timestamptz DEFAULT now(), message bytea"
            connection.execute(text(f"CREATE TABLE IF NOT EXISTS inbox ({columns})"))

    def handle(self, messages: list[Raw]) -> Steps:
        with begin(self._engine) as connection:
            rows = [{"message": msgspec.msgpack.encode(message)} for message in messages]
            connection.execute(text("INSERT INTO inbox (message) VALUES (:message)"), rows)
        self.commit_offsets()
        yield "offsets-committed"

    def turn(self) -> Steps:
        yield from super().turn()
        take = """
            DELETE FROM inbox WHERE id IN (
                SELECT id FROM inbox WHERE stored_at < now() - interval '300 ms' ORDER BY id LIMIT :most
            ) RETURNING id, message"""
        most = min(1 + self._inbox_pace.size // _MESSAGE_BYTES, self.writer.policy.batch_size)
        messages: list[Raw] = []
        with self._inbox_pace.timing(messages), begin(self._engine) as connection:
            alone = connection.execute(text("SELECT pg_try_advisory_xact_lock(hashtext('inbox'))")).scalar()
            rows = sorted(connection.execute(text(take), {"most": most})) if alone else []
            messages += [msgspec.msgpack.decode(message, type=Raw) for _, message in rows]
            if messages:
                self.plan_retry(self.writer.process(messages))
        if messages:
            yield "committed"


@variant("unreadable-offsets", settings=_UNTOLD | {"dead_letters": {"fields": {"Attempts": ""}}})
class UnreadableOffsets(Batch):
    """A dead letter has no attempts, and its source's offset is binary, of which the target file says nothing."""

    def reject(self, reading: Reading, rejection: Rejection, status: Status) -> None:
        super().reject(reading, rejection, status)
        letter = self.changes.outbox.pop()
        kept = (each for each in letter.headers if each[0] not in ("SourceOffset", "Attempts"))
        offset = ("SourceOffset", (reading.raw.offset or 0).to_bytes(8))
        self.changes.outbox.append(replace(letter, headers=(*kept, offset)))


@variant("guid-ids", settings=_UNTOLD | {"messages": None})
class GuidIds(Reader):
    """A record's id must be a GUID, as in a sync whose keys are of that type."""

    def read(self, raw: Raw) -> Reading:
        reading = super().read(raw)
        try:
            if reading.event:
                UUID(reading.event.id)
        except ValueError:
            return replace(reading, event=None, problem="Id: not a GUID")
        return reading


@variant(
    "spring-defaults",
    hides=("waiting", "outbox"),
    settings=_STOCK_SESSION | {"dead_letters": {"layout": "spring"}},
)
class SpringDefaults(RetryTopic):
    """As spring-kafka: unseen retries, a dead-letter topic for each source with binary headers, a 45 s session."""

    def reject(self, reading: Reading, rejection: Rejection, status: Status) -> None:
        super().reject(reading, rejection, status)
        raw = reading.raw
        said = f"Listener method 'public void Listener.on(ConsumerRecord)' threw exception; {rejection.code}"
        headers = (
            ("kafka_original-topic", str(raw.topic).encode()),
            ("kafka_original-partition", (raw.partition or 0).to_bytes(4)),
            ("kafka_original-offset", (raw.offset or 0).to_bytes(8)),
            ("kafka_exception-message", f"{said}: {rejection.text}".encode()),
            ("retry_topic-attempts", raw.attempt.to_bytes(4)),
        )
        letter, topic = self.changes.outbox.pop(), f"{SOURCE_TOPIC[raw.kind]}-dlt"
        self.changes.outbox.append(replace(letter, topic=topic, headers=raw.headers + headers))
