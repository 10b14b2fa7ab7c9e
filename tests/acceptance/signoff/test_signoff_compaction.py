"""Outgoing topics that let an unchanged record expire."""

import shutil

import pytest
from confluent_kafka.admin import NewTopic

from acceptance.example import TARGET_FILE
from acceptance.setup.doctor import diagnose
from acceptance.signoff.compaction import compaction_findings
from simulator.core.handbooks import OUT_TOPIC
from simulator.live import LiveWorlds
from simulator.target import load_target

pytestmark = pytest.mark.servers


def test_the_doctor_names_each_topic_that_would_lose_a_record(stack, share, tmp_path):
    both = {"cleanup.policy": "compact,delete"}
    settings = {
        "country": {"cleanup.policy": "compact"},
        "region": {"cleanup.policy": "delete"},
        "city": both | {"retention.ms": "604800000"},
        "currency": both | {"retention.ms": "-1"},
        "language": both | {"retention.ms": "-1", "retention.bytes": "1000000"},
    }
    asked = [NewTopic(share.prefix + kind, 1, 1, config=config) for kind, config in settings.items()]
    [made.result() for made in stack.kafka.admin.create_topics(asked).values()]
    names = "".join(f'topics.outgoing.{kind} = "{share.prefix}{kind}"\n' for kind in OUT_TOPIC)
    (file := tmp_path / "t.toml").write_text(
        f'version = 1\n{names}kafka.bootstrap.servers = "{stack.kafka.bootstrap_servers}"'
    )
    [check] = [each for each in diagnose(load_target(file)).found if each.setting == "compaction"]
    assert check.state == "wrong"
    assert [kind for kind in settings if share.prefix + kind in check.detail] == [
        "region",
        "city",
        "language",
    ]


def test_a_sync_that_makes_its_own_topics_uncompacted_fails(stack, tmp_path):
    copy = shutil.copytree(TARGET_FILE.parent, tmp_path / "careless")
    (main := copy / "__main__.py").write_text(main.read_text().replace('"compact"', '"delete"'))
    text = TARGET_FILE.read_text().replace('"acceptance.example"', '"careless"')
    (file := tmp_path / "target.toml").write_text(text)
    with LiveWorlds(stack, load_target(file)) as worlds, worlds.rig(seed=0) as rig:
        [finding] = compaction_findings(rig)
    assert (finding.severity, finding.check, len(finding.evidence)) == ("fail", "topic-not-compacted", 5)
