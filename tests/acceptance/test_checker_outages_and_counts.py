"""A city that is dead-lettered in an outage, and counters that grow by more than what happened."""

import pytest
from msgspec.structs import replace

from simulator.core.actions import Fault
from simulator.core.expectations import ExpectMetric, ExpectRecord
from simulator.core.handbooks import COUNTRY_NOT_FOUND, INVALID_EVENT
from simulator.core.history import Injected
from tests.acceptance.histories import CRASH, Tape

OUTAGE = [Injected(Fault(name), 0) for name in ("stop-postgres", "start-postgres")]


@pytest.fixture
def tape():
    tape = Tape()
    tape.retry_seconds = 0, 60
    return tape


@pytest.mark.parametrize("code", ["DataAccessException", INVALID_EVENT, COUNTRY_NOT_FOUND])
def test_a_city_behind_its_country_is_not_dead_lettered_in_an_outage_under_any_code(tape, code):
    country, city = tape.country("no", "Norge", 1), tape.city("oslo", 2)
    out = [replace(tape.out(country), timestamp=1000), tape.letter(city, code, timestamp=20_000)]
    tape.round(country, city, *OUTAGE, out=out, seconds=30, drained=True)
    tape.fails("rejected-in-outage", "R11")


def test_its_retries_may_run_out_while_the_country_is_in_the_backlog(tape):
    country, city = tape.country("no", "Norge", 1), tape.city("oslo", 2)
    out = [
        replace(tape.out(country), timestamp=19_000),
        tape.letter(city, COUNTRY_NOT_FOUND, timestamp=20_000),
    ]
    tape.round(country, city, *OUTAGE, out=out, seconds=30, drained=True)
    assert tape.judge().verdict == "pass"


def test_a_city_whose_country_never_comes_may_have_a_code_of_the_syncs_own(tape):
    tape.apply(tape.country("se", "Sverige", 1))
    city = tape.city("oslo", 2)
    tape.round(city, *OUTAGE, out=[tape.letter(city, "NoSuchCountry")], seconds=30, drained=True)
    tape.differs_on_a_ruling("other-error-code")


@pytest.mark.parametrize(
    ("metric", "count", "stack", "fault", "found"),
    [
        ("stale_events", 1, "local", [], []),
        ("stale_events", 2, "local", [], [("fail", "expectation")]),
        ("stale_events", 2, "target", [], [("note", "not-checked")]),
        ("stale_events", 2, "local", [CRASH], [("note", "not-checked")]),
        ("retries", 2, "local", [], [("note", "not-checked")]),
    ],
)
def test_a_count_is_exact_where_nothing_else_can_have_raised_it(tape, metric, count, stack, fault, found):
    tape.stack = stack
    tape.apply(tape.country("no", "Norge", 5))
    stale = tape.country("no", "Old", 1)
    tape.round(*fault, stale, expect=[ExpectMetric(metric, 1, 1)], metrics={metric: count})
    assert [(finding.severity, finding.check) for finding in tape.judge().findings] == found


def test_a_scenario_whose_only_expectation_goes_unchecked_is_no_pass(tape):
    tape.apply(tape.country("no", "Norge", 5))
    tape.round(
        CRASH,
        tape.country("no", "Old", 1),
        expect=[ExpectMetric("stale_events", 0, 0)],
        metrics={"stale_events": 1},
    )
    assert tape.judge().verdict == "inconclusive"


def test_retries_that_end_before_the_next_step_are_not_held_against_the_sync(tape):
    tape.stack = "local"
    tape.apply(tape.country("se", "Sverige", 1))
    city = tape.city("oslo", 2)
    tape.round(
        city,
        out=[tape.letter(city, COUNTRY_NOT_FOUND)],
        seconds=35,
        expect=[ExpectRecord("city", "oslo", "waiting")],
    )
    assert ("retries-ran-out", "R5") in tape.found(severity="inconclusive")


@pytest.mark.parametrize("slow", [False, True])
def test_an_offset_that_a_slow_link_holds_back_is_no_paused_partition(tape, slow):
    tape.apply(tape.country("se", "Sverige", 1))
    tape.round(
        *[Injected(Fault("slow-kafka"), 0)] * slow, tape.city("oslo", 2), waiting=["oslo"], consumed=False
    )
    assert (("partition-paused", "R5") in tape.found(severity="note")) == (not slow)
