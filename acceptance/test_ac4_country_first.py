"""AC4: a city ahead of its country is retried, and appears after the country (R5)."""

from collections.abc import Callable

import pytest

from acceptance.engine.case import Case
from acceptance.engine.criteria import cases_of


@pytest.mark.parametrize("case", cases_of(["AC4"]))
def test_ac4(check: Callable[[Case], None], case: Case) -> None:
    check(case)
