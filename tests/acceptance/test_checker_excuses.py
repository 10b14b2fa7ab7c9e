"""A sync's own choice excuses what follows from it, and nothing else."""

import pytest

from acceptance.checker import judge
from acceptance.mutants import find
from scenarios.loading import read_text
from scenarios.runner import record
from simulator.core.expectations import ExpectMetric, ExpectRecord
from simulator.core.handbooks import INVALID_EVENT, ISO_CONFLICT
from simulator.virtual import VirtualWorlds
from tests.acceptance.histories import CRASH, Tape


def judged(sync, *steps):
    read = read_text("steps:\n" + "".join(f"  - {step}\n" for step in steps), "scenario")
    assert read.mistakes == []
    with VirtualWorlds(find(sync).parts, sync, strict=False).rig(seed=0) as rig:
        return judge(record(read.scripts[0], rig))


def found(judgement):
    return judgement.verdict, {each.check for each in judgement.findings if each.severity != "note"}


PADDED = "country: {id: no, name: 'Norway ', alpha2: NO, at: 10s}"
IN_AN_OUTAGE = ("fault: stop-postgres", PADDED, "wait: 5s", "fault: start-postgres")


@pytest.mark.parametrize(
    ("earlier", "expected"),
    [
        ("name: Sweden, alpha2: SE", ("inconclusive", {"lost-or-refused"})),
        ("name: Sweden, alpha2: ' SE'", ("inconclusive", {"lost-or-refused"})),
        ("name: ' Sweden', alpha2: SE", ("fail", {"lost"})),
    ],
)
def test_an_irregular_message_that_vanished_in_an_outage_is_held_to_what_the_sync_did_with_its_like(
    earlier, expected
):
    assert (
        found(judged("outage-skips-messages", f"country: {{id: se, {earlier}}}", *IN_AN_OUTAGE)) == expected
    )


@pytest.mark.parametrize(
    ("sync", "steps"),
    [
        ("archived-records-ignored", ("country: {id: no, alpha2: NO, at: 5s}", "archive: {country: no}", PADDED)),
        ("conflict-not-dead-lettered", ("country: {id: other, alpha2: NO}", PADDED)),
        ("orphan-dropped", ("city: {id: oslo, name: 'Oslo ', country: no}", "country: {id: no, alpha2: NO}")),
        (
            "outage-skips-messages",
            ("country: {id: se, alpha2: SE}", "fault: stop-postgres",
             "country: {id: no, alpha2: NO, at: '2099-01-01T00:00:00Z'}", *IN_AN_OUTAGE[2:]),
        ),
    ],
)  # fmt: skip
def test_a_loss_that_a_bug_explains_as_well_is_no_pass(sync, steps):
    assert found(judged(sync, *steps)) == ("inconclusive", {"lost-or-refused"})


def test_a_sync_that_drops_such_messages_in_calm_may_drop_them_in_a_fault():
    tape = Tape()
    tape.apply(tape.country("dk", "Denmark", 1))
    tape.round(CRASH, tape.country("no", "Norway ", 2))
    assert tape.judge().verdict == "inconclusive"
    assert tape.found(strict=True) == {("lost", "R10")}
    tape.round()
    tape.round(tape.country("se", "Sweden ", 3))
    tape.differs_on_a_ruling("lost")


@pytest.mark.parametrize("rejects", [False, True])
def test_a_sync_that_dealt_with_such_a_message_may_not_drop_the_next(rejects):
    tape = Tape()
    tape.apply(tape.country("dk", "Denmark", 1))
    first = tape.country("se", "Sweden ", 2)
    tape.round(first, out=[tape.letter(first, INVALID_EVENT) if rejects else tape.out(first, Name="Sweden")])
    tape.round(tape.country("no", "Norway ", 3))
    tape.fails("lost", "R10")


def test_a_sync_that_applied_such_a_message_may_not_call_the_next_invalid():
    tape = Tape()
    first, second = tape.country("se", "Sweden ", 1), tape.country("no", "Norway ", 2)
    tape.round(first, out=[tape.out(first, Name="Sweden")])
    tape.round(second, out=[tape.letter(second, INVALID_EVENT)])
    tape.fails("valid-rejected", "R3")


def test_a_padded_name_is_no_reason_to_find_a_conflict_in_a_stale_message():
    tape = Tape()
    tape.apply(tape.country("se", "Sweden", 1))
    tape.apply(tape.country("no", "Norway", 9))
    stale = tape.country("no", "Norway ", 2, code="SE")
    tape.round(stale, out=[tape.letter(stale, ISO_CONFLICT)])
    tape.fails("stale-rejected", "R4")


def test_a_padded_name_is_no_reason_to_lose_the_zeros_of_another_field():
    tape = Tape()
    sent = tape.event("country", 1, {"Id": "au", "Name": "Australia ", "Alpha2": "AU", "Numeric": "036"})
    tape.round(sent, out=[tape.out(sent, Name="Australia", Numeric="36")])
    tape.fails("wrong-field", "R8")


