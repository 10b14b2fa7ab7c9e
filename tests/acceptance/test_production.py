"""The comparison with production: no false alarm in any window, and a regression test for each bug found."""

from functools import partial

import pytest
from msgspec.structs import replace

from acceptance.audit.telling import production_finding, title_of
from acceptance.engine.running import Subject, open_worlds, run_and_judge
from acceptance.incidents.regression import choose_bug, regression
from acceptance.search.goals import as_saved
from acceptance.search.shrink import size_of
from scenarios.script import Script, Wait
from simulator.core.handbooks import DEAD_LETTER_TOPIC
from simulator.talent import Size, Traffic
from tests.audit.productions import hostile, opened, played, save, views


def topics(sync, seed, burst=1):
    return played(sync, hostile(seed, burst))[0]


def bugs_of(audit):
    return [production_finding(audit, found) for found in audit.differences if found.severity == "fail"]


def scenario_of(dumps, audit, bug):
    return regression(dumps.about([bug.record], audit), bug, title_of(audit, bug))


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
def test_a_correct_sync_has_no_bug_in_any_view_of_its_topics_and_tables(tmp_path, sync, seed, burst):
    log, rows = played(sync, hostile(seed, burst))
    for name, view in views(log).items():
        with opened(save(tmp_path, view)) as (_, audit):
            assert (name, bugs_of(audit)) == (name, [])
            assert audit.compared
        if name in ("compacted", "retention", "no events"):
            with opened(save(tmp_path, view, rows), lag=120, in_turn=False) as (_, audit):
                assert (name, bugs_of(audit), audit.verdict) == (name, [], "pass")


@pytest.mark.parametrize(
    ("sync", "seed", "burst", "view"),
    [
        ("retry-topic", 73, 15, "retention"),  # a tombstone is gone, and its dead letter is not
        ("retry-topic", 73, 15, "second half"),  # the one partition with a region's event begins at 0
        ("other-rulings", 79, 15, "second half"),  # only a copy is left of the message that was published
        ("pauses-the-partition", 85, 15, "second half"),  # an archive comes just after a message
        (None, 140, 60, "second half"),  # and after one that ties with the record's time
        ("rounded-timestamps", 131, 60, "second half"),  # a message is stale by one just before the cut
    ],
)
def test_what_a_cut_leaves_behind_is_no_bug(tmp_path, sync, seed, burst, view):
    log, rows = played(sync, hostile(seed, burst))
    for tables in (None, rows):
        with opened(save(tmp_path, views(log)[view], tables), lag=120, in_turn=False) as (_, audit):
            assert (bugs_of(audit), audit.states_compared > 0) == ([], True)


@pytest.mark.parametrize("partition", [0, 2])
@pytest.mark.parametrize("cut", ["talent.", "pin.", ""])
def test_a_dump_of_one_partition_shows_no_bug(tmp_path, cut, partition):
    traffic = Traffic(0, "clean", size=Size(cities=100)).take(600)
    log, _ = played(None, Script("production", tuple(step for m in traffic for step in (m, Wait(5)))))
    with opened(save(tmp_path, log)) as (dumps, _):
        assert dumps.sources.notes == []
    part = [m for m in log if m.partition == partition or not m.topic.startswith(cut)]
    with opened(save(tmp_path, part)) as (dumps, audit):
        assert (bool(audit.compared), bugs_of(audit)) == (True, [])
        assert "only some partitions" in dumps.sources.notes[0]


@pytest.mark.parametrize("seed", [0, 8])
def test_dead_letters_without_their_headers_show_no_bug(tmp_path, seed):
    letters = [replace(m, headers=()) for m in topics(None, seed) if m.topic == DEAD_LETTER_TOPIC]
    with opened(save(tmp_path, letters)) as (_, audit):
        assert bugs_of(audit) == []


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
    tmp_path, sync, seed, kind
):
    with opened(save(tmp_path, topics(sync, seed))) as (dumps, audit):
        bug = choose_bug(audit, None)
        script = scenario_of(dumps, audit, bug)
    assert bug.kind == kind
    assert size_of(script) <= 6
    for tried, verdict in ((sync, "fail"), (None, "pass"), ("microsecond-timestamps", "pass")):
        with open_worlds(Subject("virtual", mutant=tried)) as worlds:
            assert as_saved(partial(run_and_judge, worlds), script).judgement.verdict == verdict


def test_a_bug_in_a_window_keeps_the_country_that_is_older_than_it(tmp_path):
    with opened(save(tmp_path, views(topics("guards-on-broker-time", 0))["no countries"])) as (dumps, audit):
        cities = [found for found in audit.differences if found.is_bug and found.record[0] == "city"]
        scripts = [scenario_of(dumps, audit, bug) for bug in cities]
    assert scripts
    for script in scripts:
        for tried, verdict in (("guards-on-broker-time", "fail"), (None, "pass")):
            with open_worlds(Subject("virtual", mutant=tried)) as worlds:
                assert run_and_judge(worlds, script).judgement.verdict == verdict
