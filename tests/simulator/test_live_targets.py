"""Live rigs on syncs that are someone else's, half hidden, paused, broken or gone."""

import json
import os
import signal
import sys
from contextlib import closing
from dataclasses import replace as with_fields
from uuid import uuid4

import pytest
from confluent_kafka import Consumer
from msgspec.structs import replace

from simulator.core.actions import Fault
from simulator.core.errors import SetupError, UserError
from simulator.core.handbooks import CONTACTS_TOPIC, DEAD_LETTER_TOPIC, OUT_TOPIC, SOURCE_TOPIC
from simulator.core.messages import Message
from simulator.core.ticks import ORIGIN_TICKS
from simulator.core.waiting import wait_for
from simulator.live import LiveWorlds, open_live_worlds
from simulator.live.fence import FENCE_NAME
from simulator.live.running import RunningSync
from simulator.stacks import open_stack
from simulator.stacks.docker import engine_problem
from simulator.talent import event
from simulator.target import reference_target
from simulator.target.settings import Call, Sql, Start, TopicSettings

pytestmark = pytest.mark.servers

NORWAY = event("country", {"Id": "no", "Name": "Norway", "Alpha2": "NO"}, "m1", ORIGIN_TICKS)
OSLO = event(
    "city",
    {"Id": "oslo", "Name": "Oslo", "CountryId": "no", "Region": {"Id": "east", "Name": "East"}},
    "m2",
    ORIGIN_TICKS,
)

# Joins the group and never commits, like a sync that has paused its partitions or has hung.
NEVER_COMMITS = """
import sys
from confluent_kafka import Consumer
servers, prefix, database = sys.argv[1:]
print("connecting to", database, flush=True)
settings = {"bootstrap.servers": servers, "group.id": prefix + "pin-handbook-talent-sync"}
consumer = Consumer(settings | {"group.protocol": "consumer", "enable.auto.commit": False})
consumer.subscribe([prefix + "talent.microservices.handbook.cities.v2"])
while True:
    consumer.poll(1)
"""


def changed(target, **settings):
    return with_fields(target, settings=replace(target.settings, **settings))


def kafka_alone(target, **settings):
    return changed(target, **{"sql": Sql(), "metrics": None, "actions": {}} | settings)


def scripted(script, **settings):
    command = [sys.executable, "-c", script, "{bootstrap_servers}", "{prefix}", "{database_url}"]
    return kafka_alone(reference_target(name="theirs"), start=Start(command), **settings)


def already_running(placed, **settings):
    """The sync of a rig, as its own team's target file would describe it."""
    archive = ["{python}", "-m", "reference_sync", "archive", f"--database-url={placed.database_url}"]
    described = {
        "start": None,
        "allow_writes": True,
        "metrics": None,
        "kafka": placed.kafka,
        "sql": replace(placed.settings.sql, url=placed.database_url),
        "actions": {"archive": Call([*archive, "{type}", "--", "{ids}"])},
        "topics": TopicSettings(
            group=placed.group,
            incoming={kind: placed.topic(name) for kind, name in SOURCE_TOPIC.items()},
            outgoing={kind: placed.topic(name) for kind, name in OUT_TOPIC.items()},
            dead_letters=placed.topic(DEAD_LETTER_TOPIC),
        ),
    }
    return changed(reference_target(), **described | settings)


def payloads(messages):
    return [json.loads(message.value)["Payload"] for message in messages]


def test_a_running_sync_is_used_among_other_traffic_and_tidied(live_worlds):
    with live_worlds.rig(seed=0, fresh=False) as theirs:
        theirs.send([NORWAY])
        with open_live_worlds(None, already_running(theirs.target)) as worlds, worlds.rig(seed=0) as rig:
            contacts = theirs.sync.topics.ends([theirs.target.topic(CONTACTS_TOPIC)])
            theirs.send([OSLO])
            rig.send([NORWAY, Message(CONTACTS_TOPIC, b"k", b"{}")])
            seen = rig.settle(drain=True)
            assert [(one["Id"], one["Alpha2"]) for one in payloads(seen.published)] == [("no", "NO")]
            assert theirs.sync.topics.ends([theirs.target.topic(CONTACTS_TOPIC)]) == contacts
            assert "faults.kill" in rig.inject(Fault("kill")).unavailable
        row = theirs.sync.probes.rows()["country", rig.wire.namespace.id("no")]
        assert row["IsArchived"]
        assert row["Alpha2"][0] in "AQXZ"
        assert [row["IsArchived"] for _, _, row in theirs.settle(drain=True).rows] == [False] * 3


def test_a_running_sync_is_gone_only_once_its_group_stays_empty(live_worlds, monkeypatch):
    monkeypatch.setattr("simulator.live.running._ABSENT_SECONDS", 0)
    with (
        live_worlds.rig(seed=0, fresh=False) as theirs,
        closing(RunningSync(already_running(theirs.target))) as sync,
    ):
        members = iter([[], [[]], [], []])
        monkeypatch.setattr(sync.topics, "members", lambda _: next(members))
        assert ["is not running" in sync.trouble(60) for _ in range(4)] == [False, False, False, True]


def test_a_running_sync_needs_consent_its_topics_and_a_member(live_worlds, monkeypatch):
    monkeypatch.setattr("simulator.live.running._ABSENT_SECONDS", 1)
    with live_worlds.rig(seed=0, fresh=False) as theirs:
        topics = already_running(theirs.target).settings.topics
        wrong = {
            "allow_writes": {"allow_writes": False},
            "has no topic nowhere": {
                "topics": replace(topics, incoming=topics.incoming | {"city": "nowhere"})
            },
            "is not running": {"topics": replace(topics, group="nobody")},
        }
        for complaint, settings in wrong.items():
            target = already_running(theirs.target, **settings)
            with pytest.raises(UserError, match=complaint), open_live_worlds(None, target):
                pass


