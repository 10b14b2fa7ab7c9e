"""AC2: an older or equal CreatedAt rolls nothing back, and moves only liveness (R4).

A stale event always reaches the broker later, so a sync that trusts the broker's time fails here.
"""

from collections.abc import Callable

import pytest

from acceptance.engine.case import Case
from acceptance.engine.criteria import cases_of


@pytest.mark.parametrize("case", cases_of(["AC2"]))
def test_ac2(check: Callable[[Case], None], case: Case) -> None:
    check(case)