def test_only_an_irregular_time_excuses_the_wrong_zone():
    step = "country: {id: no, name: 'Norway ', alpha2: NO, at: '2026-03-01T13:00:00+03:00'}"
    assert found(judged("timestamp-offset-dropped", step)) == ("fail", {"time-zone"})


def test_a_time_with_no_offset_may_be_local_in_a_city_and_its_region():
    tape, local = Tape(), "2026-03-01T07:00:00.0000000Z"
    tape.apply(tape.country("no", "Norway", 1))
    city = tape.city("oslo", 2, region=("viken", "Viken"), CreatedAt="2026-03-01T10:00:00")
    tape.round(city, out=[tape.out(city, LastEventAt=local), tape.region(city, LastEventAt=local)])
    tape.differs_on_a_ruling("time-zone")


def test_a_region_that_is_renamed_must_be_restored_too():
    judgement = judged(
        "region-not-restored",
        "country: {id: pe, alpha2: PE}",
        "city: {id: cusco, country: pe, region: andes, at: 10s}",
        "archive: {region: andes}",
        "city: {id: cusco, country: pe, region: {id: andes, name: Sierra}, at: 20s}",
    )
    assert found(judgement) == ("fail", {"not-restored"})


NORWAY = "country: {id: no, name: Norway, alpha2: NO, at: 10s}"
FINE = "country: {id: no, name: Norge, at: '2026-03-01T10:00:20.1234567Z'}"
BROKEN = "country: {id: no, name: '', at: 30s}"


def unmet(judgement):
    failures = [each for each in judgement.findings if each.severity != "note"]
    assert {each.check for each in failures} <= {"expectation"}
    return [difference.field for each in failures for difference in each.differences]


@pytest.mark.parametrize(
    ("sync", "steps", "fields"),
    [
        ("microsecond-timestamps",
         ["expect: {country: no, fields: {name: Sweden}, checkpoint: Conflict, published: 99}", FINE],
         ["Name", "checkpoint", "published"]),
        ("microsecond-timestamps",
         [FINE, "expect: {country: no, fields: {name: Sweden, at: '2026-03-01T10:00:20.1234567Z'}}"], ["Name"]),
        ("microsecond-timestamps", [FINE, "expect: {country: no, fields: {at: 10s}}"], ["LastEventAt"]),
        ("microsecond-timestamps",
         [FINE, FINE.replace("567Z", "569Z").replace("Norge", "Noreg"),
          "expect: {country: no, outcome: updated, fields: {name: Noreg}, published: 3}"], []),
        ("other-rulings",
         ["archive: {country: no}", FINE,
          "expect: {country: no, outcome: conflict, fields: {archived: true, name: Wrong}, published: 3}"],
         ["outcome", "IsArchived", "Name"]),
        ("other-rulings", ["expect: {country: no, published: 2}", "archive: {country: no}"], ["published"]),
        ("other-rulings", [BROKEN, "expect: {country: no, outcome: dead-lettered, dead_letter: INVALID_EVENT}"], []),
        ("other-rulings", [BROKEN, FINE, "expect: {country: no, outcome: skipped-stale}"], ["outcome"]),
        ("other-rulings",
         ["expect: {country: no, published: 2, ruling: true}",
          "expect: {country: no, published: 2, fields: {name: Wrong}}"], ["Name"]),
    ],
)  # fmt: skip
def test_a_choice_excuses_only_what_it_can_change_and_only_from_then_on(sync, steps, fields):
    assert unmet(judged(sync, NORWAY, *steps)) == fields


@pytest.mark.parametrize(("name", "fields"), [("x" * 200, []), ("Norway", ["Name"])], ids=["ours", "another"])
def test_a_name_cut_elsewhere_excuses_only_that_name(name, fields):
    tape = Tape()
    sent = tape.country("no", "x" * 300, 1)
    tape.round(
        sent,
        out=[tape.out(sent, Name="x" * 100)],
        expect=[ExpectRecord("country", "no", fields={"Name": name})],
    )
    assert unmet(tape.judge()) == fields


def test_a_message_that_may_have_been_refused_fails_no_expectation():
    steps = "country: {id: se, alpha2: SE}", *IN_AN_OUTAGE, "expect: {country: no, exists: true}"
    assert found(judged("outage-skips-messages", *steps)) == ("inconclusive", {"lost-or-refused"})


@pytest.mark.parametrize(
    ("metric", "before", "after"),
    [
        ("stale_events", NORWAY, "country: {id: no, name: Old, at: 5s}"),
        ("dlq", "city: {id: oslo, country: no}", "drain"),
    ],
)
def test_later_steps_do_not_meet_an_expected_count(metric, before, after):
    expected = f"expect: {{metric: {metric}, exactly: 1}}"
    assert unmet(judged("redelivering-relay", before, expected, after)) == [metric]
    assert unmet(judged("redelivering-relay", before, after, expected)) == []


def test_a_retry_that_is_owed_may_be_counted_later():
    tape, retries = Tape(), ExpectMetric("retries", 1)
    tape.round(city := tape.city("oslo", 1), expect=[retries], waiting=["oslo"], metrics={"retries": 0})
    tape.apply(tape.country("no", "Norway", 1), tape.out(city), metrics={"retries": 1})
    tape.passes()
