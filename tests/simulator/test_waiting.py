import pytest

from simulator.core.waiting import MissedDeadline, wait_for


def test_returns_the_first_true_value():
    assert wait_for(iter([None, [], "found", "later"]).__next__, "a value", 60) == "found"


def test_a_missed_deadline_names_what_was_awaited():
    with pytest.raises(MissedDeadline, match=r"waited 0\.01 s for the outbox to empty"):
        wait_for(lambda: False, "the outbox to empty", 0.01)
