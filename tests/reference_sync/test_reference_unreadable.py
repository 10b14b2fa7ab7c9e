"""A batch that was damaged on the broker's disk holds its partition, and is never passed."""

from contextlib import closing
from pathlib import Path

import psutil
import pytest

from reference_sync.contract import SOURCE_TOPIC
from reference_sync.kafka.cluster import Cluster
from reference_sync.kafka.consumer import KafkaConsumer
from reference_sync.ports import BusDown
from simulator.core.waiting import wait_for

pytestmark = pytest.mark.servers
MAGIC, LAST = 16, -2  # bytes of a batch


@pytest.mark.parametrize(("codec", "byte"), [("none", MAGIC), ("none", LAST), ("gzip", LAST)])
def test_a_damaged_batch_holds_its_partition_until_it_can_be_read(sync, codec, byte):
    topic, producer = sync.share.prefix + SOURCE_TOPIC["country"], sync.producer(compression_type=codec)
    folder = Path(psutil.Process(sync.stack.kafka.process.pid).cwd()) / "data"
    segment, ends = folder / f"{topic}-0" / f"{0:020}.log", []
    for value in (b"a", b"b", b"c"):
        producer.produce(topic, value * 200, partition=0)
        assert producer.flush(30) == 0
        ends.append(segment.stat().st_size)

    def flip():
        with segment.open("r+b") as file:
            file.seek(at := (ends[0] if byte > 0 else ends[1]) + byte)
            old = file.read(1)[0]
            file.seek(at)
            file.write(bytes([old ^ 0x10]))

    def trouble():
        read.extend(raw.value for raw in consumer.poll(10, 0.05))
        consumer.commit()
        try:
            consumer.check()
        except BusDown as down:
            return str(down)
        return ""

    flip()
    read, cluster = [], Cluster(sync.servers, sync.share.prefix, {})
    with closing(KafkaConsumer(cluster)) as consumer:
        assert f"{topic}[0]@1" in str(wait_for(lambda: trouble() or len(read) > 1, "the trouble", 15))
        producer.produce(topic, b"other", partition=1)
        wait_for(lambda: trouble() and b"other" in read, "another partition to flow", 30)
        with cluster.passive_reader() as passive_reader:
            assert passive_reader.committed([(topic, 0)]) == {(topic, 0): 1}
        flip()
        wait_for(lambda: not trouble() and len(read) >= 4, "recovery", 30)
    assert read == [b"a" * 200, b"other", b"b" * 200, b"c" * 200]
