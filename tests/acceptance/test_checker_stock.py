"""The judge on what stock libraries and PostgreSQL do: no false alarm, and no bug let through with it."""

from random import Random

import pytest
from msgspec.structs import replace

from acceptance.engine.criteria import cases_of
from acceptance.engine.jobs import run_cases
from acceptance.engine.running import Subject, open_worlds, run_and_judge
from acceptance.mutants import MUTANTS
from scenarios.loading import parse_scenario
from scenarios.script import Burst, Script
from simulator.core.expectations import ExpectRecord
from simulator.core.handbooks import COUNTRY_NOT_FOUND, INVALID_EVENT, ISO_CONFLICT
from simulator.core.ticks import ORIGIN_TICKS
from simulator.talent import event
from simulator.virtual import VirtualWorlds
from synclab.render.text import clipped
from tests.acceptance.histories import KAFKA_ALONE, Tape, checkpoint, row_of, time


def close_times(seed):
    """A few bursts whose times are all within 4 µs, and whose contents often repeat."""
    random, numbers = Random(seed), iter(range(1, 100))

    def one():
        region = {"Id": "r", "Name": random.choice("PQ")}
        kind, payload = random.choice(
            [
                ("country", {"Id": "a", "Alpha2": "AA"}),
                ("city", {"Id": random.choice("cd"), "CountryId": "k", "Region": region}),
            ]
        )
        payload["Name"] = random.choice("XY")
        return event(kind, payload, f"m{next(numbers)}", ORIGIN_TICKS + random.randrange(35))

    bursts = [Burst(tuple(one() for _ in range(random.randint(1, 4)))) for _ in range(3)]
    country = event("country", {"Id": "k", "Name": "K", "Alpha2": "KK"}, "m0", ORIGIN_TICKS)
    return Script("close times", (country, *bursts), seed)


@pytest.mark.parametrize("variant", ["rounded-timestamps", "microsecond-timestamps"])
def test_a_coarser_clock_never_fails_however_close_the_times(variant):
    with open_worlds(Subject("virtual", mutant=variant)) as worlds:
        verdicts = {seed: run_and_judge(worlds, close_times(seed)).judgement.verdict for seed in range(150)}
    assert [seed for seed, verdict in verdicts.items() if verdict != "pass"] == []


@pytest.mark.parametrize(
    "steps",
    [
        "currency: {id: b, code: XBB, key: a}",
        "currency: {id: b, code: XBB, key: nobody}",
        "currency: {id: b, code: XBB, key: a}, currency: {id: a, at: 1s}, expect: {currency: a, checkpoint: Synced}",
        'currency: {id: "b\\0", code: XBB}',
        "burst: [currency: {id: a, code: X}, currency: {id: a, code: XAA}, fault: {do: crash, after: committed}]",
        "resync: open, currency: {id: b, code: XBB, key: a}, resync: close, resync: reconcile",
    ],
)
def test_an_invalid_message_may_mark_a_checkpoint_whatever_its_key(steps):
    script = parse_scenario(f"steps: [currency: {{id: a, code: XAA, at: 5s}}, {steps}]", "s.yaml")
    with open_worlds(Subject("virtual", mutant="invalid-marks-the-checkpoint")) as worlds:
        judgement = run_and_judge(worlds, script).judgement
    assert judgement.verdict == "pass", judgement.findings
    assert "checkpoint-status" in {finding.check for finding in judgement.findings}


def test_a_checkpoint_that_an_invalid_message_marked_is_judged_again_after_a_valid_one():
    tape = Tape({})
    tape.apply(first := tape.country("no", "Norway", 1), checkpoints=[checkpoint(first)])
    broken = tape.country("no", "", 2)
    marked = [checkpoint(broken, "DeadLettered")]
    tape.round(broken, out=[tape.letter(broken, INVALID_EVENT)], checkpoints=marked)
    assert tape.judge().verdict == "pass"
    tape.apply(tape.country("no", "Norge", 3), checkpoints=[])
    assert [check for check, _ in tape.found()] == ["checkpoint-status"]


def test_two_events_that_round_to_one_microsecond_are_a_note():
    tape = Tape()
    first, second = tape.country("no", "Norway", 0.0000005), tape.country("no", "Norway", 0.0000014)
    tape.round(first, second, out=[tape.out(first, LastEventAt=time(0.000001))])
    assert tape.judge().verdict == "pass"
    assert {check for check, _ in tape.found(severity="note")} == {"time-rounded"}
    assert tape.judge(strict=True).verdict == "fail"


@pytest.mark.parametrize("later", [0.0000021, 0.0004])
def test_no_clock_excuses_the_loss_of_an_event_that_it_could_tell_apart(later):
    tape = Tape()
    first, second = tape.country("no", "Norway", 0.0000005), tape.country("no", "Norge", later)
    tape.round(first, second, out=[tape.out(first, LastEventAt=time(0.000001))])
    tape.fails("lost", "R10")


