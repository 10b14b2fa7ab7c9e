"""AC7: an ISO clash, or a region's change of country, is dead-lettered and changes nothing (R6, R7)."""

from collections.abc import Callable

import pytest

from acceptance.engine.case import Case
from acceptance.engine.criteria import cases_of


@pytest.mark.parametrize("case", cases_of(["AC7"]))
def test_ac7(check: Callable[[Case], None], case: Case) -> None:
    check(case)
