"""The relay's producer. All relays share one transactional id, so the broker refuses all but the latest."""

from collections.abc import Sequence

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from reference_sync.kafka.cluster import CALL_SECONDS, Cluster, bus_errors
from reference_sync.model import Outgoing
from reference_sync.ports import Refused

_DEFAULTS = {
    "linger.ms": 5,
    "compression.type": "lz4",
    "retry.backoff.ms": 5,
    # Only the broker knows its own limit.
    "message.max.bytes": 100_000_000,
    "transaction.timeout.ms": 20_000,
}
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
        self._refusal: Refused | None = None

    def _failed(self, error: KafkaError, message: Message) -> None:
        self._note(error, str(message.topic()).removeprefix(self._cluster.prefix))

    def _note(self, error: KafkaError, topic: str) -> None:
        if self._refusal is None and error.code() in _REFUSALS:
            self._refusal = Refused(topic, error.str(), too_large=error.code() in _TOO_LARGE)

    def take_over(self) -> None:
        if self._producer is not None:
            return
        required = {
            "transactional.id": f"{self._cluster.group}-relay",
            "partitioner": "murmur2_random",
            "delivery.report.only.error": True,
            "on_delivery": self._failed,
        }
        producer = self._cluster.client(Producer, _DEFAULTS, required)
        with bus_errors():
            producer.init_transactions(CALL_SECONDS)
        self._producer = producer

    def publish(self, rows: Sequence[Outgoing]) -> None:
        producer, prefix, self._refusal = self._producer, self._cluster.prefix, None
        assert producer is not None, "take_over comes first"
        with bus_errors():
            try:
                producer.begin_transaction()
                for row in rows:
                    try:
                        producer.produce(
                            prefix + row.topic, row.value, row.key, headers=list(row.headers) or None
                        )
                    except KafkaException as error:
                        self._note(error.args[0], row.topic)
                        raise
                # Succeeds only if every row's own delivery report did.
                producer.commit_transaction(CALL_SECONDS)
            except KafkaException:
                producer.flush(0)  # hands over the reports, which say whose fault it was
                if self._refusal is not None:
                    raise self._refusal from None
                raise

    def resign(self) -> None:
        producer, self._producer = self._producer, None
        if producer is not None:
            producer.purge(blocking=False)
            producer.flush(0)
