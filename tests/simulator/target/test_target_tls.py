"""A running Kafka behind TLS: written to, drafted from and examined."""

import subprocess
from contextlib import closing

import pytest
from typer.testing import CliRunner

from acceptance.example import TARGET_FILE
from acceptance.setup.doctor import diagnose
from acceptance.setup.doctor.samples import sample_messages
from simulator.core.handbooks import SOURCE_TOPIC
from simulator.live.topics import Topics
from simulator.stacks.local_kafka import LocalKafka
from simulator.stacks.processes import Owner
from simulator.target import Codec, load_target
from synclab.cli import build_app

pytestmark = pytest.mark.servers


def certificate(folder, name):
    """Its file, and that of its key and itself."""
    key, signed = folder / f"{name}.key", folder / f"{name}.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=kafka -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), "-keyout", key, "-out", signed], check=True, capture_output=True)
    key.write_text(key.read_text() + signed.read_text())
    return signed, key


def test_kafka_is_reached_over_tls_and_only_with_its_certificate(stack, tmp_path, write_target):
    if stack.name != "local":
        pytest.skip("only the local stack has a TLS listener")
    (ours, key), (anothers, _) = certificate(tmp_path, "ours"), certificate(tmp_path, "anothers")

    def trusting(signed):
        return write_target(f"""
            version = 1
            deadline = "5s"
            [kafka]
            bootstrap.servers = "127.0.0.1:{kafka.tls_port}"
            security.protocol = "SSL"
            ssl.ca.location = '{signed}'
        """)

    with Owner() as owner:
        kafka = LocalKafka(owner, tmp_path / "kafka", tmp_path, key)
        kafka.start()
        kafka.create_topics(SOURCE_TOPIC.values())
        with closing(Topics(load_target(trusting(ours)))) as topics:
            topics.find(topics.incoming)
            talent = Codec(load_target(TARGET_FILE.with_name("nested.toml")))
            topics.send(list(talent.spoken(sample_messages())))
        words = ["init", "--target", str(trusting(ours)), "--to", str(draft := tmp_path / "draft.toml")]
        ended = CliRunner().invoke(build_app(words), words, catch_exceptions=False)
        assert ended.exit_code == 0, ended.output
        assert 'key = "<Id:int64>"' in draft.read_text()
        states = {check.setting: check.state for check in diagnose(load_target(draft)).found}
        assert {states[f"topics.incoming.{kind}"] for kind in SOURCE_TOPIC} == {"ok"}
        [refused] = (
            check for check in diagnose(load_target(trusting(anothers))).found if check.setting == "kafka"
        )
    assert (refused.state, "certificate verify failed" in refused.detail) == ("wrong", True)
