"""Two builds of one sync: what is asked of their files, what a history of both shows, and what counts as tested."""

from dataclasses import replace

import pytest

from acceptance.checker import judge
from acceptance.engine.case import Case
from acceptance.engine.running import Run, Subject, target_of
from acceptance.signoff.parts import cases_of
from acceptance.signoff.results import SignOff
from acceptance.signoff.settings import read_plan
from scenarios.script import Script
from simulator.core.actions import Fault
from simulator.core.errors import InputError
from simulator.core.handbooks import COUNTRY_NOT_FOUND, SOURCE_TOPIC
from simulator.core.history import History, Injected, Release, Setup, decode_history
from simulator.core.ticks import ORIGIN_SECONDS
from simulator.faults.in_force import InForce
from simulator.target.builds import as_one_sync
from tests.acceptance.histories import Tape

STARTED = 'version = 1\nstart.command = ["sync", "{prefix}"]\n'


@pytest.fixture
def builds(tmp_path):
    def subject(old="", new="", head=STARTED):
        (tmp_path / "old.toml").write_text(head + old)
        (tmp_path / "new.toml").write_text(STARTED + new)
        return Subject("local", tmp_path / "new.toml", old=tmp_path / "old.toml")

    return subject


def step(tape, name, *done, out=(), **met):
    tape.round(Injected(Fault(name), 0), *done, out=out, releases=[Release(name, **met)])


def rows(tape):
    tape.round(drained=True)
    setup = Setup("by hand", "local", False, (0, 39), tape.blind, ORIGIN_SECONDS)
    history = decode_history(History("test", 0, setup, tape.rounds).encode().decode(), None)
    case = Case(Script("test", ()), "upgrade")
    result = SignOff({}, [case], whole=["upgrade"])
    result.add(case, [Run(case.script, history, judge(history), part="upgrade")])
    return {row.requirement.id: row for row in result.rows()}


def passed(tape):
    return {id: row.tested.total() for id, row in rows(tape).items() if row.verdict == "pass"}


@pytest.mark.parametrize(
    ("old", "head", "field"),
    [
        ('topics.group = "other"', STARTED, "topics"),
        ('topics.outgoing.city = "cities"', STARTED, "topics"),
        ('format.casing = "camelCase"', STARTED, "format"),
        ("", 'version = 1\nstart.command = ["sync"]\n', "start"),
        ("", 'version = 1\nkafka.bootstrap.servers = "127.0.0.1:1"\n', "start"),
    ],
)
def test_builds_that_one_history_cannot_hold_are_refused(builds, old, head, field):
    with pytest.raises(InputError, match=rf"old\.toml.*{field}"):
        target_of(builds(old, head=head))


def test_both_builds_are_held_to_what_both_promise_and_keep_their_own_queries(builds):
    target = target_of(
        builds(
            'retry_budget = ["5s", "9s"]\nsession_timeout = "50s"\nsql.waiting = "old"\nstart.env.PASSWORD = "hush-ab"',
            'retry_budget = ["7s", "20s"]\nstrict = true\nsql.waiting = "new"\nsql.unfinished = "new"',
        )
    )
    old, new = as_one_sync(target.old, target)
    assert (old.settings.sql.waiting, new.settings.sql.waiting) == ("old", "new")
    assert (new.retry_seconds, new.session_seconds, new.strict) == ((5, 20), 50, False)
    assert "outbox" in new.blind and "outbox" not in target.blind
    assert "hush-ab" not in new.redact("the old build printed hush-ab")


def test_a_team_that_neither_rolls_nor_goes_back_gets_no_such_case(builds):
    plan = read_plan(builds(new="[upgrade]\nrolling = false\nrollback = false"), (), alerts=False)
    cases = cases_of("upgrade", plan, 0)
    assert sorted(id for case in cases for id in case.script.covers) == [
        "upgrade",
        "upgrade-outbox",
        "upgrade-waiting",
    ]
    verdicts = {
        row.requirement.id: row.verdict for row in SignOff(plan.waivers, cases, (), plan.parts).rows()
    }
    assert [id for id, verdict in verdicts.items() if verdict == "waived"] == ["upgrade-rolling", "rollback"]


