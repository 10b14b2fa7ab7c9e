"""Whether topics are compacted, and making the broker's own cleaner compact them now."""

from collections import Counter
from uuid import uuid4

from confluent_kafka import KafkaError, KafkaException, Producer
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource, ResourceType

from simulator.core.actions import Unavailable
from simulator.core.waiting import MissedDeadline, wait_for
from simulator.live.topics import Place, Topics
from simulator.target import ProbeError

_EAGER = {"segment.ms": "1", "min.cleanable.dirty.ratio": "0"}
_SECONDS = 60
_RETENTION = ("retention.ms", "retention.bytes")


def uncompacted(topics: Topics, names: list[str]) -> list[str]:
    """A line for each topic that is not compacted, or that drops old events too. Raises ProbeError."""
    resources = [ConfigResource(ResourceType.TOPIC, name) for name in names]
    admin, wrong = topics.admin, []
    for topic, answer in admin.describe_configs(resources, request_timeout=10).items() if names else ():
        try:
            settings = {key: str(entry.value) for key, entry in answer.result().items()}
        except KafkaException as error:
            denied = error.args[0].code() == KafkaError.TOPIC_AUTHORIZATION_FAILED
            why = "the Kafka user needs DescribeConfigs on it" if denied else error.args[0].str()
            raise ProbeError(f"the settings of {topic.name} cannot be read: {why}") from None
        if (policy := settings.get("cleanup.policy")) is None:
            raise ProbeError(f"the broker gives no cleanup.policy for {topic.name}")
        limits = [f"{key}={settings[key]}" for key in _RETENTION if int(settings.get(key, -1)) >= 0]
        if "compact" not in policy or ("delete" in policy and limits):
            wrong.append(f"{topic.name} has {' and '.join([f'cleanup.policy={policy}', *limits])}")
    return wrong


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
