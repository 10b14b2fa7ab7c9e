"""AC9: a downstream needs nothing but pin.handbook.* (R8, R10).

Every event that its cases cause is also validated against the schemas in `schemas/`.
"""

from collections.abc import Callable

import pytest

from acceptance.engine.case import Case
from acceptance.engine.criteria import cases_of


@pytest.mark.parametrize("case", cases_of(["AC9"]))
def test_ac9(check: Callable[[Case], None], case: Case) -> None:
    check(case)
