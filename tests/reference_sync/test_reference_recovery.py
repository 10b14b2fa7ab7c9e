"""The service when its database goes back in time or an outgoing topic changes, under many schedules."""

import json
from copy import deepcopy

import pytest

from reference_sync.contract import DEAD_LETTER_TOPIC, OUT_TOPIC
from reference_sync.model import Position, Topic
from reference_sync.operations import Operations
from reference_sync.outgoing import snapshot
from reference_sync.parts import STANDARD
from reference_sync.policy import DAY
from reference_sync.positions import first_lost
from simulator.core.actions import Action, Fault
from simulator.core.messages import partition_for
from simulator.virtual.operator import VirtualOperator
from simulator.virtual.world import World
from tests.talent_messages import city, country

FUTURE = "2999-01-01T00:00:00Z"
CITIES = OUT_TOPIC["city"]


class Site(World):
    def send(self, *messages):
        for raw in messages:
            self.broker.append(raw.topic, raw.key, raw.value, ())
            self.pass_time(0.3)

    def act(self, *action):
        assert VirtualOperator(self).act(Action(*action), 0).result == "done"
        self.pass_time(0.3)

    def rest(self):
        for _ in range(30):
            self.now += 0.5
            for instance in self.instances:
                instance.step(instance.relay)  # the scheduler leaves a relay alone while it has no rows
            self.advance(self.now + 0.001)
            self.run_until_idle()
        assert not self.work_left()

    def backup(self):
        self.rest()
        return deepcopy({name: value for name, value in vars(self.database).items() if name != "leader"})

    def restore(self, backup, fault=None):
        vars(self.database).update(deepcopy(backup))
        for number in range(len(self.instances)) if fault else ():
            self.inject(Fault(fault, number))

    def replica(self):
        tables = self.database.records.items()
        return {(kind, id): snapshot(record) for kind, table in tables for id, record in table.items()}

    def downstream(self):
        return {
            (kind, event.key.decode()): json.loads(event.value)["Payload"]
            for kind, topic in OUT_TOPIC.items()
            for event in self.broker.read(topic, {})
            if event.partition == partition_for(event.key, self.broker.topics[topic].partitions)
        }

    def empty(self, topic):
        for place in [place for place in self.broker.logs if place[0] == topic]:
            del self.broker.logs[place]


@pytest.fixture(params=range(6))
def site(request):
    site = Site(STANDARD, request.param, 1 + request.param % 3)
    site.send(country("no", "NO"), city("oslo", "no", region=("east", "East")))
    return site


@pytest.mark.parametrize("fault", [None, "cut-connections", "crash", "restart"])
def test_all_that_a_database_lost_comes_back(site, fault):
    backup = site.backup()
    site.send(country("pe", "PE"), city("lima", "pe", region=("l", "Lima")), country("no", "NO", 2, "Norge"))
    site.act("archive", "country", "pe")
    site.send(country("peru", "PE"), city("oslo", "no", 3, ("east", "Øst")), country("twin", "NO"))
    site.act("archive", "city", "oslo")
    before = site.replica()
    site.restore(backup, fault)
    site.send(country("no", "NO", 1, "Stale"))  # on a partition that has lost messages
    site.rest()
    assert site.replica() == site.downstream() == before
    assert site.database.checkpoints["country"]["twin"].status == "Conflict"


def test_a_loss_that_moved_no_offset_is_found(site):
    backup = site.backup()
    site.act("archive", "city", "oslo")
    site.restore(backup, "cut-connections")
    site.rest()
    assert site.replica() == site.downstream()
    assert site.replica()["city", "oslo"]["IsArchived"]


def test_a_lost_city_waits_again(site):
    backup = site.backup()
    site.send(city("lima", "pe"))
    site.restore(backup, "cut-connections")
    site.send(country("pe", "PE"))
    site.rest()
    assert ("city", "lima") in site.downstream()


def test_an_archive_that_follows_the_restore_stands(site):
    backup = site.backup()
    site.act("archive", "city", "oslo")
    site.act("restore", "city", "oslo")
    site.restore(backup, "crash")
    site.act("archive", "city", "oslo")
    site.rest()
    assert site.replica() == site.downstream()
    assert site.replica()["city", "oslo"]["IsArchived"]


