"""The relay's producer. All relays share one transactional id, so the broker refuses all but the latest."""

import time
from collections.abc import Sequence
from functools import partial
from typing import Any

from confluent_kafka import IsolationLevel, KafkaError, KafkaException, Message, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec

from reference_sync.kafka.cluster import CALL_SECONDS, Cluster, bus_errors
from reference_sync.model import Outgoing, Place
from reference_sync.ports import BusDown, Refused

_DEFAULTS = {
    "linger.ms": 5,
    "compression.type": "lz4",
    "retry.backoff.ms": 5,
    # Only the broker knows its own limit.
    "message.max.bytes": 100_000_000,
    # A deleted topic must be reported as such before the flush times out.
    "topic.metadata.propagation.max.ms": 2000,
}
_MARKER_POLL_SECONDS = 0.002
_ABORT_AFTER_SECONDS = 12  # by the broker, once a flush has overrun
_TOO_LARGE = {KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.RECORD_LIST_TOO_LARGE}
_REFUSALS = _TOO_LARGE | {
    KafkaError.INVALID_RECORD,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.POLICY_VIOLATION,
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError._UNKNOWN_TOPIC,
}


class KafkaPublisher:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._producer: Producer | None = None
        self._admin: AdminClient | None = None
        self._seconds = CALL_SECONDS
        self._batch_bytes = int(cluster.properties.get("batch.size", 1_000_000))
        self._refusals: list[Refused] = []
        self._last_offsets: dict[Any, Any] = {}  # by topic and partition, in this flush

    def _reported(self, row: Outgoing, error: KafkaError | None, message: Message) -> None:
        if error is None:
            self._last_offsets[message.topic(), message.partition()] = message.offset()
        else:
            self._note(error, row)

    def _note(self, error: KafkaError, row: Outgoing) -> None:
        if error.code() in _REFUSALS:
            self._refusals.append(Refused(row, error.str(), too_large=error.code() in _TOO_LARGE))

    def take_over(self, seconds: float = CALL_SECONDS) -> None:
        self._seconds = seconds
        if self._producer is not None:
            return
        defaults = {**_DEFAULTS, "transaction.timeout.ms": int(1000 * (seconds + _ABORT_AFTER_SECONDS))}
        required = {
            "transactional.id": f"{self._cluster.group}-relay",
            "partitioner": "murmur2_random",
            "batch.size": self._batch_bytes,
        }
        producer = self._cluster.client(Producer, defaults, required)
        with bus_errors():
            producer.init_transactions(CALL_SECONDS)
        # A new one each time: an old admin client does not get over a broker's restart.
        self._producer, self._admin = producer, self._cluster.client(AdminClient, {}, {})

    def publish(self, rows: Sequence[Outgoing]) -> dict[Place, int]:
        producer, prefix = self._producer, self._cluster.prefix
        assert producer is not None, "take_over comes first"
        self._last_offsets.clear()
        self._refusals.clear()
        with bus_errors():
            try:
                producer.begin_transaction()
                for row in rows:
                    topic, report = prefix + row.topic, partial(self._reported, row)
                    try:
                        producer.produce(
                            topic, row.value, row.key, headers=[*row.headers] or None, callback=report
                        )
                    except KafkaException as error:
                        self._note(error.args[0], row)
                        raise
                # Succeeds only if every row's own delivery report did.
                producer.commit_transaction(self._seconds)
            except KafkaException:
                producer.flush(0)  # hands over the reports, which say whose fault it was
                if self._refusals:
                    raise self._blame() from None
                raise
            producer.flush(0)
            return {
                (topic.removeprefix(prefix), number): end
                for (topic, number), end in self._await_markers().items()
            }

    def _blame(self) -> BusDown:
        """The broker's size limit is on a batch of records. A record is at fault only if it went alone."""
        first, *others = self._refusals
        if not (first.too_large and others and first.row.size < self._batch_bytes):
            return first
        self._batch_bytes = max(self._batch_bytes // 4, 1)
        return BusDown(f"{first}; batch.size is now {self._batch_bytes}")

    def _await_markers(self) -> dict[Place, int]:
        """Until readers can see the whole flush. Returns the ends that they see.

        A commit is acknowledged before it is marked on each partition. If the broker stops in between, the
        abort of the next transaction can take this one's records with it, so their rows must still be there.
        """
        assert self._admin is not None
        deadline = time.monotonic() + CALL_SECONDS
        ends = dict.fromkeys(self._last_offsets, 0)
        while unmarked := [place for place, last in self._last_offsets.items() if ends[place] <= last]:
            if time.monotonic() > deadline:
                raise BusDown("a committed flush did not become visible")
            time.sleep(_MARKER_POLL_SECONDS)
            stable = self._admin.list_offsets(
                {TopicPartition(*place): OffsetSpec.latest() for place in unmarked},
                isolation_level=IsolationLevel.READ_COMMITTED,
                request_timeout=CALL_SECONDS,
            )
            ends |= {(place.topic, place.partition): end.result().offset for place, end in stable.items()}
        return ends

    def resign(self) -> None:
        producer, self._producer = self._producer, None
        if producer is not None:
            producer.purge(blocking=False)
            producer.flush(0)
