import json
import os
import subprocess
import sys
from pathlib import Path

import psutil
import psycopg
import pytest
from confluent_kafka import Consumer, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient

from simulator.core.actions import Unavailable
from simulator.core.errors import SetupError
from simulator.core.handbooks import PARTITIONS, SOURCE_TOPIC
from simulator.core.messages import partition_for
from simulator.stacks import open_stack
from simulator.stacks.cache import cache_folder
from simulator.stacks.java import kafka_command, kafka_folder
from simulator.stacks.kept import find_kept
from simulator.stacks.local_postgres import postgres_programs
from simulator.stacks.servers import CLIENT_DEFAULTS

pytestmark = pytest.mark.servers


def synclab(*arguments):
    return subprocess.run([sys.executable, "-m", "synclab", *arguments], capture_output=True, text=True)


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    """Has the programs that are already installed, and no kept stack."""
    kafka_folder(), postgres_programs()
    for installed in cache_folder().glob("*/"):
        (tmp_path / installed.name).symlink_to(installed)
    monkeypatch.setenv("SYNCLAB_CACHE", str(tmp_path))
    return tmp_path


def test_commits_are_flushed_and_a_password_is_needed(share):
    with psycopg.connect(share.database_url) as connection:
        shown = "select current_setting('fsync'), current_setting('synchronous_commit')"
        assert connection.execute(shown).fetchone() == ("on", "on")
    with pytest.raises(psycopg.OperationalError, match="password"):
        psycopg.connect(share.database_url, password="wrong")


def test_cutting_connections_spares_other_databases(stack, share):
    with psycopg.connect(share.database_url) as ours, psycopg.connect(stack.postgres.url()) as other:
        stack.postgres.cut_connections(share.database)
        with pytest.raises(psycopg.OperationalError):
            ours.execute("select pg_sleep(30)")
        assert other.execute("select 1").fetchone() == (1,)


def test_the_sasl_listener_checks_the_password(stack):
    sasl = stack.kafka.sasl
    settings = CLIENT_DEFAULTS | {
        "bootstrap.servers": sasl.bootstrap_servers,
        "sasl.mechanism": sasl.mechanism,
    }
    settings |= {"security.protocol": "SASL_PLAINTEXT", "sasl.username": sasl.username}
    settings |= {"sasl.password": sasl.password}
    assert AdminClient(settings).list_topics(timeout=30).brokers
    with pytest.raises(KafkaException):
        AdminClient(settings | {"sasl.password": "wrong"}).list_topics(timeout=0.5)
    assert stack.kafka.sasl.password not in repr(stack.kafka.sasl)


def test_a_java_producer_gives_each_key_the_partition_that_we_do(stack, share):
    topic = f"{share.prefix}keys"
    stack.kafka.create_topics([topic])
    keys = [*("x" * length for length in range(1, 10)), "Казань", "東京", *(f"city-{n}" for n in range(50))]
    command = [
        *kafka_command("org.apache.kafka.tools.ConsoleProducer", "-XX:TieredStopAtLevel=1"),
        "--topic",
        topic,
    ]
    command += ["--bootstrap-server", stack.kafka.bootstrap_servers, "--reader-property", "parse.key=true"]
    subprocess.run(
        command, input="".join(f"{key}\tvalue\n" for key in keys).encode(), check=True, timeout=120
    )
    with Consumer({"bootstrap.servers": stack.kafka.bootstrap_servers, "group.id": topic}) as consumer:
        consumer.assign([TopicPartition(topic, partition, 0) for partition in range(PARTITIONS)])
        found = {message.key(): message.partition() for message in consumer.consume(len(keys), 60)}
    assert found == {key.encode(): partition_for(key.encode(), PARTITIONS) for key in keys}


def test_a_kept_stack_is_shared_left_clean_and_removed(own_cache):
    try:
        up = json.loads(synclab("up", "--json").stdout)
        again = synclab("up").stdout
        assert "already up" in again
        assert up["bootstrap_servers"] in again
        psycopg.connect(up["database_url"]).close()
        kept = find_kept()
        assert psycopg.conninfo.conninfo_to_dict(kept.postgres_url)["password"] not in again
        servers = [psutil.Process(server.pid) for server in (kept.kafka, kept.postgres)]

        with open_stack("local") as stack:
            topics, databases = set(stack.kafka.topics()), set(stack.postgres.databases())
            assert topics >= set(SOURCE_TOPIC.values())
            killed_run = "run99999999xabcdef"
            stack.postgres.create_database(killed_run)
            with stack.share() as share:
                stack.kafka.create_topics([f"{share.prefix}a", f"{killed_run}.a"])
            assert not [topic for topic in stack.kafka.topics() if topic.startswith("run")]
            assert set(stack.postgres.databases()) == databases
            with pytest.raises(Unavailable):
                stack.kafka.stop()
        assert find_kept()
    finally:
        down = synclab("down", "--json")
    assert json.loads(down.stdout)["removed"]
    assert all(not server.is_running() or server.status() == psutil.STATUS_ZOMBIE for server in servers)
    assert not Path(up["logs"]).exists()


def test_down_spares_a_process_that_took_a_dead_servers_pid(own_cache):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as bystander:
        server = {"pid": bystander.pid, "last_argument": str(own_cache / "gone" / "data")}
        record = {"folder": str(own_cache / "gone"), "kafka": server, "postgres": server, "sasl": None}
        record |= dict.fromkeys(("bootstrap_servers", "kafka_version", "postgres_url"), "")
        (own_cache / "kept-stack.json").write_text(json.dumps(record))
        assert find_kept() is None
        assert synclab("down").returncode == 0
        bystander.communicate(b"\n")
    assert bystander.returncode == 0
    assert not (own_cache / "kept-stack.json").exists()


@pytest.mark.parametrize("name", ["local", None])
def test_no_other_broker_stands_in_for_a_kafka_that_cannot_be_had(monkeypatch, name):
    def no_kafka():
        raise SetupError("cannot fetch Apache Kafka")

    monkeypatch.setattr("simulator.stacks.local_kafka.kafka_folder", no_kafka)
    with pytest.raises(SetupError, match="cannot fetch"), open_stack(name, private=True):
        pass


def test_docker_without_an_engine_says_so(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("DOCKER_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/no-engine.sock")
    with pytest.raises(SetupError, match="needs a Docker engine"), open_stack("docker"):
        pass