def test_a_run_cut_short_undoes_its_faults_on_a_running_sync(live_worlds, tmp_path):
    mark = tmp_path / "stopped"
    faults = {"kill": Call(["touch", str(mark)]), "start": Call(["rm", str(mark)]), "freeze": Call(["true"])}
    with (
        live_worlds.rig(seed=0, fresh=False) as theirs,
        open_live_worlds(None, already_running(theirs.target, faults=faults)) as worlds,
    ):
        with worlds.rig(seed=0) as rig:
            assert "faults.thaw" in rig.inject(Fault("freeze")).unavailable
            rig.inject(Fault("kill"))
            assert mark.exists()
        assert not mark.exists()


def test_kafka_alone_over_sasl_drains_by_the_budget_and_closes_with_a_fence(stack):
    reference = reference_target()
    sasl = {"SECURITY_PROTOCOL": "SASL_PLAINTEXT", "SASL_MECHANISM": "{sasl_mechanism}"}
    sasl |= {"SASL_USERNAME": "{sasl_username}", "SASL_PASSWORD": "{sasl_password}"}
    env = reference.settings.start.env | {f"HANDBOOK_SYNC_KAFKA_{name}": sasl[name] for name in sasl}
    env |= {"HANDBOOK_SYNC_RETRY_BASE": "0.02"}
    target = kafka_alone(reference, start=replace(reference.settings.start, env=env, sasl=True))
    with LiveWorlds(stack, target) as worlds, worlds.rig(seed=0) as rig:
        assert rig.target.kafka["bootstrap.servers"] == stack.kafka.sasl.bootstrap_servers
        rig.send([OSLO])
        seen = rig.settle(drain=True)
        assert ([one.topic for one in seen.published], seen.flushed) == ([DEAD_LETTER_TOPIC], False)
        published = []
        for message in (NORWAY, OSLO):
            rig.send([message])
            published += rig.settle(drain=True).published
        fence = rig.fence()
        assert (fence.fence, fence.seen.flushed, fence.seen.stuck) == (True, True, "")
        last = {one["Id"]: one["Name"] for one in payloads(published + fence.seen.published)}
        assert last == dict.fromkeys(("no", "oslo", "east"), FENCE_NAME)
        rig.send([Message(SOURCE_TOPIC["city"], b"late", b"not JSON")])
        assert [one.key for one in rig.late_outputs()] == [b"late"]


def test_a_paused_partition_settles_but_a_hung_sync_is_stuck(stack, tmp_path):
    target = scripted(NEVER_COMMITS, deadline="1.5s", commit_interval="0s", retry_budget=("0s", "0s"))
    with LiveWorlds(stack, target, tmp_path) as worlds, worlds.rig(seed=0) as rig:
        rig.send([OSLO, OSLO])
        seen = rig.settle(drain=False)
        assert (seen.consumed, seen.stuck) == (False, "")
        stuck = rig.settle(drain=True).stuck
        password = rig.target.site.placeholders()["database_password"]
    assert "to commit its offsets" in stuck
    assert "is at 0 of 2" in stuck
    for text in (stuck, (tmp_path / "sync-1.log").read_text()):
        assert "connecting to postgresql://" in text
        assert password not in text


def test_a_sync_that_dies_is_reported_and_replaced(stack):
    with LiveWorlds(stack, scripted(NEVER_COMMITS, deadline="10m")) as worlds:
        with worlds.rig(seed=0, fresh=False) as rig:
            (pid,) = rig.sync.pids()
            os.kill(pid, signal.SIGKILL)
            rig.send([NORWAY])
            assert "theirs was ended by signal 9; its log ends" in rig.settle(drain=False).stuck
        with worlds.rig(seed=0, fresh=False) as rig:
            assert rig.sync.pids() not in ([], [pid])


def test_a_sync_that_cannot_start_is_a_fault_of_the_set_up(stack):
    with (
        LiveWorlds(stack, scripted("exit('no licence')")) as worlds,
        pytest.raises(SetupError, match=r"(?s)theirs exited with code 1.*no licence"),
        worlds.rig(seed=0),
    ):
        pass


def test_a_downstream_group_on_a_talent_topic_is_seen(stack):
    group = f"chessboard-{uuid4()}"
    target = scripted(NEVER_COMMITS, topics=TopicSettings(downstream_groups=[group]))
    settings = {"bootstrap.servers": stack.kafka.bootstrap_servers, "group.protocol": "consumer"}
    with LiveWorlds(stack, target) as worlds, worlds.rig(seed=0) as rig:
        assert rig.talent_readers() == {group: None}
        topic = rig.target.topic(SOURCE_TOPIC["country"])
        with Consumer(settings | {"group.id": group}) as consumer:
            consumer.subscribe([topic, rig.target.topic(OUT_TOPIC["country"])])
            held = wait_for(lambda: consumer.poll(0) or rig.talent_readers()[group], "partitions", 60)
        assert held == [f"{topic}[{partition}]" for partition in range(3)]


def test_the_reference_runs_on_docker():
    if problem := engine_problem():
        pytest.skip(f"no Docker engine answers: {problem}")
    with (
        open_stack("docker") as stack,
        LiveWorlds(stack, reference_target()) as worlds,
        worlds.rig(seed=0) as rig,
    ):
        rig.send([NORWAY])
        assert [one["Name"] for one in payloads(rig.settle(drain=True).published)] == ["Norway"]