@pytest.mark.parametrize(("letters", "verdict"), [(2, "pass"), (1, "fail")])
def test_late_letters_with_no_offset_go_to_a_replayed_message_s_copies_in_turn(letters, verdict):
    tape = Tape(KAFKA_ALONE)
    tape.apply(tape.country("no", "Norway", 1))
    first = tape.country("xx", "Rival", 2, "NO")
    second = tape.raw(first.topic, first.key, first.value)
    bare = tape.letter(first, ISO_CONFLICT, headers=(("ErrorCode", ISO_CONFLICT.encode()),))
    tape.round(first)
    tape.round(second, expect=[ExpectRecord("country", "xx", exists=False)])
    tape.apply(tape.country("no", "Norway", 3, "NN"))
    third = tape.raw(first.topic, first.key, first.value)
    tape.round(third, out=[*[bare] * letters, tape.out(third)])
    assert tape.judge().verdict == verdict, tape.judge().findings


@pytest.mark.parametrize(("letters", "verdict"), [(1, "pass"), (0, "fail")])
def test_a_letter_that_names_only_its_record_goes_to_the_message_that_needs_one(letters, verdict):
    tape = Tape()
    tape.apply(tape.country("no", "Norway", 1))
    tape.apply(tape.city("oslo", 5))
    stale, orphan = tape.city("oslo", 2), tape.city("oslo", 10, "nowhere")
    tape.round(stale, orphan, waiting=["oslo"])
    bare = tape.letter(orphan, "", value=None, headers=(("ErrorCode", COUNTRY_NOT_FOUND.encode()),))
    tape.round(out=[bare] * letters, seconds=35, drained=True)
    assert tape.judge().verdict == verdict


@pytest.mark.parametrize(("retried", "verdict"), [(True, "pass"), (False, "fail")])
def test_a_city_that_waits_unseen_is_judged_by_what_comes_out(retried, verdict):
    tape = Tape({"checkpoints": "sql.checkpoints", "waiting": "sql.waiting"})
    city = tape.city("oslo", 1)
    tape.round(city, expect=[ExpectRecord("city", "oslo", outcome="waiting")])
    tape.apply(tape.country("no", "Norway", 1))
    tape.round(out=[tape.out(city)] * retried, drained=True)
    assert tape.judge().verdict == verdict


@pytest.mark.parametrize("mutant", [it for it in MUTANTS if it.breaks == "AC4"], ids=lambda it: it.name)
def test_a_bug_in_waiting_is_caught_where_waiting_cannot_be_seen(mutant):
    worlds = VirtualWorlds(mutant.parts, mutant.name, strict=mutant.strict, blind={"waiting": "sql.waiting"})
    runs = run_cases(cases_of(["AC4"], 1), worlds)
    assert "fail" in {run.judgement.verdict for run in runs}


@pytest.mark.parametrize(
    ("habit", "setting"),
    [
        ("commits-early", "sql.unfinished"),
        ("commits-slowly", "auto.commit.interval.ms"),
        ("long-session", "session.timeout.ms"),
    ],
)
def test_a_habit_is_a_note_even_when_strict_and_names_its_setting(habit, setting):
    tape = Tape()
    tape.apply(tape.country("no", "Norway", 1), habits={habit: 4.5})
    (note,) = tape.judge(strict=True).findings
    assert (note.severity, note.check) == ("note", habit)
    assert setting in " ".join((note.title, *note.evidence))


def test_the_end_of_what_the_sync_said_is_shown():
    tape = Tape()
    country = tape.country("no", "Norway", 1)
    letter = tape.letter(country, INVALID_EVENT)
    said = "Listener method could not be invoked with the incoming message; " * 20 + "Cannot parse CreatedAt"
    tape.round(country, out=[replace(letter, headers=(*letter.headers, ("ErrorMessage", said.encode())))])
    assert tape.judge().findings[0].evidence[-1].endswith("Cannot parse CreatedAt")
    assert clipped(said).endswith("Cannot parse CreatedAt")


def test_a_late_event_does_not_bring_a_later_checkpoint_into_an_expectation():
    tape = Tape({"outbox": "sql.unfinished"})
    tape.apply(holder := tape.country("no", "Norway", 1), checkpoints=[checkpoint(holder)])
    first = tape.country("xx", "Rival", 2, "NO")
    bare = tape.letter(first, ISO_CONFLICT, headers=(("ErrorCode", ISO_CONFLICT.encode()),))
    other = tape.country("se", "Sweden", 2)  # in a burst, a rebalance may bring `first` again
    points = [checkpoint(first, "Conflict"), checkpoint(other)]
    tape.round(first, other, out=[tape.out(other)], checkpoints=points)
    tape.apply(moved := tape.country("no", "Norway", 3, "NN"), checkpoints=[checkpoint(moved)])
    again = tape.raw(first.topic, first.key, first.value)
    synced = ExpectRecord("country", "xx", checkpoint="Synced")
    tape.round(
        again, rows=[row_of(late := tape.out(again))], checkpoints=[checkpoint(again)], expect=[synced]
    )
    clash = tape.country("xx", "Rival", 4, "NN")
    letters = [bare, late, tape.letter(clash, ISO_CONFLICT)]
    tape.round(clash, out=letters, rows=[], checkpoints=[checkpoint(clash, "Conflict")], drained=True)
    assert tape.judge().verdict == "pass", tape.judge().findings
