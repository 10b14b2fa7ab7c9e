"""A sync may have its own precision of times and its own length of names, but only one of each."""

from functools import cache

import pytest
from msgspec.structs import replace

from acceptance.checker import judge
from acceptance.checker.verdict import worst
from acceptance.engine.criteria import run_criteria
from acceptance.engine.running import Subject
from acceptance.mutants import find
from tests.acceptance.histories import Tape, time

WORDS = "Санкт Петербург " * 30


@cache
def runs_of(name):
    criterion = find(name).breaks
    return run_criteria(Subject("virtual", mutant=name), 1, [criterion])[criterion]


@pytest.mark.parametrize(
    ("name", "check"),
    [("compares-whole-milliseconds", "fresh-skipped"), ("city-name-cut-by-bytes", "name-cut-unevenly")],
)
def test_a_bug_within_a_tolerance_fails_a_strangers_sync(name, check):
    runs = runs_of(name)
    assert not find(name).strict
    assert check in {each.check for run in runs for each in run.findings if each.severity == "fail"}


@pytest.mark.parametrize(
    ("name", "declared", "verdict"),
    [
        ("compares-whole-milliseconds", {"compares_milliseconds": True}, "pass"),
        ("city-name-cut-by-bytes", {"name_limits": {"city": (200, "bytes")}}, "pass"),
        ("city-name-cut-by-bytes", {"name_limits": {"city": (200, "characters")}}, "fail"),
        ("city-name-cut-by-bytes", {"name_limits": {"city": (199, "bytes")}}, "fail"),
    ],
)
def test_a_sync_is_held_to_what_it_declares(name, declared, verdict):
    histories = [run.history for run in runs_of(name)]
    judged = (judge(replace(each, setup=replace(each.setup, **declared))) for each in histories)
    assert worst(each.verdict for each in judged) == verdict


def times(shown_elsewhere):
    """It keeps a millisecond of one record, and skips what is newer by less."""
    tape = Tape()
    first, other = tape.country("no", "Norway", 1.123111), tape.country("se", "Sweden", 2.123111)
    tape.round(first, out=[tape.out(first, LastEventAt=time(1.123))])
    tape.round(tape.country("no", "Norge", 1.123444))
    tape.round(other, out=[tape.out(other, LastEventAt=time(shown_elsewhere))])
    return tape


def test_a_clock_of_milliseconds_must_be_the_same_for_every_record():
    assert times(2.123).judge().verdict == "pass"
    times(2.123111).fails("fresh-skipped", "R4")


def names(*sent_and_kept):
    tape = Tape()
    for id, (sent, kept) in zip(("no", "se", "dk"), sent_and_kept, strict=False):
        message = tape.country(id, sent.strip(), 1)
        tape.round(message, out=[tape.out(message, Name=sent[:kept].strip())])
    return tape


@pytest.mark.parametrize(
    ("sent_and_kept", "even"),
    [
        ([("x" * 300, 100), ("ж" * 300, 100), ("y" * 100, 100)], True),
        ([("x" * 300, 255), ("ж" * 300, 127), ("語" * 300, 85)], True),
        ([("x" * 300, 150), ("𝔸" * 300, 75), ("ж" * 300, 150)], True),
        ([("x" * 300, 100), (WORDS, 95)], True),
        ([("x" * 300, 100), ("e\u0301" * 300, 200)], True),
        ([("x" * 300, 200), ("ж" * 300, 200), ("я" * 300, 100)], False),
        ([("x" * 300, 100), ("y" * 300, 101)], False),
        ([("x" * 300, 100), ("y" * 101, 101)], False),
    ],
    ids=["letters", "bytes", "UTF-16", "words", "accents", "two units", "two lengths", "one is not cut"],
)
def test_names_are_cut_at_one_length_in_one_unit(sent_and_kept, even):
    assert {check for check, _ in names(*sent_and_kept).found()} == (set() if even else {"name-cut-unevenly"})
