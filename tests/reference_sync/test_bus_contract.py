"""One set of tests for the Kafka bus and the one in memory, so that the virtual stack stays honest."""

import time
from contextlib import closing, suppress
from random import Random
from types import SimpleNamespace

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition

from reference_sync.contract import DEAD_LETTER_TOPIC, OUT_TOPIC, SOURCE_TOPIC
from reference_sync.kafka.cluster import Cluster
from reference_sync.kafka.consumer import KafkaConsumer
from reference_sync.kafka.publisher import KafkaPublisher
from reference_sync.kafka.topics import KafkaTopics
from reference_sync.model import Outgoing, Position
from reference_sync.ports import BusDown, Refused
from simulator.core.messages import partition_for
from simulator.core.waiting import wait_for
from simulator.virtual.broker import MemoryBroker, MemoryConsumer, MemoryPublisher, MemoryTopics
from tests.talent_messages import raw

CITIES = OUT_TOPIC["city"]


@pytest.fixture
def memory():
    broker = MemoryBroker(time.time, Random(1))
    return SimpleNamespace(
        send=lambda *messages: [
            broker.append(each.topic, each.key, each.value, each.headers) for each in messages
        ],
        consumer=lambda: MemoryConsumer(broker),
        publisher=lambda: MemoryPublisher(broker),
        topics=MemoryTopics(broker),
        read=lambda topic, _: [(each.key, each.value, each.partition) for each in broker.read(topic, {})],
    )


@pytest.fixture
def kafka(sync):
    cluster = Cluster(sync.servers, sync.share.prefix, {})
    cluster.create_topics(3, -1)
    return SimpleNamespace(
        send=sync.send,
        consumer=lambda: KafkaConsumer(cluster),
        publisher=lambda: KafkaPublisher(cluster),
        topics=KafkaTopics(cluster, 3, -1),
        read=lambda topic, count: [
            (each.key(), each.value(), each.partition()) for each in sync.read(topic, count)
        ],
    )


@pytest.fixture(params=["memory", pytest.param("kafka", marks=pytest.mark.servers)])
def bus(request):
    return request.getfixturevalue(request.param)


def numbered(*numbers):
    return [raw("city", str(number).encode(), b"one key") for number in numbers]


def take(consumer, count):
    messages = []
    wait_for(
        lambda: messages.extend(consumer.poll(count - len(messages), 0.1)) or len(messages) == count,
        "messages",
        60,
    )
    return messages


def numbers(messages):
    return [int(message.value) for message in messages]


def in_charge(bus):
    publisher = bus.publisher()

    def took_over():
        with suppress(BusDown):  # the broker may still be making its transaction log
            publisher.take_over()
            return True

    wait_for(took_over, "the publisher to take over", 60)
    return publisher


def test_a_message_arrives_as_it_was_sent(bus):
    bus.send(raw("currency", None, b"key", (("a", b"\xff"), ("a", None))))
    with closing(bus.consumer()) as consumer:
        (found,) = take(consumer, 1)
    assert (found.kind, found.key, found.value, found.headers) == (
        "currency",
        b"key",
        None,
        (("a", b"\xff"), ("a", None)),
    )
    assert (found.partition, found.offset) == (partition_for(b"key", 3), 0)
    assert found.topic.endswith(SOURCE_TOPIC["currency"])


def test_a_consumer_that_leaves_in_a_batch_passes_no_offset(bus):
    bus.send(*numbered(1, 2, 3, 4))
    with closing(bus.consumer()) as first:
        take(first, 2)
        first.commit()
        assert numbers(take(first, 2)) == [3, 4]
    with closing(bus.consumer()) as second:
        assert numbers(take(second, 2)) == [3, 4]


def test_what_is_given_back_waits_for_resume_and_is_not_committed(bus):
    bus.send(*numbered(1, 2, 3))
    with closing(bus.consumer()) as consumer:
        consumer.give_back(take(consumer, 3)[1:])
        consumer.commit()
        bus.send(raw("country", b"9", b"elsewhere"))
        assert numbers(take(consumer, 1)) == [9]
        consumer.resume()
        assert numbers(take(consumer, 2)) == [2, 3]
    with closing(bus.consumer()) as second:
        assert sorted(numbers(take(second, 3))) == [2, 3, 9]


def test_a_poll_stops_at_its_size_and_the_rest_is_neither_lost_nor_committed(bus):
    bus.send(*numbered(1, 2, 3, 4, 5))
    with closing(bus.consumer()) as consumer:

        def small_poll():
            return wait_for(lambda: consumer.poll(100, 0.1, 100), "messages", 60)

        consumer.give_back(small_poll())
        consumer.resume()
        assert numbers(small_poll()) == [1, 2]
        consumer.commit()
    with closing(bus.consumer()) as second:
        assert numbers(take(second, 3)) == [3, 4, 5]


