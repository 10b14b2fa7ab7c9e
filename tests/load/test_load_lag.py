import json

import pytest
from hdrh.histogram import HdrHistogram

from acceptance.checker.verdict import JudgedInput
from load.driver.accounting import EventTotals
from load.driver.histogram import Histogram
from load.worker.ledger import REFUSED, SentBatch
from load.worker.plan import Plan
from load.worker.stopwatch import Stopwatch, Timing
from simulator.core.handbooks import OUT_TOPIC, SOURCE_TOPIC
from simulator.core.messages import Message
from simulator.core.ticks import ORIGIN_TICKS, format_ticks
from simulator.talent import event


def sent(kind, id, ticks, **fields):
    return event(kind, {"Id": id, **fields}, "m", ORIGIN_TICKS + ticks, offset_minutes=180)


def published(kind, id, ticks, **fields):
    payload = {"Id": id, "LastEventAt": format_ticks(ORIGIN_TICKS + ticks), **fields}
    return Message(OUT_TOPIC[kind], id.encode(), json.dumps({"Payload": payload}).encode())


def lags(stopwatch, output, arrived):
    return [(timing.number, timing.kind, timing.lag) for timing in stopwatch.stop(output, arrived, 0)]


def test_lag_runs_from_the_due_time_of_the_version_that_was_published():
    stopwatch = Stopwatch()
    stopwatch.start([(1, sent("currency", "a", 9000)), (2, sent("currency", "a", 1000))])
    assert lags(stopwatch, published("currency", "a", 9000), 5) == [(0, "currency", 4)]
    stopwatch.start([(6, sent("currency", "a", 9500))])
    assert lags(stopwatch, published("currency", "a", 9500), 7) == [(2, "currency", 1)]


def test_duplicates_redeliveries_strangers_and_rubbish_are_not_timed():
    stopwatch = Stopwatch()
    rubbish = Message(SOURCE_TOPIC["city"], b"x", b"\xff")
    stopwatch.start([(0, rubbish), (1, sent("language", "a", 0)), (2, sent("language", "a", 0))])
    assert lags(stopwatch, published("language", "a", 0), 3) == [(1, "language", 2)]
    assert lags(stopwatch, published("language", "a", 0), 9) == []
    assert lags(stopwatch, published("language", "b", 0), 9) == []
    assert lags(stopwatch, Message(OUT_TOPIC["city"], b"x", None), 9) == []


@pytest.mark.parametrize("kept", [1230, 1237, 1240])
def test_a_sync_may_cut_or_round_to_the_microsecond(kept):
    stopwatch = Stopwatch()
    stopwatch.start([(1, sent("language", "a", 1237))])
    assert lags(stopwatch, published("language", "a", kept), 3) == [(0, "language", 2)]


def test_versions_within_one_microsecond_are_each_timed():
    stopwatch = Stopwatch()
    stopwatch.start([(1, sent("language", "a", 1231)), (2, sent("language", "a", 1232))])
    assert lags(stopwatch, published("language", "a", 1232), 3) == [(1, "language", 1)]
    assert lags(stopwatch, published("language", "a", 1231), 3) == [(0, "language", 2)]


def test_a_city_ahead_of_its_country_is_timed_from_that_country_in_any_order_of_reading():
    stopwatch = Stopwatch()
    early = sent("city", "oslo", 100, CountryId="no", Region={"Id": "r"})
    stopwatch.start([(1, early), (10, sent("country", "no", 0)), (20, sent("city", "bodø", 200))])
    assert lags(stopwatch, published("city", "oslo", 100, CountryId="no"), 12) == []
    assert lags(stopwatch, published("country", "no", 0), 13) == [(1, "country", 3), (0, "city", 2)]
    assert lags(stopwatch, published("region", "r", 100, CountryId="no"), 14) == [(0, "region", 4)]
    assert lags(stopwatch, published("city", "bodø", 200, CountryId="no"), 21) == [(2, "city", 1)]


def test_a_city_whose_country_is_never_published_is_still_timed():
    stopwatch = Stopwatch()
    stopwatch.start([(0, sent("country", "no", 0)), (1, sent("city", "oslo", 100))])
    stopwatch.stop(published("city", "oslo", 100, CountryId="no"), 4, 0)
    assert [timing.lag for timing in stopwatch.leftovers()] == [3]