def test_the_part_belongs_to_a_sign_off_only_with_an_old_build(builds):
    with_old, without = (read_plan(it, (), alerts=False) for it in (builds(), replace(builds(), old=None)))
    assert set(with_old.parts) - set(without.parts) == {"upgrade"}
    assert "upgrade" in SignOff({}, [], (), with_old.parts).left_out
    assert "rollback" not in [row.requirement.id for row in SignOff({}, [], (), without.parts).rows()]


def test_an_upgrade_ends_what_ailed_an_instance():
    in_force = InForce(1)
    for name in ("kill", "slow-kafka", "upgrade", "add-new-build"):
        in_force.note(Fault(name))
    assert (in_force.cures(), in_force.instances) == ([Fault("speed-up-kafka")], 2)


def test_a_step_that_had_nothing_to_carry_over_tests_nothing():
    tape = Tape()
    tape.apply(tape.country("no", "Norway", 1))
    step(tape, "upgrade")
    step(tape, "add-new-build")
    tape.apply(tape.country("se", "Sweden", 2))
    found = rows(tape)
    assert {row.verdict for row in found.values()} == {"inconclusive"}
    assert "sql.unfinished" in found["upgrade-outbox"].evidence


def test_each_requirement_counts_what_was_carried_over():
    tape = Tape()
    tape.apply(tape.country("no", "Norway", 1))
    tape.round(city := tape.city("lund", 2, "se"), waiting=["lund"])
    step(tape, "upgrade", unsent=3)
    tape.apply(tape.country("se", "Sweden", 3), tape.out(city))
    tape.apply(tape.country("no", "Norge", 4))
    step(tape, "add-new-build", shared=[SOURCE_TOPIC["city"]])
    tape.apply(tape.city("oslo", 5))
    tape.apply(tape.country("no", "Noreg", 6))
    assert passed(tape) == {"upgrade": 1, "upgrade-waiting": 1, "upgrade-outbox": 3, "upgrade-rolling": 1}


def test_a_city_whose_retries_ran_out_in_the_upgrade_was_not_released():
    tape = Tape()
    tape.round(city := tape.city("lund", 2, "se"), waiting=["lund"])
    step(tape, "upgrade", out=[tape.letter(city, COUNTRY_NOT_FOUND)])
    tape.apply(tape.country("se", "Sweden", 3))
    assert rows(tape)["upgrade-waiting"].verdict == "inconclusive"


@pytest.mark.parametrize("harmed", [False, True])
def test_an_old_build_that_refuses_the_schema_passes_unless_it_did_harm(harmed):
    tape = Tape()
    tape.apply(tape.country("no", "Norway", 1, mid="first"))
    step(tape, "rollback", refusal="old exited with code 2; its log ends:\n  unknown schema")
    repeat = tape.country("no", "Repeat", 2, mid="first")
    tape.round(repeat, out=[tape.out(repeat)] * harmed)
    assert tape.found(severity="note") == {("rollback-refused", "rollback")}
    if harmed:
        tape.fails("duplicate-applied", "R2")
        assert "refused by the old build" in tape.judge().findings[0].evidence[1]
    else:
        row = rows(tape)["rollback"]
        assert (row.verdict, "the old build did not start" in row.evidence) == ("pass", True)


def test_a_step_that_broke_off_is_the_only_finding():
    tape, said = Tape(), "start.migrate of new failed with exit code 1; its log ends:\n  null value in column"
    tape.apply(tape.country("no", "Norway", 1))
    done = Injected(Fault("add-new-build"), 0), tape.country("se", "Sweden", 2)
    tape.round(*done, releases=[Release("add-new-build", failure=said)], stuck=said)
    (finding,) = tape.judge().findings
    assert (finding.check, finding.rule) == ("upgrade-failed", "upgrade-rolling")
    assert finding.evidence == ("  null value in column",)


@pytest.mark.parametrize("order", [1, -1])
def test_two_builds_that_both_rename_a_region_fail_whichever_writes_first(order):
    tape = Tape()
    tape.apply(tape.country("no", "Norway", 1))
    first = tape.city("oslo", 2, region=("east", "East"))
    tape.apply(first, tape.region(first))
    cities = [tape.city(f"c{n}", 3 + n, region=("east", "Second"), partition=n) for n in (0, 1)]
    race = Injected(Fault("lock-replica"), 0), *cities, Injected(Fault("unlock-replica"), 0)
    tape.round(*race, out=[*map(tape.out, cities), *map(tape.region, cities[::order])])
    assert {rule for _, rule in tape.found()} == {"R9"}
