import json
from collections import defaultdict

import pytest
from confluent_kafka import Consumer, TopicPartition
from typer.testing import CliRunner

from scenarios.dumps import read_captures
from simulator.core.errors import UserError
from simulator.core.handbooks import CONTACTS_TOPIC, PARTITIONS, SOURCE_TOPIC
from simulator.core.messages import partition_for
from synclab.cli import build_app


def simulate(*flags):
    arguments = ["simulate", "--seed", "7", "--json", *map(str, flags)]
    result = CliRunner().invoke(build_app(arguments), arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def test_a_capture_is_a_true_log_that_replays_in_its_own_order(tmp_path):
    file, twin = tmp_path / "a.jsonl", tmp_path / "b.jsonl"
    flags = ("--events", 1500, "--profile", "HOSTILE", "--fault", "random_key=0", "--fault", "Broken = 10%")
    result = simulate(*flags, "--to", file)
    simulate(*flags, "--to", twin)
    assert file.read_bytes() == twin.read_bytes()

    lines = [json.loads(line) for line in file.read_bytes().splitlines()]
    assert len(lines) == result["events"] == 1500
    assert result["injected"]["broken"] > 80
    assert not {"random-key", "archive", "restore"} & set(result["injected"])
    offsets = defaultdict(list)
    for line in lines:
        offsets[line["topic"], line["partition"]].append(line["offset"])
        assert not line["key"] or line["partition"] == partition_for(line["key"].encode(), PARTITIONS)
    assert all(log == list(range(len(log))) for log in offsets.values())
    replayed = [message.value and message.value.decode() for message in read_captures([file]).messages]
    assert replayed == [line["payload"] for line in lines if line["topic"] != CONTACTS_TOPIC]


def test_an_initial_import_holds_every_record_once(tmp_path):
    result = simulate("--initial-import", 250, "--to", tmp_path / "a.jsonl")
    messages = read_captures([tmp_path / "a.jsonl"]).messages
    assert len({message.key for message in messages}) == len(messages) == result["events"]
    assert sum(message.topic == SOURCE_TOPIC["city"] for message in messages) == 250


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--fault", "duplicate"], "NAME=RATE"),
        (["--fault", "reordr=0.1"], "did you mean `reorder`"),
        (["--fault", "archive=0.1"], "no message"),
        (["--rate", "5"], "go with --broker"),
        (["--initial-import", "5", "--events", "5"], "its own length"),
    ],
)
def test_wrong_flags_leave_the_file_alone(tmp_path, flags, words):
    file = tmp_path / "a.jsonl"
    file.write_text("kept")
    with pytest.raises(UserError, match=words):
        simulate("--to", file, *flags)
    assert file.read_text() == "kept"


@pytest.mark.servers
def test_a_broker_gets_every_message_and_a_missing_topic_is_named(stack, share):
    servers = stack.kafka.bootstrap_servers
    flags = ("--events", 300, "--broker", servers, "--topic-prefix", share.prefix, "--rate", 2000)
    topics = [share.prefix + topic for topic in SOURCE_TOPIC.values()]
    stack.kafka.create_topics(topics)
    with pytest.raises(UserError, match="--allow-writes"):
        simulate(*flags, "--fault", "contacts=0")
    flags += ("--allow-writes",)
    with pytest.raises(UserError, match=r"no topic .*contacts.* --fault contacts=0"):
        simulate(*flags)
    simulate(*flags, "--fault", "contacts=0", "--profile", "hostile")
    with Consumer({"bootstrap.servers": servers, "group.id": share.prefix + "counter"}) as consumer:
        partitions = [TopicPartition(topic, number) for topic in topics for number in range(PARTITIONS)]
        assert sum(consumer.get_watermark_offsets(it, timeout=30)[1] for it in partitions) == 300


@pytest.mark.servers
def test_the_broker_of_synclab_up_needs_no_consent(stack, share, monkeypatch):
    monkeypatch.setattr("synclab.commands.simulate.find_kept", lambda: stack.kafka)
    stack.kafka.create_topics(share.prefix + topic for topic in SOURCE_TOPIC.values())
    flags = ("--broker", stack.kafka.bootstrap_servers, "--topic-prefix", share.prefix, "--profile", "clean")
    assert simulate("--events", 3, *flags)["events"] == 3
