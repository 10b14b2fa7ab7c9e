"""What shows that a message was handled, and what a sync that has committed it still owes."""

import json

import pytest

from scenarios import library
from scenarios.loading import load_scenario
from scenarios.runner import record
from simulator.core.handbooks import DEAD_LETTER_TOPIC, INVALID_EVENT, ISO_CONFLICT, OUT_TOPIC, SOURCE_TOPIC
from simulator.core.history import Checkpoint
from simulator.core.messages import Message
from simulator.core.ticks import ORIGIN_TICKS, TICKS_PER_SECOND, format_ticks
from simulator.live.exchange import Exchange
from simulator.live.traces import Tables, Traces
from simulator.virtual.rig import VirtualRig, VirtualWorlds
from tests.bundled import NAMES


def time(second):
    return format_ticks(ORIGIN_TICKS + second * TICKS_PER_SECOND)


class Watch:
    """Messages are named by their MessageIds. Views that are None are not in the target file."""

    def __init__(self, *, checkpoints=True, waiting=True):
        self.exchange = Exchange()
        self.traces, self.sent = Traces(self.exchange), {}
        self.checkpoints, self.waiting = {} if checkpoints else None, set() if waiting else None

    def send(self, name, second, kind="country", id="a", partition=0, **fields):
        body = {"MessageId": name, "CreatedAt": time(second), "Payload": {"Id": id, "Name": "A", **fields}}
        offset = sum(map(len, self.sent.values()))
        message = Message(SOURCE_TOPIC[kind], id.encode(), json.dumps(body).encode(), (), partition, offset)
        self.sent.setdefault(name, []).append(message)
        self.traces.expect([message])

    def publish(self, second, kind="country", id="a", name="A"):
        body = {"Payload": {"Id": id, "Name": name, "LastEventAt": time(second)}}
        self.exchange.published([Message(OUT_TOPIC[kind], id.encode(), json.dumps(body).encode())])

    def check_in(self, name, status="Synced", kind="country", id="a"):
        self.checkpoints[kind, id] = Checkpoint(status, name, None)

    def reject(self, name, code):
        one = self.sent[name][-1]
        headers = (("ErrorCode", code.encode()),)
        self.exchange.published([Message(DEAD_LETTER_TOPIC, one.key, one.value, headers)])

    def apply(self, name, second):
        self.send(name, second)
        self.publish(second)
        if self.checkpoints is not None:
            self.check_in(name)
        assert self.state() == ([], [])
        self.traces.close([], drained=False)

    def state(self):
        """The unhandled messages, and the owed ones."""
        self.traces.note(Tables(None, self.checkpoints, self.waiting))
        found = self.traces.unhandled(), self.traces.owed()
        return tuple(sorted(pending.input.message_id for pending in each) for each in found)


def test_a_message_is_handled_though_an_older_ones_retry_took_its_checkpoint():
    watch = Watch()
    watch.publish(1, id="here")
    watch.send("older", 10, "city", CountryId="away")
    watch.traces.close([], drained=False)
    watch.send("newer", 20, "city", CountryId="here")
    watch.check_in("older", kind="city")
    assert watch.state()[1] == ["newer", "older"]
    watch.publish(20, "city")
    assert watch.state()[1] == []


def test_a_city_that_is_no_longer_listed_as_waiting_owes_its_trace():
    watch = Watch()
    watch.send("m1", 10, "city", CountryId="away")
    watch.waiting.add("a")
    assert watch.state() == ([], [])
    watch.traces.close([], drained=False)
    watch.waiting.clear()
    assert watch.state()[1] == ["m1"]
    watch.check_in("m1", kind="city")
    watch.publish(10, "city")
    assert watch.state() == ([], [])


def test_a_checkpoint_shows_a_message_handled_only_with_its_event():
    watch = Watch()
    watch.send("m1", 10)
    assert watch.state() == (["m1"], ["m1"])
    watch.check_in("m1")
    assert watch.state() == (["m1"], ["m1"])
    watch.publish(10)
    assert watch.state() == ([], [])


@pytest.mark.parametrize(("code", "left"), [(ISO_CONFLICT, ["m1"]), (INVALID_EVENT, [])])
def test_a_conflict_s_checkpoint_may_follow_its_dead_letter(code, left):
    watch = Watch()
    watch.send("m1", 10)
    watch.reject("m1", code)
    assert watch.state() == (left, left)
    watch.check_in("m1", "Conflict")
    assert watch.state() == ([], [])


