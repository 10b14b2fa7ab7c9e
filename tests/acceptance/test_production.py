"""The comparison with production: no false alarm in any window, and a regression test for each bug found."""

from functools import partial
from random import Random

import pytest
from msgspec.structs import replace

from acceptance.engine.running import Subject, open_worlds, run_and_judge
from acceptance.incidents.incident import Incident
from acceptance.incidents.production import compare_with_production
from acceptance.incidents.production_findings import production_finding
from acceptance.incidents.regression import choose_bug, regression
from acceptance.incidents.week import topics_of
from acceptance.search.goals import as_saved
from acceptance.search.shrink import size_of
from scenarios.dumps import read_captures
from scenarios.runner import record
from scenarios.script import Burst, Script, Wait
from simulator.core.handbooks import DEAD_LETTER_TOPIC, OUT_KIND
from simulator.core.kcat import kcat_line
from simulator.talent import DENSE, Size, Traffic
from simulator.virtual import VirtualWorlds


def topics(sync, seed, burst=1):
    traffic, random = list(Traffic(seed, "hostile", size=DENSE, plain_ids=True).take(300)), Random(seed)
    steps = []
    for start in range(0, len(traffic), burst):
        steps += [Burst(tuple(traffic[start : start + burst])), Wait(random.choice([0.002, 1, 20, 100]))]
    instances = min(burst, 2)
    with (
        open_worlds(Subject("virtual", mutant=sync)) as worlds,
        worlds.rig(seed=seed, instances=instances) as rig,
    ):
        return topics_of(record(Script("production", tuple(steps), seed, instances), rig))


def views(log):
    """Whole, compacted, its second half, that without the countries, and its dead letters alone."""
    last = {(m.topic, m.key): m for m in log}
    half = [m for m in log if m.timestamp >= log[len(log) // 2].timestamp]
    compacted = [m for m in log if m.topic not in OUT_KIND or last[m.topic, m.key] is m]
    letters = [m for m in log if m.topic == DEAD_LETTER_TOPIC]
    return log, compacted, half, [m for m in half if "countries" not in m.topic], letters


@pytest.fixture
def opened(tmp_path):
    def opened(log):
        (tmp_path / "dump.jsonl").write_bytes(b"".join(map(kcat_line, log)))
        incident = Incident(read_captures([tmp_path / "dump.jsonl"]))
        return incident, compare_with_production(incident)

    return opened


@pytest.mark.parametrize("burst", [1, 15])
@pytest.mark.parametrize(
    ("sync", "seed"),
    [
        (None, 0),
        (None, 8),
        ("pauses-the-partition", 0),
        ("microsecond-timestamps", 1),
        ("redelivering-relay", 2),
    ],
)
def test_a_correct_sync_has_no_bug_in_any_view_of_its_topics(opened, sync, seed, burst):
    for view in views(topics(sync, seed, burst)):
        incident, comparison = opened(view)
        assert [production_finding(incident, bug) for bug in comparison.bugs] == []
        assert comparison.compared


@pytest.mark.parametrize("partition", [0, 2])
@pytest.mark.parametrize("cut", ["talent.", "pin.", ""])
def test_a_dump_of_one_partition_shows_no_bug(opened, cut, partition):
    traffic = Traffic(0, "clean", size=Size(cities=100)).take(600)
    with VirtualWorlds().rig(seed=0) as rig:
        log = topics_of(record(Script("production", tuple(s for m in traffic for s in (m, Wait(5)))), rig))
    assert opened(log)[0].capture.notes == []
    incident, comparison = opened([m for m in log if m.partition == partition or not m.topic.startswith(cut)])
    assert comparison.compared
    assert [production_finding(incident, bug).title for bug in comparison.bugs] == []
    assert "only some partitions" in incident.capture.notes[0]


@pytest.mark.parametrize("seed", [0, 8])
def test_dead_letters_without_their_headers_show_no_bug(opened, seed):
    letters = [replace(m, headers=()) for m in topics(None, seed) if m.topic == DEAD_LETTER_TOPIC]
    incident, comparison = opened(letters)
    assert [production_finding(incident, bug).title for bug in comparison.bugs] == []


@pytest.mark.parametrize(
    ("sync", "seed", "kind"),
    [
        ("nulls-keep-old-values", 0, "other-values"),
        ("timestamp-offset-dropped", 0, "other-time"),
        ("unchanged-not-published", 0, "no-event"),
        ("tie-applies", 0, "stale-applied"),
        ("guards-on-checkpoint", 2, "no-event"),
        ("no-dedup", 0, "duplicate-applied"),
        ("rejections-marked-done", 0, "no-dead-letter"),
        ("orphan-dead-lettered-at-once", 2, "wrongly-rejected"),
        ("only-new-cities-wait", 0, "orphan-applied"),
        ("region-never-renamed", 0, "region-left"),
        ("iso-first-code-only", 0, "conflict-applied"),
        ("archived-rows-hold-codes", 1, "wrongly-rejected"),
        ("region-changes-country", 0, "conflict-applied"),
    ],
)
def test_a_bug_becomes_a_few_messages_that_fail_the_faulty_sync_and_pass_correct_ones(
    opened, sync, seed, kind
):
    incident, comparison = opened(topics(sync, seed))
    bug = choose_bug(comparison, None)
    script = regression(incident, bug)
    assert bug.kind == kind
    assert size_of(script) <= 6
    for tried, verdict in ((sync, "fail"), (None, "pass"), ("microsecond-timestamps", "pass")):
        with open_worlds(Subject("virtual", mutant=tried)) as worlds:
            assert as_saved(partial(run_and_judge, worlds), script).judgement.verdict == verdict


def test_a_bug_in_a_window_keeps_the_country_that_is_older_than_it(opened):
    incident, comparison = opened(views(topics("guards-on-broker-time", 0))[3])
    cities = [bug for bug in comparison.bugs if bug.record[0] == "city"]
    assert cities
    for bug in cities:
        for tried, verdict in (("guards-on-broker-time", "fail"), (None, "pass")):
            with open_worlds(Subject("virtual", mutant=tried)) as worlds:
                assert run_and_judge(worlds, regression(incident, bug)).judgement.verdict == verdict