def test_a_record_whose_code_was_taken_meanwhile_comes_back_archived(site):
    backup = site.backup()
    site.send(country("pe", "PE"))
    site.restore(backup, "kill")
    VirtualOperator(site)._operations.writer.process([country("peru", "PE")])
    site.inject(Fault("start"))
    site.rest()
    assert site.replica() == site.downstream()
    assert [site.replica()["country", id]["IsArchived"] for id in ("pe", "peru")] == [True, False]


@pytest.mark.parametrize("value", [None, b"junk", b"[]", b'{"MessageId": "m", "Payload": {"Id": "oslo"}}'])
def test_what_a_stranger_wrote_to_a_topic_is_not_taken(value):
    site = Site(STANDARD, 1, 1)
    site.send(country("no", "NO"), city("oslo", "no"))
    before = site.replica()
    site.broker.append(CITIES, b"oslo", value, (("Overruled", b"\xff"),))
    site.inject(Fault("restart"))
    site.rest()
    assert site.replica() == before
    assert json.loads(site.broker.read(CITIES, {})[-1].value)["Payload"] == before["city", "oslo"]


def test_a_crash_repairs_and_repeats_nothing(site):
    site.send(country("twin", "NO"))
    site.rest()
    published = len(site.broker.published)
    site.inject(Fault("crash"))
    site.rest()
    assert len(site.broker.published) == published
    assert len(site.broker.read(DEAD_LETTER_TOPIC, {})) == 1


@pytest.mark.parametrize("lost", ["nothing", "the overwrite", "the frozen message too"])
def test_an_overwrite_outlasts_its_marks_and_the_database(site, lost):
    backups = {"the frozen message too": site.backup()}
    site.send(
        *(city("oslo", "no", region=("east", "Future"), CreatedAt=at) for at in (FUTURE, "2998" + FUTURE[4:]))
    )
    backups["the overwrite"] = site.backup()
    site.act("overwrite", "city", "oslo")
    before, backups["nothing"] = site.replica(), site.backup()
    assert before["region", "east"]["Name"] == "East"
    site.restore(backups[lost], "cut-connections")
    site.rest()
    site.now += 400 * DAY
    site.act("resync-open")
    site.act("resync-reread")
    assert site.replica() == site.downstream() == before


@pytest.mark.parametrize(
    "topic", [Topic("second", 3), Topic("first", 7)], ids=["made again", "repartitioned"]
)
def test_a_topic_is_refilled(site, topic):
    site.send(*(city(f"c{number}", "no") for number in range(9)))
    if topic.id == "second":
        site.empty(CITIES)
    site.broker.topics[CITIES] = topic
    site.send(city("c1", "no", 2))
    site.rest()
    assert site.replica() == site.downstream()


def test_a_record_that_changes_during_a_refill_is_published_once(site, monkeypatch):
    """As after the migration to schema 2, when every topic is compared with the replica under traffic."""
    site.rest()
    republish, changes = Operations.republish, [city("oslo", "no", 2)]

    def after_a_change(self, *arguments):
        while changes:
            self.writer.process([changes.pop()])
        return republish(self, *arguments)

    monkeypatch.setattr(Operations, "republish", after_a_change)
    site.broker.topics[CITIES] = Topic("second", 3)
    site.rest()
    assert not changes
    assert len(site.broker.read(CITIES, {})) == 2
    assert site.replica() == site.downstream()


def test_a_topic_that_is_not_compacted_waits_and_is_then_refilled(site):
    fit, site.broker.topics[CITIES] = (
        site.broker.topics[CITIES],
        Topic("first", 3, "not compacted", expires=True),
    )
    site.now += 2
    site.send(city("bergen", "no"), country("pe", "PE"))
    assert site.replica().keys() - site.downstream().keys() == {("city", "bergen")}
    site.empty(CITIES)
    site.broker.topics[CITIES] = fit
    site.rest()
    assert site.replica() == site.downstream()


@pytest.mark.parametrize(
    ("stored", "signed", "offset"),
    [
        pytest.param(Position(1, 5), Position(1, 9), 5, id="a lagging standby"),
        pytest.param(None, Position(1, 9, 4), 4, id="before the first message, which an operator chose"),
        pytest.param(Position(1, 50), Position(2, 9, 0), 0, id="before the topic was made again"),
        pytest.param(Position(1, 5), Position(2, 90, 80), 5, id="before a move forward"),
        pytest.param(Position(1, 50), Position(3, 90, 80), 0, id="before a lap of which nothing is known"),
    ],
)
def test_where_it_goes_back_to(stored, signed, offset):
    assert first_lost(stored, signed) == offset
