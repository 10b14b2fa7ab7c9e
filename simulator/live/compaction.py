"""Make the broker's own cleaner compact topics now."""

from collections import Counter
from uuid import uuid4

from confluent_kafka import KafkaException, Producer
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource, ResourceType

from simulator.core.actions import Unavailable
from simulator.core.waiting import MissedDeadline, wait_for
from simulator.live.topics import Place, Topics
from simulator.target import ProbeError

_EAGER = {"segment.ms": "1", "min.cleanable.dirty.ratio": "0"}
_SECONDS = 60


def compact(topics: Topics, names: list[str]) -> None:
    """Returns once each key has one event left."""
    ends = topics.ends(names)

    def repeating() -> set[Place]:
        counts = Counter((one.topic, one.partition, one.key) for one in topics.read({}, ends))
        return {(topic, partition) for (topic, partition, _), count in counts.items() if count > 1}

    if not repeating():
        return
    producer = Producer(topics.settings | {"transactional.id": f"synclab-{uuid4()}"})

    def compacted() -> bool:
        # The cleaner spares the segment being written, and only a write begins a new one.
        # A write that is aborted does, and no reader of committed messages ever sees it.
        if places := repeating():
            producer.begin_transaction()
            for topic, partition in places:
                producer.produce(topic, b"", b"synclab-roll", partition)
            producer.flush(_SECONDS)
            producer.abort_transaction(_SECONDS)
        return not places

    try:
        producer.init_transactions(_SECONDS)
        _configure(topics, names, AlterConfigOpType.SET)
        try:
            wait_for(compacted, "the broker to compact the outgoing topics", _SECONDS)
        finally:
            _configure(topics, names, AlterConfigOpType.DELETE)
    except (KafkaException, MissedDeadline, ProbeError) as error:
        raise Unavailable(str(error)) from None


def _configure(topics: Topics, names: list[str], operation: AlterConfigOpType) -> None:
    entries = [ConfigEntry(key, value, incremental_operation=operation) for key, value in _EAGER.items()]
    resources = [ConfigResource(ResourceType.TOPIC, name, incremental_configs=entries) for name in names]
    for answer in topics.admin.incremental_alter_configs(resources).values():
        answer.result()