def test_a_commit_that_is_not_waited_for_passes_nothing_that_is_polled_later(bus):
    bus.send(*numbered(1, 2, 3, 4))
    with closing(bus.consumer()) as first:
        for _ in range(2):  # the second finds the first on its way, or just done
            take(first, 1)
            first.commit(wait=False)
        take(first, 1)
    with closing(bus.consumer()) as second:
        assert numbers(take(second, 2)) == [3, 4]


class RefusedOnce(Consumer):
    """Its first commit is for a partition that does not exist."""

    refused = False

    def commit(self, offsets, **options):
        first, self.refused = not self.refused, True
        return super().commit(
            offsets=[TopicPartition(offsets[0].topic, 99, 1)] if first else offsets, **options
        )


@pytest.fixture
def refused(kafka, monkeypatch):
    monkeypatch.setattr("reference_sync.kafka.consumer.Consumer", RefusedOnce)
    kafka.send(*numbered(1, 2, 3))
    with closing(kafka.consumer()) as consumer, consumer._cluster.passive_reader() as passive_reader:
        place = take(consumer, 1)[0].place
        consumer.commit(wait=False)
        assert numbers(take(consumer, 2)) == [2, 3]
        wait_for(lambda: (consumer.poll(1, 0.05), consumer._commits._failure)[1], "the refusal", 30)
        yield consumer, lambda: passive_reader.committed([place])[place]


@pytest.mark.servers
def test_a_later_call_tells_of_a_failed_commit_and_mends_it(refused):
    consumer, committed = refused
    with pytest.raises(BusDown, match="Unknown topic or partition"):
        consumer.commit(wait=False)
    assert wait_for(committed, "the commit", 30) == 3


@pytest.mark.servers
def test_what_is_saved_is_committed_before_its_partition_is_given_up(refused):
    consumer, committed = refused
    consumer._consumer.unsubscribe()
    wait_for(lambda: (consumer.poll(1, 0.05), not consumer._held)[1], "the partitions to go", 30)
    assert committed() == 1


@pytest.mark.servers
def test_a_poll_takes_all_that_has_arrived_although_ends_of_partitions_lie_between(kafka):
    with closing(kafka.consumer()) as consumer:
        kafka.send(*numbered(0))
        take(consumer, 1)
        for start in range(0, 120, 10):
            kafka.send(*(batch := numbered(*range(start, start + 10))))
            place = TopicPartition(consumer._cluster.prefix + batch[0].topic, partition_for(b"one key", 3))

            def fetched(place=place, end=start + 11):
                return consumer._consumer.get_watermark_offsets(place, cached=True)[1] == end

            wait_for(fetched, "the fetch", 30)
        assert numbers(consumer.poll(100, 30)) == list(range(100))
        assert numbers(consumer.upcoming[:10]) == list(range(100, 110))


def test_a_signature_reaches_the_next_owner_who_can_go_back(bus):
    bus.send(*numbered(1, 2, 3))
    with closing(bus.consumer()) as first:
        signed = {take(first, 2)[0].place: Position(4, 2, 1)}
        first.sign(signed)
        first.commit()
    with closing(bus.consumer()) as second:
        (third,) = take(second, 1)
        assert second.signed == signed
        second.rewind(third.place, 1)
        second.commit()
        assert numbers(take(second, 2)) == [2, 3]
    with closing(bus.consumer()) as last:
        assert (numbers(take(last, 2)), last.signed) == ([2, 3], {})


def test_a_topic_is_read_from_where_a_flush_left_it(bus):
    publisher, partition = in_charge(bus), partition_for(b"k", 3)
    ends = publisher.publish([Outgoing(CITIES, b"k", b"A")])
    starts = bus.topics.ends(CITIES, bus.topics.describe({})[CITIES].partitions)
    assert ends == {(CITIES, partition): starts[partition]}
    publisher.publish([later := Outgoing(CITIES, b"k", b"B", (("name", b"value"),))])
    found = bus.topics.read(CITIES, starts, bus.topics.ends(CITIES, 3))
    assert [(each.row, each.partition) for each in found] == [(later, partition)]


def test_events_keep_their_order_on_the_partition_that_java_would_choose(bus):
    in_charge(bus).publish([Outgoing(CITIES, "Казань".encode(), value) for value in (b"A", b"B")])
    partition = partition_for("Казань".encode(), 3)
    assert bus.read(CITIES, 2) == [("Казань".encode(), value, partition) for value in (b"A", b"B")]


