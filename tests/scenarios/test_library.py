from collections import Counter

import pytest

from acceptance.engine.running import Subject, open_worlds, run_and_judge
from scenarios import library
from scenarios.loading import load_scenario, read_file
from scenarios.script import Burst
from simulator.core.actions import Action, Fault
from simulator.core.history import Injected
from simulator.virtual import VirtualWorlds
from tests.bundled import NAMES

# Races, and generated traffic, in which a city may overtake its country.
ORDER_IS_FREE = {
    *("iso-race", "region-race", "administrator-race"),
    *("hostile-traffic", "kill", "cut-connections", "rebalance", "soak-short", "hung-instance"),
    *("races-of-two-instances", "archive-amid-events", "archives-amid-events", "crash-with-unsent-events"),
    "large-wait",
}


def bundled(name, seed=None):
    return load_scenario(library.path(name), seed)


TAGS = {name: read_file(library.path(name), steps=False).scripts[0].tags for name in NAMES}
QUICK = [
    name for name, tags in TAGS.items() if not name.startswith("soak") and not {"slow", "upgrade"} & {*tags}
]

# What neither the whole sign-off nor the rig's own tests do: a rebalance, a compaction, a reread, an overwrite.
IN_CI = ("rebalance", "late-subscriber", "reread-misses-deletion", "future-timestamp")


def parts(script):
    return [part for step in script.steps for part in (step.steps if isinstance(step, Burst) else [step])]


def assert_passes(run):
    assert (run.judgement.verdict, run.judgement.findings) == ("pass", [])


@pytest.mark.parametrize("name", [name for name, tags in TAGS.items() if "servers" in tags])
def test_one_that_needs_servers_is_inconclusive_on_virtual(name):
    judgement = run_and_judge(VirtualWorlds(), bundled(name)).judgement
    assert judgement.verdict == "inconclusive"
    assert "use --stack local" in judgement.findings[0].title


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.long] * (name == "soak"))  # `soak-short` stands for it
        for name, tags in TAGS.items()
        if "servers" not in tags
    ],
)
def test_it_passes_on_virtual(name):
    for seed in range(3 if name in QUICK and "bulk" not in TAGS[name] else 1):
        assert_passes(run_and_judge(VirtualWorlds(), bundled(name, seed)))


@pytest.mark.parametrize("seed", [5, 6])
def test_the_short_soak_leaves_no_city_to_wait_out_its_retries(seed):
    inputs = run_and_judge(VirtualWorlds(), bundled("soak-short", seed)).judgement.judged_inputs
    outcomes = Counter(each.outcome for each in inputs if each.kind == "city")
    assert outcomes["created"] > 1000 and outcomes["dead-lettered"] == 0


@pytest.mark.servers
@pytest.mark.parametrize(
    "name", [name if name in IN_CI else pytest.param(name, marks=pytest.mark.long) for name in QUICK]
)
def test_it_passes_on_real_servers_with_the_same_replica(name, live_worlds):
    script = bundled(name)
    # Sharing one sync saves a start for each scenario that leaves it alone and uses few codes.
    fresh = name in ORDER_IS_FREE or any(
        isinstance(part, Fault) or (isinstance(part, Action) and not part.kind) for part in parts(script)
    )
    run = run_and_judge(live_worlds, script, fresh=fresh)
    assert_passes(run)
    if name not in ORDER_IS_FREE:
        assert run.judgement.replica == run_and_judge(VirtualWorlds(), script).judgement.replica


@pytest.mark.parametrize("name", ["crash-at-each-point", "freeze", "cut-connections", "kill", "kafka-outage"])
def test_its_aimed_faults_land_on_virtual(name):
    for seed in range(5):
        script = bundled(name, seed)
        rounds = run_and_judge(VirtualWorlds(), script).history.rounds
        landed = [done.fault.after for each in rounds for done in each.done if isinstance(done, Injected)]
        assert landed == [part.after for part in parts(script) if isinstance(part, Fault)]


@pytest.mark.parametrize("mutant", ["offset-before-commit", "no-outbox", "relay-skips"])
def test_a_crash_at_each_point_shows_each_way_to_lose_an_event(mutant):
    with open_worlds(Subject("virtual", mutant=mutant)) as worlds:
        for seed in range(5):
            findings = run_and_judge(worlds, bundled("crash-at-each-point", seed)).judgement.findings
            assert findings
            assert "stuck" not in {finding.check for finding in findings}


def test_the_soak_has_enough_faults():
    faults = Counter(part.name for part in parts(bundled("soak")) if isinstance(part, Fault))
    others = ("restart", "freeze", "add-instance", "stop-postgres", "stop-kafka", "cut-connections")
    assert faults["kill"] + faults["crash"] == 16
    assert sum(faults[name] for name in others) == 8


def test_the_listing_covers_every_criterion():
    covered = {
        label
        for name in library.names()
        for label in read_file(library.path(name), steps=False).scripts[0].covers
    }
    assert covered >= {f"AC{number}" for number in range(1, 10)} | {f"R{number}" for number in range(1, 14)}
    assert library.path("../reading") is None
