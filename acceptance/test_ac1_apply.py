"""AC1: an event creates or overwrites the replica, and the snapshot is published (R3, R8, R10)."""

from collections.abc import Callable

import pytest

from acceptance.engine.case import Case
from acceptance.engine.criteria import cases_of


@pytest.mark.parametrize("case", cases_of(["AC1"]))
def test_ac1(check: Callable[[Case], None], case: Case) -> None:
    check(case)
