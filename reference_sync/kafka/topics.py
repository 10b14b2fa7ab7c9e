"""The outgoing topics as the broker has them: whether they are fit to publish to, and what they hold."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from confluent_kafka import IsolationLevel, KafkaError, KafkaException, TopicCollection, TopicPartition
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    ConfigSource,
    OffsetSpec,
)

from reference_sync.contract import OUT_TOPIC
from reference_sync.kafka.cluster import CALL_SECONDS, OWN_TOPICS, Cluster, bus_errors, headers_of
from reference_sync.model import Outgoing, Sent, Topic
from reference_sync.ports import BusDown

_POLICY = "cleanup.policy"
# The broker inside librdkafka answers no administrator's request, and has no policies.
_MOCK_CLUSTER = "mockCluster"


class KafkaTopics:
    def __init__(self, cluster: Cluster, partitions: int, replicas: int) -> None:
        self._cluster, self._partitions, self._replicas = cluster, partitions, replicas
        self._admin: AdminClient | None = None
        self._mock = False

    @contextmanager
    def _asking(self) -> Iterator[AdminClient]:
        # It is kept only if it answers: an old admin client does not get over a broker's restart.
        admin, self._admin = self._admin, None
        with bus_errors():
            if admin is None:
                admin = self._cluster.client(AdminClient, {}, {})
                self._mock = str(admin.list_topics(timeout=CALL_SECONDS).cluster_id).startswith(_MOCK_CLUSTER)
            admin.poll(0)  # or its log lines would pile up
            yield admin
        self._admin = admin

    def describe(self, partitions: Mapping[str, int]) -> dict[str, Topic]:
        names = {self._cluster.prefix + name: name for name in OWN_TOPICS}
        with self._asking() as admin:
            if self._mock:
                listed = admin.list_topics(timeout=CALL_SECONDS).topics
                return {name: Topic("mock", len(listed[full].partitions)) for full, name in names.items()}
            compacted = [ConfigResource("topic", self._cluster.prefix + name) for name in OUT_TOPIC.values()]
            described = admin.describe_topics(TopicCollection(list(names)), request_timeout=CALL_SECONDS)
            configs = admin.describe_configs(compacted, request_timeout=CALL_SECONDS)
            settings = {resource.name: answer for resource, answer in configs.items()}
            topics = {}
            for full, name in names.items():
                try:
                    found = described[full].result()
                    topics[name] = Topic(str(found.topic_id), len(found.partitions))
                    if full in settings and (policy := settings[full].result()[_POLICY]).value != "compact":
                        topics[name] = Topic(problem=self._not_compacted(admin, full, policy), expires=True)
                except KafkaException as error:
                    if error.args[0].code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                        topics[name] = Topic(problem=self._missing(admin, name, partitions.get(name)))
                    elif error.args[0].code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
                        rights = "Describe and DescribeConfigs, to see that it is compacted"
                        topics[name] = Topic(problem=f"{full}: the service needs the rights {rights}")
                    else:
                        raise
            return topics

    def _missing(self, admin: AdminClient, name: str, partitions: int | None) -> str:
        new = self._cluster.new_topic(name, partitions or self._partitions, self._replicas)
        try:
            admin.create_topics([new], request_timeout=CALL_SECONDS)[new.topic].result()
        except KafkaException as error:
            return f"{new.topic} is missing, and cannot be created: {error.args[0].str()}"
        return f"{new.topic} was missing, and has been created"

    def _not_compacted(self, admin: AdminClient, topic: str, policy: ConfigEntry) -> str:
        """A policy that nobody chose is mended: a reader can make a broker create a deleted topic again."""
        if ConfigSource(policy.source) != ConfigSource.DYNAMIC_TOPIC_CONFIG:
            entry = ConfigEntry(_POLICY, "compact", incremental_operation=AlterConfigOpType.SET)
            change = ConfigResource("topic", topic, incremental_configs=[entry])
            with suppress(KafkaException):  # the reason below then stands
                admin.incremental_alter_configs([change], request_timeout=CALL_SECONDS)[change].result()
        return f"{topic} has {_POLICY}={policy.value}, so unchanged records would expire: set it to compact"

    def ends(self, topic: str, partitions: int) -> tuple[int, ...]:
        places = [TopicPartition(self._cluster.prefix + topic, number) for number in range(partitions)]
        with self._asking() as admin:
            answers = admin.list_offsets(
                {place: OffsetSpec.latest() for place in places},
                isolation_level=IsolationLevel.READ_COMMITTED,
                request_timeout=CALL_SECONDS,
            )
            ends = {place.partition: answer.result().offset for place, answer in answers.items()}
        if min(ends.values()) < 0:
            raise BusDown(f"{topic} has a partition without a leader")
        return tuple(ends[number] for number in range(partitions))

    def read(self, topic: str, starts: Sequence[int], ends: Sequence[int]) -> Iterator[Sent]:
        first = dict(enumerate(starts))
        left = {number: end for number, end in enumerate(ends) if first.get(number, 0) < end}
        if not left:
            return
        places = [TopicPartition(self._cluster.prefix + topic, each, first.get(each, 0)) for each in left]
        with self._cluster.passive_reader() as passive_reader:
            for message in passive_reader.read_to(left, places):
                row = Outgoing(topic, message.key(), message.value(), headers_of(message))
                yield Sent(row, message.partition() or 0, message.timestamp()[1])
