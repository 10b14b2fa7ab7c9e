import json

import pytest

from simulator.core.downstream import Downstream
from simulator.core.handbooks import DEAD_LETTER_TOPIC, OUT_TOPIC, SOURCE_TOPIC
from simulator.core.history import Setup
from simulator.core.messages import Message

REGIONS = OUT_TOPIC["region"]


class Log:
    """The two calls of a rig that a downstream uses."""

    setup = Setup("theirs", "local", False, (0, 60))

    def __init__(self):
        self.events, self.seconds, self.downstream = [], 0, Downstream(self)

    def now(self):
        return self.seconds

    def read_log(self, topic, start):
        return [one for one in self.events if one.topic == topic and one.offset >= start.get(0, 0)]

    def publish(self, *values):
        """Such as "a1": version 1 of region a. Offsets have gaps, as on a transactional topic."""
        for value in values:
            if isinstance(value, str):
                value = (
                    json.dumps({"Payload": {"Id": value[0], "Name": value, "Unknown": 1}}).encode(),
                    value[0],
                )
            offset = 2 * len(self.events)
            self.events.append(Message(REGIONS, value[1].encode(), value[0], (), 0, offset))
        self.downstream.notify(self.events[len(self.events) - len(values) :])

    def look(self):
        (one,) = self.downstream.subscribers()
        names = sorted(row["Name"] for row in one.store.get("region", {}).values())
        return one.state, one.acknowledged, names, one.caught_up


@pytest.fixture
def log():
    log = Log()
    log.publish("a1")
    log.downstream.register("s", [REGIONS], None)
    return log


def test_an_initial_load_and_then_each_change(log):
    assert log.look() == ("active", 1, ["a1"], True)
    log.publish("a2", "b1")
    assert log.look() == ("active", 3, ["a2", "b1"], True)


def test_rows_have_the_structure_of_their_handbook(log):
    (subscriber,) = log.downstream.subscribers()
    assert list(subscriber.store["region"]["a"]) == ["Id", "Name", "CountryId", "IsArchived", "LastEventAt"]


def test_a_schedule_holds_packets_back(log):
    log.downstream.replace("s", [REGIONS], 10)
    log.seconds = 9
    log.publish("a2")
    assert log.look() == ("active", 1, ["a1"], False)
    log.seconds = 10
    log.publish()
    assert log.look() == ("active", 2, ["a2"], True)


@pytest.mark.parametrize(("crash", "acknowledged"), [(False, 3), (True, 1)])
def test_it_resumes_from_the_last_acknowledgement(log, crash, acknowledged):
    log.downstream.break_after("s", 2, crash=crash)
    log.publish("a2", "b1", "a3")
    log.publish("c1")
    assert log.look() == ("failed", acknowledged, ["a2", "b1"], False)
    log.downstream.catch_up()
    assert log.look() == ("active", 5, ["a3", "b1", "c1"], True)


@pytest.mark.parametrize("value", [None, b"{", b'{"Payload": {"Id": "other"}}'])
def test_it_cannot_pass_a_delta_that_is_no_keyed_snapshot(log, value):
    log.publish((value, "a"), "b1")
    log.downstream.catch_up()
    assert log.look() == ("failed", 1, ["a1"], False)


@pytest.mark.parametrize("topics", [[SOURCE_TOPIC["city"]], [REGIONS, DEAD_LETTER_TOPIC], []])
def test_only_outgoing_topics_can_be_subscribed_to(topics):
    log = Log()
    log.downstream.register("s", topics, None)
    log.publish("a1")
    log.downstream.catch_up()
    assert log.look() == ("refused", 0, [], False)


def test_a_subscription_changes_only_by_being_replaced(log):
    cities = [OUT_TOPIC["city"]]
    log.downstream.edit("s")
    log.downstream.register("s", cities, None)
    log.downstream.replace("s", [SOURCE_TOPIC["city"]], None)
    assert log.look() == ("active", 1, ["a1"], True)
    log.downstream.replace("s", cities, None)
    assert log.look() == ("active", 0, [], True)


def test_a_cancelled_subscriber_gets_nothing_more(log):
    log.downstream.cancel("s")
    log.publish("a2")
    log.downstream.catch_up()
    assert log.look() == ("cancelled", 1, ["a1"], False)
