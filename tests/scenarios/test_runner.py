from contextlib import contextmanager
from random import Random

import pytest
from msgspec.structs import replace

from scenarios import library
from scenarios.loading import load_scenario, parse_scenario
from scenarios.runner import record
from scenarios.script import Burst
from simulator.core.history import Acted
from simulator.core.messages import Message
from simulator.virtual import VirtualWorlds

PERU = "country: {id: peru, alpha2: PE}"
CHILE = "country: {id: chile, alpha2: CL}"


class Watched:
    """A rig that notes its calls, and holds the runner to what rigs are promised."""

    def __init__(self, rig):
        self.rig, self.calls, self.stopped = rig, [], set()

    def __getattr__(self, name):
        return getattr(self.rig, name)

    def send(self, messages):
        assert "kafka" not in self.stopped
        self.calls.append(len(messages))
        return self.rig.send(messages)

    def inject(self, fault):
        verb, _, server = fault.name.partition("-")
        if verb == "stop":
            self.stopped.add(server)
        elif verb == "start":
            self.stopped.discard(server)
        self.calls.append(fault.name)
        return self.rig.inject(fault)

    def act(self, action):
        assert "postgres" not in self.stopped
        self.calls.append(action.name)
        return self.rig.act(action)

    def settle(self, *, drain):
        assert not self.stopped
        self.calls.append("drain" if drain else "settle")
        return self.rig.settle(drain=drain)


@contextmanager
def watched(instances=1):
    with VirtualWorlds().rig(seed=0, instances=instances) as rig:
        yield Watched(rig)


def script_of(*steps, instances=1):
    return parse_scenario(
        f"instances: {instances}\nsteps:\n" + "".join(f"  - {step}\n" for step in steps), "s"
    )


def play(*steps, instances=1):
    with watched(instances) as rig:
        return record(script_of(*steps, instances=instances), rig), rig.calls


def test_a_round_a_step_and_one_send_for_consecutive_messages():
    history, calls = play(PERU, f"burst: [{PERU}, {CHILE}, archive: {{country: peru}}, {CHILE}]")
    assert calls == [1, "settle", 2, "archive", 1, "settle", "drain"]
    assert [(len(round.done), round.drained) for round in history.rounds] == [
        (1, False),
        (4, False),
        (0, True),
    ]
    assert history.rounds[0].done[0].offset == 0


def test_an_expectation_belongs_to_the_round_before_it():
    expect = "expect: {country: peru, exists: %s}"
    history, _ = play(expect % "false", PERU, expect % "true", expect % "true")
    assert [[one.exists for one in round.expectations] for round in history.rounds] == [
        [False],
        [True, True],
        [],
    ]


def test_messages_are_held_while_kafka_is_stopped():
    history, calls = play("fault: stop-kafka", PERU, CHILE, "fault: start-kafka")
    assert calls == ["stop-kafka", "start-kafka", 2, "settle", "drain"]
    assert len(history.rounds[0].seen.rows) == 2


def test_steps_that_need_a_working_sync_keep_their_order_after_the_outage():
    history, calls = play(
        "fault: stop-postgres",
        PERU,
        "archive: {country: peru}",
        "expect: {action: done}",
        "drain",
        "fault: compact",
    )
    assert calls == [
        *("stop-postgres", 1, "start-postgres", "settle"),
        *("archive", "settle", "drain", "compact", "settle", "drain"),
    ]
    (acted,) = history.rounds[1].done
    assert isinstance(acted, Acted) and acted.result == "done"
    assert history.rounds[1].expectations


def test_the_end_heals_servers_first_and_every_instance():
    _, calls = play("fault: kill", "fault: {do: freeze, instance: 3}", "fault: stop-kafka", PERU, instances=2)
    assert calls[3:] == ["start-kafka", 1, "start", "thaw", "settle", "drain"]


@pytest.mark.parametrize("cure", ["crash", "restart", "thaw"])
def test_a_cured_instance_gets_barriers_again(cure):
    _, calls = play("fault: freeze", "fault: start", f"fault: {cure}", PERU)
    assert calls == ["freeze", "start", cure, "settle", 1, "settle", "drain"]


def test_compaction_waits_until_the_burst_is_recorded():
    history, _ = play(f"burst: [{PERU}, {PERU}, fault: compact]")
    assert len(history.rounds[0].seen.published) == 2
    assert [item.fault.name for item in history.rounds[1].done] == ["compact"]


def test_a_stuck_barrier_ends_the_run():
    with watched() as rig:
        rig.settle = lambda drain: replace(rig.rig.settle(drain=drain), stuck="offsets")
        history = record(script_of(PERU, CHILE), rig)
    assert [round.seen.stuck for round in history.rounds] == ["offsets"]


def test_each_dead_letter_is_replayed_once_with_its_bytes_and_headers():
    history, _ = play(
        PERU,
        "country: {id: clash, alpha2: PE, headers: {TraceId: t}}",
        "tombstone: {city: lima}",
        "replay: {code: iso-conflict}",
        "replay: {country: clash}",
        "replay: {handbook: cities}",
        "replay: {country: peru}",
    )
    sent = [item for round in history.rounds for item in round.done if isinstance(item, Message)]
    assert [(one.topic, one.key, one.value) for one in sent[3:]] == [
        (one.topic, one.key, one.value) for one in (sent[1], sent[1], sent[2])
    ]
    assert [(one.header("TraceId"), one.header("Attempts")) for one in sent[3:5]] == [("t", "1"), ("t", "2")]


@pytest.mark.parametrize("seed", range(30))
def test_any_mixture_of_steps_runs_to_a_drained_end(seed):
    random = Random(seed)
    faults = ("crash-at-each-point", "freeze", "database-outage", "kafka-outage", "late-subscriber")
    names = (*faults, "subscriber-crash", "recreated-record", "reread-misses-deletion")
    steps = [step for name in names for step in load_scenario(library.path(name)).steps]
    steps += [part for step in steps if isinstance(step, Burst) for part in step.steps]
    with watched(2) as rig:
        history = record(replace(script_of("drain", instances=2), steps=tuple(random.sample(steps, 40))), rig)
    assert [round.seen.stuck for round in history.rounds if round.seen.stuck] == []
    assert history.rounds[-1].drained