def test_a_histogram_keeps_three_digits_and_can_be_read_by_others():
    histogram = Histogram(milliseconds / 1000 for milliseconds in range(1, 1001))
    found = histogram.percentiles()
    assert (found.p50, found.p95, found.p99, found.max) == pytest.approx((500, 950, 990, 1000), rel=2e-3)
    assert histogram.curve()[-1] == pytest.approx((99.9, 999), rel=2e-3)
    assert HdrHistogram.decode(histogram.encode()).get_total_count() == 1000
    assert (Histogram([]).percentiles().p99, Histogram([]).curve()) == (None, [])


def account(plan, dues, arrivals, outcomes):
    totals, numbers = EventTotals(plan), range(len(dues))
    for due in dues:
        totals.enter_sent(0, SentBatch(due, [(due, None)], [0], [0]))
    totals.enter_judged(0, numbers, [JudgedInput(None, 0, "city", "", outcome, "") for outcome in outcomes])
    timings = [(0, Timing(n, "city", dues[n], dues[n], arrived, 0)) for n, arrived in arrivals.items()]
    return totals.close(timings, max(plan.duration, *arrivals.values()))


def test_a_freeze_shows_in_every_event_that_was_due_during_it():
    plan = Plan(100, 30, warm_up=3)
    dues = [due for due, _ in plan.arrivals()]
    arrivals = {n: 15 if 10 <= due < 15 else due + (20 if due < 1 else 0.01) for n, due in enumerate(dues)}
    result = account(plan, dues, arrivals, ["created"] * 3000)
    assert result.lag_ms.count == 2700
    assert (result.lag_ms.p50, result.lag_ms.p95, result.lag_ms.max) == pytest.approx(
        (10, 3650, 5000), rel=0.01
    )
    assert {part.arrived for part in result.timeline if 10.5 <= part.start < 14.5} == {0}
    assert {part.scheduled for part in result.timeline if part.start < 30} == {100}


def test_every_event_has_one_outcome_and_an_applied_one_that_was_not_seen_is_counted():
    outcomes = [
        "created",
        "updated",
        "skipped-stale",
        "skipped-duplicate",
        "conflict",
        "dead-lettered",
        "lost",
    ]
    result = account(Plan(7, 1), [0.0] * 7, {4: 9}, outcomes)
    counted = {outcome: count for outcome, count in result.outcomes.items() if count}
    assert counted == {"applied": 2, "stale": 1, "duplicate": 1, "dead-lettered": 2, "lost": 1}
    assert (result.sent, result.lost, result.untimed, result.lag_ms.count) == (7, 1, 1, 0)


@pytest.mark.parametrize("outcome", ["skipped-duplicate", "skipped-stale", "conflict", "dead-lettered"])
def test_an_event_that_changed_nothing_lends_no_lag_to_a_later_one_of_the_same_time(outcome):
    result = account(Plan(2, 1), [0.0, 0.0], {0: 9, 1: 0.05}, [outcome, "created"])
    assert result.lag_ms.max == pytest.approx(50, rel=0.01)


def test_the_totals_join_workers_and_leave_out_what_kafka_did_not_acknowledge():
    totals, created = EventTotals(Plan(4, 1)), JudgedInput(None, 0, "city", "", "created", "")
    for worker, offsets in enumerate(([REFUSED, 6], [7, 8])):
        totals.enter_sent(worker, SentBatch(0.5, [(0, None), (0.5, None)], [0, 0], offsets))
    totals.enter_judged(0, [1], [created])
    totals.enter_judged(1, [0, 1], [created] * 2)
    result = totals.close([(worker, Timing(0, "city", 0, 0, 9 - worker, 0)) for worker in (0, 1)], 9)
    assert (result.sent, totals.unacknowledged, result.outcomes["applied"], result.untimed) == (3, 1, 3, 2)
    assert result.lag_ms.max == pytest.approx(8000, rel=0.01)


def test_the_stopwatch_forgets_what_it_timed_or_awaited_long_ago():
    stopwatch = Stopwatch()
    for second in range(5000):
        stopwatch.start([(second, sent("city", "oslo", second * 100, Region={"Id": "r"}))])
        stopwatch.start([(second, sent("city", "rejected", second * 100))])
        assert lags(stopwatch, published("city", "oslo", second * 100, RegionId="r"), second + 1)
    assert len(stopwatch._running) < 1300
