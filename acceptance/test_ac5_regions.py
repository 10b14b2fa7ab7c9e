"""AC5: a city derives its region, which is published only on a real change (R9)."""

from collections.abc import Callable

import pytest

from acceptance.engine.case import Case
from acceptance.engine.criteria import cases_of


@pytest.mark.parametrize("case", cases_of(["AC5"]))
def test_ac5(check: Callable[[Case], None], case: Case) -> None:
    check(case)
