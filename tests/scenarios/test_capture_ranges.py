from datetime import UTC, datetime

import pytest

from reference_sync.times import parse_moment
from scenarios.dumps.ranges import parse_offsets

NOW = datetime(2026, 3, 13, 16, 30, tzinfo=UTC)
TWO_HOURS_AGO = 1_773_412_200_000


@pytest.mark.parametrize(
    "typed",
    [
        "2026-03-13T14:30:00Z",
        "2026-03-13t14:30:00.0000000z",
        " 2026-03-13  14:30 ",
        "2026-03-13 14:30:00,000",
        "2026-3-13 14:30 UTC",
        "2026-03-13T17:30+03:00",
        "2026-03-13 17:30:00 +0300",
        "2026-03-13 9:30 UTC-5",
        "20260313T143000",
        "2026-W11-5T14:30",
        "2026/03/13 14:30",
        "13.03.2026 14:30",
        "13/03/2026, 14:30",
        "3/13/2026 2:30 PM",
        "13 Mar 2026 14:30",
        "March 13, 2026 14:30",
        "14:30",
        "Today 14:30",
        "2h",
        "-2h",
        "1h 60m ago",
        "2 hours ago",
        "1773412200",
        "1773412200000",
    ],
)
def test_a_moment_as_people_type_it(typed):
    assert parse_moment(typed, NOW) == TWO_HOURS_AGO


def test_a_day_alone_is_its_midnight():
    midnight = datetime(2026, 3, 12, tzinfo=UTC).timestamp() * 1000
    assert parse_moment("2026-03-12", NOW) == parse_moment("yesterday", NOW) == midnight


def test_day_and_month_that_could_be_swapped_are_not_guessed():
    with pytest.raises(ValueError, match="2026-01-02 or 2026-02-01"):
        parse_moment("01/02/2026", NOW)


@pytest.mark.parametrize("typed", ["", "soon", "120", "2026", "2026-02-30", "25:00", "14:30 MSK", "14:30 pm"])
def test_what_is_no_moment_is_refused_with_examples(typed):
    with pytest.raises(ValueError, match="such as"):
        parse_moment(typed, NOW)


def test_offsets():
    typed = ["5-9", "5..9", "5:9", "5-", "-9", "5"]
    assert list(map(parse_offsets, typed)) == [(5, 9), (5, 9), (5, 9), (5, None), (0, 9), (5, 5)]
    for wrong in ("", "-", "9-5", "5 9", "five"):
        with pytest.raises(ValueError, match=r"range of offsets|ends before"):
            parse_offsets(wrong)
