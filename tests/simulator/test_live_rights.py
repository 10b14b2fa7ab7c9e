"""On a broker with an authorizer: a missing right is an error of the set-up, and never a verdict."""

import subprocess
import sys
from contextlib import closing
from types import SimpleNamespace

import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
)

from reference_sync.kafka.cluster import Cluster
from reference_sync.kafka.consumer import KafkaConsumer
from reference_sync.kafka.topics import KafkaTopics
from reference_sync.ports import BusDown
from simulator.core.handbooks import DEAD_LETTER_TOPIC, OUT_TOPIC, SOURCE_TOPIC
from simulator.core.waiting import wait_for
from simulator.live import LiveWorlds
from simulator.stacks import open_stack
from simulator.stacks.local_kafka import BROKER_SETTINGS
from simulator.target import reference_target

pytestmark = pytest.mark.servers

GROUP = "the group"
# What docs/targets.md lists. To allow Read or Write is to allow Describe too.
RUN_RIGHTS = {GROUP: "DESCRIBE"} | dict.fromkeys(SOURCE_TOPIC.values(), "WRITE")
RUN_RIGHTS |= dict.fromkeys((*OUT_TOPIC.values(), DEAD_LETTER_TOPIC), "READ")
DOCTOR_RIGHTS = RUN_RIGHTS | dict.fromkeys(SOURCE_TOPIC.values(), "READ")


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """The reference, which may do anything, on a broker where the SASL user may do only what it is allowed."""
    with pytest.MonkeyPatch.context() as patch:
        authorizer = "org.apache.kafka.metadata.authorizer.StandardAuthorizer"
        patch.setitem(BROKER_SETTINGS, "authorizer.class.name", authorizer)
        patch.setitem(BROKER_SETTINGS, "super.users", "User:ANONYMOUS")
        with (
            open_stack("local", tmp_path_factory.mktemp("guarded"), private=True) as stack,
            LiveWorlds(stack, reference_target()) as worlds,
            worlds.rig(seed=0) as rig,
        ):
            yield stack.kafka, rig.target


def allow(kafka, target, rights):
    def binding(name, right):
        resource = (
            (ResourceType.GROUP, target.group) if name == GROUP else (ResourceType.TOPIC, target.topic(name))
        )
        user = f"User:{kafka.sasl.username}"
        literal = ResourcePatternType.LITERAL
        return AclBinding(*resource, literal, user, "*", AclOperation[right], AclPermissionType.ALLOW)

    everything = AclBindingFilter(
        ResourceType.ANY, None, ResourcePatternType.ANY, None, None, AclOperation.ANY, AclPermissionType.ANY
    )
    wanted = {binding(name, right) for name, right in rights.items() if right}
    [done.result() for done in kafka.admin.delete_acls([everything]).values()]
    [done.result() for done in kafka.admin.create_acls(list(wanted)).values()]
    wait_for(lambda: set(kafka.admin.describe_acls(everything).result()) == wanted, "the rights", 30)


def synclab(kafka, target, folder, *words):
    def table(topics):
        return ", ".join(f'{kind} = "{target.topic(name)}"' for kind, name in topics.items())

    (folder / "theirs.toml").write_text(f"""
        version = 1
        allow_writes = true
        [kafka]
        "bootstrap.servers" = "{kafka.sasl.bootstrap_servers}"
        "security.protocol" = "SASL_PLAINTEXT"
        "sasl.mechanism" = "PLAIN"
        "sasl.username" = "{kafka.sasl.username}"
        "sasl.password" = "{kafka.sasl.password}"
        [topics]
        group = "{target.group}"
        dead_letters = "{target.topic(DEAD_LETTER_TOPIC)}"
        incoming = {{{table(SOURCE_TOPIC)}}}
        outgoing = {{{table(OUT_TOPIC)}}}
    """)
    (folder / "one.yaml").write_text("steps:\n  - country: {id: a, name: A, alpha2: XA}\n")
    command = [sys.executable, "-m", "synclab", *words, "--target=theirs.toml"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize(
    ("words", "rights"),
    [(("run", "one.yaml"), RUN_RIGHTS), (("doctor",), DOCTOR_RIGHTS)],
    ids=["run", "doctor"],
)
def test_the_listed_rights_are_enough(guarded, tmp_path, words, rights):
    allow(*guarded, rights)
    finished = synclab(*guarded, tmp_path, *words)
    assert finished.returncode == 0, finished.stdout + finished.stderr


@pytest.mark.parametrize(
    ("name", "left", "missing"),
    [
        (OUT_TOPIC["country"], None, "Describe"),
        (OUT_TOPIC["country"], "DESCRIBE", "Read"),
        (SOURCE_TOPIC["country"], "DESCRIBE", "Write"),
        (GROUP, None, "Describe"),
    ],
)
def test_a_missing_right_is_named_and_gives_no_verdict(guarded, tmp_path, name, left, missing):
    allow(*guarded, RUN_RIGHTS | {name: left})
    finished, target = synclab(*guarded, tmp_path, "run", "one.yaml"), guarded[1]
    resource = f"group {target.group}" if name == GROUP else f"topic {target.topic(name)}"
    assert finished.returncode == 2, finished.stdout
    assert f"denies {missing} on the {resource}" in finished.stderr


def test_the_doctor_names_a_topic_that_it_may_not_read(guarded, tmp_path):
    allow(*guarded, RUN_RIGHTS)
    # The doctor has no need to read an empty topic.
    assert synclab(*guarded, tmp_path, "run", "one.yaml").returncode == 0
    finished = synclab(*guarded, tmp_path, "doctor")
    assert finished.returncode == 1, finished.stdout
    assert f"denies Read on the topic {guarded[1].topic(SOURCE_TOPIC['country'])}" in finished.stdout


def limited_cluster(kafka, prefix):
    sasl = kafka.sasl
    login = {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "PLAIN"}
    login |= {"sasl.username": sasl.username, "sasl.password": sasl.password}
    return Cluster(sasl.bootstrap_servers, prefix, login)


def test_the_reference_takes_no_topic_for_compacted_whose_policy_it_may_not_see(guarded):
    kafka, target = guarded
    cities, countries = OUT_TOPIC["city"], OUT_TOPIC["country"]
    allow(kafka, target, {cities: "WRITE"})
    topics = KafkaTopics(limited_cluster(kafka, target.topic(cities).removesuffix(cities)), 3, -1)
    assert all("DescribeConfigs" in topics.describe({})[name].problem for name in (cities, countries))


def test_the_reference_is_in_trouble_while_it_may_not_read_a_topic(guarded):
    kafka = guarded[0]
    cluster = limited_cluster(kafka, "unread.")
    kafka.create_topics(list(cluster.sources))
    names = SimpleNamespace(group=cluster.group, topic="unread.".__add__)
    rights = dict.fromkeys((GROUP, *SOURCE_TOPIC.values()), "READ")
    allow(kafka, names, rights | {SOURCE_TOPIC["city"]: "DESCRIBE"})

    def trouble():
        consumer.poll(1, 0.05)
        try:
            consumer.check()
        except BusDown as down:
            return str(down)
        return ""

    with closing(KafkaConsumer(cluster)) as consumer:
        said = wait_for(trouble, "the trouble", 20)
        assert SOURCE_TOPIC["city"] in said
        assert "authorization failed" in said
        allow(kafka, names, rights)
        wait_for(lambda: not trouble(), "recovery, though no message comes", 20)
