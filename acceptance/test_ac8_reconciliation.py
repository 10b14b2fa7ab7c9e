"""AC8: a record deleted in Talent lives on, and a resync names it without archiving it (R13)."""

from collections.abc import Callable

import pytest

from acceptance.engine.case import Case
from acceptance.engine.criteria import cases_of


@pytest.mark.parametrize("case", cases_of(["AC8"]))
def test_ac8(check: Callable[[Case], None], case: Case) -> None:
    check(case)