def test_a_relay_that_was_replaced_cannot_send_its_old_rows(bus):
    old, new = in_charge(bus), in_charge(bus)
    new.publish([Outgoing(CITIES, b"k", b"A"), Outgoing(CITIES, b"k", b"B")])
    with pytest.raises(BusDown):
        old.publish([Outgoing(CITIES, b"k", b"A")])
    old.resign()
    new.publish([Outgoing(CITIES, b"k", b"C")])
    assert [value for _, value, _ in bus.read(CITIES, 3)] == [b"A", b"B", b"C"]


def test_a_refused_record_takes_its_whole_flush_with_it(bus):
    publisher = in_charge(bus)
    too_large = Outgoing(DEAD_LETTER_TOPIC, b"k", Random(1).randbytes(1_100_000))
    with pytest.raises(Refused) as refusal:
        publisher.publish([Outgoing(CITIES, b"k", b"never"), too_large])
    assert (refusal.value.row, refusal.value.too_large) == (too_large, True)
    publisher.resign()
    in_charge(bus).publish([Outgoing(CITIES, b"k", b"later")])
    assert [value for _, value, _ in bus.read(CITIES, 1)] == [b"later"]


class CommitsInNameOnly(Producer):
    """Stands for a broker that acknowledges a commit and stops before it marks the partitions."""

    def commit_transaction(self, seconds):
        self.flush(seconds)


@pytest.mark.servers
def test_a_commit_that_readers_cannot_see_is_no_success(kafka, monkeypatch):
    monkeypatch.setattr("reference_sync.kafka.publisher.Producer", CommitsInNameOnly)
    publisher = in_charge(kafka)
    with pytest.raises(BusDown, match="did not become visible"):
        publisher.publish([Outgoing(CITIES, b"k", b"A")])
    publisher.resign()


@pytest.mark.servers
def test_a_check_of_the_broker_does_not_wait_behind_a_fetch(sync):
    cluster = Cluster(sync.servers, sync.share.prefix, {"fetch.wait.max.ms": "8000"})
    sync.send(*numbered(1))
    with closing(KafkaConsumer(cluster)) as consumer:
        assert numbers(take(consumer, 1)) == [1]
        consumer.check()  # the next fetch is at the broker now, for longer than a check may take


@pytest.mark.servers
def test_a_check_of_the_broker_names_a_missing_topic(sync):
    cluster = Cluster(sync.servers, sync.share.prefix + "other.", {})
    with closing(KafkaConsumer(cluster)) as consumer, pytest.raises(BusDown, match=r"other\..*countries"):
        consumer.check()


@pytest.mark.servers
@pytest.mark.parametrize("protocol", ["classic", "consumer"])
def test_a_check_tells_a_member_without_partitions_from_one_that_never_joined(sync, monkeypatch, protocol):
    class NeverJoins(Consumer):
        """As with group.protocol=consumer on Kafka 3.9, where the client reports nothing."""

        def subscribe(self, *_, **__):
            pass

    monkeypatch.setattr("reference_sync.kafka.consumer.JOIN_SECONDS", 0)
    cluster = Cluster(sync.servers, sync.share.prefix, {"group.protocol": protocol})
    sync.send(*numbered(1))
    with closing(KafkaConsumer(cluster)) as member:
        take(member, 1)
        member._held.clear()
        member.check()
        monkeypatch.setattr("reference_sync.kafka.consumer.Consumer", NeverJoins)
        with closing(KafkaConsumer(cluster)) as outsider, pytest.raises(BusDown, match="has not joined"):
            outsider.check()


@pytest.mark.servers
def test_every_consumer_takes_a_poll_interval_that_suits_the_member(sync):
    cluster = Cluster(sync.servers, sync.share.prefix, {"max.poll.interval.ms": "15000"})
    sync.send(*numbered(1))
    with closing(KafkaConsumer(cluster)) as consumer, cluster.passive_reader() as passive_reader:
        assert numbers(take(consumer, 1)) == [1]
        assert passive_reader.backlog(passive_reader.ranges()) == 1


def test_a_broker_that_creates_topics_on_demand_is_not_asked_to():
    with Producer({"test.mock.num.brokers": 1, "log_level": 0}) as host:
        (broker,) = host.list_topics(timeout=30).brokers.values()
        cluster = Cluster(f"{broker.host}:{broker.port}", "", {"topic.metadata.propagation.max.ms": "1"})
        publisher = in_charge(SimpleNamespace(publisher=lambda: KafkaPublisher(cluster)))
        with pytest.raises(Refused):
            publisher.publish([Outgoing(CITIES, b"k", b"A")])
        publisher.resign()
        assert CITIES not in host.list_topics(timeout=30).topics
