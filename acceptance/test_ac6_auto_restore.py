"""AC6: an event over an archived record restores it, counts a warning and publishes (R8, R12).

Whether an archive is itself published is a † ruling, so the counts of events are too.
"""

from collections.abc import Callable

import pytest

from acceptance.engine.case import Case
from acceptance.engine.criteria import cases_of


@pytest.mark.parametrize("case", cases_of(["AC6"]))
def test_ac6(check: Callable[[Case], None], case: Case) -> None:
    check(case)
