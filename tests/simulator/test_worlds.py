"""Which syncs may run side by side, and that one world's outage is not another's."""

from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from scenarios.loading import parse_scenario
from simulator.core.actions import Fault
from simulator.live import LiveWorlds
from simulator.live import worlds as live
from simulator.target import Target, reference_target


def without(placeholder):
    target = reference_target()
    start = target.settings.start
    env = {name: value for name, value in start.env.items() if placeholder not in value}
    return Target(target.file, replace(target.settings, start=replace(start, env=env, ready_url=None)))


@pytest.mark.parametrize(
    ("lacking", "asked", "jobs"),
    [
        ("nothing", None, 8),
        ("nothing", 3, 3),
        ("prefix", None, 5),
        ("port", None, 1),
        ("port", 3, 3),
        ("database", 3, 1),
    ],
)
def test_copies_overlap_only_if_each_has_a_database_and_a_port(monkeypatch, lacking, asked, jobs):
    monkeypatch.setattr(live, "usable_cores", lambda: 2)
    monkeypatch.setattr(live, "free_gigabytes", lambda: 10.5)
    servers = SimpleNamespace(
        name="local", versions={}, plain_names_free=True, kafka=SimpleNamespace(real=True)
    )
    assert LiveWorlds(servers, without("{" + lacking)).jobs(asked) == jobs


@pytest.mark.servers
def test_an_outage_is_one_worlds_own(live_worlds, stack):
    faults = [Fault("stop-postgres"), Fault("black-hole-kafka")]
    messages = parse_scenario("steps: [currency: {id: euro, code: EUR}]", "one").messages
    with (
        live_worlds.rig(seed=0, faults=faults) as ailing,
        live_worlds.rig(seed=0, faults=faults[1:]) as healthy,
    ):
        assert [ailing.inject(fault).unavailable for fault in faults] == ["", ""]
        assert (ailing.sync.stack.postgres.answers(), ailing.sync.stack.kafka) == (False, stack.kafka)
        healthy.send(messages)
        seen = healthy.settle(drain=False)
    assert (seen.stuck, len(seen.published)) == ("", 1)