def test_a_stale_message_shows_in_its_checkpoint_or_not_at_all():
    seeing, blind = Watch(), Watch(checkpoints=False)
    for watch in (seeing, blind):
        watch.apply("m1", 10)
        watch.send("m2", 5)
    assert (seeing.state(), blind.state()) == ((["m2"], ["m2"]), (["m2"], []))
    seeing.check_in("m2")
    assert seeing.state() == ([], [])


def test_a_duplicate_is_shown_only_by_a_later_message_of_its_partition():
    watch = Watch()
    watch.apply("m1", 10)
    watch.send("m1", 10)
    assert watch.state() == (["m1"], [])
    for id, partition, left in (("b", 1, ["m1"]), ("c", 0, [])):
        watch.send(id, 10, id=id, partition=partition)
        watch.publish(10, id=id)
        watch.check_in(id, id=id)
        assert watch.state() == (left, [])


def test_a_later_message_of_another_record_does_not_stand_for_one_that_leaves_a_trace():
    watch = Watch()
    watch.send("m1", 10)
    watch.send("m2", 10, id="b")
    watch.publish(10, id="b")
    watch.check_in("m2", id="b")
    assert watch.state() == (["m1"], ["m1"])


def test_a_replayed_message_needs_a_dead_letter_of_its_own():
    watch = Watch()
    for _ in range(2):
        watch.send("m1", 10)
        assert watch.state() == (["m1"], ["m1"])
        watch.reject("m1", ISO_CONFLICT)
        watch.check_in("m1", "Conflict")
        assert watch.state() == ([], [])
        watch.traces.close([], drained=False)


def test_a_city_is_not_handled_until_its_region_is_out_too():
    watch = Watch(checkpoints=False)
    watch.apply("m0", 1)
    watch.send("m1", 10, "city", "oslo", CountryId="a", Region={"Id": "east", "Name": "East"})
    watch.publish(10, "city", "oslo")
    assert watch.state() == (["m1"], [])
    watch.publish(10, "region", "east", "East")
    assert watch.state() == ([], [])


def test_an_early_city_is_owed_only_where_waiting_can_be_seen():
    seeing, blind = Watch(), Watch(waiting=False)
    for watch in (seeing, blind):
        watch.send("m1", 10, "city", "oslo", CountryId="no")
    assert (seeing.state(), blind.state()) == ((["m1"], ["m1"]), (["m1"], []))
    seeing.waiting.add("oslo")
    assert seeing.state() == ([], [])
    assert len(seeing.traces.unhandled(may_pause=True)) == 1


def test_the_first_of_two_copies_stands_for_the_message_before_it():
    watch = Watch()
    for name, second in (("m1", 10), ("m2", 20), ("m2", 20)):
        watch.send(name, second)
    assert watch.state() == (["m1", "m2", "m2"], ["m1", "m2"])
    watch.publish(20)
    watch.check_in("m2")
    assert watch.state() == (["m2"], [])


class Traced(VirtualRig):
    """The virtual sync does nothing until a barrier or an action, and all by its end. The traces must say the same."""

    def __init__(self, *parts):
        super().__init__(*parts)
        self.exchange = Exchange()
        self.traces, self.rows, self.checkpoints = Traces(self.exchange), {}, {}
        self.has_run = False

    def act(self, action):
        self.has_run = True
        return super().act(action)

    def send(self, messages):
        sent = super().send(messages)
        self.traces.expect(sent)
        return sent

    def look(self):
        waiting = frozenset(city.city_id for city in self.world.database.waiting.values())
        tables = {"replica": self.rows, "checkpoints": self.checkpoints, "waiting": waiting}
        self.traces.note(Tables(*(None if view in self.setup.blind else it for view, it in tables.items())))

    def settle(self, *, drain):
        self.look()
        assert self.has_run or {it for it in self.traces.pending if it.new} <= set(self.traces.unhandled())
        self.has_run = False
        seen = super().settle(drain=drain)
        self.exchange.published(seen.published)
        self.rows |= {(kind, id): row for kind, id, row in seen.rows}
        self.checkpoints |= {(kind, id): point for kind, id, point in seen.checkpoints}
        self.look()
        assert self.traces.owed() == []
        self.traces.close([], drained=drain)
        return seen


@pytest.mark.parametrize("hidden", [(), ("replica", "checkpoints", "waiting")])
def test_no_trace_is_seen_too_soon_or_awaited_in_vain_in_the_bundled_scenarios(hidden):
    worlds = VirtualWorlds(rig_type=Traced, blind=dict.fromkeys(hidden, "sql"))
    scripts = [
        load_scenario(library.path(name)) for name in NAMES if name != "large-import" and "soak" not in name
    ]
    for script in (script for script in scripts if not script.faults):
        with worlds.rig(seed=script.seed, instances=script.instances) as rig:
            record(script, rig)
